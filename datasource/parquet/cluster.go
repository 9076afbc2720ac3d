package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

func (t *target) onCluster() *files.ClusterWriter {
	return &files.ClusterWriter{
		Format: "parquet", Options: map[string]string{"compression": t.Compression}, Settings: offload.ExactParquet, Takes: offload.IsNative, Join: join,
	}
}

// scanOn has a cluster read the runs as the columns of schema. It returns nil unless Spark sees them as we do.
func scanOn(ctx context.Context, env *datasource.Env, on sql.Cluster, runs []*run, all []files.File, schema rows.Schema) (scans []files.Scan, err error) {
	for _, r := range runs {
		scan, obstacle, err := r.scanOn(ctx, on, all, schema)
		if obstacle == "" && err == nil {
			scans = append(scans, scan)
			continue
		}
		for _, opened := range scans {
			_ = opened.Rows.Close() // It is unread.
		}
		if err == nil {
			offload.Decline(env, "Spark would read %s of %s differently", obstacle, r.files[0].Name)
		}
		return nil, err
	}
	return scans, nil
}

func (r *run) scanOn(ctx context.Context, on sql.Cluster, all []files.File, schema rows.Schema) (scan files.Scan, obstacle string, err error) {
	for _, column := range schema {
		value := "cast(null as " + cluster.TypeName(column.Type) + ")"
		if i := r.schema.Index(column.Name); i >= 0 && r.values[i] != "" {
			from, to := r.schema[i], column.Type
			if from.Type.Kind == rows.UUID && to.Kind == rows.UUID { // We store it as the text that SQL sees.
				from.Type, to = rows.Of(rows.Text), rows.Of(rows.Text)
			}
			converted, known := offload.Convert(sql.Spark.QuoteName(from.Name), from, to)
			// Uniting files only widens, so a doubt about exact numbers is idle.
			exact := from.Type.Equal(to) || from.Type.Kind.IsInteger() && to.Kind.IsInteger() || to.Kind == rows.Decimal
			if value = converted.Value; !known || !exact {
				return scan, fmt.Sprintf("column %q", column.Name), nil
			}
		}
		scan.Values = append(scan.Values, value)
	}
	list := make([]files.File, len(r.members))
	for i, member := range r.members {
		list[i] = all[member]
	}
	scan.Rows, err = on.Read(ctx, files.Location("parquet", list, "mergeSchema", "false", "datetimeRebaseMode", "CORRECTED", "int96RebaseMode", "CORRECTED"))
	if err != nil && (strings.Contains(err.Error(), "[PARQUET_TYPE_") || strings.Contains(err.Error(), "[COLUMN_ALREADY_EXISTS")) {
		return scan, "a column", nil
	} else if err != nil {
		return scan, "", err
	}
	agrees := slices.EqualFunc(scan.Rows.Schema(), r.schema, func(theirs, ours rows.Column) bool {
		return theirs.Name == ours.Name && (theirs.Type.Equal(ours.Type) || theirs.Type.Kind == rows.Text && ours.Type.Kind == rows.UUID)
	})
	if !agrees {
		return scan, "a column", scan.Rows.Close()
	}
	return scan, "", nil
}
