package rows

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
)

// kindNames adds what Postgres, MySQL and Spark call the kinds to their own names.
var kindNames = func() map[string]Kind {
	names := map[string]Kind{
		"text": Text, "string": Text, "char": Text, "character": Text, "character varying": Text,
		"bool": Bool, "byte": Int8, "short": Int16, "int2": Int16, "int": Int32, "int4": Int32, "long": Int64, "int8": Int64,
		"real": Float32, "float4": Float32, "float8": Float64, "double precision": Float64,
		"binary": Binary, "varbinary": Binary, "bytea": Binary, "jsonb": JSON,
		"datetime": Timestamp, "timestamp_ntz": Timestamp, "timestamp_ltz": TimestampTZ, "array": List,
	}
	for kind := range kinds {
		names[Kind(kind).String()] = Kind(kind)
	}
	return names
}()

// typeToken is a quoted name, a word or any other single character.
var typeToken = lazy.Regexp("\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`|[\\pL\\pM\\pN_$]+|\\S")

// ParseType reads a type as DuckDB, Postgres or Spark spells it: "bigint",
// "decimal(12,2)", "timestamp(3) with time zone", "text[]", "array<string>".
func ParseType(text string) (Type, error) {
	r := typeReader{tokens: typeToken().FindAllString(text, -1)}
	t := r.readType()
	return t, r.finish()
}

// ParseSchema reads names and types: `id bigint, "unit price" decimal(12,2)`.
func ParseSchema(text string) (Schema, error) {
	r := typeReader{tokens: typeToken().FindAllString(text, -1)}
	schema := r.readColumns()
	return schema, r.finish()
}

// typeReader keeps the first error, after which it has no more tokens.
type typeReader struct {
	tokens []string
	err    error
	// depth counts the types that are open.
	depth int
}

const maxTypeDepth = 100

var errTypeDepth = fmt.Errorf("the type is nested more than %d levels deep; use json for such values", maxTypeDepth)

// levels counts the nested types around the innermost of t.
func levels(t Type) (most int) {
	for _, field := range t.Fields {
		most = max(most, 1+levels(field.Type))
	}
	return most
}

func (r *typeReader) fail(err error) {
	if r.err == nil {
		r.tokens, r.err = nil, err
	}
}

func (r *typeReader) unexpected(wanted string) {
	if len(r.tokens) == 0 {
		r.fail(fmt.Errorf("expected %s at the end", wanted))
	} else {
		r.fail(fmt.Errorf("expected %s, found %q", wanted, r.tokens[0]))
	}
}

func (r *typeReader) finish() error {
	if len(r.tokens) > 0 {
		r.unexpected("nothing more after the type")
	}
	return r.err
}

// skip takes words if they all come next.
func (r *typeReader) skip(words ...string) bool {
	for i, word := range words {
		if i >= len(r.tokens) || !strings.EqualFold(r.tokens[i], word) {
			return false
		}
	}
	r.tokens = r.tokens[len(words):]
	return true
}

func (r *typeReader) expect(token string) {
	if !r.skip(token) {
		r.unexpected(strconv.Quote(token))
	}
}

func (r *typeReader) next(wanted string) string {
	if len(r.tokens) == 0 || len(r.tokens[0]) == 1 && strings.ContainsAny(r.tokens[0], "(),<>[]:\"`") {
		r.unexpected(wanted)
		return ""
	}
	token := r.tokens[0]
	r.tokens = r.tokens[1:]
	return token
}

func (r *typeReader) readColumns() (schema Schema) {
	for more := true; more; more = r.skip(",") {
		name := r.next("a column name")
		if r.err != nil {
			return nil
		}
		if quote := name[:1]; quote == `"` || quote == "`" {
			name = strings.ReplaceAll(name[1:len(name)-1], quote+quote, quote)
		}
		r.skip(":")
		if schema = append(schema, Column{Name: name, Type: r.readType()}); r.err != nil {
			if r.depth == 0 || !errors.Is(r.err, errTypeDepth) {
				r.err = fmt.Errorf("column %q: %w", name, r.err)
			}
			return nil
		}
	}
	if err := schema.Distinct(); err != nil {
		r.fail(err)
	}
	return schema
}

func (r *typeReader) readType() Type {
	name := strings.ToLower(r.next("a type"))
	if name == "double" && r.skip("precision") {
		name += " precision"
	} else if name == "character" && r.skip("varying") {
		name += " varying"
	}
	var t Type
	switch kind, known := kindNames[name]; {
	case name == "hugeint":
		t = DecimalOf(MaxPrecision, 0)
	case !known:
		r.fail(fmt.Errorf("unknown type %q; use one such as text, bigint, decimal(12,2), double, boolean, date or timestamp, and put a name with spaces in double quotes", name))
	case kind.IsNested():
		t = r.readNested(kind)
	default:
		t = r.readScalar(kind)
	}
	for r.skip("[", "]") {
		if t = ListOf(t); r.depth+levels(t) > maxTypeDepth {
			r.fail(errTypeDepth)
		}
	}
	return t
}

func (r *typeReader) readNested(kind Kind) Type {
	if r.depth++; r.depth > maxTypeDepth {
		r.fail(errTypeDepth)
	}
	defer func() { r.depth-- }()
	closing := ">"
	if !r.skip("<") {
		r.expect("(")
		closing = ")"
	}
	defer r.expect(closing)
	switch kind {
	case List:
		return ListOf(r.readType())
	case Map:
		key := r.readType()
		r.expect(",")
		return MapOf(key, r.readType())
	default:
		return StructOf(r.readColumns())
	}
}

func (r *typeReader) readSizes() (sizes []int) {
	if !r.skip("(") {
		return nil
	}
	defer r.expect(")")
	for more := true; more; more = r.skip(",") {
		token := r.next("a number")
		size, err := strconv.Atoi(token)
		if err != nil {
			r.fail(fmt.Errorf("expected a number, found %q", token))
		}
		sizes = append(sizes, size)
	}
	return sizes
}

func (r *typeReader) readScalar(kind Kind) Type {
	sizes := r.readSizes()
	if kind == Timestamp && r.skip("with", "time", "zone") {
		kind = TimestampTZ
	} else if kind == Timestamp || kind == Time {
		r.skip("without", "time", "zone")
	}
	switch {
	case len(sizes) == 0 && kind == Decimal:
		return DecimalOf(18, 3) // as in DuckDB
	case len(sizes) == 0, len(sizes) == 1 && (kind == Text || kind == Binary):
	case len(sizes) <= 2 && (kind == Decimal || kind == Numeric):
		precision, scale := sizes[0], append(sizes, 0)[1]
		if precision < 1 || scale > precision {
			r.fail(errors.New("a decimal's precision counts all its digits, so it is at least 1 and at least the scale"))
		}
		if precision > MaxPrecision {
			return Of(Numeric)
		}
		return DecimalOf(precision, scale)
	case len(sizes) == 1 && sizes[0] <= 6 && (kind == Time || kind == Timestamp || kind == TimestampTZ):
		if sizes[0] < 6 {
			return Type{Kind: kind, Tick: powersOfTen[6-sizes[0]]}
		}
	case len(sizes) == 1 && sizes[0] <= 9 && kind == Timestamp:
		return Of(TimestampNS)
	default:
		r.fail(fmt.Errorf("%s cannot have the size %v", kind, sizes))
	}
	return Of(kind)
}
