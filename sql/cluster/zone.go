package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

const zoneKey = "spark.sql.session.timeZone"

// KeepsZone implements sql.Cluster.
func (e *Engine) KeepsZone() bool { return !e.zoneMoved.Load() }

// toDialect gives f the types that SQL sees. A time without a zone is in the job's, whatever the session's is.
func (e *Engine) toDialect(ctx context.Context, f *frame) (err error) {
	convert := func() error {
		err := e.refuseSkippedTimes(ctx, *f)
		*f = f.cast(func(_ int, t rows.Type) rows.Type { return inDialect(t) })
		return err
	}
	if e.KeepsZone() || !rows.StructOf(f.schema).Contains(rows.Timestamp) {
		return convert()
	}
	// A view keeps the zone that it was made in.
	if *f, err = e.detach(ctx, *f); err != nil {
		return err
	}
	return e.With(ctx, map[string]string{zoneKey: zoneID(e.config.Zone)}, func() (err error) {
		if err = convert(); err == nil {
			*f, err = e.detach(ctx, *f)
		}
		return err
	})
}

// refuseSkippedTimes fails for a value that toDialect would change: a time without a zone that the job's zone skips.
func (e *Engine) refuseSkippedTimes(ctx context.Context, f frame) error {
	if start, end := time.Now().In(e.config.Zone).ZoneBounds(); start.IsZero() && end.IsZero() {
		return nil
	}
	var names, items []string
	for i, name := range positions(len(f.schema)) {
		if f.schema[i].Type.Contains(rows.Timestamp) {
			names = append(names, f.schema[i].Name)
			items = append(items, "string(min("+skippedTime(name, f.schema[i].Type)+"))")
		}
	}
	if items == nil {
		return nil
	}
	earliest := frame{plan: project(renamed(f.plan, positions(len(f.schema))), items...), schema: make(rows.Schema, len(items))}
	return e.fetch(ctx, earliest, func(batch arrow.RecordBatch) error {
		for i, name := range names {
			if text, null := rows.Cell(rows.Of(rows.Text), batch.Column(i), 0, time.UTC); !null {
				return fmt.Errorf("column %q has times such as %s that %s skips, and the cluster would move them forward; "+
					"set timezone=UTC, or read them as text", name, text, e.config.Zone)
			}
		}
		return nil
	})
}

// skippedTime writes a time in value, of type t, that the session's zone skips, or NULL if it has none.
func skippedTime(value string, t rows.Type) string {
	switch {
	case !t.Contains(rows.Timestamp):
		return "null"
	case t.Kind == rows.Timestamp:
		return fmt.Sprintf("case when abs(year(%s)) > 9999 then null when cast(timestamp(%[1]s) as timestamp_ntz) <> %[1]s then %[1]s end", value)
	case t.Kind == rows.Map:
		return skippedTime("map_entries("+value+")", rows.ListOf(t.Element()))
	case t.Kind == rows.List:
		return "array_min(transform(" + value + ", x -> " + skippedTime("x", t.Element()) + "))"
	}
	// The fields' own names may differ only in case.
	fields, times := slices.Clone(t.Fields), positions(len(t.Fields))
	for i, name := range times {
		fields[i].Name = name
	}
	for i, field := range fields {
		times[i] = skippedTime("cast("+value+" as "+TypeName(rows.StructOf(fields))+")."+field.Name, field.Type)
	}
	return "coalesce(" + strings.Join(times, ", ") + ")"
}
