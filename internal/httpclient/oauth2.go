package httpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/etl-run/etl/internal/config"
)

// tokens keeps the token of the client credentials grant until it expires or is refused.
type tokens struct {
	grant clientcredentials.Config
	// client shares the connection's proxy and certificates, and not its headers.
	client *Client

	mu      sync.Mutex
	current string
	renewAt time.Time // zero if the token does not expire
}

func newTokens(conn config.HTTP, transport *http.Transport) (*tokens, error) {
	address, err := parseAbsolute(conn.OAuth2.TokenURL.Reveal())
	if err != nil {
		return nil, fmt.Errorf("oauth2.tokenUrl: %w", err)
	}
	params := url.Values{}
	for name, value := range conn.OAuth2.Params {
		params.Set(name, value.Reveal())
	}
	return &tokens{
		grant: clientcredentials.Config{
			TokenURL: address.String(), ClientID: conn.OAuth2.ClientID, ClientSecret: conn.OAuth2.ClientSecret.Reveal(),
			Scopes: strings.Fields(conn.OAuth2.Scope), EndpointParams: params,
		},
		// The login is there to be kept out of errors; the library's header replaces it.
		client: &Client{transport: transport, conn: config.HTTP{Connection: config.Connection{User: conn.OAuth2.ClientID, Password: conn.OAuth2.ClientSecret}}},
	}, nil
}

// get returns a token, asking for one with the timeout and retries of like.
func (t *tokens) get(ctx context.Context, like Request) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current != "" && (t.renewAt.IsZero() || time.Now().Before(t.renewAt)) {
		return t.current, nil
	}
	via := &tokenTransport{client: t.client, like: like}
	token, err := t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: via}))
	switch {
	case err == nil:
	case via.err != nil && Transient(via.err):
		return "", &passingError{error: fmt.Errorf("getting an OAuth2 token: %s", via.err.Error()), final: true}
	case via.err != nil:
		return "", fmt.Errorf("getting an OAuth2 token: %s", via.err.Error())
	default: // The library's message quotes the answer.
		return "", errors.New("getting an OAuth2 token: the answer has no access_token; check oauth2.tokenUrl")
	}
	if t.current, t.renewAt = token.AccessToken, token.Expiry; !token.Expiry.IsZero() {
		t.renewAt = token.Expiry.Add(-time.Until(token.Expiry) / 10)
	}
	return t.current, nil
}

// discard forgets a refused token, unless another request has already replaced it.
func (t *tokens) discard(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current == token {
		t.current = ""
	}
}

// tokenTransport gives the library's requests our timeouts, retries, redirects and errors.
type tokenTransport struct {
	client *Client
	like   Request
	err    error
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	// The library tries the login in the header and then in the body, which mends only a refusal.
	if t.err != nil && StatusOf(t.err)/100 != 4 {
		return nil, t.err
	}
	form, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	header := request.Header.Clone()
	header["Authorization"] = request.Header["Authorization"] // even if there is none
	var response *Response
	response, t.err = t.client.Do(request.Context(), Request{
		Method: request.Method, URL: request.URL.String(), Header: header, Body: form,
		Repeatable: true, Timeout: t.like.Timeout, Retries: t.like.Retries, Log: t.like.Log,
	})
	if t.err != nil {
		return nil, t.err
	}
	return &http.Response{StatusCode: response.Status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(response.Body))}, nil
}
