package rows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// MeasureNumerics serves engines that have no number of unlimited size. Once measured
// has ended, decimals returns its schema with each Numeric as a decimal that holds all its values.
func MeasureNumerics(in Stream) (measured Stream, decimals func() Schema) {
	schema := in.Schema()
	digits := newDigits(StructOf(schema))
	return Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		for i, column := range schema {
			if err := digits.fields[i].measure(batch.Column(i)); err != nil {
				return nil, fmt.Errorf("column %q: %w; round it or cast it to text where it is read", column.Name, err)
			}
		}
		return batch, nil
	}), func() Schema { return digits.resolve().Fields }
}

// digits tracks how long the Numeric values of a type, or those nested in it, have been.
type digits struct {
	typ    Type
	fields []*digits
	// The most digits before the point, and after it with and without trailing zeros.
	whole, written, needed int
	seen                   bool
}

func newDigits(t Type) *digits {
	d := &digits{typ: t}
	for _, field := range t.Fields {
		d.fields = append(d.fields, newDigits(field.Type))
	}
	return d
}

func (d *digits) measure(values arrow.Array) error {
	if !d.typ.Contains(Numeric) {
		return nil
	}
	switch values := values.(type) {
	case array.ListLike:
		return d.fields[0].measure(values.ListValues())
	case *array.Struct:
		for i, field := range d.fields {
			if err := field.measure(values.Field(i)); err != nil {
				return err
			}
		}
	case *array.String:
		for i := range values.Len() {
			if values.IsValid(i) && !d.admit(values.Value(i)) {
				return fmt.Errorf("%.60s and the values before it do not fit the engine's decimals of %d digits", values.Value(i), MaxPrecision)
			}
		}
	}
	return nil
}

func (d *digits) admit(number string) bool {
	whole, fraction, _ := strings.Cut(strings.TrimLeft(number, "-0"), ".")
	d.seen = true
	d.whole = max(d.whole, len(whole))
	d.written = max(d.written, len(fraction))
	d.needed = max(d.needed, len(strings.TrimRight(fraction, "0")))
	return d.whole+d.needed <= MaxPrecision && whole != "NaN" && whole != "Infinity"
}

// resolve returns the type with a decimal in the place of each Numeric.
func (d *digits) resolve() Type {
	if d.typ.Kind == Numeric && !d.seen {
		// A table or file that an empty result creates has to hold the rows of later runs.
		const places = 18
		return DecimalOf(MaxPrecision, places)
	}
	if d.typ.Kind == Numeric {
		return DecimalOf(MaxPrecision, min(d.written, MaxPrecision-d.whole))
	}
	t := d.typ
	t.Fields = slices.Clone(t.Fields)
	for i, field := range d.fields {
		t.Fields[i].Type = field.resolve()
	}
	return t
}
