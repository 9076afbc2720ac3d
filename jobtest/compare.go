package jobtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/internal/table"
	"github.com/etl-run/etl/jobs/rehearse"
)

// maxShown is the most differing rows of either side that a failure lists.
const maxShown = 20

// record is a row or an event. Two are equal if their keys are.
type record struct {
	keys, shown []string
	// line is where an expected one is written.
	line int
}

func (r record) key() string { return strings.Join(r.keys, "\x00") }

// comparison is the two sides of an expectation, in the same columns.
type comparison struct {
	// header is as the test would write it, and empty for events.
	header         []string
	wanted, actual []record
	// problem says why the sides could not be lined up.
	problem string
}

func compareRows(want *grid, got rehearse.Result, zone *time.Location) (c comparison) {
	// Without a schema there are no rows, and nothing tells a wrong column.
	schema, positions := got.Schema, []int{}
	if len(schema) == 0 {
		for _, column := range want.columns {
			schema = append(schema, column.Column)
		}
	}
	var types []rows.Type
	for _, column := range want.columns {
		at := schema.Index(column.Name)
		if at < 0 {
			names := schema.Names()
			c.problem = fmt.Sprintf("there is no column %q%s", column.Name, cmp.Or(suggest.Hint(column.Name, names), "; the columns are "+strings.Join(names, ", ")))
			continue
		}
		positions, types, c.header = append(positions, at), append(types, schema[at].Type), append(c.header, column.written)
		if column.typed {
			types[len(types)-1] = column.Type
		}
	}
	if len(want.columns) == 0 || c.problem != "" {
		positions, types, c.header = nil, nil, nil
		for at, column := range schema {
			positions, types, c.header = append(positions, at), append(types, column.Type), append(c.header, spellName(column.Name))
		}
	}
	normalizers := make([]func(string) string, len(types))
	for i, t := range types {
		normalizers[i] = normalizer(t, zone)
	}
	newRecord := func(value func(i int) rows.TextCell) (r record) {
		for i, normal := range normalizers {
			v, key := value(i), "NULL"
			if !v.Null {
				key = strconv.Quote(normal(v.Text))
			}
			r.keys, r.shown = append(r.keys, key), append(r.shown, spell(v))
		}
		return r
	}
	for _, row := range got.Rows {
		c.actual = append(c.actual, newRecord(func(i int) rows.TextCell { return row[positions[i]] }))
	}
	for _, row := range want.rows {
		if c.problem == "" {
			r := newRecord(func(i int) rows.TextCell { return row[i].TextCell })
			r.line = row[0].pos.Line
			c.wanted = append(c.wanted, r)
		}
	}
	return c
}

// normalizer returns one text for all spellings of a value of t. It leaves text that is no such value as it is.
func normalizer(t rows.Type, zone *time.Location) func(string) string {
	switch {
	case t.Kind == rows.Text:
		return func(text string) string { return text }
	case t.Kind == rows.JSON:
		return normalJSON
	case t.Kind.IsInteger(), t.Kind == rows.Decimal, t.Kind == rows.Numeric:
		return normalNumber
	}
	parse := rows.NewParser(t, zone)
	return func(text string) string {
		builder := rows.NewBuilder(t)
		if parse(builder, []byte(text)) == nil {
			text, _ = rows.Cell(t, builder.Finish(), 0, zone)
		}
		return text
	}
}

// padded matches a code such as 007, which a job that gives the number 7 has damaged.
var padded = lazy.Regexp(`^0\d`)

func normalNumber(text string) string {
	_, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	if len(exponent) > 4 || padded().MatchString(text) || strings.Trim(text, "0123456789.eE+-") != "" {
		return text
	}
	if number, ok := new(big.Rat).SetString(text); ok {
		return number.RatString()
	}
	return text
}

// normalJSON ignores spacing, the order of keys and how numbers are spelt.
func normalJSON(text string) string {
	var value any
	decoder := json.NewDecoder(strings.NewReader(text))
	if decoder.UseNumber(); !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return text
	}
	return fmt.Sprintf("%#v", normalNumbers(value)) // It sorts the keys.
}

func normalNumbers(value any) any {
	switch value := value.(type) {
	case json.Number:
		return [1]string{normalNumber(string(value))}
	case []any:
		for i, item := range value {
			value[i] = normalNumbers(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = normalNumbers(item)
		}
	}
	return value
}

var lineBreaks = strings.NewReplacer("\r\n", " ", "\n", " ")

func compareEvents(want passage, got []string) (c comparison) {
	newRecord := func(body string, line int) record {
		body = strings.TrimSpace(lineBreaks.Replace(body))
		return record{keys: []string{normalJSON(body)}, shown: []string{body}, line: line}
	}
	for _, line := range want.lines() {
		c.wanted = append(c.wanted, newRecord(line.text, line.pos.Line))
	}
	for _, body := range got {
		c.actual = append(c.actual, newRecord(body, 0))
	}
	return c
}

// without returns those of some that others lack, counting repeats.
func without(some, others []record) (rest []record) {
	counts := map[string]int{}
	for _, r := range others {
		counts[r.key()]++
	}
	for _, r := range some {
		if counts[r.key()]--; counts[r.key()] < 0 {
			rest = append(rest, r)
		}
	}
	return rest
}

// difference is empty if the sides agree.
func (c comparison) difference(ordered bool) string {
	if c.problem != "" {
		return c.problem
	}
	missing, extra := without(c.wanted, c.actual), without(c.actual, c.wanted)
	summary := fmt.Sprintf("%d expected but missing (-), %d not expected (+), %d as expected", len(missing), len(extra), len(c.wanted)-len(missing))
	if len(missing)+len(extra) == 0 {
		at := 0
		for at < len(c.wanted) && c.wanted[at].key() == c.actual[at].key() {
			at++
		}
		if !ordered || at == len(c.wanted) {
			return ""
		}
		summary, missing, extra = fmt.Sprintf("the order differs from number %d on, where - is expected and + is found", at+1), c.wanted[at:at+1], c.actual[at:at+1]
	}
	if max(len(missing), len(extra)) > maxShown {
		summary += fmt.Sprintf("; the first %d of each", maxShown)
	}
	return summary + "\n" + c.list(missing[:min(len(missing), maxShown)], slices.Clone(extra[:min(len(extra), maxShown)]))
}

// list puts under each missing row the extra one that is most like it, and says in which columns they differ.
func (c comparison) list(missing, extra []record) string {
	header := c.header
	if header == nil {
		header = []string{"event"}
	}
	out := table.Table{Header: [][]string{slices.Concat([]string{""}, header, []string{""})}}
	add := func(sign string, r record, note string) {
		out.Body = append(out.Body, slices.Concat([]string{sign}, r.shown, []string{note}))
	}
	for _, want := range missing {
		add("-", want, "line "+strconv.Itoa(want.line))
		best, fewest := -1, header
		for i, got := range extra {
			var differing []string
			for at, name := range header {
				if want.keys[at] != got.keys[at] {
					differing = append(differing, name)
				}
			}
			if len(differing) < len(fewest) && len(differing) <= (len(header)+1)/2 {
				best, fewest = i, differing
			}
		}
		if best >= 0 {
			add("+", extra[best], "differs in "+strings.Join(fewest, ", "))
			extra = slices.Delete(extra, best, best+1)
		}
	}
	for _, got := range extra {
		add("+", got, "")
	}
	var text strings.Builder
	_ = out.Write(&text) // A Builder takes everything.
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	return strings.Join(slices.Delete(lines, 1, 2), "\n") // The rule would look like a missing row.
}
