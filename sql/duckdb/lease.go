package duckdb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/internal/lazy"
)

// nullType finds the type of NULL in DuckDB's messages about overloads and casts.
var nullType = lazy.Regexp(`(best candidate function.*|-> )"NULL"`)

// quotedSQL finds where DuckDB's messages quote the statement, or advise on its settings.
var quotedSQL = lazy.Regexp(`(?s)\s*\n(LINE \d+:|Use "SET ).*| when casting from source column _\d+`)

var errUntyped = errors.New("a column without any value has no type; cast it, or declare it with the source's key columns")

// lease is the use of a session, with whatever was set up for that use.
type lease struct {
	session  *session
	feeds    []*feed
	cleanups []func()
	// generated is set where the SQL is not the user's own.
	generated bool
}

// lease returns the main session, which has the job's settings, or another while a stream holds that.
func (e *Engine) lease() (*lease, error) {
	if !e.mainBusy.CompareAndSwap(false, true) {
		return e.leaseAside()
	}
	return &lease{session: e.main, cleanups: []func(){func() { e.mainBusy.Store(false) }}}, nil
}

func (e *Engine) leaseAside() (*lease, error) {
	s, err := e.db.connect()
	if err != nil {
		return nil, err
	}
	return &lease{session: s, cleanups: []func(){s.close}}, nil
}

func (l *lease) onRelease(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// dropOnRelease drops a table or view. One that stays is only memory until the run ends.
func (l *lease) dropOnRelease(object string) {
	l.onRelease(func() { _, _ = l.session.exec(context.Background(), "drop "+object) })
}

// release undoes the set-up, last first. Releasing twice is harmless.
func (l *lease) release() {
	cleanups := l.cleanups
	l.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

func (l *lease) close() error {
	l.release()
	return nil
}

func (l *lease) offer(f *feed) string {
	l.feeds = append(l.feeds, f)
	l.onRelease(f.withdraw)
	return f.relation()
}

func (l *lease) exec(ctx context.Context, script string) (int64, error) {
	changed, err := l.session.exec(ctx, script)
	return changed, l.explain(err)
}

// consume is exec for one statement that may read the lease's feeds.
func (l *lease) consume(ctx context.Context, statement string) (int64, error) {
	if len(l.feeds) == 0 {
		return l.exec(ctx, statement)
	}
	changed, err := l.session.execFed(ctx, statement)
	return changed, l.explain(err)
}

func (l *lease) explain(err error) error {
	if l.generated && err != nil && quotedSQL().MatchString(err.Error()) {
		err = errors.New(quotedSQL().ReplaceAllString(err.Error(), ""))
	}
	for _, f := range l.feeds {
		err = f.explain(err)
	}
	if err != nil && !errors.Is(err, errUntyped) && nullType().MatchString(err.Error()) {
		return fmt.Errorf("%w: %w", errUntyped, err)
	}
	return err
}
