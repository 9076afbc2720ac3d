package config

import (
	"maps"
	"slices"
	"strings"
)

// Names returns what follows prefix in the keys that start with it, in lower case and in order.
func (c *Config) Names(prefix string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(c.settings)) {
		if name, ok := strings.CutPrefix(key, strings.ToLower(prefix)); ok {
			names = append(names, name)
		}
	}
	return names
}
