package rows

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// shortDigits is how many digits always fit an int64.
const shortDigits = 18

var powersOfTen = func() (powers [shortDigits + 1]int64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1] * 10
	}
	return powers
}()

// scanShort reads the usual number, such as -12.50, as unscaled/10^scale.
// Everything else is left to scanNumber.
func scanShort(text []byte) (unscaled int64, scale int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > shortDigits+1 {
		return 0, 0, false
	}
	for i, c := range text {
		if digit := c - '0'; digit <= 9 {
			unscaled = unscaled*10 + int64(digit)
		} else if c == '.' && scale == 0 && i < len(text)-1 {
			scale = len(text) - 1 - i
		} else {
			return 0, 0, false
		}
	}
	if negative {
		unscaled = -unscaled
	}
	return unscaled, scale, len(text) <= shortDigits || scale > 0
}

// number is a literal of any size: the digits of head and then tail, times
// 10^exponent. The digits have no zero at either end, so zero has none.
type number struct {
	negative   bool
	head, tail []byte
	exponent   int
	scale      int // the places after the point as written
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// cutNumber reads a number without an exponent from the start of text.
func cutNumber(text []byte) (n number, rest []byte, ok bool) {
	rest, n.negative = cutSign(text)
	if n.head, rest = cutDigits(rest); len(rest) > 0 && rest[0] == '.' {
		n.tail, rest = cutDigits(rest[1:])
	}
	ok, n.scale = n.digits() > 0, len(n.tail)
	n.tail = bytes.TrimRight(n.tail, "0")
	if n.exponent = -len(n.tail); len(n.tail) == 0 {
		trimmed := bytes.TrimRight(n.head, "0")
		n.head, n.exponent = trimmed, len(n.head)-len(trimmed)
	}
	if n.head = bytes.TrimLeft(n.head, "0"); len(n.head) == 0 {
		n.tail = bytes.TrimLeft(n.tail, "0")
	}
	return n, rest, ok
}

func scanNumber(text []byte) (number, bool) {
	n, rest, ok := cutNumber(text)
	if ok && len(rest) > 0 && rest[0]|0x20 == 'e' {
		unsigned, negative := cutSign(rest[1:])
		var digits []byte
		digits, rest = cutDigits(unsigned)
		exponent := 0
		for _, c := range digits {
			exponent = min(exponent*10+int(c-'0'), math.MaxInt32)
		}
		if negative {
			exponent = -exponent
		}
		n.exponent, n.scale, ok = n.exponent+exponent, n.scale-exponent, len(digits) > 0
	}
	if n.digits() == 0 {
		n.exponent = 0
	}
	return n, ok && len(rest) == 0
}

func (n *number) digits() int { return len(n.head) + len(n.tail) }

// digit returns the character at i, counted from the first digit, and '0' beyond either end.
func (n *number) digit(i int) byte {
	switch {
	case i < 0 || i >= n.digits():
		return '0'
	case i < len(n.head):
		return n.head[i]
	default:
		return n.tail[i-len(n.head)]
	}
}

// unscaled returns n*10^scale if that is a whole number of at most precision digits.
func (n *number) unscaled(precision, scale int) (decimal128.Num, error) {
	length := n.digits() + n.exponent + scale
	switch {
	case n.digits() == 0:
		return decimal128.Num{}, nil
	case length > precision:
		return decimal128.Num{}, errRange
	case length < n.digits():
		return decimal128.Num{}, errTooFine
	}
	var high, low uint64
	for i := range length {
		over, product := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(product, uint64(n.digit(i)-'0'), 0)
		high = high*10 + over + carry
	}
	if n.negative {
		return decimal128.New(int64(high), low).Negate(), nil
	}
	return decimal128.New(int64(high), low), nil
}

// narrow returns v as an int64 and whether it is one.
func narrow(v decimal128.Num) (int64, bool) {
	low := int64(v.LowBits())
	return low, v.HighBits() == low>>63
}

// bounds returns the unscaled int64 values that an integer or Decimal type holds.
func bounds(t Type) (least, most int64) {
	switch {
	case t.Kind == Decimal && t.Precision <= shortDigits:
		return 1 - powersOfTen[t.Precision], powersOfTen[t.Precision] - 1
	case t.Kind == Decimal:
		return math.MinInt64, math.MaxInt64
	case t.Kind == Uint64:
		return 0, math.MaxInt64
	case t.Kind >= Uint8:
		return 0, 1<<(8<<(t.Kind-Uint8)) - 1
	default:
		most = math.MaxInt64 >> (64 - 8<<(t.Kind-Int8))
		return -most - 1, most
	}
}

// addUnscaled adds an integer or Decimal of the builder's width.
func (b *Builder) addUnscaled(v int64) {
	switch b.width {
	case 8:
		b.Int64(v)
	case 4:
		b.Int32(int32(v))
	case 16:
		b.Decimal64(v)
	case 2:
		b.Int16(int16(v))
	default:
		b.Int8(int8(v))
	}
}

// rescale returns v*10^shift if that is whole and an int64.
func rescale(v int64, shift int) (int64, bool) {
	switch {
	case shift == 0:
		return v, true
	case shift > shortDigits || shift < -shortDigits:
		return 0, false
	case shift < 0:
		return v / powersOfTen[-shift], v%powersOfTen[-shift] == 0
	default:
		limit := powersOfTen[shortDigits-shift]
		return v * powersOfTen[shift], v > -limit && v < limit
	}
}

func integerParser(t Type) Parser {
	least, most := bounds(t)
	general := trimming(t, func(b *Builder, text []byte) error {
		n, ok := scanNumber(text)
		if !ok {
			return errSyntax
		}
		wide, err := n.unscaled(MaxPrecision, 0)
		if err != nil {
			return err
		}
		v, ok := narrow(wide)
		if fits := ok && v >= least && v <= most || t.Kind == Uint64 && wide.HighBits() == 0; !fits {
			return errRange
		}
		b.addUnscaled(v)
		return nil
	})
	return func(b *Builder, text []byte) error {
		if v, scale, ok := scanShort(text); ok && scale == 0 && v >= least && v <= most {
			b.addUnscaled(v)
			return nil
		}
		return general(b, text)
	}
}

func decimalParser(t Type) Parser {
	least, most := bounds(t)
	general := trimming(t, func(b *Builder, text []byte) error {
		n, ok := scanNumber(text)
		if !ok {
			return errSyntax
		}
		v, err := n.unscaled(t.Precision, t.Scale)
		if err == nil {
			b.Decimal(v)
		}
		return err
	})
	return func(b *Builder, text []byte) error {
		if v, scale, ok := scanShort(text); ok {
			if v, ok = rescale(v, t.Scale-scale); ok && v >= least && v <= most {
				b.Decimal64(v)
				return nil
			}
		}
		return general(b, text)
	}
}

// scanNonFinite reads the spellings of NaN and the infinities.
func scanNonFinite(text []byte) (float64, bool) {
	word, negative := cutSign(text)
	switch {
	case isWord(text, "nan"):
		return math.NaN(), true
	case negative:
		return math.Inf(-1), isWord(word, "infinity", "inf")
	default:
		return math.Inf(1), isWord(word, "infinity", "inf")
	}
}

// A Numeric has at most the digits that Postgres allows, so that 1e999999999 is not spelt out.
const maxNumericWhole, maxNumericScale = 131072, 16383

func parseNumeric(b *Builder, text []byte) error {
	n, ok := scanNumber(text)
	whole := n.digits() + n.exponent
	switch {
	case !ok:
		v, ok := scanNonFinite(text)
		if !ok {
			return errSyntax
		}
		b.values = appendFloat(b.values, v, 64)
	case whole > maxNumericWhole || n.scale > maxNumericScale:
		return errRange
	default:
		if n.negative && n.digits() > 0 {
			b.values = append(b.values, '-')
		}
		for i := min(0, whole-1); i < whole+max(n.scale, 0); i++ {
			if i == whole {
				b.values = append(b.values, '.')
			}
			b.values = append(b.values, n.digit(i))
		}
	}
	b.Bytes(nil)
	return nil
}

func floatParser(t Type) Parser {
	if t.Kind == Float32 {
		return trimming(t, func(b *Builder, text []byte) error {
			v, err := parseFloat(text, 32)
			if err == nil {
				b.Float32(float32(v))
			}
			return err
		})
	}
	general := trimming(t, func(b *Builder, text []byte) error {
		v, err := parseFloat(text, 64)
		if err == nil {
			b.Float64(v)
		}
		return err
	})
	return func(b *Builder, text []byte) error {
		if v, scale, ok := scanShort(text); ok && survivesDouble(v) && (v != 0 || text[0] != '-') {
			b.Float64(float64(v) / float64(powersOfTen[scale]))
			return nil
		}
		return general(b, text)
	}
}

// SignificantDigits appends the digits of a number, without its exponent and the zeros at either end.
func SignificantDigits(dst, number []byte) []byte {
	for _, c := range number {
		if c == 'e' || c == 'E' {
			break
		}
		if '0' <= c && c <= '9' {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

// survivesDouble reports whether v has at most the 15 digits that a double
// always gives back. Dividing it by a power of ten then rounds correctly too.
func survivesDouble(v int64) bool { return v > -1e15 && v < 1e15 }

// parseFloat returns the nearest float, provided that text is one way to print it.
func parseFloat(text []byte, size int) (float64, error) {
	n, ok := scanNumber(text)
	if !ok {
		if v, ok := scanNonFinite(text); ok {
			return v, nil
		}
		return 0, errSyntax
	}
	v, err := strconv.ParseFloat(string(text), size)
	if err != nil || v == 0 && n.digits() > 0 {
		return 0, errRange
	}
	safeDigits, smallestNormal := 15, 0x1p-1022
	if size == 32 {
		safeDigits, smallestNormal = 6, 0x1p-126
	}
	if v == 0 || n.digits() <= safeDigits && math.Abs(v) >= smallestNormal || n.prints(v, -1, size) || n.prints(v, n.digits()-1, size) {
		return v, nil
	}
	return 0, errTooFine
}

// prints reports whether v, printed with this precision, is n.
func (n *number) prints(v float64, precision, size int) bool {
	var buffer [32]byte
	printed, _ := scanNumber(strconv.AppendFloat(buffer[:0], v, 'e', precision, size))
	same := printed.digits() == n.digits() && printed.exponent == n.exponent
	for i := 0; same && i < n.digits(); i++ {
		same = printed.digit(i) == n.digit(i)
	}
	return same
}
