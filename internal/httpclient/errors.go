package httpclient

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// StatusError is an answer whose status is not 2xx.
type StatusError struct {
	Status int
	// Excerpt is the start of the body, without the request's secrets.
	Excerpt string
}

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.Status, http.StatusText(e.Status)))
	if e.Excerpt != "" {
		text += ": " + e.Excerpt
	}
	return text
}

// StatusOf returns the status of the answer that err reports, or 0.
func StatusOf(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Status
	}
	return 0
}

// Transient reports whether a request failed for a cause that may pass, and is safe to make again.
func Transient(err error) bool { return errors.As(err, new(*passingError)) }

type passingError struct {
	error
	// wait is what Retry-After asks for, and throttled says that it goes for all requests.
	wait      time.Duration
	throttled bool
	// final says that the retries are used up.
	final bool
}

func (e *passingError) Unwrap() error { return e.error }

func (k *call) statusError(response *http.Response, body []byte) error {
	status := response.StatusCode
	var err error = &StatusError{Status: status, Excerpt: k.excerpt(body)}
	wait, asked := RetryAfter(response.Header)
	switch {
	// These say that the request was not carried out. GitHub throttles with 403.
	case status == http.StatusTooManyRequests, asked && (status == http.StatusServiceUnavailable || status == http.StatusForbidden):
		return &passingError{error: err, wait: wait, throttled: true}
	case status == http.StatusRequestTimeout, status >= 500 && status != http.StatusNotImplemented && status != http.StatusHTTPVersionNotSupported:
		return k.ifRepeatable(&passingError{error: err, wait: wait})
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && !sameOrigin(k.home, k.visited[len(k.visited)-1]):
		return fmt.Errorf("%w; credentials are sent only to %s://%s", err, k.home.Scheme, k.home.Host)
	}
	return err
}

// brokenError is for a request that got no answer, or a part of one.
func (k *call) brokenError(cause error, sent bool) error {
	err := errors.New(k.scrub(cause.Error()))
	lookup, _ := errors.AsType[*net.DNSError](cause)
	operation, _ := errors.AsType[*net.OpError](cause)
	switch {
	case k.client.conn.Stub != nil:
		return cause
	case errors.As(cause, new(*tls.CertificateVerificationError)):
		return fmt.Errorf("%w; for a private authority, set the connection's caFile", cause)
	case errors.As(cause, new(tls.RecordHeaderError)):
		return errors.New("the server does not speak TLS; check the URL's scheme and port")
	case lookup != nil && lookup.IsNotFound, operation != nil && operation.Op == "remote error": // a TLS alert
		return cause
	case operation != nil:
		err = cause // It holds only addresses.
	}
	if !sent {
		return &passingError{error: err}
	}
	return k.ifRepeatable(&passingError{error: err})
}

func (k *call) ifRepeatable(err *passingError) error {
	if k.Repeatable {
		return err
	}
	return fmt.Errorf("%w; the %s may have taken effect, so it is not retried", err.error, k.Method)
}

func tooLongAWait(wait time.Duration) error {
	return fmt.Errorf("the server asks to wait %s, and the limit is %s", wait.Round(time.Second), longestWait)
}

// RetryAfter reads seconds or a date, which it measures by the server's own clock.
func RetryAfter(header http.Header) (wait time.Duration, ok bool) {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds, 1e9) * float64(time.Second)), true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	if now, err := http.ParseTime(header.Get("Date")); err == nil {
		return until.Sub(now), true
	}
	return time.Until(until), true
}
