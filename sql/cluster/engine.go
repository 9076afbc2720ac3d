// Package cluster runs Spark's SQL on a Spark cluster, through Spark Connect.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// DefaultTimeout is how long a server may stay silent, unless Config says otherwise.
const DefaultTimeout = time.Minute

// ErrNoFunctions is the answer to Register.
var ErrNoFunctions = errors.New("a script's function runs inside etl, where the Spark cluster cannot call it; write it in SQL, or use --engine embedded")

// Config is what an Engine starts with. Only Address and Zone have to be set.
type Config struct {
	Address Address
	Zone    *time.Location
	// Timeout is how long the server may leave a ping unanswered. A query may take any time.
	Timeout time.Duration
	// MayStayView vouches that a temp table is read once, and that its sources stay as they are.
	MayStayView func(table string) bool
	Warn        func(message string)
}

// Engine is one session on a cluster.
type Engine struct {
	config  Config
	session *session
	// reliable says that the cluster has a checkpoint folder.
	reliable bool
	lastName atomic.Int64
	// zoneMoved says that the job has given the session another zone than its own.
	zoneMoved atomic.Bool
	// patterns says that the job has the session read quoted names as patterns.
	patterns atomic.Bool
	// names is held while the inputs of a query have their names.
	names sync.Mutex

	redaction sync.Mutex
	redacted  []string
}

var _ sql.Cluster = (*Engine)(nil)

// Open starts a session.
func Open(ctx context.Context, config Config) (*Engine, error) {
	if config.Timeout == 0 {
		config.Timeout = DefaultTimeout
	}
	if config.Warn == nil {
		config.Warn = func(string) {}
	}
	s, version, err := connect(ctx, config.Address, config.Timeout)
	if err != nil {
		return nil, err
	}
	e := &Engine{config: config, session: s, redacted: []string{requestValues}}
	first, _, _ := strings.Cut(version, ".")
	if major, _ := strconv.Atoi(first); major < 4 {
		err = fmt.Errorf("the cluster runs Spark %s, and etl needs Spark 4 or later", version)
	} else {
		err = e.setUp(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Close ends the session, and with it whatever still runs.
func (e *Engine) Close() error { return e.session.close() }

// Register implements sql.Engine.
func (e *Engine) Register(context.Context, sql.Function) error { return ErrNoFunctions }

// Query implements sql.Engine.
func (e *Engine) Query(ctx context.Context, script string, inputs ...sql.Input) (rows.Stream, error) {
	var frames []frame
	defer func() {
		for _, f := range frames {
			e.discard(f)
		}
		for _, input := range inputs {
			_ = input.Rows.Close() // A failed read has been reported by then.
		}
	}()
	for _, input := range inputs {
		if err := input.Rows.Schema().DistinctIgnoringCase(); err != nil {
			return nil, err
		}
		f, err := e.adopt(ctx, input.Rows, nil)
		if err != nil {
			return nil, err
		}
		frames = append(frames, f)
		if err := e.toDialect(ctx, &frames[len(frames)-1]); err != nil {
			return nil, err
		}
	}
	var f frame
	err := e.underSettings(ctx, script, func(passing bool) (err error) {
		f, err = e.queryWith(ctx, script, inputs, frames)
		// Spark parses a plan anew each time, but not a view.
		if err == nil && len(f.schema) > 0 && passing && len(inputs) == 0 {
			f, err = e.detach(ctx, f)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return e.stream(ctx, f), nil
}

func (e *Engine) queryWith(ctx context.Context, script string, inputs []sql.Input, frames []frame) (_ frame, err error) {
	if len(inputs) == 0 {
		return e.run(ctx, script)
	}
	e.names.Lock()
	defer e.names.Unlock()
	for i, input := range inputs {
		unbind, bindErr := e.bind(ctx, input.Name, frames[i])
		if bindErr != nil {
			return frame{}, bindErr
		}
		defer func() {
			if unbindErr := unbind(); err == nil {
				err = unbindErr
			}
		}()
	}
	f, err := e.run(ctx, script)
	if err != nil || len(f.schema) == 0 {
		return f, err
	}
	return e.detach(ctx, f)
}

// run carries out script, but for the query that it may end with.
func (e *Engine) run(ctx context.Context, script string) (last frame, err error) {
	statements, err := sql.Spark.Split(script)
	if err != nil {
		return frame{}, err
	}
	if len(statements) == 0 {
		return frame{}, errors.New("there is no statement to run")
	}
	for _, written := range statements {
		if err := e.finish(ctx, last); err != nil {
			return frame{}, err
		}
		if last, err = e.start(ctx, written); err != nil {
			return frame{}, err
		}
	}
	return last, nil
}

// start carries out a command, or plans a query, and returns its result.
func (e *Engine) start(ctx context.Context, written sql.Statement) (f frame, err error) {
	if key, value, ok := asSetting(written.Text); ok {
		return frame{}, e.apply(ctx, key, value)
	}
	s := prepare(written, sql.Secrets(ctx))
	if err := e.conceal(ctx, s.secrets...); err != nil {
		return frame{}, err
	}
	plan := s.relation()
	if !sql.Spark.OnlyReads(written.Text) {
		err = e.command(ctx, &wire.Command{Sql: &wire.Command_SQL{Input: plan}}, func(response *wire.ExecuteResponse) {
			if answer := response.GetSqlResult(); answer != nil {
				plan = answer.GetRelation()
			}
		})
	}
	if err == nil {
		f, err = e.describe(ctx, plan)
	}
	return f, s.locate(err)
}

// finish runs a query whose rows nobody wants, since it may be there to fail.
func (e *Engine) finish(ctx context.Context, f frame) error {
	if f.plan.GetSql() == nil {
		return nil
	}
	return e.command(ctx, &wire.Command{Write: &wire.Command_Write{Input: f.plan, Format: "noop", Mode: wire.Command_Write_APPEND}}, nil)
}

func (e *Engine) describe(ctx context.Context, plan *wire.Relation) (frame, error) {
	record, err := e.session.analyze(ctx, plan)
	if err != nil {
		return frame{}, err
	}
	schema, err := schemaOf(record)
	return frame{plan: plan, schema: schema}, err
}

// Exec implements sql.Engine. Spark tells the rows changed only for Delta tables.
func (e *Engine) Exec(ctx context.Context, script string) (changed int64, err error) {
	err = e.underSettings(ctx, script, func(bool) error {
		changed, err = e.exec(ctx, script)
		return err
	})
	return changed, err
}

func (e *Engine) exec(ctx context.Context, script string) (changed int64, err error) {
	f, err := e.run(ctx, script)
	if err != nil {
		return 0, err
	}
	if f.plan.GetSql() != nil || f.schema.Index("num_affected_rows") != 0 || f.schema[0].Type.Kind != rows.Int64 {
		return 0, e.finish(ctx, f)
	}
	err = e.fetch(ctx, f, func(batch arrow.RecordBatch) error {
		changed = rows.Fixed[int64](batch.Column(0))[0]
		return nil
	})
	return changed, err
}

// Consume implements sql.Engine. It returns the rows of in, which are fixed first,
// so the statement may overwrite a table that they come from.
func (e *Engine) Consume(ctx context.Context, in rows.Stream, meter *rows.Meter, build func(relation string) string) (int64, error) {
	name := e.scratchName()
	count, err := e.Store(ctx, name, in, meter)
	if err != nil {
		return 0, err
	}
	defer e.discard(frame{views: []string{name}})
	_, err = e.Exec(ctx, build(name))
	return count, err
}

// command runs command, and shows each response to see, which may be nil.
func (e *Engine) command(ctx context.Context, command *wire.Command, see func(*wire.ExecuteResponse)) error {
	return e.session.execute(ctx, &wire.Plan{Command: command}, func(response *wire.ExecuteResponse) error {
		if see != nil {
			see(response)
		}
		return nil
	})
}
