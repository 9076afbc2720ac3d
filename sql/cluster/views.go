package cluster

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// Store implements sql.Engine. Unless it is a mere scan, the table is a view of a checkpoint,
// so its rows are computed once, and stay as they are when their sources change.
func (e *Engine) Store(ctx context.Context, name string, in rows.Stream, meter *rows.Meter) (int64, error) {
	if err := in.Schema().DistinctIgnoringCase(); err != nil {
		return 0, err
	}
	f, err := e.adopt(ctx, in, meter)
	if err != nil {
		return 0, err
	}
	defer func() { e.discard(f) }()
	if !f.fixed {
		if e.config.MayStayView != nil && e.config.MayStayView(name) && e.isScan(ctx, f.plan) {
			f.count, err = e.countRows(ctx, f.plan)
		} else {
			err = e.fix(ctx, &f)
		}
		if err != nil {
			return 0, err
		}
		meter.Add(f.count)
	}
	if err := e.toDialect(ctx, &f); err != nil {
		return 0, err
	}
	e.names.Lock()
	defer e.names.Unlock()
	return f.count, e.createView(ctx, name, f.plan)
}

var (
	scanNode = lazy.Regexp(`^[ :+-]*(\*\(\d+\) )?(Project|Filter|Union|ColumnarToRow|FileScan (parquet|orc)|Scan ExistingRDD|Range|LocalTableScan)\b`)
	// unstable matches what may differ or fail on a second evaluation, and a list that Spark has cut short.
	unstable = lazy.Regexp(`(?i)\b(rand\w*|uniform|uuid|shuffle|now|curdate|current_(date|time\w*)|localtimestamp|monotonically_increasing_id|` +
		`spark_partition_id|(try_)?reflect|java_method|raise_error|assert_true|hive\w*udf\S*)\(|udf|more fields`)
)

// isScan reports whether plan only picks rows and columns from columnar files or checkpoints. Counting
// those reads the filter's columns at most, and a later query can push its own filters into the files.
func (e *Engine) isScan(ctx context.Context, plan *wire.Relation) bool {
	plans, err := e.session.plans(ctx, plan)
	_, physical, found := strings.Cut(plans, "== Physical Plan ==\n")
	if err != nil || !found || unstable().MatchString(plans) {
		return false
	}
	for line := range strings.Lines(strings.TrimSpace(physical)) {
		if !scanNode().MatchString(line) {
			return false
		}
	}
	return true
}

// fix computes the rows of f and counts them.
func (e *Engine) fix(ctx context.Context, f *frame) error {
	cached, err := e.checkpoint(ctx, f.plan)
	if err != nil {
		return err
	}
	f.plan, f.fixed, f.checkpoints = &wire.Relation{Cached: cached}, true, append(f.checkpoints, cached)
	f.count, err = e.countRows(ctx, f.plan)
	return err
}

// checkpoint keeps the rows of plan in the cluster's checkpoint folder or, without one, on two executors.
// Spark's cache would not do: it is computed anew when a worker is lost or a source is written to.
func (e *Engine) checkpoint(ctx context.Context, plan *wire.Relation) (cached *wire.Relation_Cached, err error) {
	command := &wire.Command_Checkpoint{Input: plan, Eager: true}
	if !e.reliable {
		command.Local, command.Level = true, &wire.Command_StorageLevel{Disk: true, Replicas: 2}
	}
	err = e.command(ctx, &wire.Command{Checkpoint: command}, func(response *wire.ExecuteResponse) {
		if made := response.GetCheckpoint(); made != nil {
			cached = made.GetRelation()
		}
	})
	return cached, err
}

func (e *Engine) countRows(ctx context.Context, plan *wire.Relation) (count int64, err error) {
	counting := frame{plan: project(plan, "count(1)"), schema: rows.Schema{{Type: rows.Of(rows.Int64)}}}
	err = e.fetch(ctx, counting, func(batch arrow.RecordBatch) error {
		count = rows.Fixed[int64](batch.Column(0))[0]
		return nil
	})
	return count, err
}

// createView resolves the names in plan for good: the view outlives the views and checkpoints that it reads.
func (e *Engine) createView(ctx context.Context, name string, plan *wire.Relation) error {
	return e.command(ctx, &wire.Command{CreateView: &wire.Command_CreateView{Input: plan, Name: sql.Spark.QuoteName(name), Replace: true}}, nil)
}

func (e *Engine) scratchName() string { return "_etl_" + strconv.FormatInt(e.lastName.Add(1), 10) }

// detach returns f as a view of its own, which no longer depends on what its tables are called.
func (e *Engine) detach(ctx context.Context, f frame) (frame, error) {
	name := e.scratchName()
	err := e.createView(ctx, name, renamed(f.plan, positions(len(f.schema))))
	f.plan, f.views = renamed(table(name), f.schema.Names()), append(f.views, name)
	return f, err
}

// discard lets go of what only f needs. Whatever that misses ends with the session.
func (e *Engine) discard(f frame) {
	ctx, cancel := context.WithTimeout(e.session.alive, farewell)
	defer cancel()
	for _, view := range f.views {
		_ = e.send(ctx, "drop view "+sql.Spark.QuoteName(view))
	}
	for _, cached := range f.checkpoints {
		_ = e.command(ctx, &wire.Command{Forget: &wire.Command_Forget{Relation: cached}}, nil)
	}
}

// send runs a statement of our own.
func (e *Engine) send(ctx context.Context, text string) error {
	return e.command(ctx, &wire.Command{Sql: &wire.Command_SQL{Input: statement{text: text}.relation()}}, nil)
}

// bind makes f the view name until unbind, which brings back a temp table that it has hidden.
func (e *Engine) bind(ctx context.Context, name string, f frame) (unbind func() error, err error) {
	quoted, aside := sql.Spark.QuoteName(name), ""
	create := &wire.Command{CreateView: &wire.Command_CreateView{Input: f.plan, Name: quoted}}
	err = e.command(ctx, create, nil)
	if fault, ok := errors.AsType[*failure](err); ok && strings.Contains(fault.message, "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS") {
		aside = e.scratchName()
		if err = e.send(ctx, "alter view "+quoted+" rename to "+aside); err == nil {
			err = e.command(ctx, create, nil)
		}
	}
	return func() error {
		err := e.send(ctx, "drop view "+quoted)
		if err == nil && aside != "" {
			err = e.send(ctx, "alter view "+aside+" rename to "+quoted)
		}
		return err
	}, err
}
