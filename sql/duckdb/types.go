package duckdb

import (
	duck "github.com/duckdb/duckdb-go-bindings"

	"github.com/etl-run/etl/internal/rows"
)

// plainTypes are the kinds that need nothing but a type ID.
var plainTypes = map[rows.Kind]duck.Type{
	rows.Text: duck.TypeVarchar, rows.Bool: duck.TypeBoolean, rows.Binary: duck.TypeBlob, rows.UUID: duck.TypeUUID,
	rows.Int8: duck.TypeTinyInt, rows.Int16: duck.TypeSmallInt, rows.Int32: duck.TypeInteger, rows.Int64: duck.TypeBigInt,
	rows.Uint8: duck.TypeUTinyInt, rows.Uint16: duck.TypeUSmallInt, rows.Uint32: duck.TypeUInteger, rows.Uint64: duck.TypeUBigInt,
	rows.Float32: duck.TypeFloat, rows.Float64: duck.TypeDouble,
	rows.Date: duck.TypeDate, rows.Time: duck.TypeTime, rows.Interval: duck.TypeInterval,
	rows.Timestamp: duck.TypeTimestamp, rows.TimestampNS: duck.TypeTimestampNS, rows.TimestampTZ: duck.TypeTimestampTZ,
}

const jsonAlias = "JSON"

// logicalType returns t as a DuckDB type, for the caller to destroy. Numeric is text.
func logicalType(t rows.Type) duck.LogicalType {
	fields := t.Fields
	if t.Kind == rows.Map {
		fields = t.Element().Fields
	}
	children := make([]duck.LogicalType, len(fields))
	for i, field := range fields {
		children[i] = logicalType(field.Type)
		defer duck.DestroyLogicalType(&children[i])
	}
	switch t.Kind {
	case rows.Decimal:
		return duck.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	case rows.Numeric:
		return duck.CreateLogicalType(duck.TypeVarchar)
	case rows.JSON:
		json := duck.CreateLogicalType(duck.TypeVarchar)
		duck.LogicalTypeSetAlias(json, jsonAlias)
		return json
	case rows.List:
		return duck.CreateListType(children[0])
	case rows.Map:
		return duck.CreateMapType(children[0], children[1])
	case rows.Struct:
		return duck.CreateStructType(children, fields.Names())
	default:
		return duck.CreateLogicalType(plainTypes[t.Kind])
	}
}

// typeMapper finds the types in which DuckDB's values leave the engine.
type typeMapper struct {
	// needsCast is set once a type was met that has to be cast to its stand-in.
	needsCast bool
}

// rowType maps and destroys logical.
func (m *typeMapper) rowType(logical duck.LogicalType) rows.Type {
	defer duck.DestroyLogicalType(&logical)
	id := duck.GetTypeId(logical)
	switch id {
	case duck.TypeVarchar:
		if duck.LogicalTypeGetAlias(logical) == jsonAlias {
			return rows.Of(rows.JSON)
		}
	case duck.TypeDecimal:
		return rows.DecimalOf(int(duck.DecimalWidth(logical)), int(duck.DecimalScale(logical)))
	case duck.TypeList:
		return rows.ListOf(m.rowType(duck.ListTypeChildType(logical)))
	case duck.TypeMap:
		return rows.MapOf(m.rowType(duck.MapTypeKeyType(logical)), m.rowType(duck.MapTypeValueType(logical)))
	case duck.TypeStruct:
		fields := make(rows.Schema, duck.StructTypeChildCount(logical))
		for i := range fields {
			fields[i].Name = duck.StructTypeChildName(logical, duck.IdxT(i))
			fields[i].Type = m.rowType(duck.StructTypeChildType(logical, duck.IdxT(i)))
		}
		if len(fields) > 0 && fields[0].Name != "" {
			return rows.StructOf(fields)
		}
	}
	for kind, plain := range plainTypes {
		if plain == id {
			return rows.Of(kind)
		}
	}
	m.needsCast = true
	return m.standIn(id, logical)
}

func (m *typeMapper) standIn(id duck.Type, logical duck.LogicalType) rows.Type {
	switch id {
	case duck.TypeHugeInt, duck.TypeUHugeInt:
		// The sum of integers. Left alone, DuckDB writes it to Parquet as a double.
		return rows.DecimalOf(rows.MaxPrecision, 0)
	case duck.TypeTimestampS, duck.TypeTimestampMS:
		return rows.Of(rows.Timestamp)
	case duck.TypeArray:
		return rows.ListOf(m.rowType(duck.ArrayTypeChildType(logical)))
	case duck.TypeVariant:
		return rows.Of(rows.JSON)
	default:
		return rows.Of(rows.Text)
	}
}

// The layouts of DuckDB's vectors.
type (
	// stringEntry holds up to inlineLength bytes in place. For a longer value
	// it holds the first four, and then a pointer to all of them.
	stringEntry struct {
		length uint32
		inline [inlineLength]byte
	}
	listEntry struct{ offset, length uint64 }
	hugeInt   struct{ low, high uint64 }
	interval  struct {
		months, days int32
		micros       int64
	}
)

const (
	inlineLength = 12
	// uuidFlip is the bit that DuckDB inverts so that UUIDs sort as signed integers.
	uuidFlip = 1 << 63
)

// The most digits of a decimal that DuckDB stores in 16, 32 and 64 bits.
const (
	digits16 = 4
	digits32 = 9
	digits64 = 18
)
