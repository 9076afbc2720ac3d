package duckdb

import (
	"context"
	"crypto/rand"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// inMemory starts the path of a database that has no file. It still spills.
const inMemory = ":memory:"

// Scratch is a private database for the write modes to work in, without a file to compress and sync.
type Scratch struct {
	env *datasource.Env
	db  *handle
}

// OpenScratch starts an empty one.
func OpenScratch(ctx context.Context, env *datasource.Env) (*Scratch, error) {
	db, err := acquire(ctx, env, inMemory+rand.Text(), true)
	return &Scratch{env: env, db: db}, err
}

// Sink opens a table for one write.
func (s *Scratch) Sink(ctx context.Context, keys relational.WriteKeys, mode datasource.WriteMode) (*relational.Sink, error) {
	db, err := acquire(ctx, s.env, s.db.file.path, true)
	if err != nil {
		return nil, err
	}
	return relational.OpenSink(ctx, s.env, &conn{handle: db, env: s.env}, dialect, keys, "", mode)
}

// Result runs a last query. The database ends with its rows.
func (s *Scratch) Result(ctx context.Context, query string) (rows.Stream, error) {
	result, err := s.db.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	return &owning{Stream: result, db: s.db}, nil
}

// Close drops the database. It is not needed after Result has succeeded.
func (s *Scratch) Close() error { return s.db.Close() }
