package files

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// Movable returns in, whose rows a cluster can fetch with move, as a sql.Movable. It keeps a rows.Rescanner one.
func Movable(env *datasource.Env, in rows.Stream, list []File, move func(context.Context, sql.Cluster) (rows.Stream, error)) rows.Stream {
	if env.Cluster == nil {
		return in
	}
	m := &movable{Stream: in, env: env, files: list, move: move}
	if again, ok := in.(rows.Rescanner); ok {
		return &rescannable{m, again.Rescan}
	}
	return m
}

type movable struct {
	rows.Stream
	env     *datasource.Env
	files   []File
	move    func(context.Context, sql.Cluster) (rows.Stream, error)
	started bool
}

type rescannable struct {
	*movable
	rescan func(columns []int) (rows.Stream, error)
}

func (r *rescannable) Rescan(columns []int) (rows.Stream, error) { return r.rescan(columns) }

func (m *movable) Next() (arrow.RecordBatch, error) {
	m.started = true
	return m.Stream.Next()
}

// MoveTo implements sql.Movable.
func (m *movable) MoveTo(ctx context.Context, on sql.Cluster) (rows.Stream, error) {
	paths, seen := make([]string, len(m.files)), map[string]bool{}
	for i, file := range m.files {
		// Spark skips hidden files even when they are named, and reads a file once however often it is.
		name := filepath.Base(file.Path)
		if file.store != nil || seen[file.Path] || strings.ContainsAny(name[:1], "._") || strings.Contains(file.Path, ":") || strings.HasSuffix(name, "._COPYING_") {
			offload.Decline(m.env, "the cluster cannot be given %s", file.Name)
			return nil, nil //nolint:nilnil // See sql.Movable.
		}
		paths[i], seen[file.Path] = file.Path, true
	}
	if shared, err := offload.Shares(m.env, paths...); !shared || m.started {
		return nil, err
	}
	moved, err := m.move(ctx, on)
	if err != nil && strings.Contains(err.Error(), "[PATH_NOT_FOUND]") {
		err = fmt.Errorf("%w; mount the folder on the cluster too, or take it out of %s", err, offload.SharedPathsKey)
	}
	if moved != nil {
		offload.Accept(m.env, "reads the files")
	}
	return moved, err
}

// Location names list to Spark, which is to take no folder's name for a column. Options are names and values.
func Location(format string, list []File, options ...string) sql.Location {
	at := sql.Location{Format: format, Options: map[string]secret.Value{}}
	options = append(options, "recursiveFileLookup", "true", "ignoreMissingFiles", "false", "ignoreCorruptFiles", "false")
	for pair := range slices.Chunk(options, 2) {
		at.Options[pair[0]] = secret.New(pair[1])
	}
	for _, file := range list {
		at.Paths = append(at.Paths, "file://"+offload.EscapeGlob(file.Path))
	}
	return at
}

// Scan is files that the cluster reads alike.
type Scan struct {
	Rows rows.Stream
	// Values are Spark's SQL, over the columns of Rows, for each column that the files give.
	Values []string
	// From, if set, writes the FROM item that they are over, given the name of Rows.
	From func(table string) string
}

// UniteScans takes over the scans, and returns their rows as the columns of schema,
// of which some are the constants of all, the files that they read.
func UniteScans(ctx context.Context, on sql.Cluster, scans []Scan, schema rows.Schema, all []File, constants []Constant) (rows.Stream, error) {
	var inputs []sql.Input
	var selects, items []string
	for i, scan := range scans {
		inputs = append(inputs, sql.Input{Name: "etl_scan" + strconv.Itoa(i), Rows: scan.Rows})
		values := make([]string, len(scan.Values))
		for c, value := range scan.Values {
			values[c] = value + " as c" + strconv.Itoa(c)
		}
		if len(constants) > 0 {
			values = append(values, `url_decode(replace(regexp_replace(input_file_name(), '^file:/*', '/'), '+', '%2B')) as path`)
		}
		from := inputs[i].Name
		if scan.From != nil {
			from = scan.From(from)
		}
		selects = append(selects, "select "+strings.Join(values, ", ")+" from "+from)
	}
	own := 0
	for _, column := range schema {
		value := "c" + strconv.Itoa(own)
		if at := slices.IndexFunc(constants, func(c Constant) bool { return c.Column.Name == column.Name }); at >= 0 {
			value = fmt.Sprintf("if(etl_files.path is null, raise_error('the cluster has read an unknown file: ' || scans.path), cast(k%d as %s))", at, cluster.TypeName(column.Type))
		} else {
			own++
		}
		items = append(items, value+" as "+sql.Spark.QuoteName(column.Name))
	}
	query := strings.Join(items, ", ") + " from (" + strings.Join(selects, " union all ") + ") as scans"
	if len(constants) > 0 {
		inputs = append(inputs, sql.Input{Name: "etl_files", Rows: constantsByPath(all, constants)})
		query = "/*+ broadcast(etl_files) */ " + query + " left join etl_files on scans.path = etl_files.path"
	}
	return offload.Query(ctx, on, "select "+query, inputs...)
}

// constantsByPath has the text columns path, k0, k1 and so on.
func constantsByPath(all []File, constants []Constant) rows.Stream {
	schema, texts := rows.Schema{{Name: "path"}}, rows.NewBuilder(rows.Of(rows.Text))
	for _, file := range all {
		texts.Text(file.Path)
	}
	columns := []arrow.Array{texts.Finish()}
	for i, constant := range constants {
		for _, text := range constant.Values {
			if text == nil {
				texts.Null()
			} else {
				texts.Text(*text)
			}
		}
		schema, columns = append(schema, rows.Column{Name: "k" + strconv.Itoa(i)}), append(columns, texts.Finish())
	}
	return rows.FromBatches(schema, array.NewRecordBatch(schema.Arrow(), columns, int64(len(all))))
}
