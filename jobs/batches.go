package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// batch is one of the numbered ranges in which a job reads a log. The run log and
// the receipts both hold it among their pins, and the job goes on from the newest.
type batch struct {
	Number int64 `json:"number"`
	datasource.OffsetRange
	// Done says that every step has run for it.
	Done bool `json:"done,omitempty"`
	// receipted says that only a receipt knows of it.
	receipted bool
}

const (
	lastBatchNumber = 99_999_999_999
	// keptBatches is how many have their receipts kept; twice that, before some are removed.
	keptBatches = 32
)

func batchSlot(number int64) string { return fmt.Sprintf("offsets:%012d", number) }

// batchTime lays batches along the time of receipts, by which those are searched and removed.
func batchTime(number int64) time.Time { return time.Unix(number, 0).UTC() }

func (r *Runner) loggedBatch(ctx context.Context, series runlog.Series) (last pins, origin string, err error) {
	run, err := r.RunLog.Furthest(ctx, series, batchSlot(0), batchSlot(lastBatchNumber))
	if run == nil {
		return last, "", err
	}
	if _, err := last.adopt(run.Pins); err != nil || last.Batch == nil {
		return last, "", err
	}
	// A job that fails in its first batch may be corrected in any way.
	if last.Batch.Done = last.Batch.Done || run.Finished; last.Batch.Done || last.Batch.Number > 1 {
		origin = run.Origin
	}
	return last, origin, nil
}

// StoredOffsets returns where the run log says that the next run starts, and the origin of the run before it.
func (r *Runner) StoredOffsets(ctx context.Context, series runlog.Series) (_ datasource.Offsets, origin string, err error) {
	last, origin, err := r.loggedBatch(ctx, series)
	switch {
	case last.Batch == nil:
		return nil, "", err
	case last.Batch.Done:
		return last.Batch.To, origin, nil
	}
	return last.Batch.From, origin, nil
}

// lastBatch returns the pins of the newest batch that the run, its log or the targets of steps know.
func (r *run) lastBatch(ctx context.Context, steps []*parser.Step) (pins, error) {
	last, _, err := r.loggedBatch(ctx, r.Series)
	if err != nil {
		return last, err
	}
	if shown := r.pins.Batch; shown != nil && shown.overrules(last.Batch) { // by an overruled attempt
		last, shown.receipted = r.pins, true
	}
	for i, step := range steps {
		place, err := placeOf(step, r.vars)
		if err != nil || !needsReceipt(r.Job, step) {
			continue // A target that a later step names is left to consultBatches.
		}
		err = r.withKeeper(ctx, r.Job, runlog.Place{Type: step.Target.Connector.Name, Keys: place.encode()}, func(keeper datasource.ReceiptKeeper) error {
			found, err := r.batchReceipts(ctx, keeper)
			if err != nil || len(found) == 0 {
				return err
			}
			newest := found[len(found)-1]
			var shown pins
			if _, err := shown.adopt(newest.Pins); err != nil || shown.Batch == nil {
				return err
			}
			if shown.Batch.overrules(last.Batch) {
				last, shown.Batch.receipted = shown, true
			}
			isLast := !slices.ContainsFunc(steps[i+1:], func(later *parser.Step) bool { return Writes(later) || Executes(later) })
			if isLast && last.Batch.Number == shown.Batch.Number &&
				slices.ContainsFunc(found, func(other datasource.Receipt) bool { return other.Slot == newest.Slot && other.Step == step.ID }) {
				last.Batch.Done, last.Batch.receipted = true, false
			}
			return nil
		})
		if err != nil {
			return last, r.failureOf(step, err)
		}
	}
	return last, nil
}

// overrules reports whether b, which a receipt shows, is newer than other, or another range under its number.
func (b *batch) overrules(other *batch) bool {
	if other == nil || b.Number != other.Number {
		return other == nil || b.Number > other.Number
	}
	_, replaced := b.Replaced(other.IDs)
	return replaced || b.To.Beyond(other.To) > 0 || other.To.Beyond(b.To.Advanced(other.From)) > 0
}

// batchReceipts returns those of the series, oldest first.
func (r *run) batchReceipts(ctx context.Context, keeper datasource.ReceiptKeeper) ([]datasource.Receipt, error) {
	found, err := keeper.Receipts(ctx, datasource.Receipt{Series: r.Series.ID(), Slot: batchSlot(0), Start: batchTime(0), End: batchTime(lastBatchNumber)})
	slices.SortFunc(found, func(a, b datasource.Receipt) int { return a.Start.Compare(b.Start) })
	return found, err
}

// consultBatches returns errOverruled if the target is further than the run. It also removes old receipts.
func (s *stepRun) consultBatches(ctx context.Context, keeper datasource.ReceiptKeeper) error {
	r := s.parent
	if r.Slot.batch == 0 {
		return nil
	}
	found, err := r.batchReceipts(ctx, keeper)
	if err != nil || len(found) == 0 {
		return err
	}
	var shown pins
	if _, err := shown.adopt(found[len(found)-1].Pins); err != nil {
		return err
	}
	if shown.Batch == nil {
		return errors.New("the target holds receipts from when the job ran by a period; rename the job, or run etl forget")
	}
	if shown.Batch.overrules(r.pins.Batch) {
		r.pins = shown
		r.record.Slot = runlog.IdleSlot // What this attempt has done counts for no batch.
		return errOverruled
	}
	if oldest := found[0].Start.Unix(); shown.Batch.Number-oldest >= 2*keptBatches {
		_, err = keeper.Forget(ctx, r.Series.ID(), batchTime(0), batchTime(shown.Batch.Number-keptBatches))
	}
	return err
}
