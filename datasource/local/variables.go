package local

import (
	"context"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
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
				DefineRow(in.Schema(), row, env.Define)
			}
			return 0, err
		}
		return 0, nil
	}), nil
}

// DefineRow defines a variable for each column of row.
func DefineRow(schema rows.Schema, row []rows.TextCell, define func(name, value string)) {
	for i, cell := range row {
		if cell.Null {
			cell.Text = "null"
		}
		define(schema[i].Name, cell.Text)
	}
}
