package config

import (
	"errors"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/vault"
)

// Offline returns settings for a project in dir that have no connection, secret or
// environment variable. Every HTTP connection exists, and web answers its requests.
func (c *Config) Offline(dir string, web http.RoundTripper) *Config {
	offline := &Config{
		file: filepath.Join(dir, FileName), settings: map[string]setting{}, web: web,
		vault: func() (*vault.Client, error) { return nil, errors.New("a test has no Vault") },
	}
	for id, s := range c.settings {
		shapesJobs := strings.HasPrefix(id, "etl.default.") || strings.HasPrefix(id, "spark.") && strings.Contains(id, ".spark.sql.") && !strings.HasSuffix(id, ".dir")
		if shapesJobs && !strings.ContainsAny(s.text.Reveal(), "$(") {
			offline.settings[id] = s
		}
	}
	return offline
}

// OfflineHost is the host of every named connection of offline settings. No such name resolves.
const OfflineHost = "connection.invalid"

// PlainHTTP is the connection for whole URLs, which has no name.
func (c *Config) PlainHTTP() HTTP {
	if c == nil {
		return HTTP{}
	}
	return HTTP{Stub: c.web}
}

func (c *Config) offlineHTTP(name string) HTTP {
	return HTTP{Connection: Connection{Name: name, URL: secret.New("http://" + OfflineHost)}, Stub: c.web}
}
