// Package lookup answers the functions query and lookup of a flow's rules.
package lookup

import (
	"context"
	"errors"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// ErrUnusable marks an error that every event would meet, such as a wrong
// password or bad SQL. An outage is marked with event.Retryable instead, and
// any other error is the fault of one event.
var ErrUnusable = errors.New("the step's database cannot be used")

// Database is safe for concurrent use. Its methods are those of rules.Host.
type Database interface {
	Query(ctx context.Context, arena *value.Arena, sql string, args []*value.Value) (*value.Value, error)
	Lookup(ctx context.Context, arena *value.Arena, key []byte) (*value.Value, error)
	Close() error
}

// Open returns the database of a step, for up to users goroutines at once.
func Open(ctx context.Context, env *datasource.Env, database *flowfile.Database, users int) (Database, error) {
	if database.Topic == nil {
		return openPool(ctx, env, database, users)
	}
	table, err := database.Topic.OpenTable(ctx, env)
	if err != nil {
		return nil, err
	}
	return topic{table}, nil
}

func unusable(err error) error { return fmt.Errorf("%w: %w", ErrUnusable, err) }

// topic is a compacted topic.
type topic struct{ *kafka.Table }

func (topic) Query(context.Context, *value.Arena, string, []*value.Value) (*value.Value, error) {
	return nil, unusable(errors.New("it is a topic, so use lookup and not query"))
}

func (t topic) Lookup(_ context.Context, arena *value.Arena, key []byte) (*value.Value, error) {
	if err := t.Err(); err != nil {
		return nil, unusable(err)
	}
	text, found := t.Table.Lookup(key)
	if !found {
		return nil, nil
	}
	if decoded, err := arena.DecodeJSON(text); err == nil {
		return decoded, nil
	}
	return arena.String(text), nil
}
