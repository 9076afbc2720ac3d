package local

import (
	"cmp"
	"context"
	"strconv"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

// Variables is the type variables.
var Variables = &datasource.Connector{
	Name:          "variables",
	Summary:       "Defines a variable for each column of the first row, for the rest of the run. NULL becomes the text null.",
	SetsVariables: true,
	NewTarget:     func() datasource.Target { return &variablesTarget{} },
}

type variablesTarget struct{}

func (*variablesTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	return sinkFunc(func(_ context.Context, in rows.Stream) (int64, error) {
		for row, err := range rows.TextRows(in, env.Zone) {
			if err == nil {
				DefineRow(in.Schema(), row, env.JavaValues, env.Define)
			}
			return 0, err
		}
		return 0, nil
	}), nil
}

// DefineRow defines a variable for each column of row. Of two columns with one name, the last wins.
func DefineRow(schema rows.Schema, row []rows.TextCell, javaValues bool, define func(name, value string)) {
	for i, cell := range row {
		if cell.Null {
			cell.Text = "null"
		} else if javaValues {
			cell.Text = javaText(schema[i].Type.Kind, cell.Text)
		}
		define(schema[i].Name, cell.Text)
	}
}

var wallClock = lazy.Regexp(`^(.+ \d\d:\d\d:\d\d)(\.\d+)?(?:[-+Z][\d:]*)?$`)

// javaText respells a value as Java prints it: 1.0E7, and a timestamp with a fraction and no offset.
func javaText(kind rows.Kind, text string) string {
	switch kind {
	case rows.Timestamp, rows.TimestampNS, rows.TimestampTZ:
		if parts := wallClock().FindStringSubmatch(text); parts != nil { // Infinity has none.
			return parts[1] + cmp.Or(parts[2], ".0")
		}
	case rows.Float32, rows.Float64:
		// The digits are the shortest for their width already, so a double keeps them.
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return string(expr.AppendFloat(nil, number, 64))
		}
	}
	return text
}
