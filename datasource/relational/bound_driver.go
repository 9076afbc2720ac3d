package relational

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// One statement takes at most this many rows and parameters.
const boundRows, boundParameters = 512, 8192

// Binding is how one parameter reaches a driver.
type Binding struct {
	Type rows.Type
	// Spelling is its place in the statement, such as ?.
	Spelling string
	// Values returns what gives each value that is not NULL, or says why its column would not keep it.
	Values func(values arrow.Array) func(row int) (driver.Value, error)
}

// DriverScript is the BoundScript of a database/sql driver.
type DriverScript struct {
	Prepare func(ctx context.Context, text string) (driver.Stmt, error)
	Execute func(ctx context.Context, text string, statement driver.Stmt, arguments []driver.NamedValue) error
	// MaxBytes limits the arguments of one statement.
	MaxBytes int

	statements []*driverStatement
	arguments  []driver.NamedValue
}

type driverStatement struct {
	*BoundStatement
	bindings []Binding
	// forms are by their number of rows.
	forms map[int]driverForm
	// columns and values are those of the current Run.
	columns []arrow.Array
	values  []func(row int) (driver.Value, error)
}

type driverForm struct {
	text     string
	prepared driver.Stmt
}

// Add prepares the next statement.
func (d *DriverScript) Add(ctx context.Context, statement *BoundStatement, bindings []Binding) error {
	s := &driverStatement{BoundStatement: statement, bindings: bindings, forms: map[int]driverForm{}}
	d.statements = append(d.statements, s)
	_, err := d.form(ctx, s, 1)
	return err
}

// Reset frees all statements.
func (d *DriverScript) Reset() {
	for _, s := range d.statements {
		for _, form := range s.forms {
			_ = form.prepared.Close() // It can only repeat an earlier error.
		}
	}
	d.statements = nil
}

func (d *DriverScript) form(ctx context.Context, s *driverStatement, count int) (form driverForm, err error) {
	if form = s.forms[count]; form.prepared == nil {
		form.text = s.Spell(count, func(i int) string { return s.bindings[i].Spelling })
		if form.prepared, err = d.Prepare(ctx, form.text); err == nil {
			s.forms[count] = form
		}
	}
	return form, err
}

// Types implements BoundScript.
func (d *DriverScript) Types() (types []rows.Type) {
	for _, s := range d.statements {
		for _, binding := range s.bindings {
			types = append(types, binding.Type)
		}
	}
	return types
}

// Run implements BoundScript.
func (d *DriverScript) Run(ctx context.Context, records arrow.RecordBatch) error {
	columns := records.Columns()
	for _, s := range d.statements {
		s.columns, columns, s.values = columns[:len(s.bindings)], columns[len(s.bindings):], s.values[:0]
		for i, binding := range s.bindings {
			s.values = append(s.values, binding.Values(s.columns[i]))
		}
	}
	most := 1
	for len(d.statements) == 1 && d.statements[0].RowEnd > 0 && most < boundRows && 2*most*int(records.NumCols()) <= boundParameters {
		most *= 2
	}
	for from, end := 0, int(records.NumRows()); from < end; {
		// Powers of two keep the number of distinct statements small.
		count := most
		for count > end-from {
			count /= 2
		}
		for _, s := range d.statements {
			var err error
			if count, err = d.send(ctx, s, from, count); err != nil {
				return err
			}
		}
		from += count
	}
	return nil
}

// send runs s for count rows, or for as many as are not too large.
func (d *DriverScript) send(ctx context.Context, s *driverStatement, from, count int) (int, error) {
	const overhead = 16
	d.arguments = d.arguments[:0]
	size := 0
	for row := from; row < from+count; row++ {
		for i, valueAt := range s.values {
			var value driver.Value
			if s.columns[i].IsValid(row) {
				var err error
				if value, err = valueAt(row); err != nil {
					return 0, &RecordError{row, &Refusal{s.Parameters[i].Field, err}}
				}
			}
			text, _ := value.(string)
			if size += len(text) + overhead; size > d.MaxBytes && count > 1 {
				return d.send(ctx, s, from, count/2)
			} else if size > d.MaxBytes {
				return 0, &RecordError{row, &Refusal{s.Parameters[i].Field, fmt.Errorf("the record is over the database's limit of %d bytes for a statement", d.MaxBytes)}}
			}
			d.arguments = append(d.arguments, driver.NamedValue{Ordinal: len(d.arguments) + 1, Value: value})
		}
	}
	form, err := d.form(ctx, s, count)
	if err != nil {
		return 0, err
	}
	if err = d.Execute(ctx, form.text, form.prepared, d.arguments); err != nil && count == 1 {
		err = &RecordError{from, err}
	}
	return count, err
}
