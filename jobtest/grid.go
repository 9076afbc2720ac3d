package jobtest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// grid is rows as a test writes them: CSV whose header may give types, whose
// values may be padded, and in which NULL and nothing are both NULL.
type grid struct {
	columns []column
	rows    [][]cell
}

type column struct {
	rows.Column
	typed bool
	// written is the column's part of the header.
	written string
	pos     parser.Pos
}

type cell struct {
	rows.TextCell
	quoted bool
	pos    parser.Pos
}

// scanner splits a passage at commas and line ends.
type scanner struct {
	rest   string
	pos    parser.Pos
	indent int
}

func (s *scanner) take(n int) string {
	text := s.rest[:n]
	if s.rest, s.pos = s.rest[n:], s.pos.After(text); strings.Contains(text, "\n") {
		s.pos.Column += s.indent
	}
	return text
}

func (s *scanner) skip(set string) { s.take(len(s.rest) - len(strings.TrimLeft(s.rest, set))) }

var quotedValue = lazy.Regexp(`^"[^"]*(?:""[^"]*)*"`)

// fieldEnd returns the length of a field, and whether all that it opens is closed. Commas in brackets
// and quotes belong to it where those count: in a header, and in a value that starts as a list or object does.
func fieldEnd(text string, brackets bool) (end int, closed bool) {
	depth, inQuotes := 0, false
	for ; end < len(text) && text[end] != '\n' && (text[end] != ',' || depth > 0 || inQuotes); end++ {
		switch c := text[end]; {
		case !brackets:
		case c == '"':
			inQuotes = !inQuotes
		case inQuotes && c == '\\' && end+1 < len(text) && text[end+1] != '\n':
			end++
		case inQuotes:
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		}
	}
	return end, depth == 0 && !inQuotes
}

func isNested(text string) bool { return strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") }

// record returns the next line's fields, or nil at the end.
func (s *scanner) record(isHeader bool) (cells []cell, err *parser.Diagnostic) {
	if s.skip(" \t\r\n"); s.rest == "" {
		return nil, nil
	}
	for {
		s.skip(" \t")
		c := cell{pos: s.pos}
		if !isHeader && strings.HasPrefix(s.rest, `"`) {
			quoted := s.take(len(quotedValue().FindString(s.rest)))
			if s.skip(" \t\r"); quoted == "" || s.rest != "" && s.rest[0] != ',' && s.rest[0] != '\n' {
				return nil, &parser.Diagnostic{Pos: c.pos, Message: `this value's quotes do not close at its end; write a quote inside it as ""`}
			}
			c.Text, c.quoted = strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`), true
		} else {
			end, closed := fieldEnd(s.rest, isHeader || isNested(s.rest))
			if !closed {
				end, _ = fieldEnd(s.rest, false)
			}
			c.Text = strings.Trim(s.take(end), " \t\r")
			if c.Null = !isHeader && (c.Text == "" || c.Text == "NULL"); c.Null || c.Text == "''" {
				c.Text, c.quoted = "", !c.Null
			}
		}
		if cells = append(cells, c); !strings.HasPrefix(s.rest, ",") {
			return cells, nil
		}
		s.take(1)
	}
}

// otherSeparator matches a header as spreadsheets and SQL shells write it. One tab may stand before a type.
var otherSeparator = lazy.Regexp(`^[^"]*([;|]|\t\S+\t)`)

// parseGrid returns a grid without columns for a blank passage.
func parseGrid(p passage) (*grid, *parser.Diagnostic) {
	s, g := &scanner{rest: p.text, pos: p.start, indent: p.indent}, &grid{}
	header, _ := s.record(true) // Only values can be malformed.
	if len(header) == 1 && otherSeparator().MatchString(header[0].Text) {
		return nil, &parser.Diagnostic{Pos: header[0].pos, Message: "separate the columns and values with commas; a name that has a semicolon or | goes in double quotes"}
	}
	for _, field := range header {
		c := column{written: field.Text, pos: field.pos}
		if quoted := quotedValue().FindString(field.Text); quoted != "" && quoted == field.Text {
			c.Name = strings.ReplaceAll(quoted[1:len(quoted)-1], `""`, `"`)
		} else if c.Name = field.Text; quoted != "" || strings.ContainsAny(field.Text, " \t") {
			schema, err := rows.ParseSchema(field.Text)
			if err != nil || len(schema) != 1 {
				return nil, &parser.Diagnostic{Pos: c.pos, Message: fmt.Sprintf("%v; a column is a name and perhaps a type, and a name with spaces goes in double quotes", err)}
			}
			c.Column, c.typed = schema[0], true
		}
		if c.Name == "" || slices.ContainsFunc(g.columns, func(other column) bool { return other.Name == c.Name }) {
			return nil, &parser.Diagnostic{Pos: c.pos, Message: "the first line names the columns, and this name is empty or repeated"}
		}
		g.columns = append(g.columns, c)
	}
	for {
		record, err := s.record(false)
		if err != nil || record == nil {
			return g, err
		} else if len(record) != len(header) {
			return nil, &parser.Diagnostic{Pos: record[0].pos, Message: fmt.Sprintf(
				"this row has %d values for %d columns; write NULL for a missing one, and put one with a comma in double quotes", len(record), len(header))}
		}
		g.rows = append(g.rows, record)
	}
}

func (r *reader) grid(p passage) *grid {
	g, problem := parseGrid(p)
	if problem != nil {
		r.failAt(problem.Pos, problem.Message)
	}
	return g
}

// guesses are tried in order. Each pattern has to match all of a column's values.
var guesses = []struct {
	pattern func() *regexp.Regexp
	kind    rows.Kind
}{
	{lazy.Regexp(`^(0|-?[1-9]\d{0,17})$`), rows.Int64},
	{lazy.Regexp(`^-?(0|[1-9]\d{0,19})(\.\d{1,18})?$`), rows.Decimal},
	{lazy.Regexp(`^(?i:true|false)$`), rows.Bool},
	{lazy.Regexp(`^\d{4}-\d\d-\d\d$`), rows.Date},
	{lazy.Regexp(`^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?$`), rows.Timestamp},
	{lazy.Regexp(`^\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d(:?\d\d)?)$`), rows.TimestampTZ},
}

// guess gives a decimal all the digits that there are, as the job may write larger values than the test gives.
func (g *grid) guess(at int) rows.Type {
	var values []string
	scale := 0
	for _, row := range g.rows {
		if row[at].quoted {
			return rows.Type{}
		} else if _, fraction, _ := strings.Cut(row[at].Text, "."); !row[at].Null {
			values, scale = append(values, row[at].Text), max(scale, len(fraction))
		}
	}
	for _, guess := range guesses {
		switch {
		case len(values) == 0, slices.ContainsFunc(values, func(value string) bool { return !guess.pattern().MatchString(value) }):
		case guess.kind == rows.Decimal:
			return rows.DecimalOf(rows.MaxPrecision, scale)
		default:
			return rows.Of(guess.kind)
		}
	}
	return rows.Type{}
}

// typed returns a function that opens the rows, any number of times.
func (g *grid) typed(zone *time.Location) (func() rows.Stream, error) {
	schema := make(rows.Schema, len(g.columns))
	parsers := make([]rows.Parser, len(schema))
	for i, c := range g.columns {
		if schema[i] = c.Column; !c.typed {
			schema[i].Type = g.guess(i)
		}
		parsers[i] = rows.NewParser(schema[i].Type, zone)
	}
	var batches []arrow.RecordBatch
	for some := range slices.Chunk(g.rows, rows.BatchRows) {
		batch := rows.NewBatch(schema)
		for _, row := range some {
			for i, c := range row {
				if c.Null {
					batch.Columns[i].Null()
				} else if err := parsers[i](batch.Columns[i], []byte(c.Text)); err != nil {
					return nil, parser.Diagnostic{Pos: c.pos, Message: fmt.Sprintf("column %s: %v; correct the value, or the type in the first line", schema[i].Name, err)}
				}
			}
		}
		batches = append(batches, batch.Finish(len(some)))
	}
	return func() rows.Stream { return rows.FromBatches(schema, batches...) }, nil
}

// spell writes a value so that it is read back as it is.
func spell(value rows.TextCell) string {
	switch text := value.Text; {
	case value.Null:
		return "NULL"
	case text == "", text == "NULL", text == "''", text != strings.TrimSpace(text), text[0] == '"', strings.ContainsAny(text, "\r\n"):
	default:
		if end, closed := fieldEnd(text, isNested(text)); closed && end == len(text) {
			return text
		}
	}
	return `"` + strings.ReplaceAll(value.Text, `"`, `""`) + `"`
}

func spellName(name string) string {
	if name == "" || strings.ContainsAny(name, " \t\r\n,;|\"'()[]{}") {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}
