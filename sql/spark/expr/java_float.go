package expr

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// AppendFloat appends the text that Java, up to version 18, prints for a float (size 32) or double (size 64).
func AppendFloat(dst []byte, f float64, size int) []byte {
	if math.IsNaN(f) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(f) {
		dst, f = append(dst, '-'), -f
	}
	if math.IsInf(f, 0) {
		return append(dst, "Infinity"...)
	}
	if f == 0 {
		return append(dst, "0.0"...)
	}
	var buffer [32]byte
	digits, point := javaDigits(buffer[:0], f, size)
	switch {
	case point > 7 || point < -2:
		return strconv.AppendInt(append(appendPointed(dst, digits, 1), 'E'), int64(point-1), 10)
	case point > 0:
		return appendPointed(dst, digits, point)
	default:
		return append(append(dst, "0.00"[:2-point]...), digits...)
	}
}

func appendPointed(dst, digits []byte, point int) []byte {
	if len(digits) > point {
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	}
	return append(append(append(dst, digits...), "0000000"[:point-len(digits)]...), ".0"...)
}

// javaDigits returns f as 0.digits times ten to the point. Java's digits are
// not always the fewest that identify f, and users' hashes and keys depend on them.
func javaDigits(dst []byte, f float64, size int) (digits []byte, point int) {
	fraction, exponent := math.Frexp(f)
	mantissa, exponent := uint64(math.Ldexp(fraction, 53)), exponent-1
	precision := min(53, exponent+1075)
	if size == 32 {
		precision = min(24, exponent+150)
	}
	mantissa >>= bits.TrailingZeros64(mantissa)
	width := bits.Len64(mantissa)
	if width <= exponent+1 && exponent <= 62 {
		return wholeDigits(dst, uint64(f), exponent-precision-1)
	}

	// Steele and White's method: value/scale is f over ten to the estimate, and margin/scale is half a step of f.
	estimate := int(math.Floor(float64((2*fraction-1.5)*0.289529654) + 0.176091259 + float64(float64(exponent)*0.301029995663981)))
	up, down := max(0, -estimate), max(0, estimate)
	valueShift, marginShift := up+exponent-width+1, up+exponent-precision
	if width == 1 {
		marginShift--
	}
	common := min(valueShift, marginShift, down)
	valueShift, marginShift, scaleShift := valueShift-common, marginShift-common, down-common

	g := digitRun{digits: dst, point: estimate + 1}
	switch need := max(width+valueShift+bitsOfFiveTo(up), scaleShift+1+bitsOfFiveTo(down+1)); {
	case need < 32:
		return generate(g, int32(mantissa*fiveTo(up)<<valueShift), int32(fiveTo(down)<<scaleShift), int32(fiveTo(up)<<marginShift))
	case need < 64:
		return generate(g, int64(mantissa*fiveTo(up)<<valueShift), int64(fiveTo(down)<<scaleShift), int64(fiveTo(up)<<marginShift))
	case width > 1 && exponent < precision && (precision == 53 || precision == 24 && size == 32):
		return shortestDigits(dst, f, size)
	}
	term := func(n uint64, fives, shift int) *big.Int {
		z := new(big.Int).Exp(big.NewInt(5), big.NewInt(int64(fives)), nil)
		return z.Lsh(z.Mul(z, new(big.Int).SetUint64(n)), uint(shift))
	}
	return generateBig(g, term(mantissa, up, valueShift), term(1, down, scaleShift), term(1, up, marginShift))
}

func fiveTo(n int) uint64 { return powersOfTen[n/2] >> (n / 2) * (powersOfTen[n-n/2] >> (n - n/2)) }

func bitsOfFiveTo(n int) int {
	if n > 26 {
		return 3 * n
	}
	return bits.Len64(fiveTo(n) - 1)
}

// wholeDigits rounds off the digits of n that its lowest noise bits make up.
func wholeDigits(dst []byte, n uint64, noise int) (digits []byte, point int) {
	if noise > 1 {
		point = int(float64(noise) * math.Log10(2))
		n = (n + powersOfTen[point]/2) / powersOfTen[point]
	}
	digits = strconv.AppendUint(dst, n, 10)
	return bytes.TrimRight(digits, "0"), point + len(digits)
}

func shortestDigits(dst []byte, f float64, size int) (digits []byte, point int) {
	digits, exponent, _ := bytes.Cut(strconv.AppendFloat(dst, f, 'e', -1, size), []byte("e"))
	power, _ := parseInteger(exponent, 16, true)
	if len(digits) > 1 {
		digits[1] = digits[0]
		digits = digits[1:]
	}
	return digits, int(power) + 1
}

// digitRun collects digits until they are within the margin from below or above.
type digitRun struct {
	digits  []byte
	point   int
	started bool
}

func (g digitRun) add(digit byte, below, above bool) (_ digitRun, done bool) {
	first := !g.started
	if g.started = true; first && digit == 0 && !above {
		g.point--
	} else {
		g.digits = append(g.digits, '0'+digit)
	}
	// Scientific notation has at least two digits.
	return g, (below || above) && (!first || -2 <= g.point && g.point <= 8)
}

// finish rounds. half compares what is left over with half of the last digit's unit.
func (g digitRun) finish(below, above bool, half int) (digits []byte, point int) {
	last := len(g.digits) - 1
	if above && (!below || half > 0 || half == 0 && g.digits[last]&1 == 1) {
		for ; last >= 0 && g.digits[last] == '9'; last-- {
			g.digits[last] = '0'
		}
		if last < 0 {
			g.digits[0] = '1'
			return g.digits, g.point + 1
		}
		g.digits[last]++
	}
	return g.digits, g.point
}

// generate overflows where Java does, which shows in the last digit.
func generate[T int32 | int64](g digitRun, value, scale, margin T) (digits []byte, point int) {
	for {
		digit := byte(value / scale)
		value, margin = value%scale*10, margin*10
		wrapped := g.started && margin <= 0
		below, above := wrapped || value < margin, wrapped || value+margin > 10*scale
		var done bool
		if g, done = g.add(digit, below, above); done {
			return g.finish(below, above, int(2*value-10*scale))
		}
	}
}

func generateBig(g digitRun, value, scale, margin *big.Int) (digits []byte, point int) {
	ten := big.NewInt(10)
	var digit, sum big.Int
	for unit := new(big.Int).Mul(scale, ten); ; {
		digit.QuoRem(value, scale, value)
		value.Mul(value, ten)
		margin.Mul(margin, ten)
		below, above := value.Cmp(margin) < 0, sum.Add(value, margin).Cmp(unit) >= 0
		var done bool
		if g, done = g.add(byte(digit.Uint64()), below, above); done {
			return g.finish(below, above, sum.Lsh(value, 1).Cmp(unit))
		}
	}
}
