package warehouse

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// write is one atomic change to a table.
type write struct {
	// define, if set, is the table's definition from now on.
	define *definition
	// exclusive fails the write also if another has just given the table the same definition.
	exclusive bool
	// rows, if set, are added. They have the columns of the table as it will be.
	rows  rows.Stream
	meter *rows.Meter
	// keepsEmpty writes a file also for no rows, which shows other readers the columns.
	keepsEmpty bool
	// marks are empty files to add.
	marks []string
	// obsolete, if set, chooses the files to remove. It is called under the table's
	// lock, with the keys of the partitions that get rows.
	obsolete func(now listing, written map[string]bool) ([]string, error)
	// receipt, if set, is committed too. Its Rows are filled in unless they are set.
	receipt *datasource.Receipt
}

// commit returns the number of rows added.
func (t *table) commit(ctx context.Context, w write) (int64, error) {
	next := *t
	if w.define != nil {
		next.definition = *w.define
		var err error
		if next.stored, err = next.encode(); err != nil {
			return 0, err
		}
	}
	folder := next.folder()
	if err := errors.Join(refuseDelta(t.home.Path), refuseDelta(folder.Path)); err != nil {
		return 0, err
	}
	if !t.exists() {
		if err := t.warehouse.undrop(t.name.Database); err != nil {
			return 0, err
		}
	}
	change, err := folder.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer change.Close()
	added, count, err := next.stage(ctx, change, w)
	if err != nil {
		return 0, err
	}
	if err := change.TakeTurn(ctx); err != nil {
		return 0, err
	}
	obsolete, err := t.admit(&next, w, added)
	if err != nil {
		return 0, err
	}
	if w.receipt != nil && w.receipt.Rows == 0 {
		w.receipt.Rows = count
	}
	publish := func() error { return change.Publish(ctx, obsolete, w.receipt) }
	switch {
	case w.define == nil:
		err = publish()
	case folder.Path == t.home.Path:
		if err = change.Put(ctx, definitionName, next.stored); err == nil {
			err = publish()
		}
	// Two folders take two commits. No table may be without its first rows, and no rows without their columns.
	case !t.exists():
		if err = publish(); err == nil {
			err = t.define(ctx, next.stored)
		}
	default:
		if err = t.define(ctx, next.stored); err == nil {
			err = publish()
		}
	}
	if err != nil {
		return 0, err
	}
	t.warehouse.noteWritten(folder.Path, added)
	return count, nil
}

// admit checks, under the lock, that the write still makes sense, and returns the files that it removes.
func (t *table) admit(next *table, w write, added []string) (obsolete []string, err error) {
	if w.exclusive {
		err = t.requireDefinition()
	} else {
		err = t.requireDefinition(next.stored)
	}
	if err != nil {
		return nil, err
	}
	folder := next.folder().Path
	if now, _ := t.readDefinition(); now == nil && !next.External && holdsData(folder) {
		return nil, fmt.Errorf("%s has files already; remove them, or take them in with create external table", folder)
	}
	written := map[string]bool{}
	for _, name := range added {
		key, _ := filepath.Split(name)
		written[strings.TrimSuffix(key, "/")] = true
		if err := refuseDelta(filepath.Join(folder, key)); err != nil {
			return nil, err
		}
		if mark := filepath.Join(key, droppedName); exists(filepath.Join(folder, mark)) {
			obsolete = append(obsolete, mark)
		}
	}
	if w.obsolete == nil {
		return obsolete, nil
	}
	current := t
	if !t.exists() {
		current = next
	}
	now, err := current.list()
	if err != nil {
		return nil, err
	}
	chosen, err := w.obsolete(now, written)
	if len(chosen) > 0 {
		markStale(folder)
	}
	return append(obsolete, chosen...), err
}

// define gives an external table its definition, or with nil removes it.
func (t *table) define(ctx context.Context, stored []byte) error {
	change, err := t.home.Begin(ctx)
	if err != nil {
		return err
	}
	defer change.Close()
	var obsolete []string
	if stored == nil {
		obsolete = []string{definitionName}
	} else if err := change.Put(ctx, definitionName, stored); err != nil {
		return err
	}
	if err := change.TakeTurn(ctx); err != nil {
		return err
	}
	if err := t.requireDefinition(stored); err != nil {
		return err
	}
	return change.Publish(ctx, obsolete, nil)
}

// stage returns the names of the data files that it has written.
func (t *table) stage(ctx context.Context, change files.Change, w write) (added []string, total int64, err error) {
	for _, mark := range w.marks {
		if err := change.Put(ctx, mark, nil); err != nil {
			return nil, 0, err
		}
	}
	if w.rows == nil {
		return nil, 0, nil
	}
	engine, err := t.warehouse.config.Engine()
	if err != nil {
		return nil, 0, err
	}
	name := newFileName(t.dataColumns())
	in, format := t.constrain(w.rows), parquet.Writer(engine)
	if len(t.PartitionBy) == 0 {
		if total, err = change.Write(ctx, name, in, w.meter, format.Write); err == nil && total == 0 && !w.keepsEmpty {
			change.Retract()
			return nil, 0, nil
		}
		return []string{name}, total, err
	}
	if in, err = t.nullEmptyPartitions(ctx, engine, in); err != nil {
		return nil, 0, err
	}
	// In UTC an instant has one folder, whichever job writes it.
	how := files.Partitioning{By: t.PartitionBy, Zone: time.UTC, Engine: t.warehouse.config.Engine, Scratch: t.warehouse.config.Scratch}
	how.File = func(folder string) (string, error) {
		if strings.Contains(folder+"/", "=/") {
			return "", errors.New("empty text cannot name a partition, as Spark could not read the table; make it NULL with nullif(column, '')")
		}
		added = append(added, filepath.Join(folder, name))
		return added[len(added)-1], nil
	}
	total, err = change.WritePartitions(ctx, in, how, w.meter, format)
	return added, total, err
}

// nullEmptyPartitions follows Spark for jobs in its dialect: it takes empty text in a partition column for NULL.
func (t *table) nullEmptyPartitions(ctx context.Context, engine sql.Engine, in rows.Stream) (rows.Stream, error) {
	var replaced []string
	for _, c := range t.partitionColumns() {
		if c.Type.Kind == rows.Text && t.warehouse.config.Dialect == sql.Spark {
			replaced = append(replaced, fmt.Sprintf("nullif(%s::varchar, '') as %[1]s", sql.DuckDB.QuoteName(c.Name)))
		}
	}
	if replaced == nil {
		return in, nil
	}
	return engine.Query(ctx, "select * replace ("+strings.Join(replaced, ", ")+") from etl_written", sql.Input{Name: "etl_written", Rows: in})
}

// constrain fails in at a value that "not null" or a varchar's length forbids.
func (t *table) constrain(in rows.Stream) rows.Stream {
	if !slices.ContainsFunc(t.Columns, func(c column) bool { return c.NotNull || c.MaxLength > 0 }) {
		return in
	}
	return rows.Transform(in, in.Schema(), func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		for i, c := range t.Columns {
			if row, err := c.check(batch.Column(i)); err != nil {
				return nil, &rows.ValueError{Row: first + int64(row), Column: c.Name, Err: err}
			}
		}
		return batch, nil
	})
}

func (c column) check(values arrow.Array) (row int, err error) {
	for row := 0; c.NotNull && values.NullN() > 0; row++ {
		if values.IsNull(row) {
			return row, errors.New("it is NULL, and the column is declared not null")
		}
	}
	if c.MaxLength == 0 {
		return 0, nil
	}
	texts := rows.StringsOf(values)
	for row := range values.Len() {
		if text := texts.At(row); len(text) > c.MaxLength && values.IsValid(row) && utf8.RuneCount(text) > c.MaxLength {
			return row, fmt.Errorf("%s is too long for varchar(%d)", rows.Quote(text), c.MaxLength)
		}
	}
	return 0, nil
}

func (w *Warehouse) noteWritten(folder string, added []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if v := w.visit(folder); v.seen != nil {
		for _, name := range added {
			v.seen[name] = true
		}
	}
}

// overwrite chooses the files of the partitions that get rows, and of that with the key always, if any.
func (t *table) overwrite(always ...string) func(listing, map[string]bool) ([]string, error) {
	return func(now listing, written map[string]bool) ([]string, error) {
		for _, key := range always {
			written[key] = true
		}
		replaced := now.among(written)
		return replaced.everything(), t.requireSeen(replaced)
	}
}

// requireSeen guards an overwrite by a run that has read the table. Its rows
// may be built on the old ones, and then lack those that have come since.
func (t *table) requireSeen(replaced listing) error {
	w := t.warehouse
	w.mu.Lock()
	defer w.mu.Unlock()
	seen := w.visit(t.folder().Path).seen
	if seen != nil && slices.ContainsFunc(replaced.attached().files(), func(name string) bool { return !seen[name] }) {
		return fmt.Errorf("this run has read the table, and would now overwrite rows that it has not seen: %w", errConflict)
	}
	return nil
}

// dropPartitions removes the chosen ones with their files and folders.
func (t *table) dropPartitions(ctx context.Context, choose func(now listing) (listing, error), alsoRemoved ...string) error {
	var chosen listing
	_, err := t.commit(ctx, write{obsolete: func(now listing, _ map[string]bool) (_ []string, err error) {
		chosen, err = choose(now)
		return append(chosen.everything(), alsoRemoved...), err
	}})
	if err != nil {
		return err
	}
	return t.removeFolders(ctx, chosen)
}

// removeFolders locks, so that it takes no folder from under a write.
func (t *table) removeFolders(ctx context.Context, emptied listing) error {
	unlock, err := t.folder().Lock(context.WithoutCancel(ctx))
	if err != nil {
		return err
	}
	defer unlock()
	for _, p := range emptied {
		removeEmpty(t.folder().Path, p.folder)
	}
	return nil
}
