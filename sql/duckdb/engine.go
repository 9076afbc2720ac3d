package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Engine is an open database. On a file, all that it runs in turn shares one
// session, so "begin" and "commit" work.
type Engine struct {
	db        *database
	main      *session
	mainBusy  atomic.Bool
	functions sync.Map // sql.Function by its name in lower case
	// oneSession says that the caller keeps transactions and temporary tables in the main session.
	oneSession bool
}

var _ sql.Engine = (*Engine)(nil)

// Open starts an engine.
func Open(config Config) (*Engine, error) {
	db, err := acquireDatabase(config)
	if err != nil {
		return nil, err
	}
	main, err := db.connect()
	if err != nil {
		db.release()
		return nil, err
	}
	return &Engine{db: db, main: main, oneSession: config.Path != ""}, nil
}

// Close ends the engine. Its streams have to be closed first.
func (e *Engine) Close() error {
	if e.db != nil {
		for _, function := range e.functions.Range {
			if function := function.(sql.Function); function.Close != nil {
				function.Close()
			}
		}
		e.main.close()
		e.db.release()
		e.db = nil
	}
	return nil
}

// Exec implements sql.Engine.
func (e *Engine) Exec(ctx context.Context, script string) (int64, error) {
	l, err := e.lease()
	if err != nil {
		return 0, err
	}
	defer l.release()
	return l.exec(ctx, script)
}

// Query implements sql.Engine.
func (e *Engine) Query(ctx context.Context, script string, inputs ...sql.Input) (result rows.Stream, err error) {
	closeInputs := func() {
		for _, input := range inputs {
			_ = input.Rows.Close() // A failed read has been reported by then.
		}
	}
	statements, err := sql.DuckDB.Split(script)
	if err == nil && len(statements) == 0 {
		err = errors.New("there is no statement to run")
	}
	var l *lease
	if err == nil {
		l, err = e.leaseWith(ctx, inputs)
	}
	if err != nil {
		closeInputs()
		return nil, err
	}
	l.onRelease(closeInputs)
	l.generated = strings.HasPrefix(script, sql.Generated)
	last := statements[len(statements)-1]
	if len(statements) > 1 {
		_, err = l.exec(ctx, script[:last.Offset])
	}
	if err == nil {
		result, err = e.open(ctx, l, last.Text)
	}
	if err != nil {
		defer l.release()
		return nil, l.explain(err)
	}
	return result, nil
}

// leaseWith returns a session in which each input is a view that can be read any number of times.
func (e *Engine) leaseWith(ctx context.Context, inputs []sql.Input) (l *lease, err error) {
	// Spooling comes first, as an input may hold the main session until it is drained.
	relations, spooled := make([]string, len(inputs)), []string(nil)
	for i, input := range inputs {
		if err := usable(input.Rows.Schema()); err != nil {
			return nil, err
		}
		_, rescans := input.Rows.(rows.Rescanner)
		if q := e.unread(input.Rows); q != nil && l == nil {
			l, relations[i] = q.adopt(), subquery(q.text)
		} else if !rescans || hasNumeric(input.Rows.Schema()) {
			table := scratchTable()
			if relations[i], err = e.spool(ctx, table, input.Rows); err != nil {
				return nil, err
			}
			spooled = append(spooled, table)
		}
	}
	if l == nil {
		if l, err = e.lease(); err != nil {
			return nil, err
		}
	}
	for _, table := range spooled {
		l.dropOnRelease("table " + table)
	}
	for i, input := range inputs {
		if relations[i] == "" {
			relations[i] = l.offer(newFeed(input.Rows))
		}
		view := "temp.main." + sql.DuckDB.QuoteName(input.Name)
		if _, err := l.exec(ctx, "create temporary view "+view+" as "+selectAll(input.Rows.Schema(), relations[i])); err != nil {
			l.release()
			return nil, err
		}
		l.dropOnRelease("view " + view)
	}
	return l, nil
}

// selectAll gives an untyped column DuckDB's type of NULL, which fits SQL that is
// written for the numbers, dates or text that the column holds on other days.
func selectAll(schema rows.Schema, relation string) string {
	var nulls []string
	for _, column := range schema {
		if column.Untyped {
			// Unlike a constant, the cast fails if there is a value after all.
			nulls = append(nulls, fmt.Sprintf(`cast(%s as "NULL") as %[1]s`, sql.DuckDB.QuoteName(column.Name)))
		}
	}
	if nulls == nil {
		return "select * from " + relation
	}
	return "select * replace (" + strings.Join(nulls, ", ") + ") from " + relation
}

// unread returns in if it is a query of this engine that has not started.
func (e *Engine) unread(in rows.Stream) *query {
	if q, ok := in.(*query); ok && q.engine == e && !q.started {
		return q
	}
	return nil
}

// adopt takes over the query's session, to run it as part of a larger statement.
func (q *query) adopt() *lease {
	adopted := *q.lease
	q.lease.cleanups = nil
	_ = q.Close() // Only stops it from being read as well.
	q.started = true
	return &adopted
}

// Consume implements sql.Engine.
func (e *Engine) Consume(ctx context.Context, in rows.Stream, meter *rows.Meter, build func(relation string) string) (int64, error) {
	if err := usable(in.Schema()); err != nil {
		return 0, err
	}
	if q := e.unread(in); q != nil {
		return runAround(ctx, q, q.exact, meter, build)
	}
	if !hasNumeric(in.Schema()) {
		return e.consumeAsIs(ctx, meter.Watch(in), build)
	}
	table := scratchTable()
	relation, err := e.spool(ctx, table, meter.Watch(in))
	if err != nil {
		return 0, err
	}
	l, err := e.lease()
	if err != nil {
		return 0, err
	}
	defer l.release()
	l.dropOnRelease("table " + table)
	return l.exec(ctx, build(relation))
}

func runAround(ctx context.Context, q *query, text string, meter *rows.Meter, build func(relation string) string) (int64, error) {
	l := q.adopt()
	defer l.release()
	count, err := l.consume(ctx, build(subquery(text)))
	meter.Add(count)
	return count, err
}

func (e *Engine) consumeAsIs(ctx context.Context, in rows.Stream, build func(relation string) string) (int64, error) {
	// A job's main session is left to the queries that in may yet start.
	take := e.leaseAside
	if e.oneSession {
		take = e.lease
	}
	l, err := take()
	if err != nil {
		return 0, err
	}
	defer l.release()
	return l.consume(ctx, build(l.offer(newFeed(in))))
}

// Store implements sql.Engine.
func (e *Engine) Store(ctx context.Context, table string, in rows.Stream, meter *rows.Meter) (count int64, err error) {
	name := sql.DuckDB.QuoteName(table)
	create := func(relation string) string {
		return "create or replace table memory.main." + name + " as " + selectAll(in.Schema(), relation)
	}
	if q := e.unread(in); q != nil && usable(in.Schema()) == nil {
		// Inside the engine the columns keep their own types.
		count, err = runAround(ctx, q, q.text, meter, create)
	} else {
		count, err = e.Consume(ctx, in, meter, create)
	}
	if err != nil {
		return 0, err
	}
	// One made by "create temp table" would hide the new table.
	_, err = e.Exec(ctx, "drop table if exists temp.main."+name)
	return count, err
}

// usable fails for names that DuckDB would silently change.
func usable(schema rows.Schema) error {
	if len(schema) == 0 {
		return errors.New("the result has no columns")
	}
	if i := slices.IndexFunc(schema, func(c rows.Column) bool { return c.Name == "" || strings.Contains(c.Name, "\x00") }); i >= 0 {
		return fmt.Errorf("column %d has no usable name", i+1)
	}
	if err := schema.DistinctIgnoringCase(); err != nil {
		return err
	}
	for _, column := range schema {
		if len(column.Type.Fields) > 0 || column.Type.Kind == rows.Struct {
			if err := usable(column.Type.Fields); err != nil {
				return fmt.Errorf("inside column %q: %w", column.Name, err)
			}
		}
	}
	return nil
}
