// Package rowwise runs Go code, written for one row, on DuckDB's vectors.
package rowwise

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
)

// maxVectorBytes keeps a vector's results well within Arrow's 32-bit offsets.
const maxVectorBytes = 1 << 30

// Row is the arguments of one call.
type Row struct {
	Columns []arrow.Array
	Index   int
	// Scratch is the function's to use, and lasts from row to row.
	Scratch []byte

	strings []rows.Strings
	ints    [][]int32
}

// Bytes returns a string or binary argument, which the caller must not change.
func (r *Row) Bytes(argument int) []byte { return r.strings[argument].At(r.Index) }

// Int returns an int argument.
func (r *Row) Int(argument int) int { return int(r.ints[argument][r.Index]) }

// IsNull reports whether an argument is NULL.
func (r *Row) IsNull(argument int) bool { return r.Columns[argument].IsNull(r.Index) }

// Func adds one row's result to out.
type Func func(out *rows.Builder, row *Row) error

// Start returns the Func for one vector, which may therefore keep state without locks.
type Start func(columns []arrow.Array) Func

// Stateless returns the Start of a Func that keeps nothing.
func Stateless(f Func) Start { return func([]arrow.Array) Func { return f } }

// Function is a function in Go.
type Function struct {
	Name string
	// Variant spells whatever the results depend on besides the arguments and their types.
	Variant string
	Result  expr.Type
	// SeesNulls says that a NULL argument does not simply give NULL.
	SeesNulls bool
	// Volatile says that the same arguments may give different results.
	Volatile bool
	Start    Start
}

// Call returns the function's value for these arguments.
func (f Function) Call(s expr.Session, arguments ...expr.Value) expr.Value {
	arguments = slices.Clone(arguments)
	parameters, signature := make(rows.Schema, len(arguments)), fnv.New64a()
	fmt.Fprintf(signature, "%q %s %t", f.Variant, f.Result.DuckDB(), f.Volatile)
	for i, argument := range arguments {
		parameters[i] = rows.Column{Name: "p" + strconv.Itoa(i), Type: argument.Type.Rows()}
		fmt.Fprintf(signature, ",%s %s", argument.Type, argument.Type.DuckDB())
		if kind := argument.Type.Kind; kind != expr.String && kind != expr.Null {
			arguments[i].SQL = "cast(" + argument.SQL + " as " + argument.Type.DuckDB() + ")"
		}
	}
	result := f.Result.Rows()
	name := s.Use(sql.Function{
		Name: fmt.Sprintf("spark_%s_%x", f.Name, signature.Sum64()), Parameters: parameters, Result: result, BuiltIn: !f.Volatile,
		Call: func(batch arrow.RecordBatch) (arrow.Array, error) {
			out := rows.NewBuilder(result)
			if err := f.run(out, batch); err != nil {
				return nil, fmt.Errorf("%s: %w", f.Name, err)
			}
			return out.Finish(), nil
		},
	})
	return expr.Value{
		SQL: name + "(" + expr.Join(arguments) + ")", Type: f.Result,
		Volatile: f.Volatile || slices.ContainsFunc(arguments, func(v expr.Value) bool { return v.Volatile }),
	}
}

func (f Function) run(out *rows.Builder, batch arrow.RecordBatch) error {
	columns := batch.Columns()
	row := &Row{Columns: columns, strings: make([]rows.Strings, len(columns)), ints: make([][]int32, len(columns))}
	var withNulls []arrow.Array
	for i, column := range columns {
		switch column.DataType().ID() {
		case arrow.STRING, arrow.BINARY:
			row.strings[i] = rows.StringsOf(column)
		case arrow.INT32:
			row.ints[i] = rows.Fixed[int32](column)
		}
		if !f.SeesNulls && column.NullN() > 0 {
			withNulls = append(withNulls, column)
		}
	}
	compute := f.Start(columns)
	for ; row.Index < int(batch.NumRows()); row.Index++ {
		if slices.ContainsFunc(withNulls, func(column arrow.Array) bool { return column.IsNull(row.Index) }) {
			out.Null()
		} else if err := compute(out, row); err != nil {
			return err
		}
		if row.Index%8 == 7 && out.Size() > maxVectorBytes {
			return errors.New("over 1 GB of results in 2,048 consecutive rows")
		}
	}
	return nil
}

// Memo remembers what was made of an argument that seldom changes, such as a pattern.
type Memo[T any] struct {
	Make func(text string) (T, error)

	text  string
	value T
	valid bool
}

// Of returns Make(text).
func (m *Memo[T]) Of(text []byte) (value T, err error) {
	if !m.valid || m.text != string(text) {
		m.text = string(text)
		m.value, err = m.Make(m.text)
		m.valid = err == nil
	}
	return m.value, err
}
