package transformers

import (
	"cmp"
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// SharpETL registers an SQL function by a step whose source names a class and
// whose target names its method. The class's keys travel as the step's rows.

var functionTypes = []*datasource.Connector{
	{Name: "class", Summary: "A [script](scripts.md) for target=udf. Every other key is an argument for it.", NewSource: newClassSource, AnyKeys: true},
	{Name: "object", Summary: "The same as class.", NewSource: newClassSource, AnyKeys: true},
	{Name: "udf", Summary: "Makes a function of a [script](scripts.md) one of the later steps' local SQL.", NewTarget: func() datasource.Target { return &functionTarget{} }},
}

var classSchema = rows.Schema{{Name: "script key"}, {Name: "value"}}

type classSource struct{ scriptFile }

func newClassSource() datasource.Source { return &classSource{} }

func (s *classSource) Open(context.Context, *datasource.Env, datasource.Read) (rows.Stream, error) {
	batch := rows.NewBatch(classSchema)
	all := append(keys.Options{{Name: "className", Value: s.ClassName}}, s.Options...)
	for _, key := range all {
		batch.Columns[0].Text(key.Name)
		batch.Columns[1].Text(key.Value)
	}
	return rows.FromBatches(classSchema, batch.Finish(len(all))), nil
}

type functionTarget struct {
	Method string `key:"methodName" required:"true" help:"The script's function, in any letter case."`
	Name   string `key:"udfName" help:"The function's name in SQL. By default it is methodName."`
	scriptLimits
}

func (t *functionTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	return scriptSink(func(ctx context.Context, in rows.Stream) (int64, error) {
		if !in.Schema().Equal(classSchema) {
			return 0, errors.New("target=udf needs source=class with the script's className, and no SQL")
		}
		var given keys.Options
		for row, err := range rows.TextRows(in, env.Zone) {
			if err != nil {
				return 0, err
			}
			given = append(given, keys.Option{Name: row[0].Text, Value: row[1].Text})
		}
		if len(given) == 0 {
			return 0, nil
		}
		target := scriptTarget{scriptFile{given[0].Value, given[1:]}, t.Method, t.scriptLimits}
		script, err := target.script(env, "")
		if err != nil {
			return 0, err
		}
		return 0, script.Register(ctx, env, cmp.Or(t.Name, t.Method))
	}), nil
}
