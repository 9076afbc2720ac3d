// Package conformance is the one suite that every connector joins, and the
// helpers for a connector's own tests. It drives a connector as a job does:
// through the datasource contract and keys given as text.
//
//	conformance.Run(t, conformance.Subject{
//		Connector: postgres.Connector,
//		URL:       testserver.Postgres(t),
//		Keys:      func(name string) []string { return []string{"connectionName=db", "tableName=" + name} },
//		Native:    []rows.Kind{rows.Text, rows.Bool, rows.Int64},
//		MayRefuse: []string{"NUL character"},
//	})
package conformance

import (
	"slices"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Subject is a connector and what it is able to do. One that has a Dialect is
// held to the rules for tables, and any other to those for files.
type Subject struct {
	Connector *datasource.Connector
	// Keys returns the "key=value" settings by which both source and target
	// reach the table or file of this name. Relative paths start in a fresh folder.
	Keys func(name string) []string
	// SourceKeys and TargetKeys are further settings for one side.
	SourceKeys, TargetKeys []string
	// URL is that of every named connection: an empty database.
	URL string
	// Pooled says that URL leads to a pooler, to which no connection is kept.
	Pooled bool
	// Engine starts the local engine, for a connector that uses it.
	Engine func(zone *time.Location, tempDir string) (sql.Engine, error)
	// Offer, if set, completes each Env, as with a Catalog.
	Offer func(t testing.TB, env *datasource.Env)

	// Native are the kinds that come back as themselves. Any other has to come
	// back equal when read with Read.Declared and converted to its type.
	Native []rows.Kind
	// MayRefuse names the subtests of "values" whose write may fail, provided
	// that the error names the column and nothing is left behind.
	MayRefuse []string
	// NamesInRows says that a result without rows loses its column names.
	NamesInRows bool
	// OneNull says that NULL is written as JSON's null, which therefore comes back as NULL.
	OneNull bool
}

func (s Subject) isDatabase() bool { return s.Connector.Dialect != 0 }

func (s Subject) has(mode datasource.WriteMode) bool { return slices.Contains(s.Connector.Modes, mode) }

// Run runs the suite.
func Run(t *testing.T, subject Subject) {
	// The whole suite shares its connections, so each case also checks that they are as good as new.
	s := &suite{Subject: subject, idle: &datasource.Idle{}}
	t.Cleanup(func() { _ = s.idle.Close() }) // Hanging up has no error to report.
	if s.URL != "" {
		s.dir = t.TempDir()
	}
	t.Run("values", s.values)
	t.Run("shapes", s.shapes)
	t.Run("modes", s.modes)
	if s.isDatabase() {
		t.Run("keys", s.keys)
		t.Run("tables", s.tables)
		t.Run("misfits", s.misfits)
		t.Run("cascades", s.cascades)
		t.Run("writers", s.writers)
	}
	t.Run("failures", s.failures)
	if s.isDatabase() && s.URL != "" {
		t.Run("outages", s.outages)
	}
	t.Run("overlap", s.overlap)
	if s.has(datasource.Append) {
		t.Run("receipts", s.receipts)
	}
}

type suite struct {
	Subject
	idle *datasource.Idle
	// dir is the project folder of all places on a server.
	dir    string
	places int // numbers the tables, which share a database
}
