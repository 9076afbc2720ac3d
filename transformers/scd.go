package transformers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

var scd = &datasource.Connector{
	Name:      "SCD",
	Summary:   "Returns the history that new rows and stored versions make together, for an overwrite. ZipTable is another name for it.",
	NewSource: func() datasource.Source { return &scdSource{} },
}

type scdSource struct {
	views
	snapshotGuard
	OnLateRow string `key:"onLateRow" default:"fail" oneof:"fail,ignore" help:"What to do with a row that is older than the latest version of its key, and differs from the version of its time."`
}

// Open copies the stored versions into a workspace, and has scd2 write the new rows to them.
func (s *scdSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (_ rows.Stream, err error) {
	p, err := s.open(ctx, env)
	if err != nil {
		return nil, err
	}
	if err := p.stored.require("dwViewName", startTime, endTime, isActive, isLatest); err != nil {
		return nil, err
	}
	data := sql.DuckDB.QuoteNames(p.data)
	// The union makes each column wide enough for the new rows too.
	stored, err := p.fresh.engine.Query(ctx, fmt.Sprintf(`select %s, %s as start_time, %s as end_time,
		is_active::int::varchar as is_active, is_latest::int::varchar as is_latest from %s union all by name select %[1]s from %[5]s where false`,
		data, p.timeOf(p.stored, startTime), p.timeOf(p.stored, endTime), p.stored.name, p.fresh.name))
	if err != nil {
		return nil, err
	}
	defer stored.Close()
	space, err := embedded.NewWorkspace(ctx, local.TempName(s.Stored), stored)
	if err != nil {
		return nil, fmt.Errorf("dwViewName %s: %w", s.Stored, err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, space.Close())
		}
	}()
	if err := s.write(ctx, env, p, space); err != nil {
		return nil, err
	}
	last := fmt.Sprintf("row_number() over (partition by %s order by start_time desc, end_time desc nulls first) = 1", sql.DuckDB.QuoteNames(s.Key))
	if p.fresh.columns.Index("rowid") < 0 {
		// This way the other columns are not sorted.
		last = fmt.Sprintf("rowid in (select rowid from %s qualify %s)", space.Table, last)
	}
	return space.Result(ctx, fmt.Sprintf("select %s, start_time, end_time, is_active, if(%s, coalesce(is_latest, '1'), '0') as is_latest, %s from %s",
		data, last, p.trailer(p.timeOf(p.fresh, s.PartField)), space.Table))
}

// write adds the new rows to the versions in space.
func (s *scdSource) write(ctx context.Context, env *datasource.Env, p *viewPair, space *embedded.Workspace) error {
	rules := relational.Rules{FirstStart: createdAt, KeepsFirstWrite: true}
	if !env.Window.IsZero() {
		rules.SnapshotAt = env.Window.Start.Add(-time.Second)
	}
	settings := versionSettings(s.Key, updatedAt, isActive, s.UpdateType, s.snapshotGuard)
	if slices.ContainsFunc(p.data, func(name string) bool { return strings.EqualFold(name, s.Surrogate) }) {
		settings = append(settings, setting{"ignoreColumns", s.Surrogate})
	}
	var table relational.WriteKeys
	if err := configure(&table, append(settings, setting{"onLateRow", s.OnLateRow}, setting{"tableName", p.stored.name})); err != nil {
		return err
	}
	quiet := *env
	quiet.Meter = &rows.Meter{}
	sink, err := duckdb.SinkIn(ctx, &quiet, space, table, datasource.SCD2)
	if err != nil {
		return err
	}
	return writeQuery(ctx, p.fresh.engine, fmt.Sprintf("select %s, %s as %s, %s as %s from %s",
		sql.DuckDB.QuoteNames(p.data), p.updated(p.fresh), updatedAt, p.timeOf(p.fresh, s.CreateTime), createdAt, p.fresh.name), sink, rules)
}
