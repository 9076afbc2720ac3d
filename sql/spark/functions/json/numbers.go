package json

import (
	"bytes"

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

// addDecimal adds a number, whose commas are ignored, and reports whether it is one and fits.
func addDecimal(out *rows.Builder, t expr.Type, text []byte) bool {
	if bytes.IndexByte(text, ',') >= 0 {
		text = bytes.ReplaceAll(text, []byte(","), nil)
	}
	n, ok := expr.ParseDecimal(text, t)
	out.Decimal(n)
	return ok && text[0] > ' ' && text[len(text)-1] > ' ' // Only a cast trims.
}
