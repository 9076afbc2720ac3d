// Package keys lets a connector declare the keys of a job file once, as the
// tagged fields of a struct. Parsing, checking and the reference page all read
// that declaration:
//
//	Header bool `key:"header" default:"true" help:"The first row names the columns."`
//
// Other tags: `alias:"a,b"`, `required:"true"`, `oneof:"a,b"` and `inert:"true"`
// (accepted for SharpETL's sake, without effect) and `uniform:"true"` (it shapes
// the columns, so a loop cannot vary it) and `remote:"true"` (a path that may be on S3)
// and `temp:"true"` (it names a temp table that the step reads). Embedded structs add their
// keys. A field is a string, bool, int, []string (a comma list), Path, []Path,
// Pattern, URL, Body, Headers, JSONPath, Options or encoding.TextUnmarshaler, which includes secret.Value.
package keys

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/etl-run/etl/internal/secret"
)

// Path names a file, folder or glob. A variable in it cannot climb out of its folder.
type Path string

// Pattern is a regular expression that chooses files. A variable in it matches only its own text.
type Pattern string

// Options takes the entries of an `options` block that are not declared keys.
type Options []Option

// Option is one entry of an `options` block.
type Option struct{ Name, Value string }

// Key describes one key.
type Key struct {
	Name     string
	Aliases  []string
	Type     string // for the reference page
	Default  string
	Help     string
	OneOf    []string
	Required bool
	Inert    bool
	Secret   bool
	Path     bool
	Remote   bool // a Path that may be on S3
	Pattern  bool
	Uniform  bool
	Temp     bool // it names a temp table that the step reads
	Syntax   Syntax
	field    []int
}

// Of lists the keys that the struct behind the pointer config declares.
func Of(config any) []Key {
	declared, ok := declarations.Load(reflect.TypeOf(config))
	if !ok {
		declared = declare(reflect.TypeOf(config).Elem())
		declarations.Store(reflect.TypeOf(config), declared)
	}
	return slices.Clone(declared.([]Key))
}

// declarations holds the keys of each type, since reading tags is slow.
var declarations sync.Map

func declare(config reflect.Type) (declared []Key) {
	for _, field := range reflect.VisibleFields(config) {
		name, ok := field.Tag.Lookup("key")
		if !ok {
			continue
		}
		declared = append(declared, Key{
			Name:     name,
			Aliases:  splitList(field.Tag.Get("alias")),
			Type:     typeName(field.Type),
			Default:  field.Tag.Get("default"),
			Help:     field.Tag.Get("help"),
			OneOf:    splitList(field.Tag.Get("oneof")),
			Required: field.Tag.Get("required") == "true",
			Inert:    field.Tag.Get("inert") == "true",
			Secret:   field.Type == reflect.TypeFor[secret.Value]() || field.Type == reflect.TypeFor[Headers](),
			Path:     field.Type == reflect.TypeFor[Path]() || field.Type == reflect.TypeFor[[]Path](),
			Remote:   field.Tag.Get("remote") == "true",
			Uniform:  field.Tag.Get("uniform") == "true",
			Temp:     field.Tag.Get("temp") == "true",
			Syntax:   syntaxes[field.Type],
			Pattern:  field.Type == reflect.TypeFor[Pattern](),
			field:    field.Index,
		})
	}
	return declared
}

// Find returns the key with this name or alias, in any letter case.
func Find(declared []Key, name string) (Key, bool) {
	matches := func(known string) bool { return strings.EqualFold(known, name) }
	for _, key := range declared {
		if matches(key.Name) || slices.ContainsFunc(key.Aliases, matches) {
			return key, true
		}
		if entry, ok := key.named(name); ok {
			return entry, true
		}
	}
	return Key{}, false
}

// SetDefaults gives every key of config its declared default.
func SetDefaults(config any) {
	for _, key := range Of(config) {
		if key.Default == "" {
			continue
		}
		if err := key.Set(config, key.Default); err != nil {
			panic(fmt.Sprintf("default of key %s: %v", key.Name, err))
		}
	}
}

// Set parses text into the key's field of config, the struct that declared it.
// An Options field gains the entry "name=value".
func (k Key) Set(config any, text string) error {
	if len(k.OneOf) > 0 {
		i := slices.IndexFunc(k.OneOf, func(choice string) bool { return strings.EqualFold(choice, text) })
		if i < 0 {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(k.OneOf, ", "))
		}
		text = k.OneOf[i]
	}
	if err := CheckPaths(text, k.Remote); k.Path && err != nil {
		return err
	}
	if k.Required && text == "" {
		return errors.New("the value is empty")
	}
	field := reflect.ValueOf(config).Elem().FieldByIndex(k.field)
	if headers, ok := field.Addr().Interface().(*Headers); ok {
		_, name, _ := strings.Cut(k.Name, ".")
		*headers = append(*headers, Option{Name: name, Value: text})
		return nil
	}
	return set(field, text)
}

func set(field reflect.Value, text string) error {
	switch target := field.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case *Options:
		name, value, _ := strings.Cut(text, "=")
		*target = append(*target, Option{Name: name, Value: value})
		return nil
	}
	switch field.Kind() {
	case reflect.Bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			field.SetBool(true)
		case "false", "no", "off", "0":
			field.SetBool(false)
		default:
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case reflect.Int:
		n, err := strconv.Atoi(text)
		if err != nil || n < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		field.SetInt(int64(n))
	case reflect.Slice:
		items := splitList(text)
		field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
		for i, item := range items {
			field.Index(i).SetString(item)
		}
	default:
		field.SetString(text)
	}
	return nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func typeName(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[bool]():
		return "true or false"
	case reflect.TypeFor[int]():
		return "number"
	case reflect.TypeFor[[]string]():
		return "list"
	case reflect.TypeFor[Path]():
		return "path"
	case reflect.TypeFor[[]Path]():
		return "paths"
	case reflect.TypeFor[Options]():
		return "block"
	case reflect.TypeFor[secret.Value](), reflect.TypeFor[Headers]():
		return "secret"
	default:
		return "text"
	}
}
