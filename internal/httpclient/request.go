package httpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"
)

// Defaults and limits.
const (
	DefaultTimeout = time.Minute
	DefaultRetries = 4
	// NoRetries, as a Request's Retries, makes one attempt.
	NoRetries = -1

	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	longestWait    = 15 * time.Minute // that Retry-After may ask for
)

// Request is what to ask for. Its zero value gets the connection's URL.
type Request struct {
	Method string
	// URL is read as Client.Resolve does.
	URL string
	// Link, if set, is asked for instead of URL, as a next page is. On
	// another origin than URL it gets no credentials, headers or body.
	Link *url.URL
	// Header beats the connection's headers.
	Header http.Header
	// Body is sent as BodyType, by default JSON, unless a header gives a Content-Type.
	Body     []byte
	BodyType string
	// Repeatable says that a POST or PATCH may safely arrive twice.
	Repeatable bool
	// Timeout is how long the server may be silent, before or during its answer.
	Timeout time.Duration
	Retries int
	// Log, which may be nil, is told of retries.
	Log *slog.Logger
}

// Response is an answer with a status of 2xx.
type Response struct {
	Status int
	Header http.Header
	// URL is where the answer came from, after redirects. It may hold secrets.
	URL *url.URL
	// Body is set by Do and Borrow.
	Body []byte
	// Resent says that the server may have carried out an earlier attempt too.
	Resent bool

	call *call
}

// String names the request, without secrets.
func (r *Response) String() string { return r.call.String() }

// Excerpt returns the start of text, which came in the answer, without the request's secrets.
func (r *Response) Excerpt(text []byte) string { return r.call.excerpt(text) }

// Stream is Do for an answer of any size. If the body breaks off and consume
// returns that error, it may be called again, and has to start afresh.
func (c *Client) Stream(ctx context.Context, request Request, consume func(*Response, io.Reader) error) error {
	call, err := c.newCall(request)
	if err != nil {
		return err
	}
	retries, backoff := cmp.Or(request.Retries, DefaultRetries), firstBackoff
	for attempts, served := 1, c.served.Load(); ; attempts++ {
		if err := sleep(ctx, time.Duration(c.pausedUntil.Load())-time.Since(programStart)); err != nil {
			return err
		}
		err := call.attempt(ctx, consume)
		if err == nil {
			c.served.Add(1)
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = fmt.Errorf("%s: %w", call, err)
		passing, ok := errors.AsType[*passingError](err)
		// A request that only lost its turn to others does not use up a retry.
		now := c.served.Load()
		lostTurn := ok && passing.throttled && now > served && retries >= 0
		switch {
		case !ok || passing.final:
			return err
		case passing.wait > longestWait:
			return fmt.Errorf("%w; %w", err, tooLongAWait(passing.wait))
		case retries <= 0 && !lostTurn:
			passing.final = true
			if attempts > 1 {
				err = fmt.Errorf("%w (after %d attempts)", err, attempts)
			}
			return err
		}
		wait := max(passing.wait, backoff+rand.N(backoff/4))
		if c.conn.Stub != nil {
			wait = 0
		}
		if passing.throttled {
			c.pause(wait)
		}
		if lostTurn {
			served = now
		} else {
			retries, backoff = retries-1, min(2*backoff, longestBackoff)
		}
		if request.Log != nil {
			request.Log.Warn("the request will be retried", "in", wait.Round(10*time.Millisecond), "error", err.Error())
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// programStart lets a pause be counted on the clock that is never set.
var programStart = time.Now()

func (c *Client) pause(wait time.Duration) {
	until := int64(time.Since(programStart) + wait)
	for old := c.pausedUntil.Load(); old < until && !c.pausedUntil.CompareAndSwap(old, until); {
		old = c.pausedUntil.Load()
	}
}

func sleep(ctx context.Context, wait time.Duration) error {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
