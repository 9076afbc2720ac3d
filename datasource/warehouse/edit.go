package warehouse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// rowNumbers identify a row within a snapshot.
var rowNumbers = rows.Schema{{Name: parquet.FileNumber, Type: rows.Of(rows.Int64)}, {Name: parquet.RowNumber, Type: rows.Of(rows.Int64)}}

const (
	byNumbers     = parquet.FileNumber + ", " + parquet.RowNumber
	scratchPrefix = "etl_scratch_"
	// An edit holds no lock while it works, and starts again this often when another write has come first.
	maxEdits = 100
)

// scratch is the temp tables and named relations of one statement.
type scratch struct {
	warehouse *Warehouse
	engine    sql.Engine
	names     []string
}

func (w *Warehouse) newScratch() (*scratch, error) {
	engine, err := w.config.Engine()
	return &scratch{warehouse: w, engine: engine}, err
}

// offer returns a table name by which SQL of either dialect reads r.
func (s *scratch) offer(r relation) string {
	name := scratchPrefix + strings.ToLower(rand.Text())
	s.names = append(s.names, name)
	s.warehouse.mu.Lock()
	defer s.warehouse.mu.Unlock()
	s.warehouse.scratch[name] = r
	return name
}

// store closes in, and returns the name of a temp table with its rows.
func (s *scratch) store(ctx context.Context, in rows.Stream, meter *rows.Meter) (name string, count int64, err error) {
	defer in.Close()
	name = scratchPrefix + strings.ToLower(rand.Text())
	s.names = append(s.names, name)
	count, err = s.engine.Store(ctx, name, in, meter)
	return name, count, err
}

// cells returns the few rows of a query as text.
func (s *scratch) cells(ctx context.Context, query string) (all [][]rows.TextCell, err error) {
	in, err := s.engine.Query(ctx, query)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	for row, err := range rows.TextRows(in, time.UTC) {
		if err != nil {
			return nil, err
		}
		all = append(all, slices.Clone(row))
	}
	return all, nil
}

func (s *scratch) close() {
	s.warehouse.mu.Lock()
	for _, name := range s.names {
		delete(s.warehouse.scratch, name)
	}
	s.warehouse.mu.Unlock()
	for _, name := range s.names {
		_, _ = s.engine.Exec(context.Background(), "drop table if exists "+name) // One that stays is only memory until the run ends.
	}
}

// edit changes single rows, by writing again the files that hold them.
type edit struct {
	*scratch
	table *table
	// old names the rows as they are, with their rowNumbers.
	old string
	// deleted and updated are temp tables of rowNumbers, and inserted ones of whole rows.
	deleted, inserted []string
	updated           []update
	// receipt, if set, is committed with the edit.
	receipt *datasource.Receipt
}

// update is a temp table of rowNumbers and the new values of some columns.
type update struct {
	table   string
	columns rows.Schema
}

// edit has plan say what to do to the chosen partitions, and does it.
func (t *table) edit(ctx context.Context, choose func(listing) listing, plan func(*edit) error) (err error) {
	for range maxEdits {
		if err = t.editOnce(ctx, choose, plan); !errors.Is(err, errConflict) || t.requireDefinition() != nil {
			break
		}
	}
	return err
}

func (t *table) editOnce(ctx context.Context, choose func(listing) listing, plan func(*edit) error) error {
	s, err := t.warehouse.newScratch()
	if err != nil {
		return err
	}
	defer s.close()
	before, err := t.snapshot(ctx, choose)
	if err != nil {
		return err
	}
	old, err := t.relation(ctx, before.files, true)
	if err != nil {
		return err
	}
	e := &edit{scratch: s, table: t, old: s.offer(old)}
	if err := plan(e); err != nil {
		return err
	}
	query, rewritten, err := e.result(ctx, before.files)
	if err != nil {
		return err
	}
	in, err := s.engine.Query(ctx, query)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = t.commit(ctx, write{rows: in, receipt: e.receipt, obsolete: func(now listing, _ map[string]bool) ([]string, error) {
		if !slices.Equal(choose(now).files(), before.listing.files()) {
			return nil, errConflict
		}
		return rewritten, nil
	}})
	return err
}

// result returns the query for the rows that take the place of the rewritten files.
func (e *edit) result(ctx context.Context, all []parquet.TableFile) (query string, rewritten []string, err error) {
	numbers := func(tables ...string) string {
		selects := []string{fmt.Sprintf("select 0::bigint as %s, 0::bigint as %s where false", parquet.FileNumber, parquet.RowNumber)}
		for _, table := range tables {
			selects = append(selects, "select "+byNumbers+" from "+table)
		}
		return "(" + strings.Join(selects, " union all ") + ")"
	}
	var updated []string
	for _, u := range e.updated {
		updated = append(updated, u.table)
	}
	touched := numbers(slices.Concat(e.deleted, updated)...)
	if updated != nil {
		twice, err := e.cells(ctx, "select 1 from "+touched+" semi join "+numbers(updated...)+" using ("+byNumbers+") group by "+byNumbers+" having count(*) > 1 limit 1")
		if err != nil {
			return "", nil, err
		}
		if twice != nil {
			return "", nil, errors.New("several source rows match one row of the table, so its new values are not clear; keep one source row for each")
		}
	}
	found, err := e.cells(ctx, "select distinct "+parquet.FileNumber+" from "+touched+" order by 1")
	if err != nil {
		return "", nil, err
	}
	list, was := make([]parquet.TableFile, len(found)), make([]string, len(found))
	for i, row := range found {
		number, _ := strconv.Atoi(row[0].Text) // It is a bigint.
		list[i], was[i], rewritten = all[number], row[0].Text, append(rewritten, all[number].Name)
	}
	kept, err := e.table.relation(ctx, list, true)
	if err != nil {
		return "", nil, err
	}
	old := fmt.Sprintf("(select * replace (([%s]::bigint[])[%s + 1] as %[2]s) from %s) as stored", strings.Join(was, ","), parquet.FileNumber, kept.sql)
	selects := []string{e.columns(nil) + " from " + old + " anti join " + touched + " using (" + byNumbers + ")"}
	for _, u := range e.updated {
		selects = append(selects, e.columns(u.columns)+" from "+old+" join "+u.table+" as changed using ("+byNumbers+")")
	}
	for _, table := range e.inserted {
		selects = append(selects, e.columns(nil)+" from "+table+" as stored")
	}
	return strings.Join(selects, "\nunion all\n"), rewritten, nil
}

// columns is a select list of the table's columns.
func (e *edit) columns(changed rows.Schema) string {
	var list []string
	for _, c := range e.table.schema() {
		from := "stored"
		if changed.Index(c.Name) >= 0 {
			from = "changed"
		}
		list = append(list, fmt.Sprintf("cast(%s.%s as %s) as %[2]s", from, sql.DuckDB.QuoteName(c.Name), c.Type))
	}
	return "select " + strings.Join(list, ", ")
}
