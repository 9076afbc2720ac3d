package statement

import (
	"time"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// converter turns the fields of events into the types that the statements take, exactly or not at all.
type converter struct {
	fields  []int
	schema  rows.Schema
	parsers []rows.Parser
	values  *rows.Batch
}

func newConverter(s *script, types []rows.Type) *converter {
	c := &converter{fields: s.fields}
	for _, statement := range s.statements {
		for _, p := range statement.Parameters {
			to := types[len(c.schema)]
			c.schema = append(c.schema, rows.Column{Name: p.Field, Type: to})
			c.parsers = append(c.parsers, newParser(p.Type, to))
		}
	}
	c.values = rows.NewBatch(c.schema)
	return c
}

func newParser(from, to rows.Type) rows.Parser {
	parse := rows.NewParser(to, time.UTC)
	switch {
	case to.Kind == rows.Binary: // Text that looks like hex stays that text.
		return func(b *rows.Builder, text []byte) error {
			b.Bytes(text)
			return nil
		}
	case from.Kind == rows.Bool && to.Kind.IsNumber():
		digits := map[string][]byte{"false": {'0'}, "true": {'1'}}
		return func(b *rows.Builder, text []byte) error { return parse(b, digits[string(text)]) }
	}
	return parse
}

// convert returns the records that fit, and notes the refusal of each other.
func (c *converter) convert(b *batch, records []int) span {
	fitting := make([]int, 0, len(records))
	for _, record := range records {
		e := &b.events[record]
		var refusal error
		for i, field := range c.fields {
			text := e.Body
			if field != wholeRecord {
				text = e.Fields[field]
			}
			if text == nil {
				c.values.Columns[i].Null()
			} else if err := c.parsers[i](c.values.Columns[i], text); err != nil {
				refusal = &relational.Refusal{Field: c.schema[i].Name, Err: err}
				for _, column := range c.values.Columns[:i] {
					column.Truncate(len(fitting))
				}
				break
			}
		}
		if b.refusals[record] = refusal; refusal == nil {
			fitting = append(fitting, record)
		}
	}
	return span{b, fitting, c.values.Finish(len(fitting))}
}
