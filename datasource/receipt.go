package datasource

import (
	"context"
	"errors"
	"time"
)

// Receipt is the proof, kept by a target and committed together with the rows,
// that one step has written for one slot. It holds when the run log is lost.
type Receipt struct {
	Job string
	// Series, Slot and Step are the receipt's unique key. Series is 32 hex digits
	// for the job, its environment and its key variables. Slot names the window or
	// the run in at most 100 ASCII characters.
	Series, Slot, Step string
	// Start and End are set where the slot is a periodic window, for Overlapping and Forget.
	Start, End time.Time
	// Fingerprint, 32 hex digits, changes when the step or its target is edited.
	Fingerprint string
	// Pins is what the attempt had chosen, such as its list of files, for a retry to reuse.
	Pins  string
	RunID string
	// Rows is filled in by the sink.
	Rows int64
	// Asker is set only in a question to Receipts, which may then leave out those that this run has issued for other steps.
	Asker string
}

// ErrReceiptExists fails a write whose receipt another process has committed meanwhile.
var ErrReceiptExists = errors.New("another run has just made this write")

// ErrLeftBehind marks a failed write that was not undone in full. It is not retried, as that could double rows.
var ErrLeftBehind = errors.New("rows were left behind")

// Keyless is a Sink that may take an upsert for an append, which then needs a receipt.
type Keyless interface {
	Appends() bool
}

// ReceiptKeeper is a Sink that can make a write happen only once.
type ReceiptKeeper interface {
	// Receipts returns those of like.Series, of any step, that have like.Slot or,
	// if like has a Start, whose span overlaps its span. It changes no data, but
	// first completes a write that had committed when its process died.
	Receipts(ctx context.Context, like Receipt) ([]Receipt, error)
	// Issue makes the coming Write or Execute commit receipt atomically with its rows.
	Issue(receipt Receipt)
	// Forget removes and counts the receipts of a series: all of them if from is
	// zero, else those whose span overlaps the half-open range.
	Forget(ctx context.Context, series string, from, to time.Time) (int64, error)
}
