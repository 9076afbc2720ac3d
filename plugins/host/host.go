// Package host runs a script in a process of its own, which etl starts from its
// own program. Whatever the script does to that process fails only its step.
package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/wire"
	"github.com/etl-run/etl/sql"
)

// Script is a function of a script, with what it is given.
type Script struct {
	File
	Function string
	Args     map[string]string
	Limits
	// Connect finds a named database connection.
	Connect func(name string) (Database, error)
}

// Limits stop a script that would never end.
type Limits struct {
	// Timeout bounds a run, or one vector of an SQL function. Stall bounds the
	// time in which a script neither emits or reads a row nor calls etl.
	Timeout, Stall time.Duration
	MemoryMB       int
}

// Database runs a script's SQL.
type Database interface {
	Dialect() sql.Dialect
	Query(ctx context.Context, script string) (rows.Stream, error)
	Exec(ctx context.Context, script string) (int64, error)
}

// Read runs the script to its end, and then returns its rows. Listed are the
// columns that the step declares. SQL that the script has not asked for is run
// on the rows, as it is for any other source.
func (s Script) Read(ctx context.Context, env *datasource.Env, read datasource.Read, listed rows.Schema) (_ rows.Stream, err error) {
	p, err := s.start(ctx, env, wire.Task{Role: wire.Source, Declared: listed}, nil)
	if err != nil {
		return nil, err
	}
	discard := func() error { return os.Remove(p.rowsFile) }
	defer func() {
		if err != nil {
			_ = discard() // The run's end would remove it too.
		}
	}()
	outcome, err := p.finish()
	if err != nil {
		return nil, err
	}
	queried := read.SQL != "" && !outcome.UsedSQL
	if queried {
		read = datasource.Read{SQL: read.SQL}
	}
	emitted, err := s.emitted(ctx, env, p.rowsFile, outcome, read, discard)
	if err != nil || !queried {
		return emitted, err
	}
	engine, err := env.EngineFor(env.Dialect)
	if err != nil {
		return nil, err
	}
	return engine.Query(ctx, read.SQL, sql.Input{Name: "input", Rows: emitted})
}

func (s Script) emitted(ctx context.Context, env *datasource.Env, path string, outcome *wire.Outcome, read datasource.Read, discard func() error) (rows.Stream, error) {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 && outcome.Declared == nil {
		return nil, datasource.ErrNoColumns
	}
	text := json.Text{
		Name: "the rows of " + s.Name,
		Open: func() (io.ReadCloser, error) { return os.Open(path) },
		Locate: func(offset int64, err error) error {
			return fmt.Errorf("%s: emitted row %d: %w", s.Name, lineAt(path, offset), err)
		},
	}
	typed := slices.DeleteFunc(outcome.Typed, func(c rows.Column) bool { return read.Declared.Index(c.Name) >= 0 })
	telling := text
	if outcome.Sample != nil {
		telling.Open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(outcome.Sample)), nil }
	}
	read.Declared = slices.Concat(read.Declared, typed)
	schema, err := json.Infer(ctx, []json.Text{telling}, read, outcome.Declared)
	if err != nil {
		return nil, err
	}
	var order []int
	for _, column := range outcome.Declared {
		order = append(order, schema.Index(column.Name))
	}
	for i := range schema {
		if !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	return rows.Generate(ctx, schema.Select(order), func(ctx context.Context, emit rows.Emit) error {
		return text.Decode(ctx, schema, order, env.Zone, emit)
	}, discard), nil
}

// lineAt returns the number of the line that has the byte at offset.
func lineAt(path string, offset int64) int64 {
	var lines lineCount
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = io.CopyN(&lines, file, offset) // It has just been read.
	}
	return int64(lines) + 1
}

type lineCount int64

func (n *lineCount) Write(text []byte) (int, error) {
	*n += lineCount(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

// Write runs the script with in as its input, and returns the rows that it was handed.
func (s Script) Write(ctx context.Context, env *datasource.Env, in rows.Stream) (int64, error) {
	var handed rows.Meter
	p, err := s.start(ctx, env, wire.Task{Role: wire.Target, Input: in.Schema()}, handed.Watch(env.Meter.Watch(in)))
	if err != nil {
		return 0, err
	}
	_, err = p.finish()
	return handed.Count(), errors.Join(err, os.Remove(p.rowsFile))
}

// Register makes the script a function of the local engine, until that closes or ctx ends.
func (s Script) Register(ctx context.Context, env *datasource.Env, name string) error {
	engine, err := env.EngineFor(env.Dialect)
	if err != nil {
		return err
	}
	p, err := s.start(ctx, env, wire.Task{Role: wire.Function}, nil)
	if err != nil {
		return err
	}
	select {
	case <-p.ended:
		return p.err
	case signature := <-p.offers:
		p.expect(0)
		function := sql.Function{Name: name, Parameters: signature.Parameters, Result: signature.Result, Call: p.call, Close: p.stop}
		if err = engine.Register(ctx, function); err != nil {
			p.stop()
		}
		return err
	}
}

// call passes one vector through the function.
func (p *process) call(arguments arrow.RecordBatch) (arrow.Array, error) {
	packed, err := wire.Pack(arguments)
	if err != nil {
		return nil, err
	}
	p.turn.Lock()
	defer p.turn.Unlock()
	p.expect(p.Timeout)
	defer p.expect(0)
	for calls := p.calls; ; calls = nil {
		select {
		case <-p.ended:
			return nil, p.err
		case calls <- packed:
		case answer := <-p.answers:
			results, err := answer.Unpack()
			if err != nil {
				return nil, err
			}
			return results.Column(0), nil
		}
	}
}
