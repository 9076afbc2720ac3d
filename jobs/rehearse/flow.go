package rehearse

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/datasource/sqlite"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs/flow"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/sql"
)

// DeadLetters is the name under which Events has what flows have rejected.
const DeadLetters = "dead-letters"

// loadFlow reads the project's flow, with no secret resolved, and replaces all its sources and sinks.
func (b *Sandbox) loadFlow(file, defaults string) (*flowfile.Flow, error) {
	inProject := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(b.project, path)
	}
	loaded, _, err := flowfile.Load(inProject(file), flowfile.Options{Environ: b.given.Environ, DefaultsFile: inProject(defaults)})
	if err == nil {
		err = flow.Check(loaded)
	}
	if err != nil {
		return nil, err
	}
	letters := &flowfile.Node{Name: DeadLetters, Work: &flowfile.Sink{Config: b.sink(DeadLetters)}}
	for _, node := range loaded.Nodes {
		var database *flowfile.Database
		switch work := node.Work.(type) {
		case *flowfile.Source:
			if work.Config, err = b.source(node.Name, work.Config); err != nil {
				return nil, err
			}
			continue
		case *flowfile.Sink:
			work.Config = b.sink(node.Name)
		case *flowfile.Transform:
			database = work.Database
		case *flowfile.Aggregation:
			database = work.Database
		}
		if err := b.giveLookUps(database, node.Name); err != nil {
			return nil, parser.Diagnostic{Pos: node.Pos, Message: err.Error()}
		}
		node.OnError = cmp.Or(node.OnError, letters)
	}
	loaded.Nodes = append(loaded.Nodes, letters)
	return loaded, nil
}

// giveLookUps has a step's rules read given messages, or given tables in a SQLite file.
func (b *Sandbox) giveLookUps(database *flowfile.Database, step string) error {
	if database == nil {
		return nil
	} else if database.Topic != nil {
		return database.Topic.GiveTable(b.given.Messages)
	}
	name := cmp.Or(database.Name, step)
	db := b.open[strings.ToLower(name)]
	if db == nil {
		return fmt.Errorf("%q queries a database; add its tables under given.tables as %s.TABLE", step, name)
	}
	ctx, file := context.Background(), db.path+".sqlite"
	*database = flowfile.Database{Name: name, URL: secret.New("sqlite:" + file)}
	for _, table := range db.given {
		in, err := db.engine.Query(ctx, "from "+table.Quote(sql.DuckDB))
		if err != nil {
			return err
		}
		if err := b.write(ctx, in, sqlite.Connector, keys.Options{{Name: "filePath", Value: file}, {Name: "tableName", Value: sql.SQLite.QuoteName(table.Table)}}); err != nil {
			return err
		}
	}
	return nil
}

// source reads the events that the test gives, or else files, or else nothing.
func (b *Sandbox) source(name string, written event.SourceConfig) (event.SourceConfig, error) {
	b.sources = append(b.sources, name)
	events, given := b.given.Events[name]
	if files, ok := written.(*lines.SourceConfig); ok && !given {
		files.Follow = false
		return files, b.borrow(string(files.Path))
	}
	return &givenEvents{name: name, events: events}, nil
}

func (b *Sandbox) sink(name string) *keptEvents {
	if b.sinks[name] == nil {
		b.sinks[name] = &keptEvents{}
	}
	return b.sinks[name]
}

func unknown(kind, name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("the job has run no flow, so it has no %s %q", kind, name)
	}
	return fmt.Errorf("the flow has no %s %q%s", kind, name, cmp.Or(suggest.Hint(name, known), "; it has "+strings.Join(known, ", ")))
}

// RequireSource fails unless a flow that has run has a source of this name.
func (b *Sandbox) RequireSource(name string) error {
	if slices.Contains(b.sources, name) {
		return nil
	}
	return unknown("source", name, b.sources)
}

// Events returns the bodies of the events that a flow's sink has taken.
func (b *Sandbox) Events(sink string) ([]string, error) {
	if kept := b.sinks[sink]; kept != nil {
		return kept.bodies, nil
	}
	return nil, unknown("sink", sink, slices.Sorted(maps.Keys(b.sinks)))
}

// givenEvents is a source, and its own position.
type givenEvents struct {
	name   string
	events []event.Event
}

func (g *givenEvents) OpenSource(context.Context, *datasource.Env, event.Start) (event.Source, error) {
	return g, nil
}

func (g *givenEvents) Read(context.Context) ([]event.Event, event.Position, error) {
	events := slices.Clone(g.events)
	if g.events = nil; len(events) == 0 {
		return nil, nil, io.EOF
	}
	for i := range events {
		events[i].Topic, events[i].Offset = g.name, int64(i)
	}
	return events, g, nil
}

func (*givenEvents) State() []byte                                { return nil }
func (*givenEvents) Commit(context.Context, event.Position) error { return nil }
func (*givenEvents) Lag() int64                                   { return -1 }
func (*givenEvents) Close() error                                 { return nil }

// keptEvents is a sink.
type keptEvents struct{ bodies []string }

func (k *keptEvents) OpenSink(context.Context, *datasource.Env, []byte) (event.Sink, error) {
	return k, nil
}

func (k *keptEvents) Write(_ context.Context, events []event.Event) ([]event.Failure, error) {
	if len(k.bodies)+len(events) > MaxRows {
		return nil, fmt.Errorf("a test compares at most %d events", MaxRows)
	}
	for _, e := range events {
		k.bodies = append(k.bodies, string(e.Body))
	}
	return nil, nil
}

func (*keptEvents) Close() error { return nil }
