package tr

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// use says where a function can be called.
type use uint8

const (
	asValue use = 1 << iota
	asStatement
)

type signature struct {
	least, most int
	use         use
	parameters  string
}

const many = math.MaxInt

var logging = signature{1, 4, asStatement, "message[, eventId[, sourceTopic[, targetTopic]]]"}

var signatures = map[string]signature{
	"coalesce":   {1, many, asValue, "v, ..."},
	"concat":     {1, many, asValue, "v, ..."},
	"contains":   {2, 2, asValue, "v, part"},
	"empty":      {1, 1, asValue, "v"},
	"exists":     {1, 1, asValue, "v"},
	"exp":        {1, 1, asValue, "x"},
	"length":     {1, 1, asValue, "v"},
	"lookup":     {1, 1, asValue, "key"},
	"lower":      {1, 1, asValue, "v"},
	"negate":     {1, 1, asValue, "x"},
	"now":        {0, 0, asValue, ""},
	"pow":        {2, 2, asValue, "x, y"},
	"query":      {1, many, asValue | asStatement, "sql, args..."},
	"remove":     {1, 1, asStatement, "path"},
	"replace":    {3, 3, asValue, "v, old, new"},
	"round":      {1, 1, asValue, "x"},
	"sqrt":       {1, 1, asValue, "x"},
	"startsWith": {2, 3, asValue, "prefix, v[, from]"},
	"substring":  {2, 3, asValue, "v, from[, end]"},
	"toNumber":   {1, 1, asValue, "v"},
	"toString":   {1, 1, asValue, "v"},
	"trim":       {1, 1, asValue, "v"},
	"upper":      {1, 1, asValue, "v"},
	"trace":      logging,
	"debug":      logging,
	"info":       logging,
	"warn":       logging,
	"error":      logging,
}

// Functions returns the names of all functions, in order.
func Functions() []string { return slices.Sorted(maps.Keys(signatures)) }

func findFunction(word string) (string, signature, bool) {
	for name, s := range signatures {
		if strings.EqualFold(name, word) {
			return name, s, true
		}
	}
	return "", signature{}, false
}

func (s signature) count() string {
	switch {
	case s.most == many:
		return "at least 1 argument"
	case s.least != s.most:
		return fmt.Sprintf("%d to %d arguments", s.least, s.most)
	case s.least == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", s.least)
}
