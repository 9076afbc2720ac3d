package files

import (
	"context"
	"log/slog"
	"time"

	"github.com/etl-run/etl/datasource"
)

var _ datasource.ReceiptKeeper = (*sink)(nil)

// Receipts implements datasource.ReceiptKeeper.
func (s *sink) Receipts(ctx context.Context, like datasource.Receipt) ([]datasource.Receipt, error) {
	return s.place().receipts(ctx, s.env.Log, like)
}

func (p place) receipts(ctx context.Context, log *slog.Logger, like datasource.Receipt) ([]datasource.Receipt, error) {
	if err := p.awaitWhole(ctx, log); err != nil {
		return nil, err
	}
	found, _, err := p.manifest().find(like)
	return found, err
}

// Issue implements datasource.ReceiptKeeper.
func (s *sink) Issue(receipt datasource.Receipt) { s.receipt = &receipt }

// Forget implements datasource.ReceiptKeeper.
func (s *sink) Forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	return s.place().forget(ctx, s.env.Log, series, from, to)
}

func (p place) forget(ctx context.Context, log *slog.Logger, series string, from, to time.Time) (int64, error) {
	if err := p.awaitWhole(ctx, log); err != nil {
		return 0, err
	}
	if info, err := statIfExists(string(p.manifest())); info == nil {
		return 0, err
	}
	unlock, err := p.lock(ctx, log)
	if err != nil {
		return 0, err
	}
	defer unlock()
	return p.manifest().remove(p.path(scratchSuffix), forgotten(series, from, to))
}

// forgotten tells the entries that Forget removes.
func forgotten(series string, from, to time.Time) func(entry) bool {
	start, end := instant(from), instant(to)
	return func(e entry) bool { return string(e.series) == series && (from.IsZero() || e.overlaps(start, end)) }
}

// publish ends a write of count rows.
func (s *sink) publish(ctx context.Context, stage *stage, obsolete []string, count int64) error {
	if s.receipt != nil {
		s.receipt.Rows = count
	}
	return stage.publish(ctx, obsolete, s.receipt)
}
