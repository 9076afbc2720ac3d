package relational

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
)

// Issue implements datasource.ReceiptKeeper.
func (s *Sink) Issue(receipt datasource.Receipt) { s.receipt = &receipt }

// transactOnce is transact for work that calls claim and then record.
func (s *Sink) transactOnce(ctx context.Context, work func() error) error {
	// Among several writers, none should wait for the whole of another's first
	// write. A file's only writer should leave nothing behind if it fails.
	if _, shared := s.conn.(Locker); shared {
		if err := s.makeShelf(ctx); err != nil {
			return err
		}
	}
	return s.transact(ctx, func() error {
		if err := s.makeShelf(ctx); err != nil {
			return err
		}
		return work()
	})
}

// claim waits for any twin of this write, and fails if one has committed.
// The receipt itself comes last, where no statement can commit it too early.
func (s *Sink) claim(ctx context.Context) error {
	r := s.receipt
	if r == nil {
		return nil
	}
	if err := s.lock(ctx, LockOn("receipt", s.shelf.name.Schema, r.Series, r.Slot, r.Step)); err != nil {
		return err
	}
	key := "slot = " + s.quote(r.Slot) + " and step = " + s.quote(r.Step)
	found, err := s.findReceipts(ctx, r.Series, key)
	if err != nil || len(found) == 0 {
		return err
	}
	void, err := s.isVoid(ctx, found[0], map[string]bool{"": true})
	if err == nil && !void {
		return datasource.ErrReceiptExists
	}
	s.void = append(s.void, "series = "+s.quote(r.Series)+" and "+key)
	return err
}

// record removes the void receipts, and adds that for count rows.
func (s *Sink) record(ctx context.Context, count int64) error {
	for _, condition := range s.void {
		if _, err := s.deleteReceipts(ctx, condition); err != nil {
			return err
		}
	}
	r := s.receipt
	if r == nil {
		return nil
	}
	table, span := s.name.Table, "null, 0"
	if s.table != nil && s.hidden == "" {
		table = s.table.Name.Table
	}
	if !r.Start.IsZero() {
		span = fmt.Sprintf("%d, %d", r.Start.UnixMicro(), r.End.UnixMicro()-r.Start.UnixMicro())
	}
	// The key decides where locks do not reach, as between the nodes of a cluster.
	insert := "insert into %s on conflict do nothing"
	switch s.dialect.SQL {
	case sql.MySQL:
		insert = "insert ignore into %s"
	case sql.DuckDB:
		insert = "insert into %s" // It has one writer, and takes milliseconds to plan for a conflict.
	}
	// Pins may hold file names, which need not be valid text.
	added, err := s.conn.Exec(ctx, fmt.Sprintf(insert, fmt.Sprintf("%s (%s, written_at_utc, nonce) values (%s, %s, %s, %d, %s, %s, %s, %s, %s, %s, %s, %d, '%s', %d)",
		s.quotedShelf(), receiptColumns, s.quote(r.Series), s.quote(r.Slot), s.quote(r.Step), receiptFormat,
		s.quote(r.Job), s.quote(table), s.quote(s.hidden), s.quote(r.RunID), s.quote(r.Fingerprint), s.quote(strconv.QuoteToASCII(r.Pins)),
		span, count, time.Now().UTC().Format(time.DateTime), rand.Int64())))
	if err == nil && added == 0 {
		return datasource.ErrReceiptExists
	}
	return s.shelfError(err)
}

// leftReceipts returns the conditions for the receipts that an earlier table of
// the missing one's name has left. They would hold again once it is created.
func (s *Sink) leftReceipts(ctx context.Context) (conditions []string, err error) {
	if err := s.findShelf(ctx); err != nil || !s.shelf.exists {
		return nil, err
	}
	names, err := s.conn.Lookup(ctx, fmt.Sprintf("select distinct table_name from %s where lower(table_name) = lower(%s) or table_name = %[2]s", s.quotedShelf(), s.quote(s.name.Table)))
	if err != nil && s.receipt == nil && s.dialect.Denied(err) {
		return nil, nil // The receipts are other users'.
	} else if err != nil {
		return nil, s.shelfError(err)
	}
	for _, name := range names {
		// Only the database knows whether another letter case is another table.
		exists, err := s.exists(ctx, name[0])
		if err != nil {
			return nil, err
		}
		if !exists {
			conditions = append(conditions, "table_name = "+s.quote(name[0]))
		}
	}
	return conditions, nil
}
