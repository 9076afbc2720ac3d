package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
)

const defaultConnectTimeout = 15 * time.Second

// Config translates a connection for the driver. Options beat the parameters
// of its URL, and relative paths in either start at dir.
func Config(connection config.Connection, options keys.Options, dir string) (*mysql.Config, error) {
	s, err := parseSettings(connection, options, dir)
	if err != nil {
		return nil, err
	}
	return s.driver, nil
}

// settings are what a connection's URL and options say.
type settings struct {
	driver           *mysql.Config
	zeroDatesAreNull bool
	noLoadData       bool

	dir                    string
	tlsMode, impliedMode   tlsMode
	trustAnyServer         bool
	ca, clientCert, keyPEM string
}

// tlsMode is ordered from the weakest.
type tlsMode uint8

const (
	disabled tlsMode = iota + 1
	preferred
	required
	verifyCA
	verifyIdentity
)

var tlsModes = map[string]tlsMode{
	"disabled": disabled, "disable": disabled, "false": disabled,
	"preferred": preferred, "prefer": preferred,
	"required": required, "require": required, "trust": required, "skipverify": required,
	"verifyca":       verifyCA,
	"verifyidentity": verifyIdentity, "verifyfull": verifyIdentity, "true": verifyIdentity,
}

var (
	separators = strings.NewReplacer("-", "", "_", "")
	aboutTLS   = lazy.Regexp(`ssl|tls|cert|truststore|keystore`)
)

// fold makes sslMode, ssl-mode and SSL_MODE one word.
func fold(word string) string { return separators.Replace(strings.ToLower(word)) }

func parseSettings(connection config.Connection, options keys.Options, dir string) (*settings, error) {
	s := &settings{driver: mysql.NewConfig(), dir: dir}
	s.driver.Timeout = defaultConnectTimeout
	s.driver.Logger = &mysql.NopLogger{}
	s.driver.ClientFoundRows = true
	s.driver.MaxAllowedPacket = 1 << 30 // The server enforces its own.
	if err := s.parse(connection.URL.Reveal(), options); err != nil {
		return nil, fmt.Errorf("connection %q: %w", connection.Name, err)
	}
	s.driver.User = cmp.Or(connection.User, s.driver.User)
	s.driver.Passwd = cmp.Or(connection.Password.Reveal(), s.driver.Passwd)
	return s, s.driver.Apply(mysql.Charset("utf8mb4", ""))
}

// parse quotes no part of text in an error, since any part may be a piece of a
// password that was not escaped.
func (s *settings) parse(text string, options keys.Options) error {
	text, query, _ := strings.Cut(strings.TrimPrefix(text, "jdbc:"), "?")
	address, err := url.Parse(text)
	firstName, _, _ := strings.Cut(query, "=")
	switch {
	case err != nil, address.Scheme != "mysql" && address.Scheme != "mariadb", address.Opaque != "",
		strings.Contains(address.Path+firstName, "@"), address.Fragment != "":
		return errors.New("the URL is not of the form mysql://user:password@host:port/database; percent-encode any @ : / ? # or % in the password")
	case strings.Contains(address.Host, ","):
		return errors.New("the URL names several hosts; name one")
	}
	s.driver.Net = "tcp"
	s.driver.Addr = net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	s.driver.DBName = strings.TrimPrefix(address.Path, "/")
	s.driver.User = address.User.Username()
	s.driver.Passwd, _ = address.User.Password()

	var parameters keys.Options
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		parameters = append(parameters, keys.Option{Name: name, Value: value})
	}
	for _, parameter := range append(parameters, options...) {
		if err := s.set(parameter, address.Scheme); err != nil {
			return fmt.Errorf("parameter %s: %w", parameter.Name, err)
		}
	}
	return s.configureTLS()
}

func (s *settings) set(parameter keys.Option, scheme string) (err error) {
	name, value := fold(parameter.Name), parameter.Value
	flag := func() bool {
		word := strings.ToLower(value)
		on := word == "true" || word == "yes" || word == "1"
		if !on && word != "false" && word != "no" && word != "0" {
			err = errors.New("it must be true or false")
		}
		return on
	}
	imply := func(on bool, mode tlsMode) {
		if on {
			s.impliedMode = max(s.impliedMode, mode)
		}
	}
	switch name {
	case "user", "username":
		s.driver.User = value
	case "password":
		s.driver.Passwd = value
	case "socket", "unixsocket", "localsocket":
		s.driver.Net, s.driver.Addr = "unix", s.path(value)
	case "connecttimeout", "timeout":
		s.driver.Timeout, err = parseTimeout(value)
	case "zerodatetimebehavior":
		s.zeroDatesAreNull = fold(value) == "converttonull"
	case "allowloadlocalinfile", "allowlocalinfile":
		s.noLoadData = !flag()
	case "allowcleartextpasswords":
		s.driver.AllowCleartextPasswords = flag()
	case "usecompression", "compress":
		_ = s.driver.Apply(mysql.EnableCompression(flag())) // This option cannot fail.
	case "sessionvariables":
		first, rest, _ := strings.Cut(value, "=")
		err = s.driver.Apply(mysql.AddParam(first, rest))
	case "sslmode", "tls":
		if s.tlsMode = tlsModes[fold(value)]; s.tlsMode == 0 {
			err = errors.New("it must be DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
		}
	case "usessl":
		// MariaDB's JDBC driver verifies on this word, and MySQL's does not even insist.
		on := flag()
		imply(!on, disabled)
		imply(on && scheme == "mariadb", verifyIdentity)
	case "ssl":
		on := flag()
		imply(!on, disabled)
		imply(on, required)
	case "requiressl":
		imply(flag(), required)
	case "verifyservercertificate":
		imply(flag(), verifyCA)
	case "trustservercertificate":
		s.trustAnyServer = flag()
	case "sslca", "sslrootcert", "serversslcert":
		s.ca = s.path(value)
	case "sslcert":
		s.clientCert = s.path(value)
	case "sslkey":
		s.keyPEM = s.path(value)
	case "enabledtlsprotocols", "tlsversions", "enabledsslprotocolsuites":
	default:
		// Hundreds of parameters only tune a JDBC driver, but dropping one of these could weaken the connection.
		if aboutTLS().MatchString(name) {
			err = errors.New("it is not supported; use sslMode, and sslCa, sslCert and sslKey with PEM files")
		}
	}
	return err
}

func (s *settings) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.dir, path)
}

func parseTimeout(text string) (time.Duration, error) {
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout < 0 {
		return 0, errors.New("it must be milliseconds, or a duration such as 30s")
	}
	return timeout, nil
}

func (s *settings) configureTLS() error {
	if s.trustAnyServer {
		s.impliedMode = min(s.impliedMode, required)
	}
	mode := cmp.Or(s.tlsMode, s.impliedMode, preferred)
	if mode == disabled {
		return nil
	}
	host, _, _ := net.SplitHostPort(s.driver.Addr)
	secure := &tls.Config{ServerName: cmp.Or(host, "localhost")}
	if s.ca != "" {
		mode = max(mode, verifyCA)
		pem, err := os.ReadFile(s.ca)
		if err != nil {
			return fmt.Errorf("sslCa: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("sslCa: %s holds no PEM certificate", s.ca)
		}
	}
	if s.clientCert != "" {
		pair, err := tls.LoadX509KeyPair(s.clientCert, cmp.Or(s.keyPEM, s.clientCert))
		if err != nil {
			return fmt.Errorf("sslCert and sslKey: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	secure.InsecureSkipVerify = mode < verifyIdentity
	if mode == verifyCA {
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			chain := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				chain.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: secure.RootCAs, Intermediates: chain})
			return err
		}
	}
	s.driver.TLS, s.driver.AllowFallbackToPlaintext = secure, mode == preferred
	return nil
}
