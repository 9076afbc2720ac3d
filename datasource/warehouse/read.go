package warehouse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark"
)

// relation is an item of a FROM clause of the embedded engine.
type relation struct {
	sql    string
	schema rows.Schema
}

// Relation implements spark.Catalog. The rows stay as they are now until Close.
func (w *Warehouse) Relation(ctx context.Context, database, table string) (string, rows.Schema, error) {
	w.mu.Lock()
	r, isScratch := w.scratch[table]
	w.mu.Unlock()
	var err error
	for again := !isScratch; again; again = errors.Is(err, errConflict) {
		r, err = w.read(ctx, datasource.TableName{Database: database, Table: table})
	}
	if errors.Is(err, datasource.ErrNoTable) {
		err = noTable{err}
	}
	return r.sql, r.schema, err
}

// noTable is spark.ErrNoTable in our words.
type noTable struct{ error }

func (e noTable) Unwrap() []error { return []error{e.error, spark.ErrNoTable} }

func (w *Warehouse) read(ctx context.Context, name datasource.TableName) (relation, error) {
	t, err := w.find(ctx, name)
	if err != nil {
		return relation{}, err
	}
	if t.View != "" {
		return t.readView(ctx)
	}
	s, err := t.snapshot(ctx, listing.attached)
	if err != nil {
		return relation{}, err
	}
	w.mu.Lock()
	if v := w.visit(t.folder().Path); v.seen == nil {
		v.seen = setOf(s.listing.files())
	}
	w.mu.Unlock()
	return t.relation(ctx, s.files, false)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// snapshot is files of a table that can be read whatever happens to it.
type snapshot struct {
	listing listing
	// files have the Name by which listing knows them.
	files []parquet.TableFile
}

func (t *table) snapshot(ctx context.Context, choose func(listing) listing) (s snapshot, err error) {
	folder, known := t.folder().Path, map[string]int{}
	data := t.dataColumns()
	for i := range data {
		known[layoutTag(data[:i+1])] = i + 1
	}
	err = t.whileStill(ctx, func(now listing) error {
		s.listing = choose(now)
		linking := t.warehouse.holdLinks(folder)
		for _, p := range s.listing {
			for _, name := range p.files {
				file := parquet.TableFile{File: files.File{Name: name, Path: filepath.Join(folder, name)}, Known: known[tagOf(name)]}
				info, err := os.Lstat(file.Path)
				if err != nil {
					return err
				}
				if linking {
					file.Path = link(folder, p, name, info)
				}
				if info.Size() > 0 { // Hadoop's programs leave empty files.
					s.files = append(s.files, file)
				}
			}
		}
		return nil
	})
	return s, err
}

func (t *table) relation(ctx context.Context, list []parquet.TableFile, numbered bool) (relation, error) {
	engine, err := t.warehouse.config.Engine()
	if err != nil {
		return relation{}, err
	}
	schema := t.schema()
	for folder := range strings.SplitSeq(t.folder().Path, "/") {
		// DuckDB would take the column's value from there.
		if value, ok := files.ParsePartitionFolder(folder); ok && len(t.PartitionBy) > 0 && schema.Index(value.Column) >= 0 {
			return relation{}, fmt.Errorf("table %s lies below the folder %s, which is named like a partition of one of its columns; rename that folder", t.name, folder)
		}
	}
	query, err := parquet.Table{Columns: schema, Partitions: t.partitionColumns(), Numbered: numbered}.Query(ctx, engine, list)
	if err != nil {
		return relation{}, fmt.Errorf("reading %s in %s: %w", t.name, t.folder().Path, err)
	}
	if numbered {
		schema = append(schema, rowNumbers...)
	}
	return relation{"(" + query + ")", schema}, nil
}

// newFileName ends in a tag of the file's columns, by which a read knows them without opening it.
func newFileName(columns rows.Schema) string {
	return "part-" + strings.ToLower(rand.Text()) + "-" + layoutTag(columns) + fileExtension
}

const fileExtension = ".parquet"

func layoutTag(columns rows.Schema) string { return digest.Of(rows.StructOf(columns).String())[:12] }

func tagOf(name string) string {
	return strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], fileExtension)
}
