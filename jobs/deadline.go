package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"
)

var errTimeout = errors.New("the run took longer than its timeout")

// deadline cancels a run that has used up its timeout, not counting waits for other windows.
type deadline struct {
	timer  *time.Timer // nil without a timeout
	at     time.Time
	cancel context.CancelCauseFunc
}

func withDeadline(ctx context.Context, timeout time.Duration) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	d := &deadline{at: time.Now().Add(timeout), cancel: cancel}
	if timeout > 0 {
		d.timer = time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w of %s", errTimeout, timeout)) })
	}
	return ctx, d
}

func (d *deadline) pause() (resume func()) {
	if d.timer == nil || !d.timer.Stop() {
		return func() {}
	}
	left := time.Until(d.at)
	return func() {
		d.at = time.Now().Add(left)
		d.timer.Reset(left)
	}
}

func (d *deadline) stop() {
	d.pause()
	d.cancel(nil)
}
