package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
)

func scratchTable() string { return fmt.Sprintf("_etl_scratch_%d", lastID.Add(1)) }

func hasNumeric(schema rows.Schema) bool { return rows.StructOf(schema).Contains(rows.Numeric) }

// spool stores in as table and returns a FROM item for it. DuckDB has no
// number of unlimited size, so each Numeric becomes the decimal that holds all
// of its values, which is known only once they have been seen.
func (e *Engine) spool(ctx context.Context, table string, in rows.Stream) (string, error) {
	schema := in.Schema()
	digits := newDigits(rows.StructOf(schema))
	measured := rows.Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
		for i, column := range schema {
			if err := digits.fields[i].measure(batch.Column(i)); err != nil {
				return nil, fmt.Errorf("column %q: %w; round it or cast it to text where it is read", column.Name, err)
			}
		}
		return batch, nil
	})
	_, err := e.consumeAsIs(ctx, measured, func(relation string) string {
		return "create table " + table + " as select * from " + relation
	})
	if err != nil || !hasNumeric(schema) {
		return table, err
	}
	return subquery(castTo(digits.resolve().Fields, table)), nil
}

// digits tracks how long the Numeric values of a type, or those nested in it, have been.
type digits struct {
	typ    rows.Type
	fields []*digits
	// The most digits before the point, and after it with and without trailing zeros.
	whole, written, needed int
	seen                   bool
}

func newDigits(t rows.Type) *digits {
	d := &digits{typ: t}
	for _, field := range t.Fields {
		d.fields = append(d.fields, newDigits(field.Type))
	}
	return d
}

func (d *digits) measure(values arrow.Array) error {
	if !d.typ.Contains(rows.Numeric) {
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
				return fmt.Errorf("%.60s and the values before it do not fit the engine's decimals of %d digits", values.Value(i), rows.MaxPrecision)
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
	return d.whole+d.needed <= rows.MaxPrecision && whole != "NaN" && whole != "Infinity"
}

// resolve returns the type with a decimal in the place of each Numeric.
func (d *digits) resolve() rows.Type {
	if d.typ.Kind == rows.Numeric && !d.seen {
		// A table or file that an empty result creates has to hold the rows of later runs.
		const places = 18
		return rows.DecimalOf(rows.MaxPrecision, places)
	}
	if d.typ.Kind == rows.Numeric {
		return rows.DecimalOf(rows.MaxPrecision, min(d.written, rows.MaxPrecision-d.whole))
	}
	t := d.typ
	t.Fields = slices.Clone(t.Fields)
	for i, field := range d.fields {
		t.Fields[i].Type = field.resolve()
	}
	return t
}
