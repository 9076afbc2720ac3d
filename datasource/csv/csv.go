// Package csv reads and writes delimited text files.
package csv

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
)

// Connector is the source and target "csv".
var Connector = &datasource.Connector{
	Name:        "csv",
	Summary:     "Delimited text files, as programs and spreadsheets write them.",
	NewSource:   func() datasource.Source { return &source{SkipRows: findHeader, chunkBytes: chunkBytes} },
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       files.Modes,
	DefaultMode: datasource.Overwrite,
}

// separators are those that are recognised without the key sep.
const separators = ",;\t|"

// dialect is how a file marks its fields and records.
type dialect struct {
	sep           string
	quote, escape byte // 0 for none
	newline       byte // LF, which CRs may precede, or CR
	// trimLeft and trimRight drop the blanks around a field, outside its quotes.
	trimLeft, trimRight bool
	null                string
}

// newDialect checks the keys that source and target share. Sep may stay empty.
func newDialect(sep, quote, escape, null string) (dialect, error) {
	d := dialect{sep: unescapeKey(sep), newline: '\n', null: null}
	var err error
	if d.quote, err = character("quote", quote); err != nil {
		return d, err
	}
	if d.escape, err = character("escape", escape); err != nil {
		return d, err
	}
	d.escape = cmp.Or(d.escape, d.quote)
	reserved := "\r\n\x00" + string(d.quote)
	switch {
	case strings.ContainsAny(d.sep, reserved) || !utf8.ValidString(d.sep):
		return d, errors.New("sep cannot hold a line break or the quote")
	case strings.ContainsAny(null, reserved) || strings.Contains(null, cmp.Or(d.sep, ",")):
		return d, errors.New("nullValue cannot hold a line break, the quote or the separator")
	}
	return d, nil
}

// unescapeKey reads \t and \u0001, since a key's value cannot hold them as they are.
func unescapeKey(value string) string {
	if strings.EqualFold(value, "tab") {
		return "\t"
	}
	if n := len(value); n > 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
		value = value[1 : n-1]
	}
	if unescaped, err := strconv.Unquote(`"` + value + `"`); err == nil {
		return unescaped
	}
	return value
}

func character(key, value string) (byte, error) {
	switch c := unescapeKey(value); {
	case c == "" || strings.EqualFold(c, "none"):
		return 0, nil
	case len(c) > 1 || c[0] >= utf8.RuneSelf || strings.ContainsAny(c, " \t\r\n"):
		return 0, fmt.Errorf("%s is %q, but must be one ASCII character that is not a blank, or none", key, value)
	default:
		return c[0], nil
	}
}

// usualSeparator is the one that a file's name suggests.
func usualSeparator(path string) string {
	if files.Compressed(path) {
		path = strings.TrimSuffix(path, filepath.Ext(path))
	}
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".tsv" || ext == ".tab" {
		return "\t"
	}
	return ","
}
