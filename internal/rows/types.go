// Package rows is the form in which data crosses package borders: streams of
// Arrow record batches over a small, closed set of types.
//
// Batches are immutable and live on the Go heap. Whoever holds one may keep it
// or hand it to another goroutine, and nobody needs to call Retain or Release.
package rows

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// Kind is a column's type without its parameters.
type Kind uint8

// The kinds, with their Arrow layout where the name does not give it away.
const (
	Text Kind = iota // valid UTF-8; whoever builds the column checks that
	Bool
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float32
	Float64
	Decimal     // Decimal128, at most MaxPrecision digits
	Numeric     // String: an exact number of any size, as "-12.50", "NaN", "Infinity" or "-Infinity"
	Binary      // Binary
	JSON        // String: one JSON document
	UUID        // FixedSizeBinary(16)
	Date        // Date32: days since 1970
	Time        // Time64: microseconds since midnight
	Timestamp   // microseconds since 1970 on a wall clock, in no zone
	TimestampNS // the same in nanoseconds
	TimestampTZ // microseconds since 1970 UTC: an instant
	Interval    // MonthDayNanoInterval
	List
	Struct
	Map
)

// MaxPrecision is the most digits that a Decimal holds.
const MaxPrecision = 38

// Dates and timestamps spell infinity as DuckDB does. Negate for -infinity.
const (
	InfiniteDate      = math.MaxInt32
	InfiniteTimestamp = math.MaxInt64
)

var kinds = [...]struct {
	name  string
	arrow arrow.DataType
}{
	Text:        {"varchar", arrow.BinaryTypes.String},
	Bool:        {"boolean", arrow.FixedWidthTypes.Boolean},
	Int8:        {"tinyint", arrow.PrimitiveTypes.Int8},
	Int16:       {"smallint", arrow.PrimitiveTypes.Int16},
	Int32:       {"integer", arrow.PrimitiveTypes.Int32},
	Int64:       {"bigint", arrow.PrimitiveTypes.Int64},
	Uint8:       {"utinyint", arrow.PrimitiveTypes.Uint8},
	Uint16:      {"usmallint", arrow.PrimitiveTypes.Uint16},
	Uint32:      {"uinteger", arrow.PrimitiveTypes.Uint32},
	Uint64:      {"ubigint", arrow.PrimitiveTypes.Uint64},
	Float32:     {"float", arrow.PrimitiveTypes.Float32},
	Float64:     {"double", arrow.PrimitiveTypes.Float64},
	Decimal:     {name: "decimal"},
	Numeric:     {"numeric", arrow.BinaryTypes.String},
	Binary:      {"blob", arrow.BinaryTypes.Binary},
	JSON:        {"json", arrow.BinaryTypes.String},
	UUID:        {"uuid", &arrow.FixedSizeBinaryType{ByteWidth: 16}},
	Date:        {"date", arrow.FixedWidthTypes.Date32},
	Time:        {"time", arrow.FixedWidthTypes.Time64us},
	Timestamp:   {"timestamp", &arrow.TimestampType{Unit: arrow.Microsecond}},
	TimestampNS: {"timestamp_ns", &arrow.TimestampType{Unit: arrow.Nanosecond}},
	TimestampTZ: {"timestamptz", &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}},
	Interval:    {"interval", arrow.FixedWidthTypes.MonthDayNanoInterval},
	List:        {name: "list"},
	Struct:      {name: "struct"},
	Map:         {name: "map"},
}

func (k Kind) String() string { return kinds[k].name }

// Type is a column's type. The zero Type is text.
type Type struct {
	Kind Kind
	// Precision and Scale are a Decimal's digits in all and after the point.
	Precision, Scale int
	// Tick is set on a time column that is coarser than a microsecond: its
	// values are whole multiples of this many microseconds.
	Tick int64
	// Fields are a Struct's fields, or the single element of a List or Map.
	Fields Schema
}

// Of returns the type of a kind that takes no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// DecimalOf returns decimal(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ListOf returns the type of lists of element.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: Schema{{Name: "item", Type: element}}}
}

// StructOf returns the type of records with these fields.
func StructOf(fields Schema) Type { return Type{Kind: Struct, Fields: fields} }

// MapOf returns a map type. As in Arrow, it is laid out as a list of structs.
func MapOf(key, value Type) Type {
	entry := StructOf(Schema{{Name: "key", Type: key}, {Name: "value", Type: value}})
	return Type{Kind: Map, Fields: Schema{{Name: "entries", Type: entry}}}
}

// Element returns the element type of a List, or the entry struct of a Map.
func (t Type) Element() Type { return t.Fields[0].Type }

// Equal reports whether both types hold the same values in the same layout.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Tick == other.Tick && t.Fields.Equal(other.Fields)
}

// Contains reports whether t is of this kind or nests a type that is.
func (t Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f Column) bool { return f.Type.Contains(kind) })
}

// String spells the type as DuckDB does, but for Numeric, which DuckDB lacks.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case List:
		return t.Element().String() + "[]"
	case Map:
		entry := t.Element().Fields
		return fmt.Sprintf("map(%s, %s)", entry[0].Type, entry[1].Type)
	case Struct:
		fields := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			fields[i] = `"` + strings.ReplaceAll(f.Name, `"`, `""`) + `" ` + f.Type.String()
		}
		return "struct(" + strings.Join(fields, ", ") + ")"
	default:
		return t.Kind.String()
	}
}

// Arrow returns the layout of the type's arrays.
func (t Type) Arrow() arrow.DataType {
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case List:
		return arrow.ListOf(t.Element().Arrow())
	case Map:
		entry := t.Element().Fields
		return arrow.MapOf(entry[0].Type.Arrow(), entry[1].Type.Arrow())
	case Struct:
		return arrow.StructOf(t.Fields.Arrow().Fields()...)
	default:
		return kinds[t.Kind].arrow
	}
}
