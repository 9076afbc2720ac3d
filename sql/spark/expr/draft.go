package expr

import (
	"errors"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

var errDraft = errors.New("not written yet")

func Cast(s Session, v Value, to Type) (Value, error) {
	if v.Type.Equal(to) {
		return v, nil
	}
	return Of(to, "try_cast(%s as %s)", v, to.DuckDB()), nil
}
func TryCast(s Session, v Value, to Type) (Value, error)              { return Cast(s, v, to) }
func Implicit(s Session, v Value, to Kind) (Value, error)             { return Cast(s, v, to.Type()) }
func (c *Call) Coerce(kinds ...Kind) error                            { return errDraft }
func Wider(a, b Type) (Type, bool)                                    { return a, true }
func Unify(s Session, values ...Value) ([]Value, error)               { return values, nil }
func Operator(s Session, op string, left, right Value) (Value, error) { return left, errDraft }
func Unary(s Session, op string, v Value) (Value, error)              { return v, errDraft }
func Comparable(s Session, left, right Value) (Value, Value, error)   { return left, right, nil }
func In(s Session, v Value, list []Value) (Value, error)              { return v, errDraft }
func Case(s Session, conditions, results []Value) (Value, error)      { return Value{}, errDraft }
func Literal(s Session, kind Kind, text string) (Value, error)        { return Value{}, errDraft }
func NumberLiteral(text string) (Value, error)                        { return Value{}, errDraft }
func Wall(s Session, timestamp Value) string                          { return timestamp.SQL }
func Instant(s Session, wall string) Value                            { return Value{} }
func FromRows(t rows.Type) Type                                       { return Type{} }
func (t Type) Rows() rows.Type                                        { return rows.Type{} }
func Column(s Session, sql string, stored rows.Column) Value          { return Value{} }
func Divide(s Session, a, b Value, result Type) Value                 { return a }

// ParseDate reads text as a cast does, and returns days since 1970.
func ParseDate(text []byte) (days int32, ok bool) { return 0, false }

// ParseTimestamp reads text as a cast does, and returns microseconds since 1970.
func ParseTimestamp(text []byte, zone *time.Location) (micros int64, ok bool) { return 0, false }

// ParseZone reads a zone as Java does: an offset, a region or a short name.
func ParseZone(name string) (zone *time.Location, ok bool) { return nil, false }

// FromWall returns the instant at which zone's clocks show wall, as Java resolves gaps and overlaps. Both are in microseconds.
func FromWall(wall int64, zone *time.Location) int64 { return wall }

// ToWall is the inverse of FromWall.
func ToWall(instant int64, zone *time.Location) int64 { return instant }

// AppendFloat appends Java's text of a float (bits 32) or double (bits 64).
func AppendFloat(dst []byte, f float64, bits int) []byte { return dst }

// ParseFloat reads text as a cast to float (bits 32) or double (bits 64) does.
func ParseFloat(text []byte, bits int) (f float64, ok bool) { return 0, false }
