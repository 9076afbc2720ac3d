package conformance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
)

// Harness reads and writes through one connector, as a step does. Settings are
// "key=value"; a later one beats an earlier one.
type Harness struct {
	Connector *datasource.Connector
	// Env may be changed between calls, though the engine keeps its first zone.
	Env *datasource.Env
}

// Harness needs only the Subject's Connector, and its URL and Engine if used.
func (s Subject) Harness(t testing.TB) *Harness {
	return &Harness{Connector: s.Connector, Env: s.Env(t)}
}

// Env returns an Env in UTC, with an empty project folder, that lasts as long as the test.
func (s Subject) Env(t testing.TB) *datasource.Env {
	scratch := t.TempDir()
	env := &datasource.Env{
		Dir:     t.TempDir(),
		Scratch: func() (string, error) { return scratch, nil },
		Zone:    time.UTC,
		Connection: func(name, _ string) (config.Connection, error) {
			return config.Connection{Name: name, URL: secret.New(s.URL)}, nil
		},
		Log:       slog.New(slog.NewTextHandler(t.Output(), nil)),
		Meter:     &rows.Meter{},
		FilesRead: func([]string) {},
	}
	env.Engine = sync.OnceValues(func() (sql.Engine, error) {
		if s.Engine == nil {
			return nil, errors.New("the Subject has no Engine")
		}
		engine, err := s.Engine(env.Zone, scratch)
		if err == nil {
			t.Cleanup(func() {
				if err := engine.Close(); err != nil {
					t.Errorf("closing the engine: %v", err)
				}
			})
		}
		return engine, err
	})
	if s.Offer != nil {
		s.Offer(t, env)
	}
	return env
}

// Read opens the source. The caller closes the stream.
func (h *Harness) Read(ctx context.Context, read datasource.Read, settings ...string) (rows.Stream, error) {
	source := h.Connector.NewSource()
	if err := configure(source, "", settings); err != nil {
		return nil, err
	}
	return source.Open(ctx, h.Env, read)
}

// ReadAll returns the source's columns, and its rows as text.
func (h *Harness) ReadAll(ctx context.Context, read datasource.Read, settings ...string) (rows.Schema, []Row, error) {
	in, err := h.Read(ctx, read, settings...)
	if err != nil {
		return nil, nil, err
	}
	all, err := Collect(in, h.Env.Zone)
	return in.Schema(), all, err
}

// Sink opens the target. The caller closes it.
func (h *Harness) Sink(ctx context.Context, mode datasource.WriteMode, settings ...string) (datasource.Sink, error) {
	target := h.Connector.NewTarget()
	if err := configure(target, mode, settings); err != nil {
		return nil, err
	}
	return target.Open(ctx, h.Env, mode)
}

// Write writes in to the target and closes both.
func (h *Harness) Write(ctx context.Context, mode datasource.WriteMode, in rows.Stream, settings ...string) (int64, error) {
	sink, err := h.Sink(ctx, mode, settings...)
	if err != nil {
		return 0, errors.Join(err, in.Close())
	}
	count, err := sink.Write(ctx, in)
	return count, errors.Join(err, in.Close(), sink.Close())
}

// Execute runs script on the target.
func (h *Harness) Execute(ctx context.Context, script string, settings ...string) (int64, error) {
	sink, err := h.Sink(ctx, datasource.Execute, settings...)
	if err != nil {
		return 0, err
	}
	executor, ok := sink.(datasource.Executor)
	if !ok {
		return 0, errors.Join(fmt.Errorf("%T is no Executor", sink), sink.Close())
	}
	count, err := executor.Execute(ctx, script)
	return count, errors.Join(err, sink.Close())
}

// configure fills in the keys of a Source or Target and validates them.
func configure[Endpoint any](endpoint Endpoint, mode datasource.WriteMode, settings []string) error {
	keys.SetDefaults(endpoint)
	declared := keys.Of(endpoint)
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		key, ok := keys.Find(declared, name)
		if !ok {
			return fmt.Errorf("%T has no key %q", endpoint, name)
		}
		if err := key.Set(endpoint, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	if validator, ok := any(endpoint).(datasource.Validator); ok {
		return validator.Validate(mode)
	}
	return nil
}
