package expr

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var rowKinds = map[Kind]rows.Kind{
	Boolean: rows.Bool, Byte: rows.Int8, Short: rows.Int16, Int: rows.Int32, Long: rows.Int64, Float: rows.Float32, Double: rows.Float64,
	Binary: rows.Binary, Date: rows.Date, Timestamp: rows.TimestampTZ,
	YearMonthInterval: rows.Interval, DayTimeInterval: rows.Interval, CalendarInterval: rows.Interval,
}

var sparkKinds = map[rows.Kind]Kind{
	rows.Bool: Boolean, rows.Int8: Byte, rows.Int16: Short, rows.Int32: Int, rows.Int64: Long,
	rows.Uint8: Short, rows.Uint16: Int, rows.Uint32: Long, rows.Float32: Float, rows.Float64: Double,
	rows.Binary: Binary, rows.Date: Date, rows.Interval: CalendarInterval,
	rows.Timestamp: Timestamp, rows.TimestampNS: Timestamp, rows.TimestampTZ: Timestamp,
}

// Rows returns the type in which values of t leave the engine. A bare NULL leaves as text.
func (t Type) Rows() rows.Type {
	switch t.Kind {
	case Decimal:
		return rows.DecimalOf(t.Precision, t.Scale)
	case Array:
		return rows.ListOf(t.Element().Rows())
	case Map:
		return rows.MapOf(t.Key().Rows(), t.Element().Rows())
	case Struct:
		fields := make(rows.Schema, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = rows.Column{Name: field.Name, Type: field.Type.Rows()}
		}
		return rows.StructOf(fields)
	case Null, String:
		return rows.Of(rows.Text)
	default:
		return rows.Of(rowKinds[t.Kind])
	}
}

// FromRows returns the type as which Spark sees t. What Spark has no type for is a string.
func FromRows(t rows.Type) Type {
	switch t.Kind {
	case rows.Decimal:
		return DecimalOf(t.Precision, t.Scale)
	case rows.Uint64:
		return asDecimal(Long.Type())
	case rows.List:
		return ArrayOf(FromRows(t.Element()))
	case rows.Map:
		entry := t.Element().Fields
		return MapOf(FromRows(entry[0].Type), FromRows(entry[1].Type))
	case rows.Struct:
		fields := make([]Field, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = Field{Name: field.Name, Type: FromRows(field.Type)}
		}
		return StructOf(fields...)
	}
	if kind, ok := sparkKinds[t.Kind]; ok {
		return kind.Type()
	}
	return String.Type()
}

// Column returns a stored column, which sql reads, as Spark sees it.
func Column(s Session, sql string, stored rows.Column) Value {
	if stored.Untyped {
		return Of(Null.Type(), "%s", NullOf(Null.Type()))
	}
	v := Value{SQL: sql, Type: FromRows(stored.Type)}
	switch kind := stored.Type.Kind; {
	case v.Type.Rows().String() == stored.Type.String():
		return v
	case kind.IsNested():
		parts := stored.Type.Fields
		if kind == rows.Map {
			parts = stored.Type.Element().Fields
		}
		return rebuild(s, v, v.Type, func(i int, part Value) Value { return Column(s, part.SQL, parts[i]) })
	case v.Type.Kind == Timestamp:
		wall := sql
		if kind == rows.TimestampNS {
			wall = "cast(" + sql + " as timestamp)"
		}
		// Infinity has no microseconds since 1970, and would turn into NULL.
		return Of(v.Type, "(case when isfinite(%s) then %s else cast(%[1]s as timestamptz) end)", wall, Instant(s, wall))
	default:
		return native(v, v.Type)
	}
}

// rebuild returns the nested value of type to whose parts are those of v after change.
// A part is numbered as in Type.Fields.
func rebuild(s Session, v Value, to Type, change func(i int, part Value) Value) Value {
	switch v.Type.Kind {
	case Array:
		element := Value{SQL: s.Fresh(), Type: v.Type.Element()}
		return Of(to, "list_transform(%s, lambda %s: %s)", v, element, change(0, element))
	case Map:
		entry := Value{SQL: s.Fresh(), Type: entryOf(v.Type)}
		return Of(to, "map_from_entries(list_transform(map_entries(%s), lambda %s: struct_pack(key := %s, value := %s)))",
			v, entry, change(0, fieldOf(entry, 0)), change(1, fieldOf(entry, 1)))
	default:
		return Let(s, v, func(v Value) Value {
			fields := make([]string, len(to.Fields))
			for i, field := range to.Fields {
				fields[i] = sql.DuckDB.QuoteName(field.Name) + " := " + change(i, fieldOf(v, i)).SQL
			}
			return Of(to, "(case when %s is not null then struct_pack(%s) end)", v, strings.Join(fields, ", "))
		})
	}
}

func entryOf(m Type) Type { return StructOf(Field{"key", m.Key()}, Field{"value", m.Element()}) }

func fieldOf(v Value, i int) Value {
	return Of(v.Type.Fields[i].Type, "struct_extract(%s, %s)", v, Text(v.Type.Fields[i].Name))
}

// Contains reports whether t is of this kind or nests a type that is.
func (t Type) Contains(kind Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(kind) })
}
