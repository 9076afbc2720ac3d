package cluster

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/tlsstore"
)

const defaultPort = "15002"

// Address is a Spark Connect server and the way to log in to it.
type Address struct {
	hostPort, user string
	transport      credentials.TransportCredentials
	headers        map[string]secret.Value
}

var headerName = lazy.Regexp(`^[a-z0-9_.-]+$`)

// ParseAddress reads sc://host:port/;name=value;…. If set, token takes the place of
// the URL's, and authorities are the certificates to trust. No error quotes the URL.
func ParseAddress(connection, token secret.Value, authorities []byte) (Address, error) {
	server, parameters, _ := strings.Cut(connection.Reveal(), ";")
	parsed, err := url.Parse(server)
	if err != nil || parsed.Scheme != "sc" || parsed.Hostname() == "" || strings.TrimSuffix(server, "/") != "sc://"+parsed.Host {
		return Address{}, errors.New("it has to look like sc://host:15002 or sc://host:443/;use_ssl=true;token=TOKEN")
	}
	a := Address{
		hostPort: net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort)),
		user:     "etl", transport: insecure.NewCredentials(), headers: map[string]secret.Value{},
	}
	var useTLS string
	for i, parameter := range strings.FieldsFunc(parameters, func(r rune) bool { return r == ';' }) {
		name, written, ok := strings.Cut(parameter, "=")
		value, err := url.PathUnescape(written)
		switch name = strings.ToLower(name); {
		case !ok || err != nil || !headerName().MatchString(name):
			return Address{}, fmt.Errorf("parameter %d has to be name=value, with %%3B for a semicolon and %%25 for a percent sign", i+1)
		case name == "session_id":
			return Address{}, errors.New("session_id cannot be set, since each run has a session of its own")
		case name == "use_ssl":
			useTLS = value
		case name == "user_id":
			a.user = value
		case name != "token":
			a.headers[name] = secret.New(value)
		case !token.IsSet():
			token = secret.New(value)
		}
	}
	if token.IsSet() {
		a.headers["authorization"] = secret.New("Bearer " + token.Reveal())
	}

	// As in Spark's own clients, a token turns TLS on unless it stays on this machine.
	needsTLS := authorities != nil || token.IsSet() && parsed.Hostname() != "localhost" && !net.ParseIP(parsed.Hostname()).IsLoopback()
	switch secure, err := strconv.ParseBool(cmp.Or(useTLS, strconv.FormatBool(needsTLS))); {
	case err != nil:
		return Address{}, errors.New("use_ssl has to be true or false")
	case !secure && needsTLS:
		return Address{}, errors.New("a token or a CA file needs TLS; remove use_ssl=false")
	case !secure:
		return a, nil
	}
	var settings tls.Config
	if authorities != nil {
		if settings.RootCAs, err = (&tlsstore.Store{Content: authorities}).Authorities(); err != nil {
			return Address{}, fmt.Errorf("the CA file: %w", err)
		}
	}
	a.transport = credentials.NewTLS(&settings)
	return a, nil
}
