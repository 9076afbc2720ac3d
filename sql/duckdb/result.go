package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// query is the stream of a select. It holds its session until it ends.
type query struct {
	rows.Stream
	engine *Engine
	lease  *lease
	// text is the select as written. Exact is the same with each column cast
	// to its type in the schema.
	text, exact string
	started     bool
}

func (q *query) Next() (arrow.RecordBatch, error) {
	q.started = true
	batch, err := q.Stream.Next()
	if err != nil {
		q.lease.release()
	}
	return batch, err
}

// subquery wraps a select. The line break ends a trailing comment.
func subquery(text string) string { return "(" + text + "\n)" }

// open returns the rows of statement, and releases l when they end.
func (e *Engine) open(ctx context.Context, l *lease, statement string) (rows.Stream, error) {
	prepared, err := l.session.prepare(ctx, statement)
	if err != nil {
		return nil, err
	}
	l.onRelease(func() { duck.DestroyPrepare(&prepared) })
	switch kind := duck.PreparedStatementType(prepared); {
	case kind == duck.StatementTypeMulti && sql.DuckDB.IsQuery(statement):
		// The columns of a PIVOT are known only once it has run.
		table := scratchTable()
		if _, err := l.exec(ctx, "create temporary table "+table+" as select * from "+subquery(statement)); err != nil {
			return nil, err
		}
		l.dropOnRelease("table " + table)
		return e.open(ctx, l, "from "+table)
	case kind != duck.StatementTypeSelect || isPragma(statement):
		return runNow(ctx, l, prepared)
	}

	var types typeMapper
	schema := make(rows.Schema, duck.PreparedStatementColumnCount(prepared))
	for i := range schema {
		schema[i].Name = duck.PreparedStatementColumnName(prepared, duck.IdxT(i))
		logical := duck.PreparedStatementColumnLogicalType(prepared, duck.IdxT(i))
		schema[i].Untyped = l.generated && duck.GetTypeId(logical) == duck.TypeSQLNull
		schema[i].Type = types.rowType(logical)
	}
	q := &query{engine: e, lease: l, text: statement, exact: statement}
	if types.needsCast {
		q.exact = castTo(schema, subquery(statement))
		duck.DestroyPrepare(&prepared)
		if prepared, err = l.session.prepare(ctx, q.exact); err != nil {
			return nil, err
		}
	}
	q.Stream = rows.Generate(ctx, schema, func(ctx context.Context, emit rows.Emit) error {
		return l.explain(l.session.interruptible(ctx, func() error { return stream(prepared, schema, emit) }))
	}, l.close)
	return q, nil
}

// isPragma spots what DuckDB turns into a select but does not take as a subquery.
func isPragma(statement string) bool {
	first, _ := sql.DuckDB.NewLexer(statement).Next()
	return first.Is("pragma")
}

// castTo selects the columns of relation, by position, as those of schema.
func castTo(schema rows.Schema, relation string) string {
	columns := make([]string, len(schema))
	for i, column := range schema {
		columns[i] = fmt.Sprintf("cast(#%d as %s) as %s", i+1, column.Type, sql.DuckDB.QuoteName(column.Name))
	}
	return "select " + strings.Join(columns, ", ") + " from " + relation
}

// runNow executes a statement that is no select, and so may have effects. Its rows, if any, are held in memory.
func runNow(ctx context.Context, l *lease, prepared duck.PreparedStatement) (rows.Stream, error) {
	var schema rows.Schema
	var batches []arrow.RecordBatch
	err := l.session.interruptible(ctx, func() error {
		var result duck.Result
		defer duck.DestroyResult(&result)
		if duck.ExecutePrepared(prepared, &result) != duck.StateSuccess {
			return errors.New(duck.ResultError(&result))
		}
		if duck.ResultReturnType(result) != duck.ResultTypeQueryResult {
			return nil
		}
		var err error
		if schema, err = resultSchema(&result); err != nil {
			return err
		}
		return fetch(&result, schema, func(batch arrow.RecordBatch) error {
			batches = append(batches, batch)
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	l.release()
	return rows.FromBatches(schema, batches...), nil
}

func stream(prepared duck.PreparedStatement, schema rows.Schema, emit rows.Emit) error {
	var result duck.Result
	defer duck.DestroyResult(&result)
	if duck.ExecutePreparedStreaming(prepared, &result) != duck.StateSuccess {
		return errors.New(duck.ResultError(&result))
	}
	// DuckDB binds again if a table has changed since, and vectors are read by their layout.
	if now, err := resultSchema(&result); err != nil || !slices.EqualFunc(now, schema, func(a, b rows.Column) bool { return a.Type.Equal(b.Type) }) {
		return errors.New("the query's columns changed while it was starting")
	}
	return fetch(&result, schema, emit)
}

func resultSchema(result *duck.Result) (rows.Schema, error) {
	var types typeMapper
	schema := make(rows.Schema, duck.ColumnCount(result))
	for i := range schema {
		schema[i] = rows.Column{Name: duck.ColumnName(result, duck.IdxT(i)), Type: types.rowType(duck.ColumnLogicalType(result, duck.IdxT(i)))}
		if types.needsCast {
			return nil, fmt.Errorf("this statement cannot return column %q in its present type; cast it to %s", schema[i].Name, schema[i].Type)
		}
	}
	return schema, nil
}

func fetch(result *duck.Result, schema rows.Schema, emit rows.Emit) error {
	batch := rows.NewBatch(schema)
	for {
		chunk := duck.FetchChunk(*result)
		if chunk.Ptr == nil {
			// A failure halfway looks like the end, but for this message.
			if message := duck.ResultError(result); message != "" {
				return errors.New(message)
			}
			return nil
		}
		if err := emitChunk(batch, schema, chunk, emit); err != nil {
			return err
		}
	}
}

// emitChunk copies chunk through batch and destroys it. Long values make it several batches.
func emitChunk(batch *rows.Batch, schema rows.Schema, chunk duck.DataChunk, emit rows.Emit) error {
	defer duck.DestroyDataChunk(&chunk)
	all := vector{typ: rows.Of(rows.Struct), children: make([]vector, len(schema))}
	for i, column := range schema {
		all.children[i] = viewVector(column.Type, duck.DataChunkGetVector(chunk, duck.IdxT(i)))
	}
	count := int(duck.DataChunkGetSize(chunk))
	whole := all.textBytes(0, count) <= 2*rows.BatchBytes
	for from, to := 0, 0; from < count; from = to {
		if whole {
			to = count
		}
		for size := 0; to < count && size < rows.BatchBytes; to++ {
			size += all.textBytes(to, to+1)
		}
		for i, column := range schema {
			if err := all.children[i].appendTo(batch.Columns[i], from, to); err != nil {
				return fmt.Errorf("column %q: %w", column.Name, err)
			}
		}
		if err := emit(batch.Finish(to - from)); err != nil {
			return err
		}
	}
	return nil
}
