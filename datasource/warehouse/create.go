package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

func (s session) createDatabase(st *syntax.CreateDatabase) error {
	switch has := s.hasDatabase(st.Name); {
	case has && st.IfNotExists:
		return nil
	case has:
		return fmt.Errorf("the database %s exists already; add if not exists", st.Name)
	case st.Location != "":
		s.config.Log.Warn("a database's location has no effect: its tables go in the warehouse folder", "database", st.Name)
	}
	return errors.Join(durable.MakeFolder(s.databaseFolder(st.Name), 0o777), s.undrop(st.Name))
}

func (s session) dropDatabase(ctx context.Context, st *syntax.DropDatabase) error {
	if strings.EqualFold(st.Name, datasource.DefaultDatabase) {
		return errors.New("the default database cannot be dropped")
	}
	if st.IfExists && !s.hasDatabase(st.Name) {
		return nil
	}
	tables, err := s.tables(ctx, st.Name)
	if err != nil {
		return err
	}
	if len(tables) > 0 && !st.Cascade {
		return fmt.Errorf("the database %s has tables, such as %s; drop them first, or add cascade", st.Name, tables[0].name.Table)
	}
	for _, t := range tables {
		if err := t.drop(ctx); err != nil {
			return fmt.Errorf("table %s: %w", t.name, err)
		}
	}
	// Files that are no table's stay, as do links that a run still reads.
	folder := s.databaseFolder(st.Name)
	if syscall.Rmdir(folder) == nil {
		return nil
	}
	return os.WriteFile(filepath.Join(folder, droppedName), nil, 0o666) //nolint:gosec // The umask decides.
}

func (s session) createTable(ctx context.Context, st *syntax.CreateTable) error {
	t, err := s.lookUpNew(ctx, st.Name, st.IfNotExists, st.Replace)
	if t == nil {
		return err
	}
	if err = s.create(ctx, t, st); errors.Is(err, errConflict) && t.requireDefinition() != nil {
		return s.createTable(ctx, st) // as if the other run had come first
	} else if err != nil {
		return fmt.Errorf("table %s: %w", t.name, err)
	}
	return nil
}

// lookUpNew returns nil where there is nothing to do.
func (s session) lookUpNew(ctx context.Context, name syntax.TableName, ifNotExists, replace bool) (*table, error) {
	t, err := s.lookUp(ctx, s.nameOf(name))
	switch {
	case err != nil || t.exists() && ifNotExists:
		return nil, err
	case t.exists() && !replace:
		return nil, fmt.Errorf("%s exists already; add if not exists, or drop it first", t.name)
	}
	if err := s.requireDatabase(t.name.Database); err != nil {
		return nil, err
	}
	return t, nil
}

func (s session) create(ctx context.Context, t *table, st *syntax.CreateTable) (err error) {
	w := write{define: &definition{PartitionBy: st.PartitionedBy, KeepsOrder: st.Using == "delta"}, exclusive: true, keepsEmpty: true}
	d := w.define
	if err := s.locate(t, d, st); err != nil {
		return err
	}
	switch {
	case st.Like != nil:
		model, err := s.find(ctx, s.nameOf(*st.Like))
		if err != nil {
			return err
		}
		d.Columns, d.PartitionBy = model.Columns, model.PartitionBy
	case st.Query != nil:
		if w.rows, err = s.queries.Select(ctx, st.Query, nil); err != nil {
			return err
		}
		defer w.rows.Close()
		if len(st.Columns) > 0 {
			return errors.New("with as select, the query gives the columns; name the partition columns without their types")
		}
		d.Columns = columnsOf(w.rows.Schema())
	default:
		if d.Columns, err = declare(st.Columns); err != nil {
			return err
		}
	}
	if !d.KeepsOrder && st.Like == nil {
		// Spark puts the partition columns last, and inserts go by position.
		rank := func(c column) int {
			return slices.IndexFunc(d.PartitionBy, func(name string) bool { return strings.EqualFold(name, c.Name) })
		}
		slices.SortStableFunc(d.Columns, func(a, b column) int { return rank(a) - rank(b) })
	}
	if w.rows != nil {
		origins, err := byName(w.rows.Schema(), d.schema())
		if err != nil {
			return err
		}
		if w.rows, err = arrange(w.rows, origins, d.schema(), s.config.Zone); err != nil {
			return err
		}
	}
	return t.replace(ctx, w)
}

// locate says where the files of a new table are.
func (s session) locate(t *table, d *definition, st *syntax.CreateTable) error {
	location := st.Location
	for _, option := range st.Options {
		if strings.EqualFold(option.Key, "path") {
			location = option.Value
		}
	}
	path, isLocal := localPath(location)
	format := strings.ToLower(cmp.Or(st.Using, st.StoredAs))
	d.External = st.External || location != ""
	switch {
	case !isLocal:
		return errors.New("its location is a URL; name a local or mounted folder, or leave the location out")
	case !slices.Contains(fileFormats, st.Using):
		return fmt.Errorf("using %s is not supported; read that system in a step of its own", st.Using)
	case d.External && !strings.Contains(format, "parquet") && format != "delta":
		return fmt.Errorf("an external table's files have to be Parquet, and these are %s; "+
			"say stored as parquet, or read them with a file source", cmp.Or(format, "text"))
	case path != "":
		if s.config.Sandbox != nil {
			path = s.config.Sandbox.Place(path)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(s.config.Project, path)
		}
		if path = filepath.Clean(path); path != t.home.Path {
			d.Location = path
		}
	}
	return checkProperties(st.Properties)
}

// fileFormats may follow USING. The warehouse's own files are Parquet all the same.
var fileFormats = []string{"", "parquet", "delta", "hive", "orc", "avro", "csv", "json", "text"}

// checkProperties refuses the one property that decides what a drop deletes. The others have no effect.
func checkProperties(properties []syntax.Property) error {
	if slices.ContainsFunc(properties, func(p syntax.Property) bool { return strings.EqualFold(p.Key, "external") }) {
		return errors.New("the property EXTERNAL is not supported; say create external table")
	}
	return nil
}

func declare(definitions []syntax.ColumnDefinition) ([]column, error) {
	if len(definitions) == 0 {
		return nil, errors.New("it has no columns; list them")
	}
	columns := make([]column, len(definitions))
	for i, c := range definitions {
		if c.Padded {
			return nil, fmt.Errorf("column %q is char(%d), whose padding is not supported; make it varchar(%[2]d) or string", c.Name, c.Length)
		}
		if c.Type.Kind == expr.Null {
			return nil, fmt.Errorf("column %q is void, which cannot be stored", c.Name)
		}
		columns[i] = column{Name: c.Name, Type: columnType{c.Type.Rows()}, NotNull: c.NotNull, MaxLength: c.Length, Comment: c.Comment}
	}
	return columns, nil
}

// replace commits a new definition, in the place of the old table's rows and receipts if there is one.
func (t *table) replace(ctx context.Context, w write) error {
	var old listing
	switch {
	case t.exists() && (t.View == "") != (w.define.View == ""):
		return errors.New("a table and a view cannot replace each other; drop it first")
	case t.exists() && (t.Location != w.define.Location || t.External != w.define.External):
		return errors.New("replacing it cannot move it; drop it first")
	case t.exists() || w.rows != nil:
		w.obsolete = func(now listing, _ map[string]bool) ([]string, error) {
			if old = now; !t.exists() && len(now.files()) > 0 {
				return nil, errors.New("its location has files already; remove them, or leave out as select")
			}
			return append(now.everything(), files.ReceiptsName), t.requireSeen(now)
		}
	}
	if _, err := t.commit(ctx, w); err != nil || !t.exists() {
		return err
	}
	return t.removeFolders(ctx, old)
}

func (s session) drop(ctx context.Context, st *syntax.Drop) error {
	t, err := s.lookUp(ctx, s.nameOf(st.Name))
	switch {
	case err != nil:
		return err
	case !t.exists() && st.IfExists:
		return refuseDelta(t.home.Path)
	case !t.exists():
		return t.missing()
	case st.View && t.View == "":
		return fmt.Errorf("%s is a table; use drop table", t.name)
	case !st.View && t.View != "":
		return fmt.Errorf("%s is a view; use drop view", t.name)
	}
	return t.drop(ctx)
}

// drop leaves an external table's files, and with them their receipts.
func (t *table) drop(ctx context.Context) (err error) {
	if t.External {
		err = t.define(ctx, nil)
	} else {
		err = t.dropPartitions(ctx, func(now listing) (listing, error) { return now, nil }, files.ReceiptsName, definitionName)
	}
	if w := t.warehouse; err == nil && !t.External {
		w.mu.Lock()
		w.visit(t.home.Path).dropped = true
		w.mu.Unlock()
	}
	_ = syscall.Rmdir(t.home.Path) // unless it is still being read
	return err
}
