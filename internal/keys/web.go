package keys

import (
	"reflect"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
)

// Syntax is the language of a key's value, for which its variables are encoded.
type Syntax int

// The syntaxes.
const (
	InText Syntax = iota
	InURL
	InBody
	InHeader
	InJSONPath
)

var syntaxes = map[reflect.Type]Syntax{
	reflect.TypeFor[URL](): InURL, reflect.TypeFor[Body](): InBody, reflect.TypeFor[Headers](): InHeader, reflect.TypeFor[JSONPath](): InJSONPath,
}

// URL is a web address, or the path and query of one.
type URL string

// JSONPath selects from a JSON document.
type JSONPath string

// Headers takes every key that starts as its own does, which ends in ".NAME". The values are secret.
type Headers []Option

const anyName = ".NAME"

// Body is the content of a request.
type Body string

// The media types that a Body may show.
const (
	JSON = "application/json"
	Form = "application/x-www-form-urlencoded"
	XML  = "application/xml"
)

var formStart = lazy.Regexp(`^[\pL\pN_][\pL\pN_.%\[\]-]*=`)

// MediaType tells from its start what the body is, or returns "".
func (b Body) MediaType() string {
	switch text := strings.TrimSpace(string(b)); {
	case strings.HasPrefix(text, "{"), strings.HasPrefix(text, "["):
		return JSON
	case strings.HasPrefix(text, "<"):
		return XML
	case formStart().MatchString(text):
		return Form
	}
	return ""
}

// named returns the key for one name that k, a key such as header.NAME, takes.
func (k Key) named(name string) (Key, bool) {
	own, open := strings.CutSuffix(k.Name, anyName)
	group, entry, _ := strings.Cut(name, ".")
	k.Name = own + "." + entry
	return k, open && entry != "" && strings.EqualFold(own, group)
}
