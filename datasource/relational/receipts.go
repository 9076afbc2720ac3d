package relational

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

const (
	receiptsTable = "etl_receipts"
	// receiptFormat is the version of a row. A later one may add columns, and keeps these.
	receiptFormat = 1
)

// receiptsDDL takes the table and the types of a key, a number, a text and a time.
// Spans are microseconds since 1970. The unique constraints are only indexes,
// in the one form that every database creates together with the table. They end
// in a random nonce, as with slot and step a planner may take them for the key.
const receiptsDDL = `create table if not exists %[1]s (
  series %[2]s, slot %[2]s, step %[2]s, format_version %[3]s not null,
  job %[4]s, table_name %[4]s, hidden_name %[4]s, run_id %[4]s, fingerprint %[4]s, pins %[4]s,
  span_start %[3]s, span_length %[3]s not null, row_count %[3]s, written_at_utc %[5]s, nonce %[3]s,
  primary key (series, slot, step),
  unique (series, span_start, nonce),
  unique (series, span_length, nonce),
  unique (series, format_version, nonce)
)`

const receiptColumns = "series, slot, step, format_version, job, table_name, hidden_name, run_id, fingerprint, pins, span_start, span_length, row_count"

// shelf is the table of receipts in the target's schema.
type shelf struct {
	name   Name
	exists bool
}

// stored is a receipt with what it is for.
type stored struct {
	datasource.Receipt
	// table is empty for an Execute. Hidden is the name under which a new one was filled.
	table, hidden string
}

var _ datasource.ReceiptKeeper = (*Sink)(nil)

// findShelf asks again for as long as the table is missing, since anyone may create it.
func (s *Sink) findShelf(ctx context.Context) (err error) {
	if s.shelf.exists {
		return nil
	}
	name := Name{Schema: s.name.Schema, Table: receiptsTable}
	if s.table != nil {
		name.Schema = s.table.Name.Schema
	}
	name.Schema, s.shelf.exists, err = s.conn.Locate(ctx, name)
	s.shelf.name = name
	return err
}

func (s *Sink) quotedShelf() string { return s.shelf.name.Quote(s.dialect.SQL) }

func (s *Sink) quote(text string) string { return s.dialect.SQL.QuoteString(text) }

func (s *Sink) shelfError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s, which keeps a write from happening twice: %w", s.shelf.name, err)
}

// makeShelf creates the table of receipts if there is one to issue.
func (s *Sink) makeShelf(ctx context.Context) error {
	if s.receipt == nil || s.shelf.exists {
		return nil
	}
	if err := s.findShelf(ctx); err != nil || s.shelf.exists {
		return err
	}
	declare := func(kind rows.Kind) string {
		native, _ := s.dialect.ColumnType(rows.Of(kind), false) // Every database has these.
		return native
	}
	ddl := fmt.Sprintf(receiptsDDL, s.quotedShelf(), cmp.Or(s.dialect.ShortText, declare(rows.Text)), declare(rows.Int64), declare(rows.Text), declare(rows.Timestamp))
	err := s.exec(ctx, ddl)
	if err == nil {
		s.shelf.exists = true
		return nil
	}
	// "If not exists" can still lose to a session that creates it at the same moment.
	if s.findShelf(ctx) == nil && s.shelf.exists {
		return nil
	}
	if !s.dialect.Denied(err) {
		return s.shelfError(err)
	}
	return s.shelfError(fmt.Errorf("%w; have an administrator run this, and grant this user select, insert and delete on it:\n%s", err, ddl))
}

// Receipts implements datasource.ReceiptKeeper.
func (s *Sink) Receipts(ctx context.Context, like datasource.Receipt) (receipts []datasource.Receipt, err error) {
	if err := s.findShelf(ctx); err != nil || !s.shelf.exists {
		return nil, err
	}
	slot := s.quote(like.Slot)
	conditions := []string{"slot = " + slot}
	if like.Asker != "" {
		conditions[0] += fmt.Sprintf(" and (step = %s or run_id <> %s)", s.quote(like.Step), s.quote(like.Asker))
	}
	if !like.Start.IsZero() {
		// The longest span bounds the search in the index from below.
		conditions = append(conditions, fmt.Sprintf("slot <> %s and %s and span_start > %d - (select max(span_length) from %s where series = %s)",
			slot, overlaps(like.Start, like.End), like.Start.UnixMicro(), s.quotedShelf(), s.quote(like.Series)))
	}
	found, err := s.findReceipts(ctx, like.Series, conditions...)
	if err != nil {
		return nil, err
	}
	known := map[string]bool{"": true}
	for _, receipt := range found {
		void, err := s.isVoid(ctx, receipt, known)
		if err != nil {
			return nil, err
		}
		if !void {
			receipts = append(receipts, receipt.Receipt)
		}
	}
	return receipts, nil
}

func overlaps(from, to time.Time) string {
	return fmt.Sprintf("span_start < %d and span_start + span_length > %d", to.UnixMicro(), from.UnixMicro())
}

// findReceipts searches an index for each condition, in one query.
func (s *Sink) findReceipts(ctx context.Context, series string, conditions ...string) ([]stored, error) {
	var parts []string
	for _, condition := range append(conditions, fmt.Sprint("format_version > ", receiptFormat)) {
		parts = append(parts, fmt.Sprintf("select %s from %s where series = %s and %s", receiptColumns, s.quotedShelf(), s.quote(series), condition))
	}
	table, err := s.conn.Lookup(ctx, strings.Join(parts, " union all "))
	if err != nil {
		return nil, s.shelfError(err)
	}
	found := make([]stored, len(table))
	for i, row := range table {
		number := func(column int) int64 {
			n, _ := strconv.ParseInt(row[column], 10, 64) // NULL is 0.
			return n
		}
		if version := number(3); version > receiptFormat {
			return nil, s.shelfError(fmt.Errorf("a newer etl has written this job's receipts in format %d, and this one reads format %d; upgrade etl", version, receiptFormat))
		}
		r := datasource.Receipt{Series: row[0], Slot: row[1], Step: row[2], Job: row[4], RunID: row[7], Fingerprint: row[8], Rows: number(12)}
		if r.Pins, err = strconv.Unquote(row[9]); err != nil {
			return nil, s.shelfError(fmt.Errorf("the pins of step %s for %s have been altered: %w", r.Step, r.Slot, err))
		}
		if row[10] != "" {
			r.Start, r.End = time.UnixMicro(number(10)).In(s.env.Zone), time.UnixMicro(number(10)+number(11)).In(s.env.Zone)
		}
		found[i] = stored{Receipt: r, table: row[5], hidden: row[6]}
	}
	return found, nil
}

// isVoid reports whether the receipt's rows are not there: its table has been
// dropped, or never got its name. Known remembers which tables exist.
func (s *Sink) isVoid(ctx context.Context, receipt stored, known map[string]bool) (void bool, err error) {
	// In this order, a rename between the two questions voids nothing that is visible at the first.
	for _, table := range []string{receipt.hidden, receipt.table} {
		if _, asked := known[table]; !asked {
			if known[table], err = s.exists(ctx, table); err != nil {
				return false, err
			}
		}
	}
	return receipt.hidden != "" && known[receipt.hidden] || !known[receipt.table], nil
}

func (s *Sink) exists(ctx context.Context, table string) (bool, error) {
	_, exists, err := s.conn.Locate(ctx, Name{Schema: s.shelf.name.Schema, Table: table})
	return exists, err
}

// Forget implements datasource.ReceiptKeeper.
func (s *Sink) Forget(ctx context.Context, series string, from, to time.Time) (count int64, err error) {
	if err := s.findShelf(ctx); err != nil || !s.shelf.exists {
		return 0, err
	}
	if _, err := s.findReceipts(ctx, series); err != nil {
		return 0, err
	}
	condition := "series = " + s.quote(series)
	if !from.IsZero() {
		condition += " and " + overlaps(from, to)
	}
	err = s.transact(ctx, func() error {
		count, err = s.deleteReceipts(ctx, condition)
		return err
	})
	return count, err
}

func (s *Sink) deleteReceipts(ctx context.Context, condition string) (int64, error) {
	count, err := s.conn.Exec(ctx, "delete from "+s.quotedShelf()+" where "+condition)
	return count, s.shelfError(err)
}
