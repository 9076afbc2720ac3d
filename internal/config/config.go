// Package config finds a job's project folder and reads its settings,
// connections and secrets. No error from here holds a setting's value.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/internal/vault"
)

const runLogURL = "etl.runlog.url"

// ownKeys are the settings under "etl.", each with the environment variable that sets it.
var ownKeys = []struct{ key, variable string }{
	{"etl.memoryLimit", "ETL_MEMORY_LIMIT"},
	{"etl.threads", "ETL_THREADS"},
	{"etl.tempDir", "ETL_TEMP_DIR"},
	{"etl.warehouse.dir", "ETL_WAREHOUSE_DIR"},
	{"etl.engine", "ETL_ENGINE"},
	{"etl.spark.url", "ETL_SPARK_URL"},
	{"etl.spark.token", "ETL_SPARK_TOKEN"},
	{"etl.spark.caFile", "ETL_SPARK_CA_FILE"},
	{"etl.spark.timeout", "ETL_SPARK_TIMEOUT"},
	{"etl.spark.sharedPaths", "ETL_SPARK_SHARED_PATHS"},
	{"etl.spark.jdbc", "ETL_SPARK_JDBC"},
	{runLogURL, "ETL_RUNLOG_URL"},
	{vaultAddress, "VAULT_ADDR"},
	{vaultToken, "VAULT_TOKEN"},
	{vaultRoleID, "VAULT_ROLE_ID"},
	{vaultSecretID, "VAULT_SECRET_ID"},
	{vaultAppRolePath, "VAULT_APPROLE_PATH"},
	{vaultNamespace, "VAULT_NAMESPACE"},
	{vaultCACert, "VAULT_CACERT"},
	{vaultTimeout, "VAULT_CLIENT_TIMEOUT"},
}

// sharpETLKey matches the keys under "etl." that are accepted for SharpETL's sake.
var sharpETLKey = lazy.Regexp(`(?i)^etl\.(workflow\.path$|default\.)`)

// layer is where a setting comes from. A later one beats an earlier one.
type layer int

const (
	fromFile layer = iota
	fromEnvironment
	fromFlag
)

// setting is one key and its value as written.
type setting struct {
	key   string
	text  secret.Value
	layer layer
	place string // such as "application.properties:3"
	fault error  // why text cannot be trusted; reported only if the key is used
}

func (s setting) wrap(err error) error { return fmt.Errorf("%s: %s: %w", s.place, s.key, err) }

// Config is a project's settings. It is safe for concurrent use.
type Config struct {
	file     string
	settings map[string]setting // by lower-case key
	environ  map[string]secret.Value
	vault    func() (*vault.Client, error)
	// decrypted saves deriving the key of an ENC(…) value for each window.
	decrypted sync.Map
	// web is set in offline settings.
	web http.RoundTripper
	// sealed is set in the settings of a check.
	sealed bool
}

// Load is LoadFile for a project's application.properties.
func Load(projectDir string, overrides, environ []string) (*Config, error) {
	return LoadFile(filepath.Join(projectDir, FileName), overrides, environ)
}

// LoadFile reads a project's file, if it exists. Overrides, the key=value
// arguments of --set, beat environ, which beats the file.
func LoadFile(file string, overrides, environ []string) (*Config, error) {
	c := &Config{file: file, settings: map[string]setting{}, environ: map[string]secret.Value{}}
	c.vault = sync.OnceValues(c.openVault)
	written, err := readFile(file)
	if err != nil {
		return nil, err
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		c.environ[name] = secret.New(value)
	}
	for _, own := range ownKeys {
		if text := c.environ[own.variable]; text.IsSet() {
			written = append(written, setting{key: own.key, text: text, layer: fromEnvironment, place: own.variable})
		}
	}
	for i, override := range overrides {
		key, value, ok := strings.Cut(override, "=")
		if key = strings.TrimSpace(key); !ok || key == "" || strings.ContainsAny(key, ":/ ") {
			return nil, fmt.Errorf("--set number %d is not of the form key=value", i+1)
		}
		written = append(written, setting{key: key, text: secret.New(value), layer: fromFlag, place: "--set"})
	}
	for _, s := range written {
		if err := c.add(s); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Config) add(s setting) error {
	id := strings.ToLower(s.key)
	if err := checkKey(id); err != nil {
		return s.wrap(err)
	}
	switch earlier, repeated := c.settings[id]; {
	case !repeated || s.layer != fromFile:
	case earlier.fault != nil:
		s = earlier
	case earlier.text.Reveal() != s.text.Reveal():
		s.fault = fmt.Errorf("the key already has another value at %s; remove one", earlier.place)
	}
	c.settings[id] = s
	return nil
}

// checkKey refuses a key, in lower case, that is meant for us and would have no
// effect. Any other may belong to a system that this job does not use.
func checkKey(id string) error {
	if _, isConnection := parseConnectionKey(id); isConnection || sharpETLKey().MatchString(id) {
		return nil
	}
	var known []string
	for _, own := range ownKeys {
		if strings.EqualFold(own.key, id) {
			return nil
		}
		known = append(known, own.key)
	}
	switch undotted := !strings.Contains(id, "."); {
	case strings.HasPrefix(id, "etl."):
		return fmt.Errorf("there is no such setting%s", suggest.Hint(id, known))
	case undotted && strings.HasPrefix(id, "etl_"):
		return errors.New("this is an environment variable, which has no effect as a key; set it in the environment")
	case undotted && slices.ContainsFunc(known, func(key string) bool { return strings.EqualFold(key, "etl."+id) }):
		return fmt.Errorf("there is no such setting%s", suggest.Hint("etl."+id, known))
	}
	return nil
}

// Get returns a key's value, in whatever letter case the key is written. Its
// references are resolved now, so one that nobody asks for may be missing.
func (c *Config) Get(key string) (value secret.Value, ok bool, err error) {
	s, ok := c.settings[strings.ToLower(key)]
	if !ok {
		return secret.Value{}, false, nil
	}
	value, err = c.resolve(s)
	return value, err == nil, err
}

// CheckKeys refuses a key that starts with prefix and does not end in one of the known names.
func (c *Config) CheckKeys(prefix string, known ...string) error {
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		name, ok := strings.CutPrefix(key, strings.ToLower(prefix))
		if ok && !slices.ContainsFunc(known, func(k string) bool { return strings.EqualFold(k, name) }) {
			hint := cmp.Or(suggest.Hint(name, known), "; the keys there are "+strings.Join(known, ", "))
			return c.settings[key].wrap(fmt.Errorf("there is no such setting%s", hint))
		}
	}
	return nil
}

// RunLogURL returns the database that holds the run log. It is unset for SQLite.
func (c *Config) RunLogURL() (secret.Value, error) {
	url, ok, err := c.Get(runLogURL)
	if s := c.settings[runLogURL]; ok && !url.IsSet() && s.text.IsSet() {
		// Falling back to an empty log would run every window again.
		err = s.wrap(errors.New("what it refers to is empty"))
	}
	return secret.New(strings.TrimSpace(url.Reveal())), err
}

// Dir returns the project folder.
func (c *Config) Dir() string { return filepath.Dir(c.file) }

// File returns the path of the settings file, which need not exist.
func (c *Config) File() string { return c.file }

// StateDir returns the folder of the run log: ETL_HOME, or else .etl in the project.
func (c *Config) StateDir() string {
	if home := c.environ["ETL_HOME"]; home.IsSet() {
		return c.Path(home.Reveal())
	}
	return c.Path(".etl")
}

// Path resolves a path that is relative to the project folder.
func (c *Config) Path(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(c.Dir(), name)
}
