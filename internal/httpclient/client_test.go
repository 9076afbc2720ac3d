package httpclient

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(config.HTTP{Connection: config.Connection{URL: secret.New(server.URL)}})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func status(code int, retryAfter string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", "Mon, 01 Jan 2024 00:00:00 GMT")
		w.Header().Set("Retry-After", retryAfter)
		w.WriteHeader(code)
	}
}

func TestRetries(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	stalls := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		silent(w, r)
	}
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		method    string
		fail      http.HandlerFunc
		failures  int64
		want      string // in the error
		attempts  int64
		wait      time.Duration
		transient bool
	}{
		"5xx":              {fail: status(502, ""), failures: 1, attempts: 2},
		"used up":          {fail: status(500, ""), failures: 9, attempts: 2, want: "500 Internal Server Error (after 2 attempts)", transient: true},
		"4xx":              {fail: status(404, ""), failures: 1, attempts: 1, want: "404"},
		"seconds":          {fail: status(429, "1"), failures: 1, attempts: 2, wait: time.Second},
		"date":             {fail: status(503, "Mon, 01 Jan 2024 00:00:01 GMT"), failures: 1, attempts: 2, wait: time.Second},
		"too long":         {fail: status(429, "86400"), failures: 1, attempts: 1, want: "asks to wait 24h", transient: true},
		"silent":           {fail: silent, failures: 9, attempts: 2, want: "silent for 500ms", transient: true},
		"stalls":           {fail: stalls, failures: 1, attempts: 2},
		"hangs up":         {fail: hangsUp, failures: 1, attempts: 2},
		"POST throttled":   {method: "POST", fail: status(429, ""), failures: 1, attempts: 2},
		"POST and 5xx":     {method: "POST", fail: status(500, ""), failures: 1, attempts: 1, want: "may have taken effect"},
		"POST and hang-up": {method: "POST", fail: hangsUp, failures: 1, attempts: 1, want: "may have taken effect"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var attempts atomic.Int64
			client := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if attempts.Add(1) <= c.failures {
					c.fail(w, r)
				} else {
					fmt.Fprint(w, "whole")
				}
			})
			start := time.Now()
			response, err := client.Do(t.Context(), Request{Method: c.method, Retries: 1, Timeout: 500 * time.Millisecond})
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || err == nil && string(response.Body) != "whole" {
				t.Errorf("got %v, %v; want %q", response, err, c.want)
			}
			if attempts.Load() != c.attempts || time.Since(start) < c.wait || Transient(err) != c.transient {
				t.Errorf("%d attempts in %s, transient %t", attempts.Load(), time.Since(start), Transient(err))
			}
		})
	}
}

func TestPostIsNotRepeatedForItsResult(t *testing.T) {
	var posts atomic.Int64
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			http.Redirect(w, r, "/result", http.StatusSeeOther)
			return
		}
		if kind := r.Header.Get("Content-Type"); kind != "" {
			t.Errorf("the GET has the Content-Type %s", kind)
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := client.Do(t.Context(), Request{Method: http.MethodPost, Body: []byte("{}"), Retries: 1})
	if posts.Load() != 1 || Transient(err) || !strings.Contains(fmt.Sprint(err), "may have taken effect") {
		t.Errorf("%d POSTs, and %v", posts.Load(), err)
	}
}

func TestRedirectWaitsAsAsked(t *testing.T) {
	t.Parallel()
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "" {
			w.Header().Set("Location", "/result")
			status(http.StatusSeeOther, r.URL.RawQuery)(w, r)
		}
	})
	start := time.Now()
	if _, err := client.Do(t.Context(), Request{URL: "?1", Timeout: 700 * time.Millisecond, Retries: NoRetries}); err != nil || time.Since(start) < time.Second {
		t.Errorf("got %v after %s", err, time.Since(start))
	}
	if _, err := client.Do(t.Context(), Request{URL: "?86400"}); !strings.Contains(fmt.Sprint(err), "asks to wait 24h") {
		t.Error(err)
	}
}

func TestRateLimitUsesUpNoRetries(t *testing.T) {
	var allowedAt atomic.Int64
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		now, at := time.Now().UnixMilli(), allowedAt.Load()
		if now < at || !allowedAt.CompareAndSwap(at, now+200) {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	var group errgroup.Group
	for range 5 {
		group.Go(func() error {
			_, err := client.Do(t.Context(), Request{Retries: 2})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Error(err)
	}
}

func TestEndlessAnswer(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for block, err := bytes.Repeat([]byte("x"), 1<<20), error(nil); err == nil; {
			_, err = w.Write(block)
		}
	})
	_, err := client.Do(t.Context(), Request{})
	for _, err := range []error{err, client.Borrow(t.Context(), Request{}, nil)} {
		if err == nil || !strings.Contains(err.Error(), "larger than 256 MB") {
			t.Error(err)
		}
	}
}

func TestBorrowStartsAfreshAfterABreak(t *testing.T) {
	for _, size := range []int{smallBody - 1, smallBody, 3 * smallBody} {
		var attempts atomic.Int64
		whole := bytes.Repeat([]byte("0123456"), size)[:size]
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if attempts.Add(1) == 1 {
				_, _ = w.Write(make([]byte, 4*smallBody))
				panic(http.ErrAbortHandler)
			}
			_, _ = w.Write(whole)
		})
		err := client.Borrow(t.Context(), Request{}, func(response *Response) error {
			if !bytes.Equal(response.Body, whole) {
				return fmt.Errorf("got %d other bytes", len(response.Body))
			}
			return nil
		})
		if err != nil {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestCancelEndsTheWait(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := serve(t, status(429, "600")).Do(ctx, Request{}); err == nil || ctx.Err() == nil {
		t.Error(err)
	}
}

func TestSameOrigin(t *testing.T) {
	for pair, want := range map[string]bool{
		"https://a.test https://A.test:443/x": true,
		"http://a.test https://a.test":        true,
		"https://a.test http://a.test":        false,
		"https://a.test:81 http://a.test:81":  false,
		"https://a.test https://a.test:8443":  false,
		"https://a.test https://b.a.test":     false,
	} {
		first, second, _ := strings.Cut(pair, " ")
		home, _ := url.Parse(first)
		other, _ := url.Parse(second)
		if sameOrigin(home, other) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://ann:p@ss@a.test/x?key=1&bare&padded=": "https://a.test/x?key=…&…&…",
		"/users/ann@a.test":                            "/users/ann@a.test",
	} {
		if got := Redact(address); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
