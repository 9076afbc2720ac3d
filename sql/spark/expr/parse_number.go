package expr

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// parseInteger reads a whole number of so many bits. Unless strict, it drops a fraction.
func parseInteger(text []byte, bits int, strict bool) (int64, bool) {
	c := cursor(trim(text))
	negative := c.sign()
	if len(c) == 0 {
		return 0, false
	}
	limit, n := uint64(1)<<(bits-1), uint64(0)
	for _, digit := range c.digits() {
		if n > math.MaxInt64/10 {
			return 0, false
		}
		n = n*10 + uint64(digit-'0')
	}
	if !strict && c.skip('.') {
		c.digits()
	}
	if negative {
		return -int64(n), len(c) == 0 && n <= limit
	}
	return int64(n), len(c) == 0 && n < limit
}

// ParseFloat reads text as a cast to float (bits 32) or double (bits 64) does.
func ParseFloat(text []byte, bits int) (f float64, ok bool) {
	text = trim(text)
	c := cursor(text)
	negative := c.sign()
	switch {
	case len(c) == 0 || bytes.IndexByte(c, '_') >= 0:
		return 0, false
	case isDigit(c[0]) || c[0] == '.':
		if last := text[len(text)-1] | 0x20; last == 'd' || last == 'f' {
			text = text[:len(text)-1]
		}
		f, err := strconv.ParseFloat(string(text), bits)
		return f, err == nil || errors.Is(err, strconv.ErrRange)
	case isWord(c, "inf", "infinity") && negative:
		return math.Inf(-1), true
	case isWord(c, "inf", "infinity"):
		return math.Inf(1), true
	default:
		return math.NaN(), string(c) == "NaN" || isWord(text, "nan")
	}
}

// isWord reports whether text is one of words, in any letter case.
func isWord(text []byte, words ...string) bool {
	for _, word := range words {
		if len(text) == len(word) && bytes.EqualFold(text, []byte(word)) {
			return true
		}
	}
	return false
}

func parseBoolean(text []byte) (value, ok bool) {
	text = trim(text)
	value = isWord(text, "true", "t", "yes", "y", "1")
	return value, value || isWord(text, "false", "f", "no", "n", "0")
}

// decimalText is a number in the form that Java's BigDecimal reads.
type decimalText struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func splitDecimal(text []byte) (d decimalText, ok bool) {
	c := cursor(trim(text))
	d.negative, d.whole = c.sign(), c.digits()
	if c.skip('.') {
		d.fraction = c.digits()
	}
	if ok = len(d.whole)+len(d.fraction) > 0; ok && (c.skip('e') || c.skip('E')) {
		negative := c.sign()
		if d.exponent, ok = c.number(1, 9); negative {
			d.exponent = -d.exponent
		}
	}
	return d, ok && len(c) == 0
}

// ParseDecimal reads text as a cast to the decimal type t does, and returns the unscaled value.
func ParseDecimal(text []byte, t Type) (n decimal128.Num, ok bool) {
	d, ok := splitDecimal(text)
	if !ok {
		return n, false
	}
	// The digits left of position end are kept, and the one at end rounds.
	end, position, significant, up := len(d.whole)+d.exponent+t.Scale, 0, 0, false
	for _, digits := range [...][]byte{d.whole, d.fraction} {
		for _, digit := range digits {
			if position == end {
				up = digit >= '5'
			} else if position < end && (significant > 0 || digit != '0') {
				if significant++; significant <= 18 {
					n = decimal128.FromU64(n.LowBits()*10 + uint64(digit-'0'))
				} else {
					n = n.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(digit - '0')))
				}
			}
			position++
		}
	}
	if significant > 0 {
		zeros := max(end-position, 0)
		if significant+zeros > t.Precision {
			return n, false
		}
		n = n.Mul(decimal128.GetScaleMultiplier(zeros))
	}
	if up {
		n = n.Add(decimal128.FromU64(1))
	}
	ok = n.FitsInPrecision(int32(t.Precision))
	if d.negative {
		n = n.Negate()
	}
	return n, ok
}
