package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

// writers is the number of inserts under way, and of failed ones that mean an outage.
const writers = 128

type sink struct {
	config  *SinkConfig
	cluster *gocql.ClusterConfig
	zone    *time.Location
	session *gocql.Session // nil while there is no connection
	table   *table
	// stamp is the write time, in microseconds, for the next row.
	stamp int64
}

// OpenSink implements event.SinkConfig. An outage is left for Write to report, so that on_retry works from the first event.
func (c *SinkConfig) OpenSink(ctx context.Context, env *datasource.Env, _ []byte) (event.Sink, error) {
	s, err := c.newSink(env)
	if err != nil {
		return nil, err
	}
	if err := s.open(ctx); err != nil && !event.IsRetryable(err) {
		return nil, err
	}
	return s, nil
}

func (c *SinkConfig) newSink(env *datasource.Env) (*sink, error) {
	cluster, err := c.cluster(env)
	return &sink{config: c, cluster: cluster, zone: cmp.Or(env.Zone, time.UTC)}, err
}

func (s *sink) open(ctx context.Context) (err error) {
	if s.session != nil {
		return nil
	}
	if s.session, err = connect(ctx, *s.cluster); err != nil {
		return err
	}
	return s.describe(ctx)
}

func (s *sink) describe(ctx context.Context) error {
	found, err := describe(ctx, s.session, s.config, s.zone)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	s.table = found
	return nil
}

func (s *sink) Close() error {
	if s.session != nil {
		s.session.Close()
		s.session = nil
	}
	return nil
}

// Write implements event.Sink.
func (s *sink) Write(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	encoded, errs := make([]event.Event, len(events)), make([]error, len(events))
	for i, e := range events {
		encoded[i].Key, encoded[i].Body, errs[i] = s.table.encode(e.Body)
	}
	return s.insert(ctx, encoded, errs)
}

// insert writes the encoded rows that have no error yet, many at a time. Each has
// a later write time than the one before, so the last of a key wins in whatever
// order they arrive, even over a write that timed out and lands afterwards.
func (s *sink) insert(ctx context.Context, encoded []event.Event, errs []error) ([]event.Failure, error) {
	statement := "INSERT INTO " + s.table.name + " JSON ? DEFAULT UNSET"
	first := max(s.stamp, time.Now().UnixMicro())
	s.stamp = first + int64(len(encoded))
	var next, setbacks atomic.Int64
	var outage, fatal atomic.Pointer[error]
	var group sync.WaitGroup
	for range min(writers, len(encoded)) {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(encoded)) && fatal.Load() == nil && ctx.Err() == nil; i = next.Add(1) - 1 {
				if errs[i] != nil {
					continue
				} else if cause := outage.Load(); cause != nil {
					errs[i] = *cause
					continue
				}
				err := s.session.Query(statement, encoded[i].Body).WithTimestamp(first + i).ExecContext(ctx)
				switch refusal, answered := errors.AsType[gocql.RequestError](err); {
				case err == nil:
				case !answered || mayPass(err):
					if errs[i] = event.Retryable(err); setbacks.Add(1) == writers {
						outage.Store(&errs[i])
					}
				case refusal.Code() == gocql.ErrCodeInvalid:
					errs[i] = err
				default:
					fatal.Store(new(fmt.Errorf("insert into %s: %w", s.table.name, err)))
				}
			}
		})
	}
	group.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err := fatal.Load(); err != nil {
		return nil, *err
	}
	failures := failuresOf(encoded, errs)
	switch {
	case slices.ContainsFunc(errs, func(err error) bool { return errors.Is(err, gocql.ErrNoConnections) }):
		// The driver would wait a minute before it dials again, and hide a refused login.
		return failures, s.Close()
	case slices.ContainsFunc(failures, func(f event.Failure) bool { return !event.IsRetryable(f.Err) }):
		// A dropped table or column has the same code as a bad value, but is no row's fault.
		if err := s.describe(ctx); err != nil {
			return nil, err
		}
	}
	return failures, nil
}

// failuresOf adds the rows that follow a retried one with the same key, which its new write time would overwrite.
func failuresOf(encoded []event.Event, errs []error) (failures []event.Failure) {
	delayed := map[string]error{}
	for i, err := range errs {
		if err != nil && event.IsRetryable(err) {
			delayed[string(encoded[i].Key)] = err
		} else if cause := delayed[string(encoded[i].Key)]; err == nil && cause != nil {
			err = fmt.Errorf("an earlier write of this key has to be repeated: %w", cause)
		}
		if err != nil {
			failures = append(failures, event.Failure{Index: i, Err: err})
		}
	}
	return failures
}
