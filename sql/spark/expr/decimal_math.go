package expr

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/etl-run/etl/internal/rows"
)

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

var bigPowersOfTen = sync.OnceValue(func() []*big.Int {
	powers := []*big.Int{big.NewInt(1)}
	for i := range 4 * rows.MaxPrecision {
		powers = append(powers, new(big.Int).Mul(powers[i], big.NewInt(10)))
	}
	return powers
})

// scaled multiplies or divides in Go. DuckDB has no room for the digits in between, and rounds a quotient half to even.
func scaled(s Session, name string, a, b Value, result Type) Value {
	// Only the scales matter, so that few variants are registered.
	a.Type = DecimalOf(rows.MaxPrecision, a.Type.Scale)
	b.Type = DecimalOf(rows.MaxPrecision, b.Type.Scale)
	divide, shift := name == "divide", result.Scale-a.Type.Scale-b.Type.Scale
	if divide {
		shift += 2 * b.Type.Scale
	}
	return kernel{name, "", result, func(columns []arrow.Array) rowFunc {
		left, right := rows.Fixed[decimal128.Num](columns[0]), rows.Fixed[decimal128.Num](columns[1])
		r := &ratio{divide: divide, shift: shift}
		return func(out *rows.Builder, row int) {
			n, ok := r.of(left[row].Abs(), right[row].Abs())
			ok = ok && n.FitsInPrecision(int32(result.Precision))
			if left[row].Sign() != right[row].Sign() {
				n = n.Negate()
			}
			add(out, (*rows.Builder).Decimal, n, ok)
		}
	}}.call(s, a, b)
}

// ratio computes a product or quotient times ten to the shift, rounded half up.
type ratio struct {
	divide                            bool
	shift                             int
	x, y, top, bottom, quotient, rest big.Int
}

func (r *ratio) of(a, b decimal128.Num) (decimal128.Num, bool) {
	if r.divide && b.Sign() == 0 {
		return b, false
	}
	if power := max(r.shift, -r.shift); a.HighBits() == 0 && b.HighBits() == 0 && power < len(powersOfTen) && r.divide == (r.shift >= 0) {
		factor, divisor := b.LowBits(), powersOfTen[power]
		if r.divide {
			factor, divisor = divisor, factor
		}
		// Below 37 digits, rounding to 38 first makes no difference.
		if high, low := bits.Mul64(a.LowBits(), factor); high < 1<<55 {
			quotient, rest := bits.Div64(high%divisor, low, divisor)
			n := decimal128.New(int64(high/divisor), quotient)
			if rest >= divisor-rest {
				n = n.Add(decimal128.FromU64(1))
			}
			return n, true
		}
	}
	return r.ofLarge(a, b)
}

func (r *ratio) ofLarge(a, b decimal128.Num) (decimal128.Num, bool) {
	powers := bigPowersOfTen()
	setBig(&r.x, a)
	setBig(&r.y, b)
	if r.divide {
		r.top.Mul(&r.x, powers[max(r.shift, 0)])
		r.bottom.Mul(&r.y, powers[max(-r.shift, 0)])
	} else {
		r.top.Mul(&r.x, &r.y)
		r.bottom.Set(powers[-r.shift])
	}
	r.quotient.QuoRem(&r.top, &r.bottom, &r.rest)
	if r.quotient.Cmp(powers[rows.MaxPrecision]) >= 0 {
		return decimal128.Num{}, false
	}
	var bytes [16]byte
	r.quotient.FillBytes(bytes[:])
	n := decimal128.New(int64(binary.BigEndian.Uint64(bytes[:])), binary.BigEndian.Uint64(bytes[8:]))

	// Spark rounds to 38 digits and then to the scale, so what is within half a 38th digit of a half goes up too.
	spare := rows.MaxPrecision
	for n.Sign() > 0 && spare > 0 && !n.Less(decimal128.GetScaleMultiplier(rows.MaxPrecision-spare)) {
		spare--
	}
	short := r.x.Sub(&r.bottom, r.x.Lsh(&r.rest, 1))
	if short.Sign() <= 0 || spare > 0 && r.y.Mul(short, powers[spare]).Cmp(&r.bottom) <= 0 {
		n = n.Add(decimal128.FromU64(1))
	}
	return n, true
}

func setBig(z *big.Int, n decimal128.Num) {
	var bytes [16]byte
	binary.BigEndian.PutUint64(bytes[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(bytes[8:], n.LowBits())
	z.SetBytes(bytes[:])
}
