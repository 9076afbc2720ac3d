package config

import (
	"errors"
	"strings"
)

const flywayURL = "flyway.url"

// SharpETLLog returns the connection to SharpETL's run log, if the project names one that outlives a run.
func (c *Config) SharpETLLog() (_ Connection, ok bool, err error) {
	url, ok, err := c.Get(flywayURL)
	switch {
	case err != nil || !ok || !c.settings[flywayURL].text.IsSet() || strings.HasPrefix(url.Reveal(), "jdbc:h2:mem:"):
		return Connection{}, false, err
	case SystemOf(url) != "mysql":
		return Connection{}, false, c.settings[flywayURL].wrap(errors.New("only a SharpETL run log in MySQL can be read, and without it windows might be repeated; " +
			"set each job's defaultStart to the end of its last success, then remove this key"))
	}
	user, password, err := c.login(fromFile, "flyway.")
	return Connection{Name: flywayURL, URL: url, User: user, Password: password}, err == nil, err
}
