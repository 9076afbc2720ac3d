package guest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"reflect"
	"slices"
	"sync"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/wire"
)

// output writes the emitted rows as JSON lines, from which etl infers the
// columns as it does for a file. It notes what Go's types say beyond JSON's.
type output struct {
	mu       sync.Mutex
	file     *bufio.Writer
	declared rows.Schema
	count    int64
	encoder
	columns map[string]*outputColumn
	// ordered are the columns as they first came.
	ordered []*outputColumn
	// recent are the columns of the last row, which the next one mostly repeats.
	recent []*outputColumn
	// raw is set once a row has been JSON, whose values have no Go type.
	raw bool
}

type outputColumn struct {
	name string
	key  []byte
	// kinds is a set of the rows.Kind of its values.
	kinds uint64
	// first is the first value that is not null.
	first []byte
}

func newOutput(file io.Writer, declared rows.Schema) *output {
	return &output{encoder: encoder{fields: map[reflect.Type][]field{}}, file: bufio.NewWriterSize(file, 256<<10), declared: declared, columns: map[string]*outputColumn{}}
}

func (o *output) declare(schema rows.Schema) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.count > 0 {
		return errors.New("the columns have to be declared before the first Emit")
	}
	o.declared = schema
	return nil
}

func (o *output) add(values []any) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = o.text[:0]
	if err := o.row(values); err != nil {
		return err
	}
	o.count++
	_, err := o.file.Write(append(o.text, '\n'))
	return err
}

func (o *output) row(values []any) (err error) {
	var whole reflect.Value
	if len(values) == 1 {
		whole = concrete(reflect.ValueOf(values[0]))
	}
	if whole.IsValid() && whole.Type() == jsonType {
		o.raw = true
		if _, err := o.value(whole, 0); err != nil || o.text[0] == '{' {
			return err
		}
		return fmt.Errorf("row %d has to be a JSON object, not %s", o.count+1, rows.Quote(o.text))
	}
	o.text = append(o.text, '{')
	switch {
	case isRecord(whole):
		err = o.members(whole, o.cell)
	case o.declared == nil:
		return errors.New("a row has to be one struct, map or plugins.JSON; to emit plain values, call step.Declare first")
	case len(values) != len(o.declared):
		return fmt.Errorf("row %d has %d values for %d declared columns", o.count+1, len(values), len(o.declared))
	default:
		for i := 0; i < len(values) && err == nil; i++ {
			err = o.cell(i, o.declared[i].Name, reflect.ValueOf(values[i]))
		}
	}
	o.text = append(o.text, '}')
	return err
}

func (o *output) cell(position int, name string, v reflect.Value) error {
	if position > 0 {
		o.text = append(o.text, ',')
	}
	column := o.column(position, name)
	o.text = append(o.text, column.key...)
	if v = concrete(v); !v.IsValid() {
		o.text = append(o.text, "null"...)
		return nil
	}
	start := len(o.text)
	kind, err := o.value(v, 0)
	if err != nil {
		return &rows.ValueError{Row: o.count + 1, Column: name, Err: err}
	}
	if column.kinds == 0 {
		column.first = slices.Clone(o.text[start:])
	}
	column.kinds |= 1 << kind
	return nil
}

func (o *output) column(position int, name string) *outputColumn {
	if position < len(o.recent) && o.recent[position].name == name {
		return o.recent[position]
	}
	if o.columns[name] == nil {
		o.columns[name] = &outputColumn{name: name, key: append(rows.AppendJSONString(nil, []byte(name)), ':')}
		o.ordered = append(o.ordered, o.columns[name])
	}
	o.recent = append(o.recent[:position], o.columns[name])
	return o.columns[name]
}

// finish keeps the lock, so that a goroutine that is still running cannot write half a row.
func (o *output) finish() wire.Outcome {
	o.mu.Lock()
	check(o.file.Flush())
	outcome := wire.Outcome{Declared: o.declared, Sample: o.sample()}
	for name, column := range o.columns {
		kinds := []rows.Kind{rows.Float32, rows.Float64, rows.Binary, rows.TimestampTZ}
		if i := slices.IndexFunc(kinds, func(kind rows.Kind) bool { return column.kinds == 1<<kind }); i >= 0 && !o.raw {
			outcome.Typed = append(outcome.Typed, rows.Column{Name: name, Type: rows.Of(kinds[i])})
		}
	}
	return outcome
}

// sample returns a row that shows the same columns as all rows do, if each column's values have had one plain type.
func (o *output) sample() []byte {
	if o.raw || len(o.ordered) == 0 {
		return nil
	}
	row := []byte{'{'}
	for _, column := range o.ordered {
		if bits.OnesCount64(column.kinds) > 1 || column.kinds == 1<<rows.JSON {
			return nil
		}
		if row = append(append(row, column.key...), column.first...); column.first == nil {
			row = append(row, "null"...)
		}
		row = append(row, ',')
	}
	row[len(row)-1] = '}'
	return row
}
