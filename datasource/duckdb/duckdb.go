// Package duckdb reads and writes DuckDB database files.
package duckdb

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const system = "duckdb"

// Connector is the type duckdb.
var Connector = &datasource.Connector{
	Name:      system,
	Summary:   "A DuckDB database file.",
	NewSource: func() datasource.Source { return &source{} },
	NewTarget: func() datasource.Target { return &target{} },
	Dialect:   sql.DuckDB,
	Modes:     relational.Modes,
	Transient: func(err error) bool { return errors.Is(err, errLocked) },
}

type source struct {
	relational.FileKeys
	relational.ReadKeys
}

func (s *source) Validate(datasource.WriteMode) error { return s.Check() }

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	query, err := s.Query(read, sql.DuckDB, "")
	if err != nil {
		return nil, err
	}
	path, err := s.Path(env, system)
	if err != nil {
		return nil, err
	}
	db, err := acquire(ctx, env, path, false)
	if err != nil {
		return nil, err
	}
	db.note(query)
	// The step's target may already have the file open for writing.
	result, err := db.Query(ctx, "begin transaction read only;"+query)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &owning{Stream: result, db: db}, nil
}

// owning closes the database with the stream.
type owning struct {
	rows.Stream
	db *handle
}

func (o *owning) Close() error { return errors.Join(o.Stream.Close(), o.db.Close()) }

type target struct {
	relational.FileKeys
	relational.WriteKeys
}

func (t *target) Validate(mode datasource.WriteMode) error {
	return errors.Join(t.FileKeys.Check(), t.WriteKeys.Check(mode))
}

func (t *target) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	path, err := t.Path(env, system)
	if err != nil {
		return nil, err
	}
	c := &conn{env: env, path: path}
	inner, err := relational.OpenSink(ctx, env, c, dialect, t.WriteKeys, "", mode)
	if err != nil {
		return nil, err
	}
	return &sink{Sink: inner, conn: c}, nil
}

type sink struct {
	*relational.Sink
	conn *conn
}

func (s *sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	declared := s.Declared()
	for _, column := range in.Schema() {
		if declared.Index(column.Name) < 0 && column.Type.Contains(rows.Numeric) {
			return s.writeAsDecimals(ctx, in)
		}
	}
	return s.inTurn(ctx, func() (int64, error) { return s.Sink.Write(ctx, in) })
}

// writeAsDecimals has the local engine find the decimal type for a new column of unlimited numbers.
func (s *sink) writeAsDecimals(ctx context.Context, in rows.Stream) (count int64, err error) {
	engine, err := s.conn.env.Engine()
	if err != nil {
		return 0, err
	}
	// A column with numbers that long cannot spare any digits for more places.
	long := make([]bool, len(in.Schema()))
	measured := rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		for i, column := range in.Schema() {
			long[i] = long[i] || column.Type.Kind == rows.Numeric && hasLongNumber(batch.Column(i).(*array.String))
		}
		return batch, nil
	})
	sized, err := engine.Query(ctx, "from _etl_unsized", sql.Input{Name: "_etl_unsized", Rows: measured})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, sized.Close()) }()
	marked := rows.MarkInferred(sized, func(i int, _ rows.Column) bool {
		return in.Schema()[i].Inferred || in.Schema()[i].Type.Kind == rows.Numeric && !long[i]
	})
	return s.inTurn(ctx, func() (int64, error) { return s.Sink.Write(ctx, marked) })
}

func hasLongNumber(numbers *array.String) bool {
	for i := range numbers.Len() {
		if whole, _, _ := strings.Cut(numbers.Value(i), "."); len(whole) > rows.RoomyWholeDigits {
			return true
		}
	}
	return false
}

func (s *sink) Execute(ctx context.Context, script string) (int64, error) {
	return s.inTurn(ctx, func() (int64, error) {
		s.conn.note(script)
		return s.Sink.Execute(ctx, script)
	})
}

func (s *sink) Forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	if exists, err := s.conn.find(ctx); !exists || err != nil {
		return 0, err
	}
	return s.inTurn(ctx, func() (int64, error) { return s.Sink.Forget(ctx, series, from, to) })
}

func (s *sink) inTurn(ctx context.Context, write func() (int64, error)) (int64, error) {
	if err := s.conn.open(ctx); err != nil {
		return 0, err
	}
	return s.conn.file.inTurn(ctx, write)
}
