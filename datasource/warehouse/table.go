package warehouse

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
)

const (
	definitionName    = ".etl-table.json"
	definitionVersion = 1
	deltaLog          = "_delta_log"
)

// definition is a table's entry in the catalogue.
type definition struct {
	Version int `json:"version"`
	// Columns are only ever added to, after the last that is no partition column.
	Columns     []column `json:"columns"`
	PartitionBy []string `json:"partitionBy,omitempty"`
	// KeepsOrder says that the partition columns stay in their place, where Hive keeps them last.
	KeepsOrder bool `json:"keepsOrder,omitempty"`
	// External files outlast their table. Location is where they are, if not with the definition.
	External bool   `json:"external,omitempty"`
	Location string `json:"location,omitempty"`
	// View is a view's query in Spark's SQL, and ViewDatabase where its names start.
	View         string `json:"view,omitempty"`
	ViewDatabase string `json:"viewDatabase,omitempty"`
	// ViewSelects are the query's own names for the view's columns.
	ViewSelects []string `json:"viewSelects,omitempty"`
}

type column struct {
	Name      string     `json:"name"`
	Type      columnType `json:"type"`
	NotNull   bool       `json:"notNull,omitempty"`
	MaxLength int        `json:"maxLength,omitempty"`
	Comment   string     `json:"comment,omitempty"`
}

// columnType is stored as DuckDB spells it.
type columnType struct{ rows.Type }

func (t columnType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

func (t *columnType) UnmarshalText(text []byte) (err error) {
	t.Type, err = rows.ParseType(string(text))
	return err
}

// columnsOf declares the columns of a result.
func columnsOf(schema rows.Schema) []column {
	columns := make([]column, len(schema))
	for i, c := range schema {
		columns[i] = column{Name: c.Name, Type: columnType{storable(c.Roomy())}}
	}
	return columns
}

// storable gives a number without limits those that Spark gives it.
func storable(t rows.Type) rows.Type {
	if t.Kind == rows.Numeric {
		return rows.DecimalOf(rows.MaxPrecision, 18)
	}
	t.Tick, t.Fields = 0, slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i] = rows.Column{Name: field.Name, Type: storable(field.Type)}
	}
	return t
}

func (d definition) schema() rows.Schema {
	schema := make(rows.Schema, len(d.Columns))
	for i, c := range d.Columns {
		schema[i] = rows.Column{Name: c.Name, Type: c.Type.Type}
	}
	return schema
}

func (d definition) describe() datasource.Table {
	return datasource.Table{Columns: d.schema(), PartitionBy: d.PartitionBy}
}

func (d definition) partitionColumns() (columns rows.Schema) {
	schema := d.schema()
	for _, name := range d.PartitionBy {
		columns = append(columns, schema[schema.Index(name)])
	}
	return columns
}

func (d definition) dataColumns() rows.Schema {
	return slices.DeleteFunc(d.schema(), func(c rows.Column) bool { return slices.Contains(d.PartitionBy, c.Name) })
}

// encode checks the definition, and spells the partition columns as the columns are.
func (d *definition) encode() ([]byte, error) {
	schema := d.schema()
	if err := schema.DistinctIgnoringCase(); err != nil {
		return nil, err
	}
	d.Version, d.PartitionBy = definitionVersion, slices.Clone(d.PartitionBy)
	for i, name := range d.PartitionBy {
		at := schema.Index(name)
		switch {
		case at < 0:
			return nil, fmt.Errorf("the partition column %q is none of %q", name, schema.Names())
		case slices.Contains(d.PartitionBy[:i], schema[at].Name):
			return nil, fmt.Errorf("the partition column %q is named twice", name)
		case files.EscapeName(name) != name:
			return nil, fmt.Errorf("the partition column %q cannot name a folder; rename it", name)
		case schema[at].Type.Kind.IsNested() || schema[at].Type.Kind == rows.Binary || schema[at].Type.Kind == rows.Interval:
			return nil, fmt.Errorf("the partition column %q is %s, which cannot name a folder; make it text", name, schema[at].Type)
		}
		d.PartitionBy[i] = schema[at].Name
	}
	if len(d.PartitionBy) == len(schema) {
		return nil, errors.New("a table needs a column that is no partition column")
	}
	return json.MarshalIndent(d, "", "  ")
}

// table is a name in the catalogue, with the definition that it had when it was looked up.
type table struct {
	definition
	warehouse *Warehouse
	name      datasource.TableName
	// home holds the definition, and stored is its content: nil if there is no such table.
	home   files.TableFolder
	stored []byte
}

func (t *table) exists() bool { return t.stored != nil }

// folder holds the table's files.
func (t *table) folder() files.TableFolder {
	return files.TableFolder{Path: cmp.Or(t.Location, t.home.Path), Log: t.home.Log}
}

func (w *Warehouse) homeOf(name datasource.TableName) string {
	return filepath.Join(w.databaseFolder(name.Database), files.EscapeName(strings.ToLower(name.Table)))
}

// lookUp also returns a table that does not exist.
func (w *Warehouse) lookUp(ctx context.Context, name datasource.TableName) (*table, error) {
	if name.Database == "" || name.Table == "" {
		return nil, fmt.Errorf("%q lacks the name of a database or a table", name)
	}
	name = datasource.TableName{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	t := &table{warehouse: w, name: name}
	t.home = files.TableFolder{Path: w.homeOf(name), Log: w.config.Log}
	err := t.home.AwaitWhole(ctx)
	if err == nil {
		t.stored, err = t.readDefinition()
	}
	if err != nil || !t.exists() {
		return t, err
	}
	err = json.Unmarshal(t.stored, &t.definition)
	if t.Version > definitionVersion {
		return nil, fmt.Errorf("table %s is in format %d of the catalogue, and this etl knows %d; upgrade it", name, t.Version, definitionVersion)
	}
	if err == nil {
		_, err = t.encode()
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged; restore it: %w", filepath.Join(t.home.Path, definitionName), err)
	}
	return t, nil
}

func (t *table) readDefinition() ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(t.home.Path, definitionName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// errConflict fails a write that another has made wrong.
var errConflict = errors.New("another run has changed the table meanwhile; run this one again")

// requireDefinition fails unless the table is defined as it was looked up, or as one of others.
func (t *table) requireDefinition(others ...[]byte) error {
	now, err := t.readDefinition()
	if err == nil && !slices.ContainsFunc(append(others, t.stored), func(known []byte) bool { return bytes.Equal(known, now) }) {
		return errConflict
	}
	return err
}

// find returns a table or view that exists.
func (w *Warehouse) find(ctx context.Context, name datasource.TableName) (*table, error) {
	t, err := w.lookUp(ctx, name)
	if err == nil && !t.exists() {
		return nil, t.missing()
	}
	return t, err
}

// findTable is find for what a view cannot do.
func (w *Warehouse) findTable(ctx context.Context, name datasource.TableName) (*table, error) {
	t, err := w.find(ctx, name)
	if err == nil && t.View != "" {
		return nil, fmt.Errorf("%s is a view; name a table", t.name)
	}
	return t, err
}

func (t *table) missing() error {
	if err := refuseDelta(t.home.Path); err != nil {
		return err
	}
	others, _ := subfolders(filepath.Dir(t.home.Path)) // only for a hint
	hint := suggest.Hint(t.name.Table, slices.DeleteFunc(others, func(other string) bool { return other == t.name.Table }))
	if holdsData(t.home.Path) {
		hint = "; its folder has files, which create external table takes in"
	}
	return fmt.Errorf("%w %s in %s%s", datasource.ErrNoTable, t.name, t.warehouse.config.Root, hint)
}

// refuseDelta fails for a folder that is a Delta table's, or lies inside one.
func refuseDelta(folder string) error {
	for below := ""; folder != below; below, folder = folder, filepath.Dir(folder) {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			folder = resolved
		}
		if exists(filepath.Join(folder, deltaLog)) {
			return deltaError(folder)
		}
	}
	return nil
}

func deltaError(folder string) error {
	return fmt.Errorf("%s is a Delta Lake table (it has a %s), which the embedded engine neither reads nor changes; "+
		"use another folder, and copy the rows there with Spark", folder, deltaLog)
}
