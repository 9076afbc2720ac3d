package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// ClusterWriter is a format's part in having a Spark cluster write its files.
type ClusterWriter struct {
	// Format, Options and Settings are Spark's.
	Format            string
	Options, Settings map[string]string
	// Takes reports whether Spark stores a type as Writer.Write does.
	Takes func(rows.Type) bool
}

// folderColumn is a digest of a row's partition. Spark's own names for folders lose the empty text, and depend on its JVM.
const folderColumn = "etl_folder"

// stageOnCluster has the cluster that holds in write the stage's files. If it cannot, in stays unread.
func (s *sink) stageOnCluster(ctx context.Context, stage *stage, in rows.Stream) (count int64, staged bool, err error) {
	on := sql.HolderOf(in)
	if takes, err := s.clusterTakes(on, in.Schema(), stage); !takes {
		return 0, false, err
	}
	keys, data := []int(nil), make([]int, len(in.Schema()))
	for i := range data {
		data[i] = i
	}
	if len(s.partitionBy) > 0 {
		if keys, data, err = splitColumns(in.Schema(), s.partitionBy); err != nil {
			return 0, false, err
		}
	}
	// Otherwise the one task that writes a file would also do the query's last stage.
	pinned, err := offload.Pin(ctx, on, in)
	if err != nil {
		return 0, false, err
	}
	defer pinned.Close(ctx)
	names, err := s.namesByFolder(ctx, pinned, keys)
	if err != nil {
		return 0, false, err
	}
	dir := filepath.Join(stage.dir, "cluster")
	if err := s.writeOnCluster(ctx, pinned, keys, data, stage, dir); err != nil {
		return 0, false, err
	}
	for _, name := range names {
		written, err := os.ReadDir(filepath.Join(dir, name.folder))
		written = slices.DeleteFunc(written, func(entry fs.DirEntry) bool { return !strings.HasPrefix(entry.Name(), "part-") })
		if err != nil || len(written) != 1 {
			return 0, false, fmt.Errorf("the cluster has written a file that this machine does not see; mount the folder alike on all of its machines, or take it out of %s", offload.SharedPathsKey)
		}
		if err := stage.adopt(filepath.Join(dir, name.folder, written[0].Name()), name.target); err != nil {
			return 0, false, err
		}
	}
	offload.Accept(s.env, "writes the files")
	s.env.Meter.Add(pinned.Count)
	return pinned.Count, true, nil
}

func (s *sink) clusterTakes(on sql.Cluster, schema rows.Schema, stage *stage) (bool, error) {
	if on == nil || stage.unsynced {
		return false, nil
	}
	format := s.format.OnCluster
	if format == nil {
		offload.Decline(s.env, "Spark would spell the values of a %s file differently", s.format.Extension)
		return false, nil
	}
	for _, column := range schema {
		if column.Untyped || column.Type.Contains(rows.Timestamp) || !format.Takes(column.Type) {
			offload.Decline(s.env, "Spark would store column %q differently", column.Name)
			return false, nil
		}
	}
	if namesClash := schema.DistinctIgnoringCase() != nil || schema.Index(folderColumn) >= 0; namesClash {
		return false, nil
	}
	return offload.Shares(s.env, s.path)
}

// digestOf writes the value of folderColumn.
func digestOf(pinned *offload.Pinned, keys []int) string {
	texts := make([]string, len(keys))
	for i, key := range keys {
		// Two moments may have one text.
		number := map[rows.Kind]string{rows.Date: "unix_date", rows.TimestampTZ: "unix_micros"}[pinned.Schema[key].Type.Kind]
		texts[i] = fmt.Sprintf("coalesce(hex(string(%s(%s))), 'null')", number, pinned.Column(key))
	}
	return "sha1(concat_ws(',', " + strings.Join(texts, ", ") + "))"
}

// clusterFile is the folder in which Spark writes a file, and the name that the file gets in the target's.
type clusterFile struct{ folder, target string }

func (s *sink) namesByFolder(ctx context.Context, pinned *offload.Pinned, keys []int) (names []clusterFile, err error) {
	if keys == nil {
		return []clusterFile{{target: filepath.Base(s.path)}}, nil
	}
	items := []string{digestOf(pinned, keys)}
	for _, key := range keys {
		items = append(items, "first("+pinned.Column(key)+")")
	}
	found, err := offload.Query(ctx, pinned.Cluster, "select "+strings.Join(items, ", ")+" from "+pinned.View+" group by 1 order by 1")
	if err != nil {
		return nil, err
	}
	defer found.Close()
	name := s.partitionFileName()
	for row, err := range rows.TextRows(found, s.env.Zone) {
		if err != nil {
			return nil, err
		}
		var folders []string
		for i, key := range keys {
			folders = append(folders, partitionValue{column: pinned.Schema[key].Name, text: row[i+1].Text, null: row[i+1].Null}.folder())
		}
		names = append(names, clusterFile{folderColumn + "=" + row[0].Text, filepath.Join(append(folders, name)...)})
	}
	return names, nil
}

func (s *sink) writeOnCluster(ctx context.Context, pinned *offload.Pinned, keys, data []int, stage *stage, dir string) error {
	// Whoever may write to the target's folder may write to the stage.
	folder, err := os.Stat(stage.target.folder)
	if err == nil {
		err = os.Chmod(stage.dir, folder.Mode())
	}
	if err != nil {
		return err
	}
	format := s.format.OnCluster
	to := sql.Location{Format: format.Format, Paths: []string{"file://" + dir}, Options: map[string]secret.Value{"maxRecordsPerFile": secret.New("0")}}
	for name, value := range format.Options {
		to.Options[name] = secret.New(value)
	}
	items := sql.Spark.QuoteNames(pinned.Schema.Select(data).Names())
	query := "select /*+ coalesce(1) */ " + items + " from " + pinned.View
	if keys != nil {
		to.PartitionBy = []string{folderColumn}
		query = fmt.Sprintf("select /*+ repartition(%s) */ %s, %s as %[1]s from %[4]s", folderColumn, items, digestOf(pinned, keys), pinned.View)
	}
	all, err := offload.Query(ctx, pinned.Cluster, query)
	if err != nil {
		return err
	}
	defer all.Close()
	return pinned.Cluster.With(ctx, format.Settings, func() error {
		_, err := pinned.Cluster.Write(ctx, all, to)
		return err
	})
}

// adopt stages the file at path, which is inside the stage, to be name.
func (s *stage) adopt(path, name string) error {
	staged := stagedPath(s.dir, len(s.staged))
	if err := errors.Join(s.tryPartition(filepath.Dir(name)), os.Rename(path, staged)); err != nil {
		return err
	}
	s.staged = append(s.staged, name)
	s.syncs.Go(func() error {
		file, err := os.Open(staged)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
	return nil
}
