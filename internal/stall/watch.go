package stall

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// Probe asks a server, over another connection, whether it is working on the
// quiet one. A server that answers and will not say counts as working.
type Probe func(context.Context) (working bool)

// writePiece is small enough that a slow link shows progress.
const writePiece = 256 << 10

// Watch guards a connection to a database. A query may honestly be silent for
// hours, so the connection is cut only if its server is not working on it.
type Watch struct {
	// waits counts the reads and writes under way, and supplies the reads of what is to be sent.
	waits, supplies atomic.Int32
	moves           atomic.Int64
	cut             atomic.Bool
	probe           atomic.Pointer[Probe]
	stop            context.CancelFunc
}

// Start begins to watch, and closes socket if it stalls. Until Ask is called,
// the session is being set up, and any long silence is a stall.
func (w *Watch) Start(socket io.Closer) {
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	go func() {
		if w.awaitStall(ctx) {
			w.cut.Store(true)
			_ = socket.Close() // Its reader and writer report the end.
		}
	}()
}

// Ask sets how to tell a long query from a stall.
func (w *Watch) Ask(probe Probe) { w.probe.Store(&probe) }

// Stop ends a watch that was started.
func (w *Watch) Stop() { w.stop() }

// Explain returns an Error in the place of err if the watch has cut the connection.
func (w *Watch) Explain(err error) error {
	if err != nil && w.cut.Load() {
		return Error{}
	}
	return err
}

// awaitStall looks four times in Limit. It asks the server from the second quiet
// look on, and believes two bad answers in a row, as one may cross with a reply.
func (w *Watch) awaitStall(ctx context.Context) bool {
	const quietLooks, badAnswers = 2, 2
	ticker := time.NewTicker(Limit / 4)
	defer ticker.Stop()
	for seen, quiet := int64(0), 0; ; {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		quiet++
		waiting := w.waits.Load() > 0 && w.supplies.Load() == 0
		if !waiting || w.moves.Load() != seen || quiet >= quietLooks && !w.looksStalled(ctx) || w.moves.Load() != seen {
			seen, quiet = w.moves.Load(), 0
		} else if quiet == quietLooks+badAnswers-1 {
			return ctx.Err() == nil
		}
	}
}

func (w *Watch) looksStalled(ctx context.Context) bool {
	probe := w.probe.Load()
	if probe == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, Limit/4)
	defer cancel()
	return !(*probe)(ctx)
}

// Reader returns r under watch. A read from it has to mean that an answer is awaited.
func (w *Watch) Reader(r io.Reader) io.Reader { return watchedReader{r, w, &w.waits} }

// Supply returns r, whose data is to be sent. While it is read, the server waits for us.
func (w *Watch) Supply(r io.Reader) io.Reader { return watchedReader{r, w, &w.supplies} }

type watchedReader struct {
	io.Reader
	watch *Watch
	calls *atomic.Int32
}

func (r watchedReader) Read(p []byte) (int, error) {
	defer r.watch.during(r.calls)()
	return r.Reader.Read(p)
}

// Write writes to socket under watch.
func (w *Watch) Write(socket io.Writer, p []byte) (written int, err error) {
	defer w.during(&w.waits)()
	for written < len(p) && err == nil {
		var n int
		n, err = socket.Write(p[written:min(written+writePiece, len(p))])
		written += n
		w.moves.Add(1)
	}
	return written, err
}

func (w *Watch) during(calls *atomic.Int32) (end func()) {
	w.moves.Add(1)
	calls.Add(1)
	return func() {
		calls.Add(-1)
		w.moves.Add(1)
	}
}
