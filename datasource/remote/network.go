package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/stall"
)

const connectTimeout = 30 * time.Second

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return stall.Guard(conn), nil
}

// dialFor returns a connection that ends with ctx, for libraries that take no context.
func dialFor(ctx context.Context, address string) (net.Conn, error) {
	conn, err := dial(ctx, "tcp", address)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// tunnel is a connection through an HTTP proxy, whose answer may have brought the server's first bytes.
type tunnel struct {
	net.Conn
	rest io.Reader
}

func (t tunnel) Read(p []byte) (int, error) { return t.rest.Read(p) }

// dialThroughProxy is dialFor by way of the HTTP proxy that settings name, if any.
func dialThroughProxy(ctx context.Context, settings config.Server, address string) (net.Conn, error) {
	if settings.Text("proxyHost") == "" {
		return dialFor(ctx, address)
	}
	proxy := net.JoinHostPort(settings.Text("proxyHost"), cmp.Or(settings.Text("proxyPort"), "8080"))
	conn, err := dialFor(ctx, proxy)
	if err != nil {
		return nil, fmt.Errorf("the proxy: %w", err)
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := settings.Text("proxyUser"); user != "" {
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+settings.Secret("proxyPassword").Reveal())))
	}
	if err := request.Write(conn); err != nil {
		return nil, fmt.Errorf("the proxy %s: %w", proxy, err)
	}
	rest := bufio.NewReader(conn)
	switch answer, err := http.ReadResponse(rest, request); { //nolint:bodyclose // The body is the tunnel.
	case err != nil:
		return nil, fmt.Errorf("the proxy %s: %w", proxy, err)
	case answer.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the proxy %s answered %s", proxy, answer.Status)
	}
	return tunnel{conn, rest}, nil
}

// trusting returns TLS settings that trust the certificates in caFile, or without one the system's.
func trusting(project *config.Config, caFile string) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile == "" {
		return settings, nil
	}
	text, err := os.ReadFile(project.Path(caFile))
	if err != nil {
		return nil, fmt.Errorf("caFile: %w", err)
	}
	if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("caFile: %s holds no PEM certificate", caFile)
	}
	return settings, nil
}

// serverFields are those of every SFTP and FTP connection. The last two are SharpETL's, and have no effect.
var serverFields = []string{"host", "port", "dir", "localTempDir", "hdfsTempDir"}

// site is the part of an SFTP or FTP session that names things.
type site struct {
	scheme, address string
	// base is where relative paths start.
	base string
}

func newSite(settings config.Server, scheme, port string) (site, error) {
	host := cmp.Or(settings.URL.Hostname(), settings.Text("host"))
	if host == "" {
		return site{}, fmt.Errorf("the server is not named; set connectionName, and %[1]surl or %[1]shost in %s", settings.Prefix, config.FileName)
	}
	port = cmp.Or(settings.URL.Port(), settings.Text("port"), port)
	return site{scheme, net.JoinHostPort(host, port), cmp.Or(settings.URL.Path, settings.Text("dir"))}, nil
}

// startAt makes base absolute, given the folder that the login leads to.
func (s *site) startAt(home string) {
	if !path.IsAbs(s.base) {
		s.base = path.Join("/", home, s.base)
	}
}

func (s *site) URL(path string) string { return s.scheme + "://" + s.address + path }

func (s *site) Abs(written string) string {
	if written = strings.TrimPrefix(written, s.URL("")); path.IsAbs(written) {
		return path.Clean(written)
	}
	return path.Join(s.base, written)
}

// isPlainName guards against a server whose listing would lead out of its folder.
func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

// aside returns a hidden name beside target, for an upload under way.
func aside(target string) string { return path.Join(path.Dir(target), ".etl-"+rand.Text()+".tmp") }
