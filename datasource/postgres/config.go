package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
)

const defaultConnectTimeout = "15" // seconds

// Config turns a connection's plain or JDBC URL, its sibling keys and a step's
// options into the driver's settings for a session in zone. Relative paths of
// certificates start at dir. No error holds any part of a password.
func Config(connection config.Connection, options keys.Options, dir string, zone *time.Location) (*pgx.ConnConfig, error) {
	parsed, err := parseConfig(connection, options, dir, zone)
	if err != nil {
		return nil, fmt.Errorf("connection %q: %w", connection.Name, err)
	}
	return parsed, nil
}

func parseConfig(connection config.Connection, options keys.Options, dir string, zone *time.Location) (*pgx.ConnConfig, error) {
	hosts, params, err := parseURL(connection.URL.Reveal())
	if err != nil {
		return nil, err
	}
	params.setIfGiven("user", connection.User)
	params.setIfGiven("password", connection.Password.Reveal())
	for _, option := range options {
		params.set(option.Name, option.Value)
	}
	if err := params.settleTLS(dir); err != nil {
		return nil, err
	}
	if params["timezone"], err = zoneSetting(zone); err != nil {
		return nil, err
	}
	// These are the settings that every pooler passes on; transactionSettings has the rest.
	params["client_encoding"] = "UTF8"
	params["datestyle"] = "ISO"
	params["standard_conforming_strings"] = "on"
	params["application_name"] = cmp.Or(params["application_name"], os.Getenv("PGAPPNAME"), "etl")
	params["connect_timeout"] = cmp.Or(params["connect_timeout"], os.Getenv("PGCONNECT_TIMEOUT"), defaultConnectTimeout)

	parsed, err := pgx.ParseConfig("postgres://" + hosts + "/?" + params.encode())
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		// The driver quotes the URL, and its redaction is only a best effort.
		bad.ConnString = ""
		return nil, errors.New(strings.TrimPrefix(bad.Error(), "cannot parse ``: "))
	}
	return parsed, err
}

// urlPattern admits no '@' after the user's, which is how a password with a
// bare '/' would end up as a host or database name, and so in an error.
var urlPattern = lazy.Regexp(`^(jdbc:)?postgres(?:ql)?:(?://(?:([^/?:]*)(?::([^/?]*))?@)?([\w.:,%\[\]-]*)(?:/([^?@]*))?|([^/?@:]*))(?:\?(.*))?$`)

var errBadURL = errors.New("its URL is not postgres://user:password@host:port/database?name=value or jdbc:postgresql://host:port/database?name=value; " +
	"percent-encode any / ? & % in the password, or give the password a key of its own")

// parseURL is needed because net/url refuses lists of hosts and encoded socket folders.
func parseURL(address string) (hosts string, params parameters, err error) {
	parts := urlPattern().FindStringSubmatch(strings.TrimSpace(address))
	if parts == nil {
		return "", nil, errBadURL
	}
	unescape := url.PathUnescape
	if parts[1] != "" {
		unescape = url.QueryUnescape // to Java, '+' is a space
	}
	pairs := []string{"user=" + parts[2], "password=" + parts[3], "dbname=" + parts[5] + parts[6]}
	pairs = append(pairs, strings.FieldsFunc(parts[7], func(r rune) bool { return r == '&' })...)
	params = parameters{}
	for _, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if name == "ssl" && value == "" {
			value, hasValue = "true", true
		}
		if value, err = unescape(value); err != nil || !hasValue || strings.Contains(name, "@") {
			return "", nil, errBadURL
		}
		params.setIfGiven(name, value)
	}
	return parts[4], params, nil
}

// parameters are a URL's, under their libpq names.
type parameters map[string]string

var libpqNames = map[string]string{
	"applicationname":    "application_name",
	"channelbinding":     "channel_binding",
	"connecttimeout":     "connect_timeout",
	"currentschema":      "search_path",
	"database":           "dbname",
	"kerberosservername": "krbsrvname",
	"logintimeout":       "connect_timeout",
	"requireauth":        "require_auth",
	"targetservertype":   "target_session_attrs",
}

var sessionAttributes = map[string]string{
	"master": "primary", "slave": "standby", "secondary": "standby", "preferprimary": "any",
	"preferslave": "prefer-standby", "prefersecondary": "prefer-standby",
}

// driverOnly are parameters that tune pgjdbc, Spark or libpq and mean nothing here.
var driverOnly = strings.Fields(`
	adaptivefetch adaptivefetchmaximum adaptivefetchminimum allowencodingchanges assumeminserverversion
	autoreconnect autosave batchsize binarytransfer binarytransferdisable binarytransferenable
	cancelsignaltimeout characterencoding charset cleanupsavepoints databasemetadatacachefields
	databasemetadatacachefieldsmib defaultrowfetchsize disablecolumnsanitiser driver escapesyntaxcallmode
	fallback_application_name fetchsize groupstartupparameters gsslib hideunprivilegedobjects
	hostrecheckseconds isolationlevel jaasapplicationname jaaslogin keepalives keepalives_count
	keepalives_idle keepalives_interval load_balance_hosts loadbalancehosts loggerfile loggerlevel loglevel
	logservererrordetail logunclosedconnections maxresultbuffer pgbouncer preferquerymode
	preparedstatementcachequeries preparedstatementcachesizemib preparethreshold protocolversion
	pushdownpredicate quotereturningidentifiers readonlymode receivebuffersize rewritebatchedinserts
	sendbuffersize servertimezone sockettimeout sslcompression sslresponsetimeout stringtype
	tcp_user_timeout tcpkeepalive tcpnodelay unknownlength usespnego useunicode`)

func (p parameters) set(name, value string) {
	name = strings.ToLower(name)
	switch name {
	case "targetservertype":
		value = cmp.Or(sessionAttributes[strings.ToLower(value)], value)
	case "readonly":
		name = "default_transaction_read_only"
	}
	if !slices.Contains(driverOnly, name) {
		p[cmp.Or(libpqNames[name], name)] = value
	}
}

func (p parameters) setIfGiven(name, value string) {
	if value != "" {
		p.set(name, value)
	}
}

func (p parameters) take(name string) string {
	value := p[name]
	delete(p, name)
	return value
}

// settleTLS reduces pgjdbc's ways of asking for encryption to an sslmode.
func (p parameters) settleTLS(dir string) error {
	if strings.EqualFold(p.take("gssencmode"), "require") {
		return errors.New("gssEncMode=require is not supported; use sslmode=verify-full")
	}
	verify := "verify-full"
	switch factory := p.take("sslfactory"); factory {
	case "", "org.postgresql.ssl.LibPQFactory", "org.postgresql.ssl.DefaultJavaSSLFactory":
	case "org.postgresql.ssl.NonValidatingFactory":
		verify = "require"
	default:
		return fmt.Errorf("sslfactory %s is Java code; use sslmode, sslrootcert, sslcert and sslkey", factory)
	}
	switch strings.ToLower(p.take("ssl")) {
	case "true", "1":
		p["sslmode"] = cmp.Or(p["sslmode"], verify)
	case "false", "0", "":
	default:
		return errors.New("ssl is neither true nor false; for anything else set sslmode")
	}
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "passfile"} {
		if path := p[name]; path != "" && path != "system" && !filepath.IsAbs(path) {
			p[name] = filepath.Join(dir, path)
		}
	}
	return nil
}

func (p parameters) encode() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(p)) {
		pairs = append(pairs, url.QueryEscape(name)+"="+url.QueryEscape(p[name]))
	}
	return strings.ReplaceAll(strings.Join(pairs, "&"), "+", "%20")
}

// zoneSetting names zone to the server.
func zoneSetting(zone *time.Location) (string, error) {
	name := zone.String()
	if name == "UTC" || strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return name, nil
	}
	now := time.Now().In(zone)
	if start, end := now.ZoneBounds(); start.IsZero() && end.IsZero() {
		// The server reads a name such as +02:00 or GMT+2 as POSIX does, with
		// west positive, and a number as hours east.
		_, offset := now.Zone()
		return fmt.Sprint(float64(offset) / 3600), nil
	}
	if name != "Local" && !filepath.IsAbs(name) {
		return name, nil
	}
	file, _ := filepath.EvalSymlinks(strings.Replace(name, "Local", "/etc/localtime", 1))
	if _, name, ok := strings.Cut(file, "/zoneinfo/"); ok {
		return name, nil
	}
	return "", errors.New("the machine's time zone has no name to give the server; set timezone= in the job's header")
}
