package conformance

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// faultBatches is the number of batches in a stream that fails.
const faultBatches = 4

// errBroken wraps io.EOF, as a cut connection's error does.
var errBroken = fmt.Errorf("the source broke: %w", io.EOF)

// fault is what a source does in place of returning one of its batches or its end.
type fault struct {
	name   string
	after  int
	cancel bool
	err    error
}

var faults = []fault{
	{name: "the source fails halfway", after: faultBatches / 2, err: errBroken},
	{name: "the source fails at its end", after: faultBatches, err: errBroken},
	{name: "cancelled halfway", after: faultBatches / 2, cancel: true, err: context.Canceled},
	{name: "cancelled after the last row", after: faultBatches, cancel: true, err: io.EOF},
}

type faultyStream struct {
	rows.Stream
	fault fault
	stop  context.CancelFunc
}

func (f *faultyStream) Next() (arrow.RecordBatch, error) {
	if f.fault.after > 0 {
		f.fault.after--
		return f.Stream.Next()
	}
	if f.fault.cancel {
		f.stop()
	}
	return nil, f.fault.err
}

func (s *suite) failures(t *testing.T) {
	const columns, moment = "id bigint, moment timestamp", "2024-03-31 12:00:00"
	old := table("1|2024-03-31 01:00:00", "-1|2024-01-01 00:00:00")
	for _, mode := range s.Connector.Modes {
		var settings []string
		switch mode {
		case datasource.Execute:
			continue
		case datasource.Upsert, datasource.Delete, datasource.SCD2:
			settings = []string{"primaryKeys=id"}
		case datasource.Replace:
			settings = []string{"windowColumn=moment"}
		}
		if mode != datasource.Delete {
			s.test(t, string(mode)+" creates nothing", columns, func(p *place) {
				p.failEachWay(mode, Row{moment}, settings)
			})
		}
		if mode == datasource.SCD2 {
			s.test(t, "scd2 changes nothing", columns, func(p *place) {
				p.on(4, old)
				p.failEachWay(mode, Row{moment}, append(settings, snapshots))
				p.on(5, old[:1])
				p.expectVersions("1|2024-03-31 01:00:00|4|∅", "-1|2024-01-01 00:00:00|4|∅")
			})
			continue
		}
		s.test(t, string(mode)+" changes nothing", columns, func(p *place) {
			p.write(datasource.Overwrite, old)
			p.failEachWay(mode, Row{moment}, settings)
			p.expect(old)
			if p.isDatabase() && mode != datasource.Delete {
				wider := p.as(columns + ", city varchar")
				wider.failEachWay(mode, Row{moment, "Oslo"}, append(settings, "onNewColumn=add"))
				p.expect(old)
			}
			// No lock has outlived the failures.
			p.write(datasource.Overwrite, old[:1])
		})
	}
}

// failEachWay writes numbered rows that end in rest, once for each fault.
func (p *place) failEachWay(mode datasource.WriteMode, rest Row, settings []string) {
	p.t.Helper()
	const size = 500
	p.stepSQL("select * from source where id > 0")
	whole := Batch(p.t, p.schema, p.env.Zone, numbered(faultBatches*size, rest...)...)
	var batches []arrow.RecordBatch
	for i := range int64(faultBatches) {
		batches = append(batches, whole.NewSlice(i*size, (i+1)*size))
	}
	before := p.inventory()
	for _, fault := range faults {
		p.t.Logf("%s, with %q", fault.name, settings)
		ctx, cancel := context.WithCancel(p.ctx)
		in := &faultyStream{Stream: rows.FromBatches(p.schema, batches...), fault: fault, stop: cancel}
		_, err := p.harness.Write(ctx, mode, in, p.targetKeys(settings...)...)
		cancel()
		if fault.cancel {
			p.expectError(err, context.Canceled.Error())
		} else {
			p.expectError(err, errBroken.Error())
		}
	}
	p.expectInventory(before)
}
