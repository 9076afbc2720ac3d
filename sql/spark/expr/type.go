// Package expr turns Spark's typed expressions into DuckDB's SQL. It holds the
// types, casts and operators, and the contract of the function libraries.
package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql"
)

// Kind is a Spark type without its parameters.
type Kind uint8

// The kinds. The numeric ones stand in the order in which they widen.
const (
	Null Kind = iota
	Boolean
	Byte
	Short
	Int
	Long
	Decimal
	Float
	Double
	String
	Binary
	Date
	Timestamp         // an instant, held as timestamptz
	YearMonthInterval // an interval with months only
	DayTimeInterval   // an interval with microseconds only
	CalendarInterval
	Array
	Map
	Struct
)

var kindNames = [...]struct{ spark, duck string }{
	Null: {"void", `"NULL"`}, Boolean: {"boolean", "boolean"},
	Byte: {"tinyint", "tinyint"}, Short: {"smallint", "smallint"}, Int: {"int", "integer"}, Long: {"bigint", "bigint"},
	Decimal: {spark: "decimal"}, Float: {"float", "float"}, Double: {"double", "double"},
	String: {"string", "varchar"}, Binary: {"binary", "blob"}, Date: {"date", "date"}, Timestamp: {"timestamp", "timestamptz"},
	YearMonthInterval: {"interval year to month", "interval"}, DayTimeInterval: {"interval day to second", "interval"},
	CalendarInterval: {"interval", "interval"}, Array: {spark: "array"}, Map: {spark: "map"}, Struct: {spark: "struct"},
}

func (k Kind) String() string { return kindNames[k].spark }

// Type is a Spark type. The zero Type is that of a bare NULL.
type Type struct {
	Kind             Kind
	Precision, Scale int
	// From and To are the outer fields of an interval, such as "day" and "hour".
	From, To string
	// Fields are a Struct's fields, an Array's element, or a Map's key and value.
	Fields []Field
}

// Field is a part of a nested type.
type Field struct {
	Name string
	Type Type
}

// Type returns the type of a kind that takes no parameters.
func (k Kind) Type() Type { return Type{Kind: k} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns array<element>.
func ArrayOf(element Type) Type { return Type{Kind: Array, Fields: []Field{{Type: element}}} }

// MapOf returns map<key,value>.
func MapOf(key, value Type) Type { return Type{Kind: Map, Fields: []Field{{Type: key}, {Type: value}}} }

// StructOf returns the type of records with these fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Key returns the type of a Map's keys.
func (t Type) Key() Type { return t.Fields[0].Type }

// Element returns the type of an Array's elements or a Map's values.
func (t Type) Element() Type { return t.Fields[len(t.Fields)-1].Type }

// IsIntegral reports whether t is a whole number.
func (t Type) IsIntegral() bool { return Byte <= t.Kind && t.Kind <= Long }

// IsNumeric reports whether t is a number of any kind.
func (t Type) IsNumeric() bool { return Byte <= t.Kind && t.Kind <= Double }

// IsInterval reports whether t is an interval of any kind.
func (t Type) IsInterval() bool { return YearMonthInterval <= t.Kind && t.Kind <= CalendarInterval }

// Equal reports whether both are the same type, field names included.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale && t.From == other.From && t.To == other.To &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// String spells the type as Spark does.
func (t Type) String() string {
	switch {
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.From != t.To:
		return "interval " + t.From + " to " + t.To
	case t.From != "":
		return "interval " + t.From
	case t.Kind < Array:
		return t.Kind.String()
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		if parts[i] = field.Type.String(); t.Kind == Struct {
			parts[i] = field.Name + ":" + parts[i]
		}
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}

// DuckDB spells the type in which the embedded engine holds t.
func (t Type) DuckDB() string {
	switch t.Kind {
	case Decimal:
		return t.String()
	case Array:
		return t.Element().DuckDB() + "[]"
	case Map:
		return "map(" + t.Key().DuckDB() + ", " + t.Element().DuckDB() + ")"
	case Struct:
		parts := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			parts[i] = sql.DuckDB.QuoteName(field.Name) + " " + field.Type.DuckDB()
		}
		return "struct(" + strings.Join(parts, ", ") + ")"
	default:
		return kindNames[t.Kind].duck
	}
}
