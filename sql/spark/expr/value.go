package expr

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql"
)

// Value is a translated expression.
type Value struct {
	// SQL is in DuckDB's dialect and can be an operand as it stands. It has the
	// type Type.DuckDB(), except that a decimal may have another precision.
	SQL  string
	Type Type
	// Literal is set where the user wrote a constant other than NULL: the text of
	// a string, the digits of a number, "true" or "false".
	Literal *string
	// Converted says that Literal has been through a cast, so that decimal
	// arithmetic counts the digits of its type and not its own.
	Converted bool
	// Constant says that the value is the same in every row.
	Constant bool
	// Volatile says that evaluating SQL twice may give two values.
	Volatile bool
	// Name is the column, field or alias that the expression is, if it is one.
	Name string

	// wide says that DuckDB is known to hold this decimal in 128 bits, which spares a product a cast.
	wide bool
}

// String returns the SQL.
func (v Value) String() string { return v.SQL }

// Of returns a value with formatted SQL. It is volatile if a Value among the arguments is.
func Of(t Type, format string, arguments ...any) Value {
	result := Value{Type: t, SQL: fmt.Sprintf(format, arguments...)}
	for _, argument := range arguments {
		if v, ok := argument.(Value); ok && v.Volatile {
			result.Volatile = true
		}
	}
	return result
}

// Text returns a string literal.
func Text(text string) Value {
	quoted := sql.DuckDB.QuoteString(text)
	if strings.ContainsRune(text, 0) {
		quoted = "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return Value{SQL: quoted, Type: String.Type(), Literal: &text, Constant: true}
}

// Integer returns an int literal.
func Integer(n int32) Value {
	digits := strconv.Itoa(int(n))
	return Value{SQL: "cast(" + digits + " as integer)", Type: Int.Type(), Literal: &digits, Constant: true}
}

// NullOf returns NULL as a value of type t.
func NullOf(t Type) Value {
	return Value{SQL: "cast(null as " + t.DuckDB() + ")", Type: t, Constant: true}
}

// Join lists the SQL of values with commas.
func Join(values []Value) string {
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = v.SQL
	}
	return strings.Join(parts, ", ")
}
