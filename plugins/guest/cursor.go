package guest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins"
	"github.com/etl-run/etl/plugins/interpreter"
	"github.com/etl-run/etl/plugins/wire"
)

// cursor implements plugins.Rows.
type cursor struct {
	wire.Cursor
	step    *step
	columns []*column
	// row and size are about the batch in columns. Number counts from 1 over all batches.
	row, size int
	number    int64
	ended     bool
	// fields has, for a struct, the field of each column.
	fields map[reflect.Type][]int
}

func (s *step) cursor(opened wire.Cursor) *cursor {
	return &cursor{Cursor: opened, step: s, fields: map[reflect.Type][]int{}}
}

func (c *cursor) Columns() []string { return c.Schema.Names() }

func (c *cursor) Next() bool {
	if c.row++; c.row >= c.size && !c.ended {
		var batch wire.Batch
		c.step.call("Fetch", c.ID, &batch)
		if c.ended = len(batch) == 0; !c.ended {
			c.row = 0
			c.columns, c.size = unpack(batch, c.Schema)
		}
	}
	c.step.progress()
	c.number++
	return !c.ended
}

func (c *cursor) Close() {
	if !c.ended {
		c.ended = true
		c.step.call("Close", c.ID, nil)
	}
}

func (c *cursor) requireRow() {
	if c.ended || c.number == 0 {
		check(errors.New("there is no current row; call Next first, and see that it returns true"))
	}
}

func (c *cursor) read(i int, into reflect.Value) {
	if err := c.columns[i].read(c.row, into); err != nil {
		check(&rows.ValueError{Row: c.number, Column: c.Schema[i].Name, Err: err})
	}
}

func (c *cursor) Row() plugins.Row {
	c.requireRow()
	check(c.Schema.Distinct())
	row := make(plugins.Row, len(c.Schema))
	for i, column := range c.Schema {
		var value any
		c.read(i, reflect.ValueOf(&value).Elem())
		row[column.Name] = value
	}
	return row
}

func (c *cursor) Scan(into ...any) {
	c.requireRow()
	for i, target := range into {
		pointer := reflect.ValueOf(interpreter.Unbox(target))
		if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
			check(fmt.Errorf("argument %d of Scan has to be a pointer, as in &name", i+1))
		}
		switch place := pointer.Elem(); {
		case len(into) == 1 && c.isRow(place.Type()):
			for column, field := range c.fieldsOf(place.Type()) {
				c.read(column, place.Field(field))
			}
			return
		case len(into) == len(c.Schema):
			c.read(i, place)
		}
	}
	if len(into) != len(c.Schema) {
		check(fmt.Errorf("Scan is given %d pointers for the %d columns %s", len(into), len(c.Schema), strings.Join(c.Columns(), ", ")))
	}
}

// isRow tells a struct for the whole row from one for the value of a lone column.
func (c *cursor) isRow(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != timeType && (len(c.Schema) != 1 || !c.columns[0].isDocument())
}

func (c *cursor) fieldsOf(t reflect.Type) []int {
	if c.fields[t] != nil {
		return c.fields[t]
	}
	loose := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	var chosen []int
	all := fieldsOf(t)
	for _, column := range c.Schema {
		i := slices.IndexFunc(all, func(f field) bool { return f.name == column.Name })
		if i < 0 {
			i = slices.IndexFunc(all, func(f field) bool { return loose(f.name) == loose(column.Name) })
		}
		if i < 0 || slices.Contains(chosen, all[i].index) {
			check(fmt.Errorf("the struct has no exported field of its own for the column %q; add one, or leave the column out", column.Name))
		}
		chosen = append(chosen, all[i].index)
	}
	c.fields[t] = chosen
	return chosen
}
