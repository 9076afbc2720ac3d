package files

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
)

// ClusterWriter is a format's part in having a Spark cluster write its files.
type ClusterWriter struct {
	// Format, Options and Settings are Spark's.
	Format            string
	Options, Settings map[string]string
	// Takes reports whether Spark stores a type as Writer.Write does.
	Takes func(rows.Type) bool
	// Join makes one file of those that Spark's tasks have written, and counts its rows.
	Join func(out *os.File, parts []string) (int64, error)
}

// folderColumn is a digest of a row's partition. Spark's own names for folders lose the empty text, and depend on its JVM.
const folderColumn = "etl_folder"

// stageOnCluster has the cluster that holds in write the stage's files. If it cannot, in stays unread.
func (s *sink) stageOnCluster(ctx context.Context, stage *stage, in rows.Stream) (count int64, staged bool, err error) {
	on := sql.HolderOf(in)
	if takes, err := s.clusterTakes(on, in.Schema(), stage); !takes {
		return 0, false, err
	}
	// Whoever may write to the target's folder may write to the stage.
	folder, err := os.Stat(stage.target.folder)
	if err == nil {
		err = os.Chmod(stage.dir, folder.Mode())
	}
	if err == nil && len(s.partitionBy) > 0 {
		count, err = s.partitionOnCluster(ctx, on, stage, in)
	} else if err == nil {
		count, err = s.fileOnCluster(ctx, on, stage, in)
	}
	if err != nil {
		return 0, false, err
	}
	offload.Accept(s.env, "writes the files")
	s.env.Meter.Add(count)
	return count, true, nil
}

var errUnseen = fmt.Errorf("the cluster has written a file that this machine does not see; mount the folder alike on all of its machines, or take it out of %s", offload.SharedPathsKey)

// fileOnCluster has every task write its part of the one file.
func (s *sink) fileOnCluster(ctx context.Context, on sql.Cluster, stage *stage, in rows.Stream) (int64, error) {
	dir := filepath.Join(stage.dir, "cluster")
	count, err := s.writeOnCluster(ctx, on, in, dir)
	if err != nil {
		return 0, err
	}
	parts := partsIn(dir)
	if len(parts) == 0 {
		return 0, errUnseen
	}
	joined, err := stage.create(stage.add(filepath.Base(s.path)), func(file *os.File) (int64, error) { return s.format.OnCluster.Join(file, parts) })
	if err == nil && joined != count {
		err = errUnseen
	}
	return count, err
}

// partsIn returns the files that Spark has written, in the order of its tasks.
func partsIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // The caller notices what is missing.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "part-") {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	// The number in a name outgrows its five digits.
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	return paths
}

// partitionOnCluster has one task write each partition.
func (s *sink) partitionOnCluster(ctx context.Context, on sql.Cluster, stage *stage, in rows.Stream) (int64, error) {
	keys, data, err := splitColumns(in.Schema(), s.partitionBy)
	if err != nil {
		return 0, err
	}
	// The rows are read twice, and have to be the same both times.
	pinned, err := offload.Pin(ctx, on, in)
	if err != nil {
		return 0, err
	}
	defer pinned.Close(ctx)
	names, err := s.namesByFolder(ctx, pinned, keys)
	if err != nil {
		return 0, err
	}
	all, err := offload.Query(ctx, on, fmt.Sprintf("select /*+ repartition(%s) */ %s, %s as %[1]s from %[4]s",
		folderColumn, sql.Spark.QuoteNames(pinned.Schema.Select(data).Names()), digestOf(pinned, keys), pinned.View))
	if err != nil {
		return 0, err
	}
	defer all.Close()
	dir := filepath.Join(stage.dir, "cluster")
	if _, err := s.writeOnCluster(ctx, on, all, dir, folderColumn); err != nil {
		return 0, err
	}
	for _, name := range names {
		parts := partsIn(filepath.Join(dir, name.folder))
		if len(parts) != 1 {
			return 0, errUnseen
		}
		if err := stage.adopt(parts[0], stage.add(name.target)); err != nil {
			return 0, err
		}
	}
	return pinned.Count, nil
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

func (s *sink) writeOnCluster(ctx context.Context, on sql.Cluster, in rows.Stream, dir string, partitionBy ...string) (count int64, err error) {
	format := s.format.OnCluster
	to := sql.Location{
		Format: format.Format, Paths: []string{"file://" + dir}, PartitionBy: partitionBy,
		Options: map[string]secret.Value{"maxRecordsPerFile": secret.New("0")},
	}
	for name, value := range format.Options {
		to.Options[name] = secret.New(value)
	}
	err = on.With(ctx, format.Settings, func() (err error) {
		count, err = on.Write(ctx, in, to)
		return err
	})
	return count, err
}
