package parquet

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// typesKey is the footer's entry for the columns that are stored as text: a JSON object of their types by name.
const typesKey = "etl.types"

// layout is how to read the files that share one Parquet schema.
type layout struct {
	files   []files.File
	footer  footer
	options string // of read_parquet
	// stored is the columns as the engine reads them, and schema as they are meant.
	stored, schema rows.Schema
	// values are the SQL for each of schema. It is empty for a column of Parquet's NULL type.
	values []string
}

// footer is what a file says about its columns.
type footer struct {
	elements []element // the schema's tree, depth first and without the root
	types    string    // the value of typesKey
}

type element struct {
	name, physical, duckType string
	children, precision      int
}

// inspect returns each file's layout.
func inspect(ctx context.Context, engine sql.Engine, list []files.File) ([]*layout, error) {
	footers, err := readFooters(ctx, engine, list)
	if err != nil {
		return nil, err
	}
	layouts := make([]*layout, len(list))
	var distinct []*layout
	bySignature := map[string]*layout{}
	for i, file := range list {
		footer := footers[file.Path]
		if len(footer.elements) == 0 {
			return nil, fmt.Errorf("%s has no columns", file.Name)
		}
		signature := fmt.Sprint(footer)
		if bySignature[signature] == nil {
			bySignature[signature] = &layout{footer: footer}
			distinct = append(distinct, bySignature[signature])
		}
		layouts[i] = bySignature[signature]
		layouts[i].files = append(layouts[i].files, file)
	}
	schemas := make([]rows.Schema, len(distinct))
	for i, l := range distinct {
		if err := l.resolve(ctx, engine); err != nil {
			return nil, fmt.Errorf("%s: %w", l.files[0].Name, err)
		}
		schemas[i] = l.schema
	}
	for _, l := range distinct {
		if err := l.untypeEmptyText(ctx, engine, schemas...); err != nil {
			return nil, fmt.Errorf("%s: %w", l.files[0].Name, err)
		}
	}
	return layouts, nil
}

func readFooters(ctx context.Context, engine sql.Engine, list []files.File) (map[string]footer, error) {
	paths, footers := pathList(list), make(map[string]footer, len(list))
	err := eachRow(ctx, engine, "select file_name, name, type, duckdb_type, num_children, precision from parquet_schema("+paths+") where column_id > 0",
		func(row []string) {
			children, _ := strconv.Atoi(row[4])
			precision, _ := strconv.Atoi(row[5])
			footers[row[0]] = footer{elements: append(footers[row[0]].elements, element{row[1], row[2], row[3], children, precision})}
		})
	if err != nil {
		return nil, err
	}
	return footers, eachRow(ctx, engine, "select file_name, decode(value) from parquet_kv_metadata("+paths+") where key = '"+typesKey+"'",
		func(row []string) { footers[row[0]] = footer{footers[row[0]].elements, row[1]} })
}

// columns returns the elements at the top of the tree.
func (f footer) columns() (top []element) {
	descendants := 0
	for _, e := range f.elements {
		if descendants == 0 {
			top = append(top, e)
			descendants++
		}
		descendants += e.children - 1
	}
	return top
}

func (l *layout) resolve(ctx context.Context, engine sql.Engine) (err error) {
	for _, e := range l.footer.elements {
		if e.precision > rows.MaxPrecision {
			return fmt.Errorf("column %q is a decimal of %d digits, and only %d can be read exactly; write it as text or with fewer", e.name, e.precision, rows.MaxPrecision)
		}
	}
	if err := l.keepNanoseconds(ctx, engine); err != nil {
		return err
	}
	described, err := engine.Query(ctx, "from "+l.scan(l.files[:1]))
	if err != nil {
		return err
	}
	l.stored, l.schema = described.Schema(), slices.Clone(described.Schema())
	if err := described.Close(); err != nil {
		return err
	}
	var meant map[string]string
	_ = json.Unmarshal([]byte(l.footer.types), &meant) // Without it the columns are the text that they are stored as.
	for i, e := range l.footer.columns() {
		value, column := alias(i), &l.schema[i]
		original, err := rows.ParseType(meant[column.Name])
		switch {
		case e.duckType == `"NULL"`:
			value = ""
		case e.physical == "INT96" && column.Type.Kind == rows.Timestamp:
			// Spark and Hive write instants so.
			value, column.Type = "make_timestamptz(epoch_us("+value+"))", rows.Of(rows.TimestampTZ)
		case err == nil:
			value, column.Type = fmt.Sprintf("cast(%s as %s)", value, original), original
		}
		l.values = append(l.values, value)
	}
	return nil
}

// untypeEmptyText takes a text column without values for one of Parquet's NULL
// type, if one of others has another type for it. A day on which a CSV column is
// empty is stored so, and would turn the numbers of all other days into text.
func (l *layout) untypeEmptyText(ctx context.Context, engine sql.Engine, others ...rows.Schema) error {
	for i, column := range l.schema {
		if column.Type.Kind != rows.Text || l.values[i] == "" || !slices.ContainsFunc(others, func(other rows.Schema) bool {
			at := other.Index(column.Name)
			return at >= 0 && other[at].Type.Kind != rows.Text
		}) {
			continue
		}
		empty := true
		query := fmt.Sprintf("select 1 from %s where #%d is not null limit 1", l.scan(l.files), i+1)
		if err := eachRow(ctx, engine, query, func([]string) { empty = false }); err != nil {
			return err
		}
		if empty {
			l.values[i] = ""
		}
	}
	return nil
}

// keepNanoseconds reads INT96 timestamps as timestamp_ns if any needs it. That type ends in 2262, so it is no default.
func (l *layout) keepNanoseconds(ctx context.Context, engine sql.Engine) error {
	if !slices.ContainsFunc(l.footer.elements, func(e element) bool { return e.physical == "INT96" }) {
		return nil
	}
	finer := "false"
	for i, e := range l.footer.columns() {
		switch {
		case e.physical == "INT96":
			finer += fmt.Sprintf(" or epoch_ns((#%d).time) %% 1000 <> 0", i+1)
		case strings.Contains(e.duckType, "TIMESTAMP"):
			finer += fmt.Sprintf(` or regexp_matches(#%d::varchar, '''time'': ''\d\d:\d\d:\d\d\.\d{7}')`, i+1)
		}
	}
	query := fmt.Sprintf("select 1 from read_parquet(%s, hive_partitioning = false, int96_as = 'struct') where %s limit 1", pathList(l.files), finer)
	return eachRow(ctx, engine, query, func([]string) { l.options = ", int96_as = 'timestamp_ns'" })
}

// scan leaves partition folders to package files: DuckDB would read 007 as 7.
func (l *layout) scan(list []files.File) string {
	return "read_parquet(" + pathList(list) + ", hive_partitioning = false" + l.options + ")"
}

// alias names a file's column by position, so that none hides file_index.
func alias(column int) string { return "c" + strconv.Itoa(column) }
