package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/parser"
)

var (
	// errWritten skips a step whose write an earlier attempt committed.
	errWritten = errors.New("already written")
	// errOverruled starts a run again, because a receipt shows that an attempt
	// of which the run log knows nothing chose other files or bounds.
	errOverruled = errors.New("an earlier attempt chose other files or bounds, so the run starts again with those")
)

// receiptKey returns the receipt of a step without what depends on the attempt.
func (r Request) receiptKey(step *parser.Step) datasource.Receipt {
	receipt := datasource.Receipt{Job: r.Job.Name, Series: r.Series.ID(), Slot: r.Slot.Key, Step: step.ID}
	if pass := r.Slot.passOf(step); pass != "" {
		receipt.Slot += passMark + digest.Of(pass)[:shortDigest]
	} else if number := r.Slot.batch; number > 0 {
		receipt.Start, receipt.End = batchTime(number), batchTime(number+1)
	} else if r.Slot.Window.Periodic && r.Slot.Upstream == "" {
		receipt.Start, receipt.End = r.Slot.Window.Start, r.Slot.Window.End
	}
	return receipt
}

const passMark = "#"

// consultReceipts returns errWritten if the target holds the step's receipt.
func (s *stepRun) consultReceipts(ctx context.Context, keeper datasource.ReceiptKeeper) error {
	if err := s.consultBatches(ctx, keeper); err != nil {
		return err
	}
	r, key := s.parent, s.parent.receiptKey(s.Step)
	key.Asker = r.record.ID
	found, err := keeper.Receipts(ctx, key)
	if err != nil {
		return err
	}
	s.keeper = keeper
	if s.place, err = placeOf(s.Step, r.vars); err != nil {
		return err
	}
	// When a finished window is replayed, its appends stand, however the job has changed since.
	replayed := r.Slot.passOf(s.Step) != r.Slot.Pass
	var written error
	for _, receipt := range found {
		if receipt.Slot != key.Slot {
			return fmt.Errorf("the target holds a receipt for the window %s, which overlaps this one, so rows would be repeated; "+
				"the period, timezone or defaultStart has changed: finish this time as it began, with --period and --default-start, or %s",
				strings.TrimPrefix(receipt.Slot, WindowSlot), r.startOver())
		}
		if !replayed && receipt.RunID != r.record.ID {
			if err := r.Project.unedited(r.Request, receipt.Step, receipt.Fingerprint, receipt.RunID); err != nil {
				return err
			}
			if overruled, err := r.adoptPins(receipt.Pins); err != nil || overruled {
				return cmp.Or(err, errOverruled)
			}
		}
		if receipt.Step == s.ID {
			s.env.Log.Info("write skipped: the target holds its receipt, which etl forget clears", "writtenByRun", receipt.RunID, "rows", receipt.Rows)
			written = cmp.Or(s.requireIntact(), errWritten)
		}
	}
	return written
}

// WindowSlot starts the key of a slot that is a periodic window.
const WindowSlot = "window:"

// beginWrite is the last thing before a write that may commit. By now the source has chosen its files.
func (s *stepRun) beginWrite(ctx context.Context) error {
	if !Writes(s.Step) {
		return nil
	}
	r := s.parent
	if err := r.requireFit(s.Step); err != nil {
		return err
	}
	r.record.Pins = r.encodePins()
	if s.keeper != nil {
		receipt := r.receiptKey(s.Step)
		receipt.Fingerprint, receipt.Pins, receipt.RunID = s.record.Fingerprint, r.record.Pins, r.record.ID
		s.keeper.Issue(receipt)
		s.record.Place = s.place.encode()
	}
	return r.RunLog.NoteWrite(ctx, r.record, s.record)
}
