package cluster

import (
	"context"
	"errors"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// Read implements sql.Cluster.
func (e *Engine) Read(ctx context.Context, from sql.Location) (rows.Stream, error) {
	if err := e.conceal(ctx, secretsIn(ctx, from)...); err != nil {
		return nil, err
	}
	source := &wire.Relation_Source{Format: from.Format, Paths: from.Paths, Options: options(from), Schema: columnList(from.Schema)}
	f, err := e.describe(ctx, &wire.Relation{Read: &wire.Relation_Read{Source: source}})
	if err != nil {
		return nil, err
	}
	return e.stream(ctx, f), nil
}

// Write implements sql.Cluster. It adds to what the location holds.
func (e *Engine) Write(ctx context.Context, in rows.Stream, to sql.Location) (int64, error) {
	if len(to.Paths) > 1 {
		return 0, errors.New("the cluster writes to one path at a time")
	}
	f, err := e.adopt(ctx, in, nil)
	if err != nil {
		return 0, err
	}
	defer func() { e.discard(f) }()
	write := &wire.Command_Write{Format: to.Format, Mode: wire.Command_Write_APPEND, PartitionBy: to.PartitionBy, Options: options(to)}
	if len(to.Paths) == 1 {
		write.Path = to.Paths[0]
	}
	// Spark does not count what it sends over JDBC, and sends it again if a task is retried.
	if to.Format == "jdbc" && !f.fixed {
		if err := e.fix(ctx, &f); err != nil {
			return 0, err
		}
	}
	if write.Input = f.plan; f.fixed {
		return f.count, e.command(ctx, &wire.Command{Write: write}, nil)
	}
	write.Input = e.counted(f.plan)
	count, told, err := e.observe(ctx, &wire.Command{Write: write})
	if err != nil || told {
		return count, err
	}
	return e.countRows(ctx, f.plan)
}

// counted returns plan with a count of the rows that pass.
func (e *Engine) counted(plan *wire.Relation) *wire.Relation {
	return &wire.Relation{Observe: &wire.Relation_Observe{Input: plan, Name: e.scratchName(), Metrics: expressions("count(1)")}}
}

// observe runs a command on a counted plan. A busy server may answer before it has the count.
func (e *Engine) observe(ctx context.Context, command *wire.Command) (count int64, told bool, err error) {
	err = e.command(ctx, command, func(response *wire.ExecuteResponse) {
		for _, observed := range response.GetObserved() {
			for _, value := range observed.GetValues() {
				count, told = value.GetLong(), true
			}
		}
	})
	return count, told, err
}

func options(location sql.Location) map[string]string {
	revealed := map[string]string{}
	for name, value := range location.Options {
		revealed[name] = value.Reveal()
	}
	return revealed
}
