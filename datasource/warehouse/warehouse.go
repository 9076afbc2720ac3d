// Package warehouse keeps the tables of the types hive and delta_lake as
// Hive-partitioned Parquet in a folder that several processes share.
//
// A table's rows are the files that other readers see in its folder. Its
// definition is a hidden file there, so both change in one commit of package
// files. Data files are never changed, and their names are never used twice.
package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/sql"
)

// Config is what one run's Warehouse works with.
type Config struct {
	// Root is the warehouse folder, and Project where relative locations start.
	Root, Project string
	Zone          *time.Location
	// Dialect is that of the job's local SQL.
	Dialect sql.Dialect
	// Engine starts the embedded engine.
	Engine func() (sql.Engine, error)
	// Scratch returns the run's folder for temporary files.
	Scratch func() (string, error)
	Log     *slog.Logger
	// Sandbox, in a test, takes the files of tables that have a location.
	Sandbox datasource.Sandbox
}

// Warehouse is one run's use of a warehouse folder. It is a datasource.Catalog and a spark.Catalog.
type Warehouse struct {
	config Config

	mu sync.Mutex
	// visits are by the folder of a table's files.
	visits map[string]*visit
	// scratch are the relations that a statement under way has named for its own queries.
	scratch map[string]relation
}

var _ datasource.Catalog = (*Warehouse)(nil)

// New touches no file.
func New(config Config) *Warehouse {
	return &Warehouse{config: config, visits: map[string]*visit{}, scratch: map[string]relation{}}
}

// Root returns the project's warehouse folder.
func Root(settings *config.Config) (string, error) {
	own, _, ownErr := settings.Get("etl.warehouse.dir")
	sparks, _, sparksErr := settings.Get("spark.sql.warehouse.dir")
	sharpETLs, _, sharpETLsErr := settings.Get("spark.default.spark.sql.warehouse.dir")
	dir, isLocal := localPath(own.Reveal())
	if !isLocal {
		return "", errors.New("etl.warehouse.dir is a URL; name a local or mounted folder")
	}
	fallback, _ := localPath(cmp.Or(sparks.Reveal(), sharpETLs.Reveal()))
	return settings.Path(cmp.Or(dir, fallback, "warehouse")), errors.Join(ownErr, sparksErr, sharpETLsErr)
}

// localPath takes a path or a file: URL.
func localPath(location string) (path string, isLocal bool) {
	if path, ok := strings.CutPrefix(location, "file:"); ok {
		return strings.TrimPrefix(path, "//"), true
	}
	if strings.Contains(location, ":/") {
		return "", false
	}
	return location, true
}

const databaseSuffix = ".db"

func (w *Warehouse) databaseFolder(database string) string {
	return filepath.Join(w.config.Root, files.EscapeName(strings.ToLower(database))+databaseSuffix)
}

func (w *Warehouse) hasDatabase(database string) bool {
	folder := w.databaseFolder(database)
	return strings.EqualFold(database, datasource.DefaultDatabase) || exists(folder) && !exists(filepath.Join(folder, droppedName))
}

// undrop makes a dropped database's folder count again.
func (w *Warehouse) undrop(database string) error {
	if err := os.Remove(filepath.Join(w.databaseFolder(database), droppedName)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (w *Warehouse) requireDatabase(database string) error {
	if !w.hasDatabase(database) {
		return fmt.Errorf("there is no database %s in %s; make it with create database, or set etl.warehouse.dir", database, w.config.Root)
	}
	return nil
}

func (w *Warehouse) databases() ([]string, error) {
	folders, err := subfolders(w.config.Root)
	names := []string{datasource.DefaultDatabase}
	for _, folder := range folders {
		if name, ok := strings.CutSuffix(folder, databaseSuffix); ok && name != datasource.DefaultDatabase && w.hasDatabase(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Tables implements datasource.Catalog.
func (w *Warehouse) Tables(ctx context.Context, database string) ([]string, error) {
	tables, err := w.tables(ctx, database)
	var names []string
	for _, t := range tables {
		if t.View == "" {
			names = append(names, t.name.Table)
		}
	}
	return names, err
}

// tables includes the views.
func (w *Warehouse) tables(ctx context.Context, database string) (tables []*table, err error) {
	if err := w.requireDatabase(database); err != nil {
		return nil, err
	}
	names, err := subfolders(w.databaseFolder(database))
	for _, name := range names {
		if t, err := w.lookUp(ctx, datasource.TableName{Database: database, Table: name}); err != nil {
			return nil, err
		} else if t.exists() {
			tables = append(tables, t)
		}
	}
	return tables, err
}

// Describe implements datasource.Catalog.
func (w *Warehouse) Describe(ctx context.Context, name datasource.TableName) (datasource.Table, error) {
	t, err := w.find(ctx, name)
	if err != nil {
		return datasource.Table{}, err
	}
	return t.describe(), nil
}

// Partitions implements datasource.Catalog.
func (w *Warehouse) Partitions(ctx context.Context, name datasource.TableName) (found []datasource.Partition, err error) {
	t, err := w.findTable(ctx, name)
	if err != nil || len(t.PartitionBy) == 0 {
		return nil, err
	}
	err = t.whileStill(ctx, func(now listing) error {
		for _, p := range now.attached() {
			found = append(found, p.values)
		}
		return nil
	})
	return found, err
}

// DropPartitions implements datasource.Catalog.
func (w *Warehouse) DropPartitions(ctx context.Context, name datasource.TableName, spec datasource.Partition) ([]datasource.Partition, error) {
	t, err := w.findTable(ctx, name)
	if err != nil {
		return nil, err
	}
	if len(spec) == 0 {
		return nil, errors.New("no partition is named")
	}
	if spec, err = t.resolve(spec); err != nil {
		return nil, err
	}
	var dropped []datasource.Partition
	err = t.dropPartitions(ctx, func(now listing) (listing, error) {
		chosen := now.matching(spec)
		for _, p := range chosen {
			dropped = append(dropped, p.values)
		}
		return chosen, nil
	})
	return dropped, err
}

// subfolders returns the unescaped names of the visible ones, sorted. A missing folder has none.
func subfolders(folder string) (names []string, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, files.UnescapeName(entry.Name()))
		}
	}
	slices.Sort(names)
	return names, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
