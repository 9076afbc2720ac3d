package statement

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/datasource/sqlite"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
)

// maxOpenFiles bounds the SQLite files that stay open.
const maxOpenFiles = 32

var connectors = map[string]*datasource.Connector{"postgres": postgres.Connector, "mysql": mysql.Connector, "sqlite": sqlite.Connector}

// Check reports the faults of the SQL that show without a database.
func (c *SinkConfig) Check() error {
	_, err := c.script()
	return err
}

func (c *SinkConfig) script() (*script, error) {
	connector := connectors[c.System]
	if connector == nil {
		return nil, fmt.Errorf("%q is not postgres, mysql or sqlite", c.System)
	}
	parsed, err := parseScript(connector.Dialect, c.SQL, c.Fields)
	if err != nil {
		return nil, fmt.Errorf("sql: %w", err)
	}
	return parsed, nil
}

type sink struct {
	*SinkConfig
	*script
	env *datasource.Env
	// sessions are the open ones, the last used first. Only SQLite has several.
	sessions []*session
	// alone gives each record a transaction of its own. With probing, that lasts
	// only until a record has shown that the statements leave the transaction open.
	alone, probing bool
}

// OpenSink implements event.SinkConfig. A server that is down is left for Write to report.
func (c *SinkConfig) OpenSink(ctx context.Context, env *datasource.Env, _ []byte) (event.Sink, error) {
	parsed, err := c.script()
	if err != nil {
		return nil, err
	}
	s := &sink{SinkConfig: c, script: parsed, env: &datasource.Env{
		Dir: env.Dir, Zone: time.UTC, Log: env.Log,
		Connection: func(name, _ string) (config.Connection, error) {
			return config.Connection{Name: name, URL: c.URL, User: c.User, Password: c.Password}, nil
		},
	}}
	if env.Log == nil {
		s.env.Log = slog.Default()
	}
	// MySQL lets a procedure commit, and does not tell until it has.
	s.probing = c.System == "mysql" && parsed.calls
	s.alone = s.probing
	if c.System != "sqlite" {
		if _, err := s.session(ctx, ""); err != nil && !s.transient(err) {
			return nil, err
		}
	}
	return s, nil
}

func (s *sink) transient(err error) bool {
	return connectors[s.System].Transient(err) || relational.Disconnected(err)
}

// Batch implements event.Batching. A commit costs about as much as a thousand rows.
func (s *sink) Batch() (events, bytes int, wait time.Duration) {
	return 32768, 16 << 20, 10 * time.Millisecond
}

// batch is the events of one Write, and what has become of each.
type batch struct {
	events   []event.Event
	refusals []error
	// settled are those that are committed, or refused for good.
	settled []bool
}

func (b *batch) unsettled(records []int) []int {
	return slices.DeleteFunc(slices.Clone(records), func(i int) bool { return b.settled[i] })
}

func (s *sink) Write(ctx context.Context, events []event.Event) (failures []event.Failure, err error) {
	b := &batch{events: events, refusals: make([]error, len(events)), settled: make([]bool, len(events))}
	for _, records := range s.byFile(events) {
		if err = s.writeTo(ctx, b, records); err != nil {
			break
		}
	}
	if err != nil {
		if ctx.Err() != nil || !s.transient(err) {
			return nil, err
		}
		if err = event.Retryable(err); !slices.Contains(b.settled, true) {
			return nil, err
		}
	}
	for i, refusal := range b.refusals {
		if !b.settled[i] {
			refusal = err
		}
		if refusal != nil {
			failures = append(failures, event.Failure{Index: i, Err: refusal})
		}
	}
	return failures, nil
}

func (s *sink) fileOf(e *event.Event) string {
	if s.System != "sqlite" {
		return ""
	}
	return e.Target
}

// byFile groups the indexes of events, in their order.
func (s *sink) byFile(events []event.Event) (groups [][]int) {
	places, group := map[string]int{}, 0
	for i := range events {
		if file := s.fileOf(&events[i]); i == 0 || file != s.fileOf(&events[i-1]) {
			var found bool
			if group, found = places[file]; !found {
				group, places[file], groups = len(groups), len(groups), append(groups, nil)
			}
		}
		groups[group] = append(groups[group], i)
	}
	return groups
}

// writeTo writes records that share a database. It does not trust an error on
// an older session, since the table may have been altered or the line cut meanwhile.
func (s *sink) writeTo(ctx context.Context, b *batch, records []int) error {
	started := time.Now()
	for file := s.fileOf(&b.events[records[0]]); ; records = b.unsettled(records) {
		current, err := s.session(ctx, file)
		if err == nil {
			err = current.write(ctx, b, records)
		}
		if err == nil || current == nil {
			return err
		}
		s.drop(current)
		if ctx.Err() != nil || !current.opened.Before(started) || errors.Is(err, relational.ErrNotUndone) {
			return err
		}
	}
}

// session returns one with the statements prepared.
func (s *sink) session(ctx context.Context, file string) (*session, error) {
	if i := slices.IndexFunc(s.sessions, func(open *session) bool { return open.file == file }); i >= 0 {
		found := s.sessions[i]
		copy(s.sessions[1:], s.sessions[:i])
		s.sessions[0] = found
		return found, found.refresh(ctx)
	}
	if len(s.sessions) == maxOpenFiles {
		s.drop(s.sessions[maxOpenFiles-1])
	}
	conn, err := s.connect(ctx, file)
	if err != nil {
		return nil, err
	}
	opened := &session{sink: s, conn: conn, file: file, opened: time.Now()}
	if err = opened.run(ctx, s.setUp...); err == nil {
		err = opened.refresh(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s.sessions = slices.Insert(s.sessions, 0, opened)
	return opened, nil
}

func (s *sink) connect(ctx context.Context, file string) (_ relational.BoundConn, err error) {
	const name = "host"
	switch {
	case s.System == "postgres":
		return postgres.ConnectBound(ctx, s.env, relational.ServerKeys{ConnectionName: name})
	case s.System == "mysql":
		return mysql.ConnectBound(ctx, s.env, relational.ServerKeys{ConnectionName: name})
	case file == "":
		if file, err = (relational.FileKeys{ConnectionName: name}).Path(s.env, s.System); err != nil {
			return nil, err
		}
	}
	return sqlite.ConnectBound(ctx, s.env, s.env.Resolve(keys.Path(file)))
}

// drop closes a session, which rolls back whatever it has not committed.
func (s *sink) drop(open *session) {
	_ = open.conn.Close() // Nothing that counts as written depends on it.
	s.sessions = slices.DeleteFunc(s.sessions, func(other *session) bool { return other == open })
}

func (s *sink) Close() (err error) {
	for _, open := range s.sessions {
		err = errors.Join(err, open.conn.Close())
	}
	s.sessions = nil
	return err
}
