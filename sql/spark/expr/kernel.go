package expr

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// rowFunc adds the result of a row in which no argument is NULL.
type rowFunc func(out *rows.Builder, row int)

// kernel is a cast or operator that is written in Go.
type kernel struct {
	name string
	// variant spells what the results depend on besides the arguments and all types.
	variant string
	result  Type
	// start prepares for one vector.
	start func(columns []arrow.Array) rowFunc
}

func (k kernel) call(s Session, arguments ...Value) Value {
	parameters, signature := make(rows.Schema, len(arguments)), fnv.New64a()
	fmt.Fprintf(signature, "%q %s", k.variant, k.result)
	for i, argument := range arguments {
		parameters[i] = rows.Column{Name: "p" + strconv.Itoa(i), Type: argument.Type.Rows()}
		fmt.Fprintf(signature, ",%s", argument.Type)
		if argument.Type.Kind == Decimal {
			arguments[i] = native(argument, argument.Type)
		}
	}
	result := k.result.Rows()
	builders := sync.Pool{New: func() any { return rows.NewBuilder(result) }}
	name := s.Use(sql.Function{
		Name: fmt.Sprintf("spark_%s_%x", k.name, signature.Sum64()), Parameters: parameters, Result: result, BuiltIn: true,
		Call: func(batch arrow.RecordBatch) (arrow.Array, error) {
			out, compute := builders.Get().(*rows.Builder), k.start(batch.Columns())
			withNulls := slices.DeleteFunc(slices.Clone(batch.Columns()), func(c arrow.Array) bool { return c.NullN() == 0 })
			for row := range int(batch.NumRows()) {
				if slices.ContainsFunc(withNulls, func(c arrow.Array) bool { return c.IsNull(row) }) {
					out.Null()
				} else {
					compute(out, row)
				}
			}
			defer builders.Put(out)
			return out.Finish(), nil
		},
	})
	return derived(Of(k.result, "%s(%s)", name, Join(arguments)), arguments...)
}

// derived returns result with the constancy and volatility of what it was computed from.
func derived(result Value, from ...Value) Value {
	result.Constant = true
	for _, v := range from {
		result.Constant = result.Constant && v.Constant
		result.Volatile = result.Volatile || v.Volatile
	}
	return result
}

// native is DuckDB's own cast.
func native(v Value, to Type) Value { return Of(to, "cast(%s as %s)", v, to.DuckDB()) }

// nativeOrNull is DuckDB's own cast, with NULL for what does not fit.
func nativeOrNull(v Value, to Type) Value { return Of(to, "try_cast(%s as %s)", v, to.DuckDB()) }

// constant returns the value that DuckDB reads from text.
func constant(t Type, text string) Value {
	v := native(Text(text), t)
	v.Constant = true
	return v
}
