package config

import (
	"errors"
	"maps"
	"slices"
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

// SparkSettings returns the keys that wanted accepts, out of spark.default.KEY and,
// beating those, spark.WORKFLOW.KEY. Check may refuse a value that is in force.
func (c *Config) SparkSettings(workflows []string, wanted func(key string) bool, check func(key, value string) error) (map[string]string, error) {
	chosen := map[string]setting{}
	for _, scope := range append([]string{"default"}, workflows...) {
		prefix := strings.ToLower("spark." + scope + ".")
		for _, name := range c.Names(prefix) {
			// Spark's own keys are case-sensitive.
			s := c.settings[prefix+name]
			if key := s.key[max(0, len(s.key)-len(name)):]; wanted(key) {
				chosen[key] = s
			}
		}
	}
	values := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(chosen)) {
		value, err := c.resolve(chosen[key])
		if err != nil {
			return nil, err
		}
		if !value.IsSet() { // As after --override=KEY=.
			continue
		}
		if err := check(key, value.Reveal()); err != nil {
			return nil, chosen[key].wrap(err)
		}
		values[key] = value.Reveal()
	}
	return values, nil
}
