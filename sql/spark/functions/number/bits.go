package number

import (
	"bytes"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func widthOf(t expr.Type) int { return 8 << (t.Kind - expr.Byte) }

// bitCount counts in 64 bits, whatever the argument's type.
func bitCount(call *expr.Call) (expr.Value, error) {
	x := call.Args[0]
	if x.Type.Kind > expr.Long {
		return x, fmt.Errorf("needs a whole number or a boolean, not %s", x.Type)
	}
	return expr.Of(intType, "cast(bit_count(cast(%s as bigint)) as integer)", x), nil
}

// whole casts the first argument to int, unless it has one of the integral kinds from narrowest on.
func whole(call *expr.Call, narrowest expr.Kind) error {
	if t := call.Args[0].Type; t.IsIntegral() && t.Kind >= narrowest {
		return nil
	}
	return call.Coerce(expr.Int)
}

func bitGet(call *expr.Call) (expr.Value, error) {
	if t := call.Args[0].Type; !t.IsIntegral() && t.Kind != expr.Null {
		return expr.Value{}, fmt.Errorf("needs a whole number, not %s", t)
	}
	if err := whole(call, expr.Byte); err != nil {
		return expr.Value{}, err
	}
	last := strconv.Itoa(widthOf(call.Args[0].Type) - 1)
	return expr.Native(expr.Byte.Type(), "(case when %[1]s is not null and %[2]s not between 0 and "+last+" then error('"+call.Name+
		": the position has to be from 0 to "+last+"') else cast((%[1]s >> %[2]s) & 1 as tinyint) end)")(call)
}

// shift takes the distance modulo the width, and drops the bits that leave it.
func shift(call *expr.Call) (expr.Value, error) {
	if err := whole(call, expr.Int); err != nil {
		return expr.Value{}, err
	}
	x, width := call.Args[0], widthOf(call.Args[0].Type)
	distance := expr.Of(intType, "(%s & %d)", call.Args[1], width-1)
	if call.Name == "shiftright" {
		return expr.Of(x.Type, "(%s >> %s)", x, distance), nil
	}
	mask, signBit := uint64(math.MaxUint64)>>(64-width), uint64(1)<<(width-1)
	moved := expr.Of(x.Type, "((cast(%s as hugeint) & %d) >> %s)", x, mask, distance)
	if call.Name == "shiftleft" {
		moved = expr.Of(x.Type, "((cast(%s as hugeint) * (cast(1 as hugeint) << %s)) & %d)", x, distance, mask)
	}
	return expr.Of(x.Type, "cast(xor(%s, %d) - %d as %s)", moved, signBit, signBit, x.Type.DuckDB()), nil
}

// convert works in 64 bits without a sign, unless the new base is negative.
func convert(call *expr.Call) (expr.Value, error) {
	return rowwise.Function{Name: call.Name, Result: expr.String.Type(), Start: rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		text, from, to := bytes.Trim(row.Bytes(0), " "), row.Int(1), row.Int(2)
		base := max(to, -to)
		if len(text) == 0 || min(from, base) < 2 || max(from, base) > 36 {
			out.Null()
			return nil
		}
		text, negative := bytes.CutPrefix(text, []byte("-"))
		n := leadingNumber(text, uint64(from))
		switch highBit := n > math.MaxInt64; {
		case to < 0 && highBit:
			n, negative = -n, true
		case to > 0 && negative && highBit:
			n = math.MaxUint64
		case to > 0 && negative:
			n = -n
		}
		result := row.Scratch[:0]
		if to < 0 && negative {
			result = append(result, '-')
		}
		result = strconv.AppendUint(result, n, base)
		for i, c := range result {
			if c >= 'a' {
				result[i] -= 'a' - 'A'
			}
		}
		out.Bytes(result)
		row.Scratch = result
		return nil
	})}.Call(call, call.Args...), nil
}

// leadingNumber reads digits up to the first that the base lacks. It sticks at the largest number.
func leadingNumber(text []byte, base uint64) (n uint64) {
	for _, c := range text {
		digit := uint64(c - '0')
		if digit > 9 {
			digit = uint64(c|0x20-'a') + 10
		}
		if digit >= base {
			break
		}
		high, low := bits.Mul64(n, base)
		if n = low + digit; high != 0 || n < low {
			return math.MaxUint64
		}
	}
	return n
}
