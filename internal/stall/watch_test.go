package stall

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatch(t *testing.T) {
	const read, write, supply, nothing = "read", "write", "supply", "nothing"
	for name, c := range map[string]struct {
		waitsTo string
		answers []bool // in turn
		cut     bool
	}{
		"a long query":                {read, []bool{true}, false},
		"a load that waits for rows":  {supply, []bool{false}, false},
		"a load behind a lock":        {write, []bool{true}, false},
		"a probe that fails at times": {read, []bool{false, true}, false},
		"a connection at rest":        {nothing, []bool{false}, false},
		"a lost answer":               {read, []bool{false}, true},
		"a load that is stuck":        {write, []bool{false}, true},
		"silence after the login":     {read, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				socket, _ := net.Pipe()
				var w Watch
				w.Start(socket)
				defer w.Stop()
				if asked := 0; c.answers != nil {
					w.Ask(func(context.Context) bool { asked++; return c.answers[(asked-1)%len(c.answers)] })
				}
				began := time.Now()
				_ = socket.SetDeadline(began.Add(24 * time.Hour))
				var err error
				switch c.waitsTo {
				case supply:
					rows, feed := io.Pipe()
					defer feed.Close()
					go io.Copy(io.Discard, w.Supply(rows)) //nolint:errcheck // It ends with the test.
					fallthrough
				case read:
					_, err = w.Reader(socket).Read(make([]byte, 1))
				case write:
					_, err = w.Write(socket, []byte("row"))
				default:
					time.Sleep(24 * time.Hour)
					err = socket.SetDeadline(time.Time{})
				}
				if cut, took := errors.Is(w.Explain(err), Error{}), time.Since(began); cut != c.cut || cut && took != Limit {
					t.Errorf("%v after %s", err, took)
				}
			})
		})
	}
}
