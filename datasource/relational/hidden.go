package relational

import (
	"context"

	"github.com/etl-run/etl/internal/lazy"
)

// Where a rollback cannot remove a new table, it is filled under a name that
// starts with HiddenPrefix, committed with its receipt, and renamed. The receipt
// is void for as long as that name exists, so the rename makes both count.

// HiddenPrefix starts the name of a table that is being filled.
const HiddenPrefix = "_etl_new_"

var hiddenPattern = lazy.Regexp("^" + HiddenPrefix + "[a-z2-7]{12}$")

// IsHidden reports whether a table's name is one that a write gives, not just like one.
func IsHidden(table string) bool { return hiddenPattern().MatchString(table) }

// HiddenLock is held by the session that fills a hidden table.
func HiddenLock(table Name) LockKey { return LockOn("hidden", table.Schema, table.Table) }

// Sweeper is a Conn whose Dialect has CommitsDDL.
type Sweeper interface {
	// Abandoned returns the hidden tables of schema whose HiddenLock is free.
	Abandoned(ctx context.Context, schema string) ([]Name, error)
}

// sweep drops the hidden tables of dead processes. They are in no write's way.
func (s *Sink) sweep(ctx context.Context) {
	sweeper, ok := s.conn.(Sweeper)
	if !ok {
		return
	}
	abandoned, err := sweeper.Abandoned(ctx, s.name.Schema)
	if err != nil && ctx.Err() == nil {
		s.env.Log.Warn("could not look for unfinished tables", "error", err)
	}
	for _, table := range abandoned {
		s.env.Log.Info("dropping a table that a killed run left unfinished", "table", table.String())
		s.discard(ctx, table.Table)
	}
}

// discard drops a hidden table, after its receipt, which would otherwise start to count.
func (s *Sink) discard(ctx context.Context, hidden string) {
	err := s.findShelf(ctx)
	var exists bool
	if err == nil {
		// Its lock may have come free because it was renamed.
		exists, err = s.exists(ctx, hidden)
	}
	if exists && s.shelf.exists {
		_, err = s.deleteReceipts(ctx, "hidden_name = "+s.quote(hidden))
	}
	if exists && err == nil {
		err = s.exec(ctx, "drop table if exists "+Name{Schema: s.shelf.name.Schema, Table: hidden}.Quote(s.dialect.SQL))
	}
	if err != nil {
		s.env.Log.Warn("could not drop an unfinished table; a later write tries again", "table", hidden, "error", err)
	}
}
