package sql

import "strings"

// Dialect is one system's way of writing strings, names and comments.
type Dialect uint8

// The dialects. The zero Dialect is none.
const (
	DuckDB Dialect = iota + 1
	Spark
	Postgres // with standard_conforming_strings on, which our sessions set
	MySQL    // without ANSI_QUOTES and NO_BACKSLASH_ESCAPES, which our sessions clear
	SQLite
)

// QuoteName quotes a table or column name.
func (d Dialect) QuoteName(name string) string {
	quote := `"`
	if d == MySQL || d == Spark {
		quote = "`"
	}
	return quote + strings.ReplaceAll(name, quote, quote+quote) + quote
}

// QuoteNames quotes names and joins them with commas.
func (d Dialect) QuoteNames(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.QuoteName(name)
	}
	return strings.Join(quoted, ", ")
}

var (
	standardEscapes  = strings.NewReplacer(`'`, `''`)
	backslashEscapes = strings.NewReplacer(`'`, `\'`, `\`, `\\`)
)

// QuoteString writes text as a string literal.
func (d Dialect) QuoteString(text string) string {
	if d == MySQL || d == Spark {
		return "'" + backslashEscapes.Replace(text) + "'"
	}
	return "'" + standardEscapes.Replace(text) + "'"
}
