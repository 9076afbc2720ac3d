package relational

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
)

// FileKeys choose a database that is one file.
type FileKeys struct {
	FilePath       keys.Path `key:"filePath" help:"The database file."`
	ConnectionName string    `key:"connectionName" alias:"dbName" help:"A connection whose URL names the file, in place of filePath."`
}

// Check fails unless exactly one key names the file.
func (k FileKeys) Check() error {
	switch {
	case k.FilePath == "" && k.ConnectionName == "":
		return errors.New("filePath or connectionName is missing")
	case k.FilePath != "" && k.ConnectionName != "":
		return errors.New("filePath and connectionName both name the database; keep one")
	}
	return nil
}

// Path returns the file's absolute path. A connection's URL is PATH, system:PATH,
// system://PATH or jdbc:system:PATH, and its parameters are ignored.
func (k FileKeys) Path(env *datasource.Env, system string) (string, error) {
	if err := k.Check(); err != nil {
		return "", err
	}
	path := string(k.FilePath)
	if path == "" {
		connection, err := env.Connection(k.ConnectionName, system)
		if err != nil {
			return "", err
		}
		var ok bool
		if path, ok = pathOfURL(connection.URL.Reveal(), system); !ok {
			return "", fmt.Errorf("connection %q: its URL must be %s:PATH or jdbc:%[2]s:PATH", k.ConnectionName, system)
		}
	}
	if strings.HasPrefix(path, ":memory:") {
		return "", errors.New("a database in memory would be lost when the step ends; name a file, or use target=temp")
	}
	return env.Resolve(keys.Path(path)), nil
}

func pathOfURL(address, system string) (string, bool) {
	scheme, path, hasScheme := strings.Cut(strings.TrimPrefix(address, "jdbc:"), ":")
	if !hasScheme && scheme == address {
		return address, address != ""
	}
	if !strings.EqualFold(scheme, system) {
		return "", false
	}
	path, _, _ = strings.Cut(path, "?")
	// Only the URL forms are percent-encoded; JDBC's plain path is as written.
	if rest := strings.TrimPrefix(strings.TrimPrefix(path, "file:"), "//"); rest != path {
		path, err := url.PathUnescape(rest)
		return path, err == nil && path != ""
	}
	return path, path != ""
}
