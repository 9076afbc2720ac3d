package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
)

const connectionPrefix = "ETL_CONN_"

// connectionFields end a connection's keys. SharpETL's driver and fetchsize have no effect.
var connectionFields = []string{"url", "user", "username", "password", "driver", "fetchsize"}

// systemOfScheme tells which system a URL in the environment is for.
var systemOfScheme = map[string]string{"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql"}

var (
	notInVariableName = lazy.Regexp(`[^\pL\pN]`)
	hasCredentials    = lazy.Regexp(`(?i)://[^?]*@|[?&; ](user|username|password)=`)
)

// connectionKey is the name and system in a key such as shop.postgres.url.
type connectionKey struct{ name, system string }

func parseConnectionKey(key string) (connectionKey, bool) {
	parts := strings.Split(key, ".")
	n := len(parts)
	if n < 3 || !slices.Contains(connectionFields, parts[n-1]) {
		return connectionKey{}, false
	}
	return connectionKey{name: strings.Join(parts[:n-2], "."), system: parts[n-2]}, true
}

func variableOf(connection string) string {
	return connectionPrefix + strings.ToUpper(notInVariableName().ReplaceAllString(connection, "_"))
}

// Connection returns the named connection to a system such as "postgres".
func (c *Config) Connection(name, system string) (Connection, error) {
	prefix := strings.ToLower(name + "." + system + ".")
	if err := c.checkFields(prefix); err != nil {
		return Connection{}, err
	}
	address, ok := c.address(name, prefix)
	if !ok {
		return Connection{}, c.missing(name, system)
	}
	return c.connectionAt(address, name, system)
}

// Database is Connection for a label, such as yellowbrick, that need not be a
// system's name. The system is then that of the URL.
func (c *Config) Database(name, label string) (_ Connection, system string, err error) {
	prefix := strings.ToLower(name + "." + label + ".")
	address, ok := c.address(name, prefix)
	if err := c.checkFields(prefix); err != nil {
		return Connection{}, "", err
	} else if !ok {
		return Connection{}, "", c.missing(name, label)
	}
	url, err := c.resolve(address)
	if err != nil {
		return Connection{}, "", err
	}
	if system = cmp.Or(systemOfScheme[strings.ToLower(label)], SystemOf(url)); system == "" {
		return Connection{}, "", address.wrap(errors.New("the URL has to start with postgresql:// or mysql://, with or without jdbc: before it"))
	}
	connection, err := c.connectionAt(address, name, system)
	return connection, system, err
}

// address returns the setting that holds a connection's URL.
func (c *Config) address(name, prefix string) (setting, bool) {
	address, ok := c.settings[prefix+"url"]
	if text, set := c.environ[variableOf(name)]; set && address.layer < fromEnvironment {
		trimmed := secret.New(strings.TrimSpace(text.Reveal()))
		return setting{key: prefix + "url", text: trimmed, layer: fromEnvironment, place: variableOf(name)}, true
	}
	return address, ok
}

func (c *Config) connectionAt(address setting, name, system string) (Connection, error) {
	url, err := c.resolve(address)
	if err != nil {
		return Connection{}, err
	}
	if err := checkURL(url, system); err != nil {
		return Connection{}, address.wrap(err)
	}

	// A URL that brings its own login is not mixed with one from a weaker layer.
	weakest := fromFile
	if hasCredentials().MatchString(url.Reveal()) {
		weakest = address.layer
	}
	user, password, err := c.login(weakest, strings.ToLower(address.key[:len(address.key)-len("url")]))
	return Connection{Name: name, URL: url, User: user, Password: password}, err
}

func (c *Config) login(weakest layer, prefix string) (user string, password secret.Value, err error) {
	name, err := c.strongest(weakest, prefix+"user", prefix+"username")
	if err == nil {
		password, err = c.strongest(weakest, prefix+"password")
	}
	return name.Reveal(), password, err
}

// SystemOf returns "postgres" or "mysql" for a plain or JDBC URL of either, and else nothing.
func SystemOf(url secret.Value) string {
	scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(url.Reveal()), "jdbc:"), ":")
	return systemOfScheme[scheme]
}

func checkURL(url secret.Value, system string) error {
	// Falling back to the file could send a job to the wrong database.
	if !url.IsSet() {
		return errors.New("the URL is empty")
	}
	if other := SystemOf(url); other != "" && other != system {
		return fmt.Errorf("the URL is for %s, and the step needs %s", other, system)
	}
	return nil
}

// checkFields refuses a key of the connection that would have no effect, such
// as a misspelt password or an sslmode.
func (c *Config) checkFields(prefix string) error {
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		if field, ok := strings.CutPrefix(key, prefix); ok && !strings.Contains(field, ".") && !slices.Contains(connectionFields, field) {
			return c.settings[key].wrap(fmt.Errorf("a connection has the keys url, user and password, and anything else goes in its URL%s", suggest.Hint(field, connectionFields)))
		}
	}
	return nil
}

// strongest resolves whichever of these synonyms comes from the strongest
// layer, if that is not below weakest.
func (c *Config) strongest(weakest layer, synonyms ...string) (secret.Value, error) {
	var found *setting
	for _, key := range synonyms {
		switch s, ok := c.settings[key]; {
		case !ok || s.layer < weakest:
		case found == nil || s.layer > found.layer:
			found = &s
		case s.layer == found.layer && s.text.Reveal() != found.text.Reveal():
			return secret.Value{}, s.wrap(fmt.Errorf("%s at %s has another value; remove one", found.key, found.place))
		}
	}
	if found == nil {
		return secret.Value{}, nil
	}
	return c.resolve(*found)
}

func (c *Config) missing(name, system string) error {
	var names []string
	hint := ""
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		switch defined, ok := parseConnectionKey(key); {
		case !ok || !strings.HasSuffix(key, ".url"):
		case strings.EqualFold(defined.name, name):
			hint = fmt.Sprintf("; %s defines it for %s", c.settings[key].place, defined.system)
		default:
			names = append(names, defined.name)
		}
	}
	for _, variable := range slices.Sorted(maps.Keys(c.environ)) {
		if strings.EqualFold(variable, variableOf(name)) {
			hint = fmt.Sprintf("; %s has to be in capitals", variable)
		} else if defined, ok := strings.CutPrefix(variable, connectionPrefix); ok {
			names = append(names, strings.ToLower(defined))
		}
	}
	if hint == "" {
		hint = suggest.Hint(name, names)
	}
	return fmt.Errorf("there is no %s connection %q: set %s to its URL, or add %s.%s.url to %s%s",
		system, name, variableOf(name), name, system, c.file, hint)
}
