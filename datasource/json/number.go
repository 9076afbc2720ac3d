package json

import (
	"sync"

	"github.com/etl-run/etl/internal/rows"
)

const (
	// Numbers of so many digits always fit a double, and an int64.
	doubleDigits = 15
	int64Digits  = 18
)

// extent is what it takes to hold some numbers exactly.
type extent struct {
	whole, scale           int // the most digits before and after the point, of those without an exponent
	exponent               bool
	overInt64, overFloat64 bool
}

// add takes a valid JSON number.
func (e *extent) add(text []byte) {
	digits := text
	if text[0] == '-' {
		digits = text[1:]
	}
	whole, scale, exponent := len(digits), 0, false
	for i, c := range digits {
		if c == '.' {
			whole, scale = i, len(digits)-i-1
		} else if c > '9' {
			exponent = true
		}
	}
	if exponent || whole+scale > doubleDigits {
		e.overFloat64 = e.overFloat64 || !isFloat64(text)
		e.overInt64 = e.overInt64 || whole > int64Digits && !isInt64(text)
	}
	if exponent {
		e.exponent = true
		return
	}
	if digits[0] == '0' {
		whole = 0
	}
	e.whole, e.scale = max(e.whole, whole), max(e.scale, scale)
}

var isInt64, isFloat64 = fits(rows.Int64), fits(rows.Float64)

// fits asks the parser that will read the values, so that the two cannot disagree.
func fits(kind rows.Kind) func(text []byte) bool {
	parse := rows.NewParser(rows.Of(kind), nil)
	builders := sync.Pool{New: func() any { return rows.NewBuilder(rows.Of(kind)) }}
	return func(text []byte) bool {
		scratch := builders.Get().(*rows.Builder)
		defer builders.Put(scratch)
		scratch.Truncate(0)
		return parse(scratch, text) == nil
	}
}

func (e *extent) merge(other extent) {
	*e = extent{
		whole: max(e.whole, other.whole), scale: max(e.scale, other.scale), exponent: e.exponent || other.exponent,
		overInt64: e.overInt64 || other.overInt64, overFloat64: e.overFloat64 || other.overFloat64,
	}
}

func (e *extent) rowType() rows.Type {
	switch digits := e.whole + e.scale; {
	case e.exponent && !e.overFloat64:
		return rows.Of(rows.Float64)
	case e.exponent:
		return rows.Of(rows.Numeric)
	case e.scale == 0 && !e.overInt64:
		return rows.Of(rows.Int64)
	case digits <= int64Digits:
		return rows.DecimalOf(int64Digits, e.scale)
	case digits <= rows.MaxPrecision:
		return rows.DecimalOf(rows.MaxPrecision, e.scale)
	default:
		return rows.Of(rows.Numeric)
	}
}
