// Package spark runs Spark SQL on the embedded engine. It resolves names and
// types as Spark 3.3 does, and writes DuckDB SQL in which every column has a
// generated name, so that DuckDB's own rules of resolution never come into play.
package spark

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// Config is what an Engine starts with.
type Config struct {
	// Zone is the embedded engine's time zone.
	Zone *time.Location
	// Catalog may be nil. Then there are only temp tables and temp views.
	Catalog Catalog
	// Warn, which may be nil, is told of statements that are left undone.
	Warn func(message string)
}

// Engine is a sql.Engine that takes Spark's SQL. Its streams are the embedded engine's own.
type Engine struct {
	embedded registry
	config   Config

	mu    sync.Mutex
	state state
}

// registry is an engine that tells which functions it has been given.
type registry interface {
	sql.Engine
	Function(name string) (sql.Function, bool)
}

// state is what statements change. Its maps are replaced, never written to, so a copy is a snapshot.
type state struct {
	zone     *time.Location
	database string
	settings map[string]string
	// views are the temp views, by viewKey.
	views map[string]*view
}

var _ sql.Engine = (*Engine)(nil)

// New returns an engine on top of embedded, which is a *duckdb.Engine or wraps one.
func New(embedded sql.Engine, config Config) *Engine {
	return &Engine{embedded: embedded.(registry), config: config, state: state{zone: config.Zone, database: DefaultDatabase}}
}

func (e *Engine) snapshot() state {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state
}

func (e *Engine) change(apply func(*state)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	apply(&e.state)
}

// Query implements sql.Engine. An error about the script is a *sql.SyntaxError.
func (e *Engine) Query(ctx context.Context, text string, inputs ...sql.Input) (rows.Stream, error) {
	s := &script{engine: e, inputs: inputs, regexColumns: strings.Contains(text, allBut)}
	defer s.closeInputs()
	statements, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) == 0 {
		return nil, errors.New("there is no statement to run")
	}
	if err := e.refuseSubstitution(text, statements); err != nil {
		return nil, err
	}
	for _, statement := range statements[:len(statements)-1] {
		if err := s.runForEffect(ctx, statement); err != nil {
			return nil, err
		}
	}
	return s.run(ctx, statements[len(statements)-1])
}

// Exec implements sql.Engine. Like Spark, it does not count the rows that it changes.
func (e *Engine) Exec(ctx context.Context, text string) (int64, error) {
	result, err := e.Query(ctx, text)
	if err != nil {
		return 0, err
	}
	defer result.Close()
	_, err = rows.Drain(result)
	return 0, err
}

// Store implements sql.Engine. The table takes the place of a temp view of its name.
func (e *Engine) Store(ctx context.Context, table string, in rows.Stream, meter *rows.Meter) (int64, error) {
	count, err := e.embedded.Store(ctx, table, in, meter)
	if err == nil {
		e.setView(viewKey(syntax.TableName{Name: table}), nil)
	}
	return count, err
}

// Consume implements sql.Engine. The statement that build makes is in DuckDB's dialect.
func (e *Engine) Consume(ctx context.Context, in rows.Stream, meter *rows.Meter, build func(relation string) string) (int64, error) {
	return e.embedded.Consume(ctx, in, meter, build)
}

// Register implements sql.Engine.
func (e *Engine) Register(ctx context.Context, function sql.Function) error {
	return e.embedded.Register(ctx, function)
}

// Close leaves the embedded engine open.
func (e *Engine) Close() error { return nil }
