// Package httpclient makes the requests of a named connection: it logs in,
// times out and retries. Credentials go to one origin only, and no error from
// here holds a query value, a header's value or a login.
package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"

	"github.com/etl-run/etl/internal/config"
)

// MaxConcurrency is the number of connections to one host that are kept alive.
const MaxConcurrency = 256

// Client is safe for concurrent use, and shares its connections and tokens.
type Client struct {
	conn      config.HTTP
	base      *url.URL // nil if the connection has no URL
	transport *http.Transport
	tokens    *tokens // nil without OAuth2

	// pausedUntil, counted from programStart, holds back all requests after one was told to slow down.
	pausedUntil atomic.Int64
	served      atomic.Int64
}

// Open returns a client for the named connection, or a plain one if name is empty.
func Open(settings *config.Config, name string) (*Client, error) {
	if name == "" {
		return New(settings.PlainHTTP())
	}
	conn, err := settings.HTTP(name)
	if err != nil {
		return nil, err
	}
	client, err := New(conn)
	if err != nil {
		return nil, fmt.Errorf("the connection %s: %w", name, err)
	}
	return client, nil
}

// New returns a client for conn. It makes no request.
func New(conn config.HTTP) (_ *Client, err error) {
	c := &Client{conn: conn, transport: &http.Transport{ForceAttemptHTTP2: true, MaxIdleConnsPerHost: MaxConcurrency, MaxIdleConns: 2 * MaxConcurrency}}
	if conn.URL.IsSet() {
		if c.base, err = parseAbsolute(conn.URL.Reveal()); err != nil {
			return nil, err
		}
	}
	if err := checkLogin(conn); err != nil {
		return nil, err
	}
	if c.transport.Proxy, err = proxyOf(conn.Proxy); err != nil {
		return nil, err
	}
	if c.transport.TLSClientConfig, err = tlsOf(conn); err != nil {
		return nil, err
	}
	if conn.OAuth2.TokenURL.IsSet() {
		c.tokens, err = newTokens(conn, c.transport)
	}
	return c, err
}

func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	if c.conn.Stub != nil {
		return c.conn.Stub.RoundTrip(request)
	}
	return c.transport.RoundTrip(request)
}

// Close ends the connections that are kept alive.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	return nil
}

func checkLogin(conn config.HTTP) error {
	var ways []string
	note := func(way string, used bool) {
		if used {
			ways = append(ways, way)
		}
	}
	oauth := conn.OAuth2
	note("user and password", conn.User != "" || conn.Password.IsSet())
	note("token", conn.Token.IsSet())
	note("oauth2", oauth.TokenURL.IsSet())
	for name := range conn.Headers {
		note("header."+name, strings.EqualFold(name, "Authorization"))
	}
	switch anyOAuth := oauth.TokenURL.IsSet() || oauth.ClientID != "" || oauth.ClientSecret.IsSet() || oauth.Scope != ""; {
	case len(ways) > 1:
		return fmt.Errorf("it logs in both by %s and by %s; keep one", ways[0], ways[1])
	case anyOAuth && (!oauth.TokenURL.IsSet() || oauth.ClientID == ""):
		return errors.New("OAuth2 needs oauth2.tokenUrl and oauth2.clientId")
	}
	return nil
}

// proxyOf falls back on HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
func proxyOf(proxy config.Proxy) (func(*http.Request) (*url.URL, error), error) {
	if proxy.Host == "" {
		if proxy.Port != "" || proxy.User != "" {
			return nil, errors.New("the proxy has no proxy.host")
		}
		return http.ProxyFromEnvironment, nil
	}
	if !strings.Contains(proxy.Host, "://") {
		proxy.Host = "http://" + proxy.Host
	}
	address, err := url.Parse(proxy.Host)
	if err != nil || address.Hostname() == "" || strings.Trim(proxy.Port, "0123456789") != "" {
		return nil, errors.New("proxy.host has to be a host name, and proxy.port a number")
	}
	address.Host = net.JoinHostPort(address.Hostname(), cmp.Or(proxy.Port, address.Port(), "8080"))
	if proxy.User != "" {
		address.User = url.UserPassword(proxy.User, proxy.Password.Reveal())
	}
	return http.ProxyURL(address), nil
}

func tlsOf(conn config.HTTP) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if conn.CAFile != "" {
		authorities, err := os.ReadFile(conn.CAFile)
		if err != nil {
			return nil, fmt.Errorf("caFile: %w", err)
		}
		// The system's stay: the token or a download may come from a public host.
		if settings.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("caFile: %s holds no PEM certificate", conn.CAFile)
		}
	}
	if conn.CertFile != "" || conn.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(cmp.Or(conn.CertFile, conn.KeyFile), cmp.Or(conn.KeyFile, conn.CertFile))
		if err != nil {
			return nil, fmt.Errorf("certFile and keyFile: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}
