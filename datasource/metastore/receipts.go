package metastore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/sql"
)

// Hive has no transaction that could hold both rows and receipt. So a write is
// recorded as begun, inserts files that bear its name, and is recorded as done.
// Whoever finds one that is only begun waits for its statement, and looks at the files.
//
// The records are partitions of one table, which the metastore adds atomically
// and lists without a Spark job. That of a begun write holds its attempt as a row.
const (
	receiptsTable   = ownPrefix + "receipts"
	receiptsColumns = "attempt string, target string, series string, span string, slot string, step string, ticket string, state string"
	receiptsKey     = "target, series, span, slot, step, ticket, state"

	begun = "begun"
	done  = "done"
)

// attempt is one try at a write.
type attempt struct {
	Receipt datasource.Receipt
	// Stored counts the rows that the statement stores, among them any old ones that it keeps.
	Stored int64
}

// entry is what the partitions' names tell of an attempt.
type entry struct {
	// key is its partition, but for the state.
	key        datasource.Partition
	start, end int64
	slot, step string
	ticket     sql.Ticket
	done       bool
}

func (e entry) in(state string) datasource.Partition {
	return append(slices.Clone(e.key), datasource.PartitionValue{Column: "state", Text: state})
}

func (e entry) overlaps(from, to time.Time) bool {
	return e.start < e.end && e.start < to.UnixMicro() && from.UnixMicro() < e.end
}

func entryAt(key datasource.Partition) entry {
	start, end, _ := strings.Cut(key[2].Text, "_")
	e := entry{key: key, slot: key[3].Text, step: key[4].Text, ticket: sql.Ticket(key[5].Text)}
	e.start, _ = strconv.ParseInt(start, 10, 64) // No span is an empty one.
	e.end, _ = strconv.ParseInt(end, 10, 64)
	return e
}

// shelf is the receipts of one table.
type shelf struct {
	Catalog
	table *table
	name  datasource.TableName
	// target is the table's identity.
	target string
}

func (c Catalog) shelfOf(ctx context.Context, t *table) (*shelf, error) {
	target, err := c.identity(ctx, t)
	return &shelf{Catalog: c, table: t, name: datasource.TableName{Database: t.name.Database, Table: receiptsTable}, target: target}, err
}

func (s *shelf) keyOf(values ...string) (key datasource.Partition) {
	for i, value := range append([]string{s.target}, values...) {
		key = append(key, datasource.PartitionValue{Column: strings.Split(receiptsKey, ", ")[i], Text: value})
	}
	return key
}

func (s *shelf) entries(ctx context.Context, series string) (entries []entry, err error) {
	partitions, err := s.listed(ctx, s.name, s.keyOf(series))
	if isMissing(err) {
		return nil, nil
	}
	finished := map[string]bool{}
	for _, p := range partitions {
		finished[p[5].Text] = finished[p[5].Text] || p[6].Text == done
	}
	for _, p := range partitions {
		if e := entryAt(p[:6]); p[6].Text == begun {
			e.done = finished[string(e.ticket)]
			entries = append(entries, e)
		}
	}
	return entries, err
}

// read also returns when the attempt began, by the clock of the storage.
func (s *shelf) read(ctx context.Context, e entry) (a attempt, began int64, err error) {
	var equal []string
	for _, value := range e.in(begun) {
		equal = append(equal, value.Column+" = "+quote(value.Text))
	}
	found, err := s.lookup(ctx, "select string(unbase64(attempt)), unix_millis(_metadata.file_modification_time) from %s where %s", quoted(s.name), strings.Join(equal, " and "))
	if err != nil {
		return a, 0, err
	}
	if len(found) != 1 || json.Unmarshal([]byte(found[0][0]), &a) != nil {
		return a, 0, fmt.Errorf("%s has lost the file of %s; without it rows could be written twice, so restore it, or run etl forget to accept that", s.name, e.in(begun))
	}
	began, err = strconv.ParseInt(found[0][1], 10, 64)
	return a, began, err
}

// find implements Receipts.
func (s *shelf) find(ctx context.Context, like datasource.Receipt) (receipts []datasource.Receipt, err error) {
	entries, err := s.entries(ctx, like.Series)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.slot != digest.Of(like.Slot) && (like.Start.IsZero() || !e.overlaps(like.Start, like.End)) {
			continue
		}
		a, began, err := s.read(ctx, e)
		if err == nil && !e.done {
			e.done, err = s.settle(ctx, e, a, began)
		}
		if err != nil {
			return nil, err
		}
		if e.done {
			receipts = append(receipts, a.Receipt)
		}
	}
	return receipts, nil
}

// settle finds out whether a begun write has happened, and records that.
func (s *shelf) settle(ctx context.Context, e entry, a attempt, began int64) (happened bool, err error) {
	if err := s.cluster.Outlast(ctx, e.ticket); err != nil {
		return false, err
	}
	switch found, err := s.trace(ctx, s.table, e.ticket, a.Stored, began); {
	case err != nil:
		return false, err
	case found == allFiles:
		return true, s.finish(ctx, e)
	case found == noFiles:
		return false, s.remove(ctx, e)
	default:
		return false, fmt.Errorf("the write of %d rows to %s by run %s was cut off, and %s, so another could repeat rows; "+
			"remove what it has written (its files start with %s), and then its record: alter table %s drop %s",
			a.Stored, s.table.name, a.Receipt.RunID, found, fileName(e.ticket), quoted(s.name), clause(e.key[5:]))
	}
}

// begin records an attempt, unless it has a twin. Of two that begin at once, each sees the other or is seen.
func (s *shelf) begin(ctx context.Context, ticket sql.Ticket, a attempt) (entry, error) {
	r, span := a.Receipt, "none"
	if !r.Start.IsZero() {
		span = fmt.Sprintf("%d_%d", r.Start.UnixMicro(), r.End.UnixMicro())
	}
	e := entryAt(s.keyOf(r.Series, span, digest.Of(r.Slot), digest.Of(r.Step), string(ticket)))
	encoded, _ := json.Marshal(a) // It has only texts, numbers and times.
	values := []string{fmt.Sprintf("base64(x'%x')", encoded)}
	for _, value := range e.in(begun) {
		values = append(values, quote(value.Text))
	}
	// Unlike other inserts, a dynamic overwrite has a staging folder of its own.
	insert := func() error {
		return s.cluster.With(ctx, dynamicOverwrite, func() error {
			return s.exec(ctx, "insert overwrite %s select %s", quoted(s.name), strings.Join(values, ", "))
		})
	}
	err := insert()
	if isMissing(err) {
		err = s.exec(ctx, "create table if not exists %s (%s) using parquet partitioned by (%s) comment 'The writes that etl has made once'",
			quoted(s.name), receiptsColumns, receiptsKey)
		if err == nil {
			err = insert()
		}
	}
	if err != nil {
		return e, fmt.Errorf("keeping a receipt in %s: %w", s.name, err)
	}
	entries, err := s.entries(ctx, r.Series)
	if err == nil && slices.ContainsFunc(entries, func(other entry) bool { return other.slot == e.slot && other.step == e.step && other.ticket != ticket }) {
		err = datasource.ErrReceiptExists
	}
	if err != nil {
		ctx, cancel := offload.Lasting(ctx)
		defer cancel()
		return e, errors.Join(err, s.remove(ctx, e))
	}
	return e, nil
}

func (s *shelf) finish(ctx context.Context, e entry) error {
	return s.exec(ctx, "alter table %s add if not exists %s", quoted(s.name), clause(e.in(done)))
}

func (s *shelf) remove(ctx context.Context, entries ...entry) error {
	for some := range slices.Chunk(entries, 100) {
		var clauses []string
		for _, e := range some {
			clauses = append(clauses, clause(e.key))
		}
		if err := s.exec(ctx, "alter table %s drop if exists %s", quoted(s.name), strings.Join(clauses, ", ")); err != nil {
			return err
		}
	}
	return nil
}

// forget implements Forget.
func (s *shelf) forget(ctx context.Context, series string, from, to time.Time) (int64, error) {
	entries, err := s.entries(ctx, series)
	if err != nil {
		return 0, err
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return !from.IsZero() && !e.overlaps(from, to) })
	return int64(len(entries)), s.remove(ctx, entries...)
}
