package sqlite

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/mattn/go-sqlite3"
)

// busyTimeout is how long a statement waits for another program's lock.
const busyTimeout = time.Minute

// holders are the sessions of this process that are in a write or a read of a file.
var holders sync.Map // of *conn to struct{}

func (c *conn) hold(held bool) {
	if held {
		holders.Store(c, struct{}{})
	} else {
		holders.Delete(c)
	}
}

// heldHere reports whether another step of this process may be what keeps the file locked.
func (c *conn) heldHere() bool {
	for key := range holders.Range {
		if other := key.(*conn); other != c && other.path == c.path {
			return true
		}
	}
	return false
}

func busy(err error) bool {
	failure, _ := errors.AsType[sqlite3.Error](err)
	return failure.Code == sqlite3.ErrBusy
}

// patiently repeats attempt while the file is locked. Our own steps may take as long as they need.
func (c *conn) patiently(ctx context.Context, attempt func() error) error {
	for since := time.Now(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		switch err := attempt(); {
		case !busy(err):
			return err
		case c.heldHere():
			since = time.Now()
		case time.Since(since) > busyTimeout:
			return fmt.Errorf("another program has kept %s locked for %s: %w", c.path, busyTimeout, err)
		}
	}
	return context.Cause(ctx)
}
