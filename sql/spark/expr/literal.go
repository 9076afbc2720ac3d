package expr

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// Literal returns date'text', timestamp'text', X'text' or, for any kind of
// interval, the one that text spells after the word INTERVAL.
func Literal(s Session, kind Kind, text string) (Value, error) {
	switch kind {
	case Date, Timestamp:
		if v := convert(s, Text(text), kind.Type()); v.SQL != NullOf(v.Type).SQL {
			return v, nil
		}
	case Binary:
		if data, err := hex.DecodeString(strings.Repeat("0", len(text)%2) + text); err == nil {
			return derived(Of(Binary.Type(), "unhex('%x')", data)), nil
		}
	default:
		return intervalLiteral(text)
	}
	return Value{}, fmt.Errorf("%q is not a valid %s literal", text, kind)
}

var numberSuffixes = map[string]Kind{"y": Byte, "s": Short, "l": Long, "bd": Decimal, "f": Float, "d": Double}

// NumberLiteral returns a number as it is written, with its sign and suffix.
func NumberLiteral(text string) (Value, error) {
	lower := strings.ToLower(text)
	digits := strings.TrimRight(lower, "ysldbf")
	kind, suffixed := numberSuffixes[lower[len(digits):]]
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case suffixed:
	case strings.Contains(digits, "e"):
		kind = Double
	case err != nil:
		kind = Decimal
	case int64(int32(n)) == n:
		kind = Int
	default:
		kind = Long
	}
	t := kind.Type()
	switch kind {
	case Decimal:
		d, ok := splitDecimal([]byte(digits))
		scale := len(d.fraction) - d.exponent
		precision := max(len(bytes.TrimLeft(append(bytes.Clone(d.whole), d.fraction...), "0")), 1)
		if t = DecimalOf(max(precision, scale, precision-scale), max(scale, 0)); !ok || t.Precision > rows.MaxPrecision {
			return Value{}, fmt.Errorf("%s has more than the %d digits of a decimal", text, rows.MaxPrecision)
		}
		unscaled, _ := ParseDecimal([]byte(digits), t)
		digits, err = unscaled.ToString(int32(t.Scale)), nil
	case Float, Double:
		_, err = strconv.ParseFloat(digits, bitsOf(t))
	default:
		_, err = strconv.ParseInt(digits, 10, bitsOf(t))
		digits = strconv.FormatInt(n, 10)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%s does not fit the type %s", text, t)
	}
	v := constant(t, digits)
	v.Literal = &digits
	return v, nil
}
