package transformers

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/host"
	"github.com/etl-run/etl/sql"
)

// Script is the member of Family for transformerType=dynamic_object.
var Script = &datasource.Connector{
	Name:          "Script",
	Summary:       "A [Go script](scripts.md), chosen by transformerType=dynamic_object. Every other key is an argument for it.",
	NewSource:     func() datasource.Source { return &scriptSource{} },
	NewTarget:     func() datasource.Target { return &scriptTarget{} },
	TakesSQL:      true,
	AnyKeys:       true,
	HasEffect:     true,
	SetsVariables: true,
}

type scriptFile struct {
	ClassName string       `key:"className" required:"true" help:"The script: the last segment names a .go file in the project."`
	Options   keys.Options `key:"options" help:"Arguments for the script, also those that are named like one of these keys."`
}

// Inspect compiles the script.
func (f *scriptFile) Inspect(env *datasource.Env) error {
	if f.ClassName == "" {
		return nil
	}
	file, err := host.Find(env, f.ClassName)
	if err != nil {
		return err
	}
	return file.Check()
}

type scriptLimits struct {
	Timeout  timeLimit `key:"scriptTimeout" default:"1h" help:"How long the script may run. For an SQL function, how long 2,048 calls may take."`
	Stall    timeLimit `key:"stallTimeout" default:"5m" help:"How long the script may go without emitting or reading a row, or calling SQL, HTTP or mail through its step."`
	MemoryMB int       `key:"scriptMemoryMB" default:"2048" help:"The megabytes that the script's values may take."`
}

type timeLimit time.Duration

func (l *timeLimit) UnmarshalText(text []byte) error {
	limit, err := time.ParseDuration(string(text))
	if err != nil || limit <= 0 {
		return fmt.Errorf("%q is not a length of time such as 30s, 5m or 12h", text)
	}
	*l = timeLimit(limit)
	return nil
}

type scriptTarget struct {
	scriptFile
	Method string `key:"methodName" default:"Transform" help:"The script's function, in any letter case."`
	scriptLimits
}

func (t *scriptTarget) script(env *datasource.Env, stepSQL string) (host.Script, error) {
	variable := func(name string) string {
		value, _ := env.Variable(name)
		return value
	}
	args := map[string]string{
		"dataRangeStart": variable("DATA_RANGE_START"), "dataRangeEnd": variable("DATA_RANGE_END"),
		"jobId": env.Run.ID, "jobTime": time.Now().In(env.Zone).Format(time.DateTime), "workflowName": env.Run.Job, "sql": stepSQL,
	}
	for _, option := range t.Options {
		args[option.Name] = option.Value
	}
	file, err := host.Find(env, t.ClassName)
	return host.Script{
		File: file, Function: t.Method, Args: args,
		Limits:  host.Limits{Timeout: time.Duration(t.Timeout), Stall: time.Duration(t.Stall), MemoryMB: t.MemoryMB},
		Connect: func(name string) (host.Database, error) { return connectScript(env, name) },
	}, err
}

func (t *scriptTarget) Open(_ context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	script, err := t.script(env, "")
	return scriptSink(func(ctx context.Context, in rows.Stream) (int64, error) { return script.Write(ctx, env, in) }), err
}

type scriptSink func(ctx context.Context, in rows.Stream) (int64, error)

func (f scriptSink) Write(ctx context.Context, in rows.Stream) (int64, error) { return f(ctx, in) }
func (scriptSink) Declared() rows.Schema                                      { return nil }
func (scriptSink) Close() error                                               { return nil }

type scriptSource struct {
	scriptTarget
	Columns string `key:"columns" help:"Order and types of columns, as in: id bigint, fee decimal(12,2). Others are inferred. The script's Declare takes its place."`
}

func (s *scriptSource) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	script, err := s.script(env, read.SQL)
	if err != nil {
		return nil, err
	}
	var listed rows.Schema
	if s.Columns != "" {
		if listed, err = rows.ParseSchema(s.Columns); err != nil {
			return nil, fmt.Errorf("columns: %w; if it is an argument of the script, put it in an options block", err)
		}
	}
	return script.Read(ctx, env, read, listed)
}

// scriptDatabase runs each call of a script in a session and a transaction of its own.
type scriptDatabase struct {
	labelledDatabase
	env     *datasource.Env
	dialect sql.Dialect
}

// connectScript takes a connection's name, or that and a dot and the label in its keys.
func connectScript(env *datasource.Env, name string) (host.Database, error) {
	name, label, labelled := strings.Cut(name, ".")
	if env.Sandbox() != nil {
		return scriptDatabase{labelledDatabase{DBName: name, DBType: label}, env, sql.DuckDB}, nil
	}
	labels := []string{label}
	if !labelled {
		// With no label, only the environment is asked, and its URL tells the system.
		labels = []string{"", "postgres", "mysql"}
	}
	var problem error
	for _, label := range labels {
		db := scriptDatabase{labelledDatabase: labelledDatabase{DBName: name, DBType: label}, env: env}
		connector, _, err := db.find(env)
		if err == nil {
			db.dialect = connector.Dialect
			return db, nil
		}
		if _, configured, _ := env.Settings.Get(name + "." + label + ".url"); configured {
			return nil, err
		} else if label != "" {
			problem = cmp.Or(problem, err)
		}
	}
	return nil, problem
}

func (d scriptDatabase) Dialect() sql.Dialect { return d.dialect }

func (d scriptDatabase) Exec(ctx context.Context, script string) (int64, error) {
	if d.env.Rehearsal != nil {
		return d.rehearseExec(ctx, d.env, script)
	}
	session, err := d.open(ctx, d.env)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	return session.Execute(ctx, script)
}

// Query sets the rows aside, so that no lock is held while the script goes on to write.
func (d scriptDatabase) Query(ctx context.Context, script string) (rows.Stream, error) {
	result, _, err := d.call(ctx, d.env, script)
	return result, err
}
