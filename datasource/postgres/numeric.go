package postgres

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/etl-run/etl/internal/rows"
)

// A numeric is four 16-bit words (count of digits, weight, sign, shown scale)
// and then its digits in base 10000. The first digit counts 10000^weight.
const (
	numericHeader   = 8
	numericBase     = 10000
	maxNumericScale = 0x3fff

	signNegative    = 0x4000
	signNaN         = 0xc000
	signInfinity    = 0xd000
	signNegInfinity = 0xf000
)

var specialNumerics = map[uint16]string{signNaN: "NaN", signInfinity: "Infinity", signNegInfinity: "-Infinity"}

var powersOfTen = func() (powers [19]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

var be = binary.BigEndian

// addDecimal adds the numeric v, which the server has already fitted to precision and scale.
func addDecimal(b *rows.Builder, v []byte, precision, scale int) error {
	sign := be.Uint16(v[4:])
	if sign > signNegative {
		return fmt.Errorf("%s does not fit decimal(%d,%d); cast the column to plain numeric, or use nullif(column, 'NaN')", specialNumerics[sign], precision, scale)
	}
	// Each digit counts 10^exponent units. Only the last can be below one unit, and it ends in zeros.
	exponent := 4*int(int16(be.Uint16(v[2:]))) + scale
	if count := (len(v) - numericHeader) / 2; count > 0 && (exponent >= precision || exponent-4*(count-1) <= -4) {
		return errMalformed
	}
	if precision < len(powersOfTen) {
		var sum uint64
		for v = v[numericHeader:]; len(v) >= 2; v, exponent = v[2:], exponent-4 {
			if digit := be.Uint16(v); exponent >= 0 {
				sum += uint64(digit) * powersOfTen[exponent]
			} else {
				sum += uint64(digit / uint16(powersOfTen[-exponent]))
			}
		}
		if sign == signNegative {
			sum = -sum
		}
		b.Decimal64(int64(sum))
		return nil
	}
	var sum decimal128.Num
	for v = v[numericHeader:]; len(v) >= 2; v, exponent = v[2:], exponent-4 {
		digit := uint64(be.Uint16(v)) / powersOfTen[max(-exponent, 0)]
		sum = sum.Add(decimal128.FromU64(digit).Mul(decimal128.GetScaleMultiplier(max(exponent, 0))))
	}
	if sign == signNegative {
		sum = sum.Negate()
	}
	b.Decimal(sum)
	return nil
}

// appendNumericText spells the numeric v as the server would.
func appendNumericText(dst, v []byte) []byte {
	count, weight, sign, scale := int(be.Uint16(v)), int(int16(be.Uint16(v[2:]))), be.Uint16(v[4:]), int(be.Uint16(v[6:]))
	if sign > signNegative {
		return append(dst, specialNumerics[sign]...)
	}
	if sign == signNegative {
		dst = append(dst, '-')
	}
	appendDigit := func(i int) {
		var d uint16
		if 0 <= i && i < count {
			d = be.Uint16(v[numericHeader+2*i:])
		}
		dst = append(dst, byte('0'+d/1000), byte('0'+d/100%10), byte('0'+d/10%10), byte('0'+d%10))
	}
	start := len(dst)
	for i := 0; i <= weight; i++ {
		appendDigit(i)
	}
	if dst = append(dst[:start], bytes.TrimLeft(dst[start:], "0")...); len(dst) == start {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		appendDigit(i)
	}
	return dst[:end]
}

func appendNumericHeader(dst []byte, count, weight int, sign uint16, scale int) []byte {
	dst = be.AppendUint32(dst, uint32(numericHeader+2*count))
	return be.AppendUint64(dst, uint64(count)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

// appendDecimal appends unscaled/10^scale as a numeric field.
func appendDecimal(dst []byte, unscaled decimal128.Num, scale int) []byte {
	var sign uint16
	if unscaled.HighBits() < 0 {
		sign, unscaled = signNegative, unscaled.Negate()
	}
	high, low := uint64(unscaled.HighBits()), unscaled.LowBits()
	var digits [11]uint16 // the least first
	count, padding := 0, -scale&3
	if high == 0 && low < 1e16 {
		low *= powersOfTen[padding]
	} else {
		for unit := powersOfTen[4-padding]; count == 0 || high != 0; count, unit = count+1, numericBase {
			var rest uint64
			low, rest = bits.Div64(high%unit, low, unit)
			high /= unit
			digits[count] = uint16(rest * (numericBase / unit))
		}
	}
	for ; low != 0; count, low = count+1, low/numericBase {
		digits[count] = uint16(low % numericBase)
	}
	dst = appendNumericHeader(dst, count, count-1-(scale+padding)/4, sign, scale)
	for count--; count >= 0; count-- {
		dst = be.AppendUint16(dst, digits[count])
	}
	return dst
}

// appendNumeric appends the text of a rows.Numeric as a numeric field, unless
// a column with this scale would round it.
func appendNumeric(dst, text []byte, scale int) ([]byte, error) {
	unsigned, negative := bytes.CutPrefix(text, []byte("-"))
	if len(unsigned) > 0 && unsigned[0] > '9' {
		for sign, name := range specialNumerics {
			if name == string(text) {
				return appendNumericHeader(dst, 0, 0, sign, 0), nil
			}
		}
	}
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))
	needed := len(bytes.TrimRight(fraction, "0"))
	if needed == 0 && scale < 0 {
		if needed = len(bytes.TrimRight(whole, "0")) - len(whole); needed == -len(whole) {
			needed = scale // zero
		}
	}
	if needed > scale {
		return dst, fmt.Errorf("%.60s would be rounded to the column's scale of %d; round it in the query", text, scale)
	}
	fraction = fraction[:min(len(fraction), maxNumericScale)]
	wholeCount, fractionCount := (len(whole)+3)/4, (len(fraction)+3)/4
	if wholeCount > math.MaxInt16+1 {
		return dst, fmt.Errorf("a number of %d digits is too large for numeric", len(whole))
	}
	var sign uint16
	if negative {
		sign = signNegative
	}
	dst = appendNumericHeader(dst, wholeCount+fractionCount, wholeCount-1, sign, len(fraction))
	digit, filled := uint16(0), -len(whole)&3
	for _, part := range [...][]byte{whole, fraction} {
		for _, c := range part {
			if c-'0' > 9 {
				return dst, fmt.Errorf("%.60q is not a number", text)
			}
			if digit, filled = 10*digit+uint16(c-'0'), filled+1; filled == 4 {
				dst, digit, filled = be.AppendUint16(dst, digit), 0, 0
			}
		}
	}
	if filled > 0 {
		dst = be.AppendUint16(dst, digit*uint16(powersOfTen[4-filled]))
	}
	return dst, nil
}
