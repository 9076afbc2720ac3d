package json

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

// addInteger adds n to a column of integers, and reports whether it fits.
func addInteger(out *rows.Builder, n int64) bool {
	switch out.Width() {
	case 1:
		out.Int8(int8(n))
	case 2:
		out.Int16(int16(n))
	case 4:
		out.Int32(int32(n))
	default:
		out.Int64(n)
	}
	spare := 64 - 8*out.Width()
	return n<<spare>>spare == n
}

func addFloat(out *rows.Builder, v float64) {
	if out.Width() == 4 {
		out.Float32(float32(v))
	} else {
		out.Float64(v)
	}
}

// addDecimal adds a number, rounded half up and with its commas ignored, and reports whether it is one and fits.
func addDecimal(out *rows.Builder, t expr.Type, text []byte) bool {
	var buffer [64]byte
	digits, point, negative := buffer[:0], -1, len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		text = text[1:]
	}
	var exponent int64
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(text[i+1:]), 10, 16); err != nil {
			return false
		}
		text = text[:i]
	}
	for _, c := range text {
		switch {
		case isDigit(c):
			digits = append(digits, c-'0')
		case c == '.' && point < 0:
			point = len(digits)
		case c != ',':
			return false
		}
	}
	if point < 0 {
		point = len(digits)
	}
	significant := bytes.TrimLeft(digits, "\x00")
	kept := point + int(exponent) + t.Scale - (len(digits) - len(significant))
	var n decimal128.Num
	if len(significant) > 0 && kept >= 0 {
		if kept > t.Precision {
			return false
		}
		for _, digit := range significant[:min(kept, len(significant))] {
			n = n.IncreaseScaleBy(1).Add(decimal128.FromU64(uint64(digit)))
		}
		if kept >= len(significant) {
			n = n.IncreaseScaleBy(int32(kept - len(significant)))
		} else if significant[kept] >= 5 {
			n = n.Add(decimal128.FromU64(1))
		}
	}
	if negative {
		n = n.Negate()
	}
	out.Decimal(n)
	return len(digits) > 0 && n.FitsInPrecision(int32(t.Precision))
}
