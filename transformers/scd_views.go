package transformers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// The columns by which SharpETL keeps versions.
const (
	startTime     = "start_time"
	endTime       = "end_time"
	isActive      = "is_active"
	isLatest      = "is_latest"
	isAutoCreated = "is_auto_created"
)

// Our names for a row's times, where they are no part of what is stored.
const (
	updatedAt = "_etl_updated"
	createdAt = "_etl_created"
)

const (
	fullLoad = "full"
	byDay    = "year/month/day"
)

var quoteName = sql.DuckDB.QuoteName

// tempTable is a table of an earlier step.
type tempTable struct {
	engine  sql.Engine
	dialect sql.Dialect
	// key is the one that names the table, and name is quoted.
	key, name string
	columns   rows.Schema
}

func findTemp(ctx context.Context, env *datasource.Env, key, name string) (*tempTable, error) {
	all, err := local.ReadTemp(ctx, env, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	t := &tempTable{dialect: sql.DuckDB, key: key, columns: all.Schema()}
	if t.engine = sql.HolderOf(all); t.engine != nil {
		t.dialect = sql.Spark
	} else {
		t.engine, err = env.Engine()
	}
	t.name = t.dialect.QuoteName(local.TempName(name))
	return t, errors.Join(err, all.Close())
}

// findEmbedded is findTemp for DuckDB's SQL. It copies a table that is on a cluster.
func findEmbedded(ctx context.Context, env *datasource.Env, key, name string) (*tempTable, error) {
	t, err := findTemp(ctx, env, key, name)
	if err != nil || t.dialect == sql.DuckDB {
		return t, err
	}
	if t.engine, err = env.Engine(); err != nil {
		return nil, err
	}
	all, err := local.ReadTemp(ctx, env, name)
	if err != nil {
		return nil, err
	}
	_, err = t.engine.Store(ctx, local.TempName(name), all, &rows.Meter{})
	t.dialect, t.name = sql.DuckDB, quoteName(local.TempName(name))
	return t, errors.Join(err, all.Close())
}

// require fails unless the table has the columns that key names.
func (t *tempTable) require(key string, names ...string) error {
	if len(names) == 0 {
		return fmt.Errorf("%s names no column", key)
	}
	for _, name := range names {
		if t.columns.Index(name) < 0 {
			return fmt.Errorf("%s: the table %s, of %s, has no column %q%s", key, t.name, t.key, name, suggest.Hint(name, t.columns.Names()))
		}
	}
	return nil
}

// views are the arguments of SCD and NonSCD.
type views struct {
	New        string   `key:"odsViewName" temp:"true" required:"true" help:"The temp table of new rows."`
	Stored     string   `key:"dwViewName" temp:"true" required:"true" help:"The temp table of the stored rows that they may affect."`
	Key        []string `key:"primaryFields" required:"true" help:"The columns that all versions of a row share."`
	Surrogate  string   `key:"surrogateField" help:"A generated key, in which a difference is no change."`
	CreateTime string   `key:"createTimeField" help:"When a row was created. By default, updateTimeField."`
	UpdateTime string   `key:"updateTimeField" alias:"sortFields" required:"true" help:"When a row was last changed."`
	DropTimes  bool     `key:"dropUpdateTimeField" help:"Leave both of those columns out of the result."`
	UpdateType string   `key:"dwUpdateType" alias:"dwDataLoadType" default:"incremental" oneof:"incremental,full" help:"With full, SCD ends the version of a key that the new rows lack."`
	PartField  string   `key:"partitionField" help:"The time from which the partition columns are made."`
	PartFormat string   `key:"partitionFormat" help:"Empty, or year/month/day to add those three columns."`
	TimeFormat string   `key:"timeFormat" default:"yyyy-MM-dd HH:mm:ss" help:"The Java pattern of times that are text. ISO 8601 is read too."`
}

func (v *views) Validate(datasource.WriteMode) error {
	switch {
	case v.PartFormat != "" && v.PartFormat != byDay:
		return fmt.Errorf("partitionFormat is %q, and has to be empty or %s", v.PartFormat, byDay)
	case v.PartFormat != "" && v.PartField == "":
		return errors.New("partitionFormat needs partitionField")
	}
	_, err := cells.Layout(v.TimeFormat)
	return err
}

// viewPair is the two tables of views.
type viewPair struct {
	*views
	fresh, stored *tempTable
	// data are the columns of the new rows that are passed on.
	data []string
	// jobID is the name of the column for the run's ID, and runID its value.
	jobID, runID string
}

func (v *views) open(ctx context.Context, env *datasource.Env) (p *viewPair, err error) {
	p = &viewPair{views: v, runID: env.Run.ID}
	v.CreateTime = cmp.Or(v.CreateTime, v.UpdateTime)
	if p.fresh, err = findEmbedded(ctx, env, "odsViewName", v.New); err != nil {
		return nil, err
	}
	if p.stored, err = findEmbedded(ctx, env, "dwViewName", v.Stored); err != nil {
		return nil, err
	}
	name, _, err := env.Settings.Get("etl.default.jobId.column")
	p.jobID = cmp.Or(name.Reveal(), "job_id")
	dropped := append(strings.Split(v.PartFormat, "/"), p.jobID, startTime, endTime, isActive, isLatest)
	if v.DropTimes {
		dropped = append(dropped, v.CreateTime, v.UpdateTime)
	}
	p.data = slices.DeleteFunc(p.fresh.columns.Names(), func(name string) bool {
		return slices.ContainsFunc(dropped, func(other string) bool { return strings.EqualFold(name, other) })
	})
	return p, cmp.Or(err, p.fresh.require("primaryFields", v.Key...), p.fresh.require("updateTimeField", v.UpdateTime),
		p.fresh.require("createTimeField", v.CreateTime), p.stored.require("dwViewName", p.data...))
}

// strptimeParts spells Go's layouts, as cells.Layout makes them, for DuckDB.
var strptimeParts = strings.NewReplacer("%", "%%", "2006", "%Y", "January", "%B", "Jan", "%b", "Monday", "%A", "Mon", "%a",
	"Z07:00", "%z", "Z0700", "%z", "Z07", "%z", "-07:00", "%z", "-0700", "%z", "-07", "%z", "000000", "%f", "000", "%g", "002", "%j",
	"01", "%m", "02", "%d", "03", "%I", "04", "%M", "05", "%S", "06", "%y", "15", "%H", "PM", "%p",
	"1", "%-m", "2", "%-d", "3", "%-I", "4", "%-M", "5", "%-S")

// timeOf writes a column as a timestamp, which has a zone if the update time has.
func (p *viewPair) timeOf(table *tempTable, column string) string {
	as, name := "timestamp", quoteName(column)
	if p.fresh.columns[p.fresh.columns.Index(p.UpdateTime)].Type.Kind == rows.TimestampTZ {
		as = "timestamptz"
	}
	if at := table.columns.Index(column); at >= 0 && table.columns[at].Type.Kind == rows.Text {
		layout, _ := cells.Layout(p.TimeFormat) // Validate has checked it.
		return fmt.Sprintf("coalesce(try_strptime(%s::varchar, %s)::%s, %[1]s::%[3]s)", name, sql.DuckDB.QuoteString(strptimeParts.Replace(layout)), as)
	}
	return name + "::" + as
}

// updated writes when a row was last changed. One that never was may have NULL there.
func (p *viewPair) updated(table *tempTable) string {
	times := []string{"null"}
	for _, column := range []string{p.UpdateTime, p.CreateTime} {
		if table.columns.Index(column) >= 0 {
			times = append(times, p.timeOf(table, column))
		}
	}
	return "coalesce(" + strings.Join(times, ", ") + ")"
}

// trailer writes the last columns of the result, given the partition field's time.
func (p *viewPair) trailer(partition string) string {
	jobID := sql.DuckDB.QuoteString(p.runID) + " as " + quoteName(p.jobID)
	if p.PartFormat == "" {
		return jobID
	}
	return fmt.Sprintf(`strftime(%s, '%%Y') as "year", strftime(%[1]s, '%%m') as "month", strftime(%[1]s, '%%d') as "day", %s`, partition, jobID)
}
