package runlog

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
)

// Location says where a log is.
type Location struct {
	// Dir holds the log, in SQLite, unless URL is set.
	Dir string
	// URL names a Postgres or MySQL database, plainly or as JDBC does.
	URL secret.Value
	// ProjectDir is where relative paths in URL start; by default the working directory.
	ProjectDir string
}

// Locate returns where a project keeps its log.
func Locate(c *config.Config) (Location, error) {
	url, err := c.RunLogURL()
	return Location{Dir: c.StateDir(), URL: url, ProjectDir: c.Dir()}, err
}

// Log is an open run log. It is safe for concurrent use, also by several processes.
type Log struct {
	db      *sqlx.DB
	name    string // for messages
	dialect goose.Dialect
	store   store
	// ledger keeps parallel windows from rewriting the same spans at once.
	ledger sync.Mutex
}

// store is what a file and a server do differently.
type store interface {
	// latch prepares the lock of a job, or of the schema if job is empty.
	latch(ctx context.Context, job string) (latch, error)
	// abandoned reports, without standing in a runner's way, that nobody holds a job's lock.
	abandoned(ctx context.Context, job string) (bool, error)
	// setUp is called under the schema's lock, before a migration.
	setUp(ctx context.Context) error
	// durably runs work in a transaction that survives a power cut.
	durably(ctx context.Context, work func(*sqlx.Tx) error) error
}

// Open opens a log, and creates or migrates it as needed.
func Open(ctx context.Context, at Location) (*Log, error) { return open(ctx, at, true) }

// OpenToRead is like Open, but creates nothing: a log that is missing reads as empty.
func OpenToRead(ctx context.Context, at Location) (*Log, error) { return open(ctx, at, false) }

// OpenScratch opens an empty log that is gone when it is closed.
func OpenScratch(ctx context.Context) (*Log, error) {
	l := &Log{name: "the scratch run log"}
	if err := l.useSQLite(":memory:", os.DevNull); err != nil {
		return nil, err
	}
	if err := l.applyMigrations(ctx); err != nil {
		return nil, l.wrap(errors.Join(err, l.db.Close()))
	}
	return l, nil
}

// Format returns the version of the schema that this program writes.
func Format() int { return len(migrations()) }

func open(ctx context.Context, at Location, create bool) (l *Log, err error) {
	if at.URL.IsSet() {
		l, err = openServer(at)
	} else {
		l, err = openFile(at.Dir, create)
	}
	if err != nil {
		return nil, err
	}
	version, err := l.version(ctx)
	if err == nil && version == 0 && !create {
		err = errors.Join(l.refuseForeignTables(ctx), l.becomeEmpty(ctx))
	} else if err == nil && version < len(migrations()) {
		err = l.migrate(ctx)
	}
	if err != nil {
		return nil, l.wrap(errors.Join(err, l.db.Close()))
	}
	return l, nil
}

// Close closes the log. Its locks have to be released first.
func (l *Log) Close() error { return l.wrap(l.db.Close()) }

func (l *Log) durably(ctx context.Context, work func(*sqlx.Tx) error) error {
	l.ledger.Lock()
	defer l.ledger.Unlock()
	return despiteDeadlocks(func() error { return l.store.durably(ctx, work) })
}

// inTransaction commits tx if work succeeds.
func inTransaction(tx *sqlx.Tx, work func(*sqlx.Tx) error) error {
	defer tx.Rollback() //nolint:errcheck // Work's error is the one to report.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
