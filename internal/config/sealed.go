package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/vault"
)

// ErrSealed is the error of sealed settings for a value that only a run needs to have.
var ErrSealed = errors.New("the secret is not at hand")

// Sealed returns the same settings for a check, which does without secrets. A reference
// to Vault, an ENC(…) value, and a variable or file that is missing give ErrSealed.
func (c *Config) Sealed() *Config {
	return &Config{
		file: c.file, settings: c.settings, environ: c.environ, web: c.web, sealed: true,
		vault: func() (*vault.Client, error) { return nil, ErrSealed },
	}
}

// absent returns the error for a secret that is not here.
func (c *Config) absent(err error) error {
	if c.sealed && err != nil {
		return ErrSealed
	}
	return err
}

// Faults returns what is wrong with the settings, whether or not a job uses them.
func (c *Config) Faults() (faults []error) {
	sealed := c.Sealed()
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		_, err := sealed.resolve(c.settings[key])
		if defined, ok := parseConnectionKey(key); ok && strings.HasSuffix(key, ".url") && systemOfScheme[defined.system] == defined.system {
			_, connectionErr := sealed.Connection(defined.name, defined.system)
			err = cmp.Or(connectionErr, err)
		}
		if err != nil && !errors.Is(err, ErrSealed) {
			faults = append(faults, err)
		}
	}
	return faults
}

// Require fails unless some setting or variable describes a connection. It looks at no value.
func (c *Config) Require(name, system string) error {
	prefix := strings.ToLower(name + "." + system + ".")
	if _, ok := c.address(name, prefix); ok || len(c.Names(prefix)) > 0 {
		return nil
	}
	return c.missing(name, system)
}
