package local

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/table"
)

// Console is the type console.
var Console = &datasource.Connector{
	Name:      "console",
	Summary:   "Prints the rows as a table on standard output.",
	NewTarget: func() datasource.Target { return &consoleTarget{} },
}

type consoleTarget struct {
	MaxRows int `key:"maxRows" default:"10000" help:"The most rows to print. The rest are only counted."`
}

func (t *consoleTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	return sinkFunc(func(_ context.Context, in rows.Stream) (int64, error) {
		if len(in.Schema()) == 0 {
			return 0, nil
		}
		return t.print(env, env.Meter.Watch(in))
	}), nil
}

func (t *consoleTarget) print(env *datasource.Env, in rows.Stream) (count int64, err error) {
	schema := in.Schema()
	out := table.Table{Header: [][]string{schema.Names(), nil}}
	for _, column := range schema {
		out.Header[1] = append(out.Header[1], column.Type.String())
		out.Right = append(out.Right, column.Type.Kind >= rows.Int8 && column.Type.Kind <= rows.Numeric)
	}
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return 0, err
		}
		count += batch.NumRows()
		for row := range min(int(batch.NumRows()), t.MaxRows-len(out.Body)) {
			cells := make([]string, len(schema))
			for i, column := range schema {
				cells[i] = shown(rows.Cell(column.Type, batch.Column(i), row, env.Zone))
			}
			out.Body = append(out.Body, cells)
		}
	}
	if err := out.Write(env.Stdout); err != nil {
		return 0, err
	}
	switch {
	case count > int64(len(out.Body)):
		_, err = fmt.Fprintf(env.Stdout, "(first %d of %d rows)\n", len(out.Body), count)
	case count == 1:
		_, err = fmt.Fprintln(env.Stdout, "(1 row)")
	default:
		_, err = fmt.Fprintf(env.Stdout, "(%d rows)\n", count)
	}
	return count, err
}

func shown(text string, null bool) string {
	switch {
	case null:
		return "NULL"
	case text == "NULL":
		return `"NULL"`
	default:
		return text
	}
}
