package parquet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

type target struct {
	files.TargetKeys
	Compression string `key:"compression" default:"snappy" oneof:"snappy,zstd,gzip,none" help:"How the file's pages are compressed."`
	NativeTypes bool   `key:"nativeTypes" default:"false" help:"Store uuid, time and timestamp_ns in Parquet's own types, which Spark 3 cannot read, instead of as text."`
}

// oneFile writes in place, and bounds the memory of a write, for narrow rows and for wide ones. Larger
// groups are no faster.
const oneFile = "use_tmp_file false, row_group_size 65536, row_group_size_bytes '16MB'"

func (t *target) Validate(datasource.WriteMode) error {
	if files.Compressed(string(t.FilePath)) {
		return errors.New("a Parquet file is compressed inside; end filePath in .parquet and set the key compression")
	}
	return nil
}

func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	w := &writer{target: t, env: env}
	return t.Sink(env, mode, files.Writer{Extension: extension, Columns: w.columns, Write: w.write, WriteSeveral: w.writeSeveral, OnCluster: t.onCluster()})
}

type writer struct {
	*target
	env *datasource.Env
	old *layout // of the file that is appended to
}

func (w *writer) columns(ctx context.Context, old files.File) ([]string, error) {
	engine, err := w.env.Engine()
	if err != nil {
		return nil, err
	}
	layouts, err := inspect(ctx, engine, []files.File{old})
	if err != nil {
		return nil, err
	}
	w.old = layouts[0]
	return w.old.schema.Names(), nil
}

func (w *writer) write(ctx context.Context, out files.Output, in rows.Stream) (int64, error) {
	engine, err := w.env.Engine()
	if err != nil {
		return 0, err
	}
	if out.Old != nil {
		return w.extend(ctx, engine, out, in)
	}
	return engine.Consume(ctx, in, out.Meter, func(relation string) string {
		return w.copyStatement(relation, in.Schema(), w.NativeTypes, out.Path, oneFile)
	})
}

// extend writes the old rows and the new ones, in the old file's types.
func (w *writer) extend(ctx context.Context, engine sql.Engine, out files.Output, in rows.Stream) (int64, error) {
	if err := w.old.untypeEmptyText(ctx, engine, in.Schema()); err != nil {
		return 0, err
	}
	schema := slices.Clone(w.old.schema)
	types := make([]rows.Type, len(schema))
	for i := range schema {
		if w.old.values[i] == "" && !in.Schema()[i].Type.Contains(rows.Numeric) {
			schema[i].Type = in.Schema()[i].Type
		}
		types[i] = schema[i].Type
	}
	in, err := rows.Convert(in, types, w.env.Zone)
	if err != nil {
		return 0, err
	}
	stored := rows.StructOf(w.old.stored)
	native := w.NativeTypes || slices.ContainsFunc(unportable, stored.Contains)
	oldRows := (&run{w.old, []int{0}}).query(w.old.files, schema, nil)
	var oldCount int64
	err = eachRow(ctx, engine, "select count(*) from "+w.old.scan(w.old.files), func(row []string) { oldCount, _ = strconv.ParseInt(row[0], 10, 64) })
	if err != nil {
		return 0, err
	}
	before := out.Meter.Count()
	total, err := engine.Consume(ctx, in, out.Meter, func(relation string) string {
		return w.copyStatement("("+oldRows+" union all select * from "+relation+")", schema, native, out.Path, oneFile)
	})
	if err != nil {
		return 0, err
	}
	// Where the engine runs in as a subquery, it counts the old rows too.
	out.Meter.Add(before + total - oldCount - out.Meter.Count())
	return total - oldCount, nil
}

func (w *writer) copyStatement(relation string, schema rows.Schema, native bool, path, groups string) string {
	// Bloom filters would pile up in memory until the file ends.
	options := "format parquet, write_bloom_filter false, " + groups + ", compression " + strings.Replace(w.Compression, "none", "uncompressed", 1)
	columns, meant := make([]string, len(schema)), map[string]string{}
	for i, column := range schema {
		columns[i] = fmt.Sprintf("#%d as %s", i+1, sql.DuckDB.QuoteName(column.Name))
		if stored := storedType(column.Type, native); !stored.Equal(column.Type) {
			columns[i] = castAs(fmt.Sprintf("#%d", i+1), rows.Column{Name: column.Name, Type: stored})
			meant[column.Name] = column.Type.String()
		}
	}
	if len(meant) > 0 {
		types, _ := json.Marshal(meant) // Strings always marshal.
		options += fmt.Sprintf(", kv_metadata {'%s': %s}", typesKey, sql.DuckDB.QuoteString(string(types)))
	}
	return fmt.Sprintf("copy (select %s from %s) to %s (%s)", strings.Join(columns, ", "), relation, sql.DuckDB.QuoteString(path), options)
}

// unportable are the kinds for which Spark refuses a whole file.
var unportable = []rows.Kind{rows.UUID, rows.Time, rows.TimestampNS}

// storedType puts text in the place of what is unportable, and always of
// intervals: Parquet's have no sign or microseconds, and turn hours into days.
func storedType(t rows.Type, native bool) rows.Type {
	if t.Kind == rows.Interval || !native && slices.Contains(unportable, t.Kind) {
		return rows.Of(rows.Text)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = storedType(field.Type, native)
	}
	return t
}
