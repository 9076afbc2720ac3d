package files

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// Lines is how a Spark cluster reads a text file with a row on each line. Spark's
// own readers let too much pass, even in their strict mode. So the cluster first
// checks that every line is so plain that no two readers could differ on it.
type Lines struct {
	// Header, if set, is the first line. No other may equal it.
	Header string
	// Plain is Spark's condition for that, and Fields takes a row apart. Both are over line.
	Plain, Fields string
	// Values are the SQL for each column of the Part, over fields.
	Values []string
}

// Spelling returns Java's pattern for the plain spelling of a type other than text, or nothing if it has none.
func Spelling(t rows.Type) string {
	const day, clock = `[1-9]\d{3}-\d\d-\d\d`, `[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?`
	whole := func(digits int) string {
		if digits == 0 {
			return "-?0"
		}
		return fmt.Sprintf(`-?(?:0|[1-9]\d{0,%d})`, digits-1)
	}
	switch {
	case t.Tick != 0:
		return ""
	case t.Kind == rows.Decimal && t.Scale > 0:
		return whole(t.Precision-t.Scale) + fmt.Sprintf(`(?:\.\d{1,%d})?`, t.Scale)
	case t.Kind == rows.Decimal:
		return whole(t.Precision)
	}
	return map[rows.Kind]string{
		rows.Bool: "(?:true|false)", rows.Int8: whole(2), rows.Int16: whole(4), rows.Int32: whole(9), rows.Int64: whole(18),
		rows.Float64: `(?![\d.-]{17}|-0(?!\.))` + whole(15) + `(?:\.\d+)?`,
		rows.Date:    day, rows.Timestamp: day + clock, rows.TimestampTZ: day + clock + `(?:Z|[+-](?:0\d|1[0-4]):[0-5]\d)`,
	}[t.Kind]
}

// Parsed writes the value of column, given the SQL for its text, which has its Spelling or is NULL.
func Parsed(text string, column rows.Column) string {
	if column.Untyped {
		return "null"
	}
	message := sql.Spark.QuoteString(fmt.Sprintf("column %q has a value that is no %s: ", column.Name, column.Type))
	return fmt.Sprintf("if(%s is null, null, coalesce(try_cast(%[1]s as %s), raise_error(%s || %[1]s)))", text, cluster.TypeName(column.Type), message)
}

// IsPlainText reports whether the file's bytes are its text, in encoding.
func (f File) IsPlainText(encoding Encoding) bool {
	return f.compression == nil && codecOf(f.Path) == nil && encoding.charset == nil
}

// lineRun is the files that have the same Lines and columns.
type lineRun struct {
	*Lines
	schema rows.Schema
	files  []File
}

// scanOn is the move of Movable for all files of the union.
func (u *union) scanOn(ctx context.Context, env *datasource.Env, on sql.Cluster, all []File) (rows.Stream, error) {
	var runs []*lineRun
	for i, part := range u.parts {
		if len(part.Schema) == 0 {
			continue
		}
		var lines *Lines
		if part.Lines != nil {
			lines = part.Lines()
		}
		if lines == nil {
			offload.Decline(env, "the layout or the types of %s are not plain enough for the cluster", all[i].Name)
			return nil, nil //nolint:nilnil // See sql.Movable.
		}
		at := slices.IndexFunc(runs, func(r *lineRun) bool {
			return r.Header == lines.Header && r.Plain == lines.Plain && r.schema.Equal(part.Schema)
		})
		if at < 0 {
			at, runs = len(runs), append(runs, &lineRun{Lines: lines, schema: part.Schema})
		}
		runs[at].files = append(runs[at].files, all[i])
	}
	var scans []Scan
	for _, run := range runs {
		if plain, err := run.isPlain(ctx, on); !plain {
			if err == nil {
				offload.Decline(env, "a line of %s, or of a file like it, is not plain enough for the cluster", run.files[0].Name)
			}
			return nil, err
		}
		scan, err := run.scan(ctx, on, u)
		if err != nil {
			return nil, err
		}
		scans = append(scans, scan)
	}
	return UniteScans(ctx, on, scans, u.schema, all, u.constants)
}

func (r *lineRun) read(ctx context.Context, on sql.Cluster) (rows.Stream, error) {
	return on.Read(ctx, Location("text", r.files, "lineSep", "\n"))
}

// linesOf writes a FROM item with the column line.
func linesOf(table string) string {
	return `(select if(endswith(value, '\r'), left(value, length(value) - 1), value) as line from ` + table + ")"
}

func (r *lineRun) isHeader() string {
	if r.Header == "" {
		return "false"
	}
	return "line = " + sql.Spark.QuoteString(r.Header)
}

func (r *lineRun) isPlain(ctx context.Context, on sql.Cluster) (bool, error) {
	text, err := r.read(ctx, on)
	if err != nil {
		return false, err
	}
	found, err := offload.Lookup(ctx, on, fmt.Sprintf("select count_if(%s), count_if(not (%[1]s or is_valid_utf8(line) and coalesce(%s, false))) from %s",
		r.isHeader(), r.Plain, linesOf("etl_text")), sql.Input{Name: "etl_text", Rows: text})
	return err == nil && found[0][1] == "0" && (r.Header == "" || found[0][0] == strconv.Itoa(len(r.files))), err
}

func (r *lineRun) scan(ctx context.Context, on sql.Cluster, u *union) (scan Scan, err error) {
	for _, column := range u.schema {
		if slices.ContainsFunc(u.constants, func(c Constant) bool { return c.Column.Name == column.Name }) {
			continue
		}
		value := "cast(null as " + cluster.TypeName(column.Type) + ")"
		if at := slices.Index(r.schema.Names(), column.Name); at >= 0 {
			value = r.Values[at]
		}
		scan.Values = append(scan.Values, value)
	}
	scan.From = func(table string) string {
		// The generator keeps Spark from taking the line apart anew for each column.
		return fmt.Sprintf("(select explode(array(%s)) as fields from %s where not %s)", r.Fields, linesOf(table), r.isHeader())
	}
	scan.Rows, err = r.read(ctx, on)
	return scan, err
}
