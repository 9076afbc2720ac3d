package parquet

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Writer writes files as the target does by default, in types that Spark reads.
func Writer(engine sql.Engine) files.Writer {
	env := &datasource.Env{Engine: func() (sql.Engine, error) { return engine, nil }}
	w := &writer{target: &target{Compression: "snappy"}, env: env}
	return files.Writer{Write: w.write, WriteSeveral: w.writeSeveral}
}

// Table reads files as the columns that a catalogue declares.
type Table struct {
	// Columns include Partitions, whose values are in the folders of each file's path.
	Columns, Partitions rows.Schema
	// Numbered adds the columns FileNumber, a position among the files given, and RowNumber, one in that file.
	Numbered bool
}

// The columns that identify a row of a Numbered Table.
const (
	FileNumber = "etl_file_number"
	RowNumber  = "etl_row_number"
)

// TableFile is a file of a Table.
type TableFile struct {
	files.File
	// Known, if not 0, says that Writer has made it of this many of the table's first
	// columns, not counting Partitions. It is then opened only if its rows are needed.
	Known int
}

// Query selects the rows of list. A filter on a partition column skips whole files.
func (t Table) Query(ctx context.Context, engine sql.Engine, list []TableFile) (string, error) {
	layouts, err := t.layouts(ctx, engine, list)
	if err != nil {
		return "", err
	}
	var runs []*run
	byLayout := map[*layout]*run{}
	for i, l := range layouts {
		if byLayout[l] == nil {
			byLayout[l] = &run{layout: l}
			runs = append(runs, byLayout[l])
		}
		byLayout[l].members = append(byLayout[l].members, i)
	}
	selects := make([]string, len(runs))
	for i, r := range runs {
		if selects[i], err = t.scan(r, list); err != nil {
			return "", fmt.Errorf("%s: %w", list[r.members[0]].Name, err)
		}
	}
	if len(selects) == 0 {
		return t.empty(), nil
	}
	return strings.Join(selects, "\nunion all\n"), nil
}

func (t Table) layouts(ctx context.Context, engine sql.Engine, list []TableFile) ([]*layout, error) {
	layouts, known := make([]*layout, len(list)), map[int]*layout{}
	var foreign []files.File
	for i, file := range list {
		if file.Known == 0 {
			foreign = append(foreign, file.File)
			continue
		}
		if known[file.Known] == nil {
			known[file.Known] = t.ownLayout(file.Known)
		}
		layouts[i] = known[file.Known]
	}
	if foreign == nil {
		return layouts, nil
	}
	inspected, err := inspect(ctx, engine, foreign)
	for i := 0; err == nil && i < len(list); i++ {
		if layouts[i] == nil {
			layouts[i], inspected = inspected[0], inspected[1:]
		}
	}
	return layouts, err
}

func (t Table) ownLayout(columns int) *layout {
	l := &layout{}
	for _, column := range t.Columns {
		if t.Partitions.Index(column.Name) < 0 && len(l.schema) < columns {
			l.schema, l.values = append(l.schema, column), append(l.values, alias(len(l.values)))
		}
	}
	return l
}

func (t Table) empty() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = castAs("null", column)
	}
	if t.Numbered {
		columns = append(columns, "0::bigint as "+FileNumber, "0::bigint as "+RowNumber)
	}
	return "select " + strings.Join(columns, ", ") + " where false"
}

func (t Table) scan(r *run, all []TableFile) (string, error) {
	var stored, columns, types []string
	for i := range r.schema {
		stored = append(stored, fmt.Sprintf("#%d as %s", i+1, alias(i)))
	}
	for _, column := range t.Columns {
		value := "null"
		if i := t.Partitions.Index(column.Name); i >= 0 {
			value = fmt.Sprint("p", i)
			stored = append(stored, sql.DuckDB.QuoteName(column.Name)+" as "+value)
			types = append(types, sql.DuckDB.QuoteString(column.Name)+": "+sql.DuckDB.QuoteString(column.Type.String()))
		} else if i := r.schema.Index(column.Name); i >= 0 && r.values[i] != "" {
			if value = r.values[i]; !holds(column.Type, r.schema[i].Type) {
				return "", fmt.Errorf("column %q is %s there, which the table's %s cannot hold exactly; declare it so in the table", column.Name, r.schema[i].Type, column.Type)
			}
		}
		columns = append(columns, castAs(value, column))
	}
	list := make([]files.File, len(r.members))
	for i, member := range r.members {
		list[i] = all[member].File
	}
	if t.Numbered {
		if r.schema.Index("file_index") >= 0 || r.schema.Index("file_row_number") >= 0 {
			return "", errors.New("a column named file_index or file_row_number keeps single rows from being changed; overwrite the table instead")
		}
		stored = append(stored, "file_index", "file_row_number")
		numbers := strings.ReplaceAll(fmt.Sprint(r.members), " ", ",")
		columns = append(columns, "("+numbers+"::bigint[])[file_index::bigint + 1] as "+FileNumber, "file_row_number as "+RowNumber)
	}
	from := r.scan(list)
	if types != nil {
		from = fmt.Sprintf("read_parquet(%s, hive_partitioning = true, hive_types_autocast = false, hive_types = {%s}%s)", pathList(list), strings.Join(types, ", "), r.options)
	}
	return fmt.Sprintf("select %s from (select %s from %s)", strings.Join(columns, ", "), strings.Join(stored, ", "), from), nil
}

// holds reports whether a cast to declared keeps every value of stored, or else fails.
func holds(declared, stored rows.Type) bool {
	isTimestamp := func(t rows.Type) bool { return t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ }
	if declared.Kind.IsNested() && declared.Kind == stored.Kind {
		for _, field := range stored.Fields {
			if i := declared.Fields.Index(field.Name); i >= 0 && !holds(declared.Fields[i].Type, field.Type) {
				return false
			}
		}
		return true
	}
	wider, ok := widen(declared, stored)
	return ok && wider.Equal(declared) || declared.Kind.IsInteger() && stored.Kind.IsInteger() || isTimestamp(declared) && isTimestamp(stored)
}
