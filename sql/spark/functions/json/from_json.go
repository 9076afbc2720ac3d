package json

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// readSchema returns the type and the options in the arguments of from_json or from_csv.
func readSchema(call *expr.Call) (t expr.Type, o *options, err error) {
	text, err := constantText(call, call.Args[1], "the schema")
	if err != nil {
		return t, nil, err
	}
	if t, err = call.ParseType(text); err != nil {
		return t, nil, err
	}
	if err = checkReadable(t); err != nil {
		return t, nil, err
	}
	if o, err = readOptions(call, 2); err != nil {
		return t, nil, err
	}
	if err = o.canParse(); err != nil {
		return t, nil, err
	}
	if i := o.corruptField(t); i >= 0 && t.Fields[i].Type.Kind != expr.String {
		return t, nil, fmt.Errorf("%s has to be a string", o.corruptColumn)
	}
	call.Args[0], err = expr.Implicit(call, call.Args[0], expr.String)
	return t, o, err
}

func (o *options) corruptField(t expr.Type) int {
	return slices.IndexFunc(t.Fields, func(f expr.Field) bool { return t.Kind == expr.Struct && f.Name == o.corruptColumn })
}

func checkReadable(t expr.Type) error {
	if t.IsInterval() || t.Kind == expr.Map && t.Key().Kind != expr.String {
		return fmt.Errorf("%s cannot be read", t)
	}
	for _, field := range t.Fields {
		if err := checkReadable(field.Type); err != nil {
			return err
		}
	}
	return nil
}

func errMalformed(text []byte) error {
	return fmt.Errorf("%s is malformed or does not fit the schema, and the mode is FAILFAST", rows.Quote(text))
}

func fromJSON(call *expr.Call) (expr.Value, error) {
	t, o, err := readSchema(call)
	if err != nil {
		return expr.Value{}, err
	}
	if t.Kind < expr.Array {
		return expr.Value{}, fmt.Errorf("the schema has to be a struct, an array or a map, not %s", t)
	}
	start := func([]arrow.Array) rowwise.Func {
		d := &decoder{scanner: scanner{leniency: o.leniency}, options: o}
		root := d.root(t)
		return func(out *rows.Builder, row *rowwise.Row) error {
			if d.start(row.Bytes(0)) == empty {
				out.Null()
			} else if !root(out) && o.failFast && d.err == nil {
				return errMalformed(row.Bytes(0))
			}
			return d.err
		}
	}
	result := rowwise.Function{Name: call.Name, Variant: o.variant, Result: t, Start: start}.Call(call, call.Args[0])
	if t.Kind == expr.Map {
		result.Name = "entries"
	}
	return result, nil
}

// decoder reads documents into a column.
type decoder struct {
	scanner
	writer
	options *options
	// err is what fails the query in any mode.
	err error
}

// reader adds the value that has just started. If that does not fit, it stops
// there and returns false, and the caller has to truncate out.
type reader func(out *rows.Builder) bool

// root is a reader that always adds a value.
func (d *decoder) root(t expr.Type) reader {
	if t.Kind == expr.Struct {
		return d.rootObject(t)
	}
	read := d.reader(t)
	var single reader
	if t.Kind == expr.Array && t.Element().Kind == expr.Struct {
		single = d.reader(t.Element())
	}
	return func(out *rows.Builder) (ok bool) {
		row := out.Len()
		if single != nil && d.token == startObject {
			ok = single(out.Child(0))
			out.EndNested()
		} else {
			ok = d.token != nullValue && read(out)
		}
		if !ok {
			out.Truncate(row)
			out.Null()
		}
		return ok
	}
}

// rootObject keeps the fields that fit. After a misfit or a syntax error in a field,
// Spark 3.3 goes on from there as if at the top, and takes the next } for the document's end.
func (d *decoder) rootObject(t expr.Type) reader {
	corrupt := d.options.corruptField(t)
	r := d.newRecord(t, corrupt)
	return func(out *rows.Builder) bool {
		isObject, ok := d.token == startObject, true
	fields:
		for isObject && d.next() != endObject && d.token != broken {
			if d.token != fieldName {
				// The rest of an array in which an element did not fit.
				d.skip()
				continue
			}
			depth := len(d.outer)
			if r.field(out) {
				continue
			}
			switch ok = false; {
			case d.token != broken:
				d.skip()
			case d.previous != fieldName:
				d.resume()
			case len(d.outer) > depth:
				// After a nested name without a value, Jackson reports the end of the input.
				d.token = empty
				break fields
			}
		}
		if !isObject || d.token == broken {
			out.Truncate(out.Len())
			ok = false
		}
		if !ok && corrupt >= 0 {
			out.Child(corrupt).Bytes(d.input)
		}
		r.end(out)
		return ok
	}
}

// record reads the fields of a struct.
type record struct {
	*decoder
	names   []string
	readers []reader
	// expected is the field after the last one seen, which is usually the next.
	expected int
}

func (d *decoder) newRecord(t expr.Type, without int) *record {
	r := &record{decoder: d, names: make([]string, len(t.Fields)), readers: make([]reader, len(t.Fields))}
	for i, field := range t.Fields {
		if r.names[i] = field.Name; i != without {
			r.readers[i] = d.reader(field.Type)
		}
	}
	return r
}

func (r *record) find(name []byte) int {
	for i, at := 0, r.expected; i < len(r.names); i, at = i+1, at+1 {
		if at == len(r.names) {
			at = 0
		}
		if r.names[at] == string(name) && r.readers[at] != nil {
			r.expected = at + 1
			return at
		}
	}
	return -1
}

// field reads the value whose name is the current token. Of two with one name, the last that fits counts.
func (r *record) field(out *rows.Builder) bool {
	i := r.find(r.text())
	if r.next(); i < 0 {
		r.skip()
		return true
	}
	column := out.Child(i)
	before := column.Len()
	var rewound scanner
	if before > out.Len() {
		rewound = r.clone()
	}
	if !r.readers[i](column) {
		column.Truncate(before)
		return false
	}
	if before > out.Len() {
		column.Truncate(out.Len())
		r.scanner = rewound
		r.readers[i](column)
	}
	return true
}

func (r *record) end(out *rows.Builder) {
	for i := range r.names {
		if out.Child(i).Len() == out.Len() {
			out.Child(i).Null()
		}
	}
	out.EndNested()
}

func (d *decoder) reader(t expr.Type) reader {
	present := d.scalar(t)
	if t.Kind >= expr.Array {
		present = d.nested(t)
	}
	return func(out *rows.Builder) bool {
		if d.token == nullValue {
			out.Null()
			return true
		}
		return present(out) && d.token != broken
	}
}

func (d *decoder) nested(t expr.Type) reader {
	first, end := startObject, (*rows.Builder).EndNested
	var member reader
	switch t.Kind {
	case expr.Struct:
		r := d.newRecord(t, -1)
		member, end = r.field, r.end
	case expr.Array:
		element := d.reader(t.Element())
		first, member = startArray, func(out *rows.Builder) bool { return element(out.Child(0)) }
	default:
		value := d.reader(t.Element())
		var keys rowwise.Keys
		var twice error
		member = func(out *rows.Builder) bool {
			entries := out.Child(0)
			if err := keys.Add(d.text()); err != nil {
				twice = err
			}
			entries.Child(0).Bytes(d.text())
			d.next()
			defer entries.EndNested()
			return value(entries.Child(1))
		}
		return func(out *rows.Builder) bool {
			keys.Reset()
			twice = nil
			ok := d.members(out, first, member, end)
			if ok && twice != nil {
				d.err = twice
			}
			return ok
		}
	}
	return func(out *rows.Builder) bool { return d.members(out, first, member, end) }
}

func (d *decoder) members(out *rows.Builder, first token, member reader, end func(*rows.Builder)) bool {
	if d.token != first {
		return false
	}
	for d.more() {
		if !member(out) {
			return false
		}
	}
	end(out)
	return d.token != broken
}

func (d *decoder) scalar(t expr.Type) reader {
	switch t.Kind {
	case expr.String:
		return func(out *rows.Builder) bool { out.Bytes(d.asText(&d.scanner)); return true }
	case expr.Boolean:
		return func(out *rows.Builder) bool {
			out.Bool(d.token == trueValue)
			return d.token == trueValue || d.token == falseValue
		}
	case expr.Byte, expr.Short, expr.Int, expr.Long:
		return func(out *rows.Builder) bool {
			if d.token != wholeNumber {
				return false
			}
			n, err := strconv.ParseInt(string(d.raw), 10, 64)
			if t.Kind == expr.Byte && n > math.MaxInt8 && n <= math.MaxUint8 {
				n = int64(int8(n)) // Jackson takes unsigned bytes too.
			}
			return err == nil && addInteger(out, n)
		}
	case expr.Float, expr.Double:
		return d.floatReader
	case expr.Decimal:
		return func(out *rows.Builder) bool {
			if d.token == stringValue {
				return addDecimal(out, t, d.text())
			}
			return (d.token == wholeNumber || d.token == realNumber) && addDecimal(out, t, d.raw)
		}
	case expr.Binary:
		return func(out *rows.Builder) bool {
			if d.token != stringValue {
				return false
			}
			var err error
			d.out, err = base64.StdEncoding.AppendDecode(d.out[:0], bytes.TrimSpace(d.text()))
			out.Bytes(d.out)
			return err == nil
		}
	case expr.Date:
		return func(out *rows.Builder) bool {
			if d.token != stringValue {
				return false
			}
			if d.fatal(d.options.addDate(out, d.text())) {
				return true
			}
			days, err := strconv.ParseInt(string(d.text()), 10, 32) // as Spark 1.5 wrote them
			out.Int32(int32(days))
			return err == nil
		}
	case expr.Timestamp:
		return func(out *rows.Builder) bool {
			if d.token != wholeNumber {
				return d.token == stringValue && d.fatal(d.options.addTimestamp(out, d.text()))
			}
			seconds, err := strconv.ParseInt(string(d.raw), 10, 64)
			out.Int64(seconds * 1_000_000)
			return err == nil
		}
	}
	return func(*rows.Builder) bool { return false }
}

// fatal notes an error that fails the query, and passes ok on.
func (d *decoder) fatal(ok bool, err error) bool {
	if err != nil {
		d.err = err
	}
	return ok
}

func (d *decoder) floatReader(out *rows.Builder) bool {
	text := d.raw
	switch d.token {
	case wholeNumber:
		if string(text) == "-0" {
			text = text[1:]
		}
	case realNumber:
	case stringValue:
		if text = d.text(); !slices.Contains([]string{"NaN", "Infinity", "-Infinity", "+Infinity", "+INF", "-INF"}, string(text)) {
			return false
		}
	default:
		return false
	}
	addFloat(out, parseFloat(text, 8*out.Width()))
	return true
}
