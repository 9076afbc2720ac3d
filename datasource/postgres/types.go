package postgres

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/internal/rows"
)

// firstUserOID is above every type and function whose OID is the same on all servers.
const firstUserOID = 10000

// typeRef is a type as the server refers to it. The modifier is -1 or, say, the n of varchar(n).
type typeRef struct {
	oid      uint32
	modifier int32
}

// pgType is how the values of a type travel. A domain is its base type.
type pgType struct {
	typeRef
	rows rows.Type
	// asText marks a type whose binary form we do not know. The server casts it to and from text.
	asText bool
	// portable says that another server reads the binary form as the same value.
	portable bool
	// element and elementOID, which may be a domain's, are set for an array.
	element    *pgType
	elementOID uint32
}

// binaryKinds are the types that have a codec, besides enums and arrays.
var binaryKinds = map[uint32]rows.Kind{
	pgtype.BoolOID: rows.Bool, pgtype.Int2OID: rows.Int16, pgtype.Int4OID: rows.Int32, pgtype.Int8OID: rows.Int64,
	pgtype.OIDOID: rows.Uint32, pgtype.Float4OID: rows.Float32, pgtype.Float8OID: rows.Float64, pgtype.NumericOID: rows.Numeric,
	pgtype.TextOID: rows.Text, pgtype.VarcharOID: rows.Text, pgtype.BPCharOID: rows.Text, pgtype.NameOID: rows.Text,
	pgtype.ByteaOID: rows.Binary, pgtype.UUIDOID: rows.UUID, pgtype.JSONOID: rows.JSON, pgtype.JSONBOID: rows.JSON,
	pgtype.DateOID: rows.Date, pgtype.TimeOID: rows.Time, pgtype.TimestampOID: rows.Timestamp,
	pgtype.TimestamptzOID: rows.TimestampTZ, pgtype.IntervalOID: rows.Interval,
}

// modifierBias is added to the modifiers of numeric and of the text types.
const modifierBias = 4

func scalarType(ref typeRef, kind rows.Kind) *pgType {
	t := &pgType{typeRef: ref, rows: rows.Of(kind), portable: true}
	if ref.modifier < 0 {
		return t
	}
	switch kind {
	case rows.Numeric:
		// The scale may be negative or exceed the precision, which a Decimal's may not.
		precision, scale := int(ref.modifier-modifierBias)>>16, ref.numericScale()
		if digits := max(precision-min(scale, 0), scale); digits <= rows.MaxPrecision {
			t.rows = rows.DecimalOf(digits, max(scale, 0))
		}
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		if ref.modifier < 6 {
			t.rows.Tick = int64(powersOfTen[6-ref.modifier])
		}
	}
	return t
}

// numericScale returns the s of numeric(p,s), which is held in 11 signed bits.
func (r typeRef) numericScale() int {
	if r.modifier < 0 {
		return maxNumericScale
	}
	return int((r.modifier-modifierBias)&0x7ff^0x400) - 0x400
}

// isPlainText reports whether the binary form is the text itself, as for an enum.
func (t *pgType) isPlainText() bool { return t.rows.Kind == rows.Text && !t.asText }

// forwardsTo reports whether a column of type to takes our binary form and keeps it as it is.
func (t *pgType) forwardsTo(to *pgType) bool {
	if t.isPlainText() && to.isPlainText() && to.modifier < 0 {
		return true
	}
	return t.portable && t.typeRef == to.typeRef
}

var columnTypes = map[rows.Kind]string{
	rows.Text: "text", rows.Bool: "boolean", rows.Int8: "smallint", rows.Int16: "smallint", rows.Int32: "integer",
	rows.Int64: "bigint", rows.Uint8: "smallint", rows.Uint16: "integer", rows.Uint32: "bigint", rows.Uint64: "numeric(20,0)",
	rows.Float32: "real", rows.Float64: "double precision", rows.Numeric: "numeric", rows.Binary: "bytea", rows.UUID: "uuid",
	rows.Date: "date", rows.Time: "time", rows.Timestamp: "timestamp", rows.TimestampNS: "timestamp",
	rows.TimestampTZ: "timestamptz", rows.Interval: "interval",
}

func columnType(t rows.Type, key bool) (string, error) {
	switch {
	case columnTypes[t.Kind] != "":
		return columnTypes[t.Kind], nil
	case t.Kind == rows.Decimal && t.Precision == rows.MaxPrecision:
		// That is a sum, or a number that had no limit, and the next run's may have another scale.
		return "numeric", nil
	case t.Kind == rows.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale), nil
	case t.Kind == rows.List && t.Element().Fields == nil:
		element, err := columnType(t.Element(), key)
		return element + "[]", err
	case key:
		return "jsonb", nil // json cannot be compared
	default:
		return "json", nil // jsonb would reorder keys, drop repeated ones and refuse \u0000
	}
}
