package expr

import (
	"fmt"
	"time"

	"github.com/etl-run/etl/sql"
)

// Session is what translation depends on besides the text.
type Session interface {
	// Zone is the session's time zone, and DuckDB's.
	Zone() *time.Location
	// Now is the start of the statement.
	Now() time.Time
	// Use returns the name under which DuckDB calls function. The function's
	// Name has to tell it from all that compute something else.
	Use(function sql.Function) string
	// Fresh returns a name that nothing else in the statement has.
	Fresh() string
	// Fold evaluates a Constant value and returns it as text, or nil for NULL.
	Fold(v Value) (*string, error)
	// ParseType reads a type, or a list of columns as a struct.
	ParseType(text string) (Type, error)
}

// Call is one use of a function.
type Call struct {
	Session
	// Name is in lower case.
	Name string
	// Args has the zero Value for a lambda, and is empty for count(*).
	Args []Value
	// Lambdas are the arguments that are lambdas, by their position.
	Lambdas map[int]Lambda
	// Distinct and IgnoreNulls are for aggregate and window functions.
	Distinct, IgnoreNulls bool
	// WithinGroup is the key of "within group (order by …)".
	WithinGroup *SortKey
	// Windowed says that the call has an OVER clause.
	Windowed bool
	// Over completes a call of one of DuckDB's aggregate or window functions,
	// such as "sum(x)", with the user's FILTER and OVER clauses and with
	// condition, if that is not empty. Each such call has to go through it.
	Over func(call, condition string) string
}

// SortKey is a value to order by.
type SortKey struct {
	Value
	Descending bool
}

// Lambda is a function written as an argument.
type Lambda struct {
	Parameters int
	// Body translates it with its parameters standing for values.
	Body func(values ...Value) (Value, error)
}

// Class is where a function may stand.
type Class uint8

// The classes.
const (
	Scalar Class = iota
	Aggregate
	Window // needs OVER
	// Generator makes rows. Its value is an array of structs, or NULL for none:
	// an element for each row, and a field for each column under its default name.
	Generator
)

// Function is one of Spark's functions.
type Function struct {
	Class Class
	// Min and Max bound the number of arguments. A negative Max is no bound.
	Min, Max int
	// Translate gives Spark's answer or an error, to which the caller adds the
	// function's name and place. The caller also works out Constant, and Volatile
	// as far as it follows from the arguments.
	Translate func(call *Call) (Value, error)
}

// Library holds functions by their names in lower case.
type Library map[string]Function

// inlineLimit is the longest SQL that Let repeats. It keeps nested calls from growing exponentially.
const inlineLimit = 400

// Let evaluates v once for a body that uses it several times.
func Let(s Session, v Value, body func(v Value) Value) Value {
	if !v.Volatile && len(v.SQL) <= inlineLimit {
		return body(v)
	}
	bound := v
	bound.SQL, bound.Volatile = s.Fresh(), false
	result := body(bound)
	return Of(result.Type, "list_transform([%s], lambda %s: %s)[1]", v, bound, result)
}

// ConstantText returns the text of v, or nil for NULL. what names v in the error if it is not constant.
func ConstantText(s Session, v Value, what string) (*string, error) {
	if v.Literal == nil && !v.Constant {
		return nil, fmt.Errorf("%s has to be a constant", what)
	}
	return s.Fold(v)
}
