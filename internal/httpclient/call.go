package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const maxRedirects = 10

// call is a request under way.
type call struct {
	Request
	client *Client
	// home is the one origin that gets header and the body.
	home   *url.URL
	header http.Header
	// visited starts with the address that is asked for, which redirects follow.
	visited []*url.URL
	// secrets are those that the fields above do not show.
	secrets []string
	// token is the OAuth2 token in header, and renewed says that one was refused before it.
	token   string
	renewed bool
	// carriedOut says that the server has taken the request, and pointed to its result.
	carriedOut bool
	// unrefused counts the requests sent, by the transport's own retries too, but those that were redirected or turned away.
	unrefused atomic.Int64
}

func (c *Client) newCall(request Request) (*call, error) {
	home, err := c.Resolve(request.URL)
	if err != nil {
		return nil, err
	}
	request.Method = strings.ToUpper(cmp.Or(request.Method, http.MethodGet))
	request.Timeout = cmp.Or(request.Timeout, DefaultTimeout)
	k := &call{Request: request, client: c, home: home, header: http.Header{}, visited: []*url.URL{home}}
	if request.Link != nil {
		link := *request.Link
		if k.visited[0] = &link; sameOrigin(home, &link) {
			c.addBaseQuery(&link)
		}
	}
	k.logIn()
	if len(request.Body) > 0 {
		k.header.Set("Content-Type", cmp.Or(request.BodyType, "application/json"))
	}
	for name, value := range c.conn.Headers {
		k.header.Set(name, strings.TrimSpace(value.Reveal()))
	}
	for name, values := range request.Header {
		k.header[http.CanonicalHeaderKey(name)] = values
	}
	// The transport asks for gzip and undoes it, but only if this header is its own.
	if k.header.Get("Accept-Encoding") != "identity" {
		k.header.Del("Accept-Encoding")
	}
	k.Repeatable = k.Repeatable || k.header.Get("Idempotency-Key") != "" || k.Method != http.MethodPost && k.Method != http.MethodPatch
	return k, nil
}

// logIn sets the Authorization header, but for OAuth2's.
func (k *call) logIn() {
	conn, inURL := k.client.conn, k.home.User
	if base := k.client.base; inURL == nil && base != nil {
		inURL = base.User
	}
	password, _ := inURL.Password()
	user, password := cmp.Or(conn.User, inURL.Username()), cmp.Or(conn.Password.Reveal(), password)
	k.secrets = append(k.secrets, user, password)
	if proxy, _ := k.client.transport.Proxy(&http.Request{URL: k.home}); proxy != nil && proxy.User != nil { // A bad proxy fails the request.
		password, _ := proxy.User.Password()
		k.secrets = append(k.secrets, password, base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	if conn.Token.IsSet() {
		k.header.Set("Authorization", "Bearer "+strings.TrimPrefix(conn.Token.Reveal(), "Bearer "))
	} else if user != "" || password != "" {
		k.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
}

// attempt makes the request once, or twice if a token has expired.
func (k *call) attempt(ctx context.Context, consume func(*Response, io.Reader) error) (err error) {
	k.visited = k.visited[:1]
	tokens := k.client.tokens
	if tokens != nil && sameOrigin(k.home, k.visited[0]) {
		if k.token, err = tokens.get(ctx, k.Request); err != nil {
			return err
		}
		k.header.Set("Authorization", "Bearer "+k.token)
		k.secrets = append(k.secrets, k.token)
	}
	if err = k.exchange(ctx, consume); k.carriedOut && !k.Repeatable {
		// Whatever keeps the result back, another attempt would repeat the effect.
		if passing, ok := errors.AsType[*passingError](err); ok {
			return k.ifRepeatable(passing)
		}
		return err
	}
	if StatusOf(err) == http.StatusUnauthorized && k.token != "" && !k.renewed && sameOrigin(k.home, k.visited[len(k.visited)-1]) {
		k.renewed = true
		tokens.discard(k.token)
		return k.attempt(ctx, consume)
	}
	return err
}

func (k *call) exchange(ctx context.Context, consume func(*Response, io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(k.Timeout, func() {
		cancel(fmt.Errorf("the server was silent for %s; if it needs longer, raise the timeout", k.Timeout))
	})
	defer silence.Stop()
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() {
		sent.Store(true)
		k.unrefused.Add(1)
	}})
	broken := func(err error) error { return k.brokenError(cmp.Or(context.Cause(ctx), err), sent.Load()) }

	for method, body := k.Method, k.Body; ; {
		address := k.visited[len(k.visited)-1]
		request, err := k.build(ctx, method, address, body)
		if err != nil {
			return err
		}
		silence.Reset(k.Timeout)
		response, err := k.client.roundTrip(request) //nolint:bodyclose // Closed below, before any redirect is followed.
		if err != nil {
			return broken(err)
		}
		content := readerFunc(func(p []byte) (int, error) {
			silence.Reset(k.Timeout)
			defer silence.Stop()
			n, err := response.Body.Read(p)
			if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is the end.
				err = broken(fmt.Errorf("the answer broke off: %w", err))
			}
			return n, err
		})
		location := response.Header.Get("Location")
		redirected := location != "" && slices.Contains([]int{301, 302, 303, 307, 308}, response.StatusCode)
		if class := response.StatusCode / 100; class == 3 || class == 4 {
			k.unrefused.Add(-1)
		}
		if response.StatusCode/100 == 2 {
			err = consume(&Response{Status: response.StatusCode, Header: response.Header, URL: address, Resent: k.unrefused.Load() > 1, call: k}, content)
		} else if start, _ := io.ReadAll(io.LimitReader(content, 16<<10)); !redirected { // The status says enough.
			err = k.statusError(response, start)
		}
		if _ = response.Body.Close(); !redirected {
			return err
		}
		next, err := Follow(address, location)
		if err != nil {
			return fmt.Errorf("the server redirects, but %w", err)
		}
		if k.visited = append(k.visited, next); len(k.visited) > maxRedirects+1 {
			return fmt.Errorf("the server redirects more than %d times", maxRedirects)
		}
		// Only "see other" turns to GET. After a move, as to https, that would drop the request unnoticed.
		seeOther := response.StatusCode == http.StatusSeeOther ||
			response.StatusCode == http.StatusFound && method == http.MethodPost && next.Path != address.Path
		if seeOther && method != http.MethodHead {
			method, body, k.carriedOut = http.MethodGet, nil, true
		}
		silence.Stop()
		if err := waitAsAsked(ctx, response.Header); err != nil {
			return err
		}
	}
}

// waitAsAsked heeds the Retry-After of a redirect, as from a result that is not ready.
func waitAsAsked(ctx context.Context, header http.Header) error {
	wait, _ := RetryAfter(header)
	if wait > longestWait {
		return tooLongAWait(wait)
	}
	return sleep(ctx, wait)
}

func (k *call) build(ctx context.Context, method string, address *url.URL, body []byte) (*http.Request, error) {
	request, err := http.NewRequestWithContext(ctx, method, "", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	bare := *address
	bare.User = nil
	request.URL = &bare
	switch {
	case sameOrigin(k.home, address):
		request.Header, request.Host = k.header.Clone(), k.header.Get("Host")
		if method != k.Method {
			maps.DeleteFunc(request.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Content-") })
		}
	case len(body) > 0:
		return nil, errors.New("the server points to another host, port or scheme, where the request's body is not sent; if that one is trusted, put it in the URL")
	}
	for name, values := range request.Header {
		if strings.ContainsAny(name, " \t:") || strings.ContainsAny(strings.Join(values, ""), "\r\n\x00") {
			return nil, fmt.Errorf("the header %q has a space in its name or a line break in its value", name)
		}
	}
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", "etl")
	}
	return request, nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
