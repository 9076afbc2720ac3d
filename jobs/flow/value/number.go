package value

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/etl-run/etl/internal/jsonscan"
)

// MaxDigits limits the numbers that are computed with, written without an exponent. Any number can be passed through.
const MaxDigits = 10_000

// ErrTooManyDigits is the error for a number past MaxDigits.
var ErrTooManyDigits = fmt.Errorf("a number has more than %d digits", MaxDigits)

// Number makes an exact number from decimal text, such as "12.50", "+007" or
// "1e9", and returns absent for any other. It refers to text if that is a JSON number.
func (a *Arena) Number(text []byte) *Value {
	if jsonscan.NumberEnd(text, 0) != len(text) {
		if text = a.normalNumber(text); jsonscan.NumberEnd(text, 0) != len(text) {
			return nil
		}
	}
	v := a.value(Number, 0, text)
	if n, scale, ok := v.Small(); ok {
		v.flags, v.n, v.scale = small, n, int32(scale)
	}
	return v
}

// normalNumber mends what people write and JSON forbids: a plus sign, leading zeros, no digit before the point.
func (a *Arena) normalNumber(text []byte) []byte {
	sign := jsonscan.At(text, 0)
	if sign == '-' || sign == '+' {
		text = text[1:]
	}
	if c := jsonscan.At(text, 0); c-'0' > 9 && c != '.' {
		return nil
	}
	out := a.Buffer(len(text) + 2)
	if sign == '-' {
		out = append(out, '-')
	}
	if text = bytes.TrimLeft(text, "0"); jsonscan.At(text, 0)-'0' > 9 {
		out = append(out, '0')
	}
	return append(out, text...)
}

// Small returns a Number as n / 10^scale, if n fits and it is written without an exponent.
func (v *Value) Small() (n int64, scale int, ok bool) {
	if v.Kind() != Number {
		return 0, 0, false
	}
	if v.flags&small != 0 {
		return v.n, int(v.scale), true
	}
	text, limit := v.text, uint64(math.MaxInt64)
	if text[0] == '-' {
		text, limit = text[1:], limit+1
	}
	var size uint64
	for i, c := range text {
		switch {
		case c == '.':
			scale = len(text) - i - 1
		case c-'0' > 9 || size > math.MaxInt64/10:
			return 0, 0, false
		default:
			size = size*10 + uint64(c-'0')
		}
	}
	if n = int64(size); v.text[0] == '-' {
		n = -n
	}
	return n, scale, size <= limit
}

// Int64 returns a number of any kind, if it is whole and fits: 5, 5.0 and 5e0 alike.
func (v *Value) Int64() (int64, bool) {
	if n, scale, ok := v.Small(); ok && scale == 0 {
		return n, true
	}
	r, _, err := v.Rat()
	if err != nil || !r.IsInt() || !r.Num().IsInt64() {
		return 0, false
	}
	return r.Num().Int64(), true
}

// Float64 returns the double nearest to a number of any kind. Out of range it is an infinity, and false.
func (v *Value) Float64() (float64, bool) {
	switch v.Kind() {
	case Double, Float:
		return v.float(), true
	case Number:
		var buffer [32]byte
		f, err := strconv.ParseFloat(string(v.appendNumber(buffer[:0])), 64)
		return f, err == nil
	}
	return 0, false
}

// Rat returns a number of any kind as it is written, and how many digits it has after the point.
func (v *Value) Rat() (r *big.Rat, scale int, err error) {
	if !v.Kind().IsNumeric() {
		return nil, 0, fmt.Errorf("%s is not a number", v.Kind())
	}
	text, _ := v.AppendText(nil)
	digits, exponent := text, 0
	if e := bytes.IndexAny(text, "eE"); e >= 0 {
		digits = text[:e]
		if exponent, err = strconv.Atoi(string(text[e+1:])); err != nil {
			return nil, 0, ErrTooManyDigits
		}
	}
	if room := MaxDigits - len(digits); exponent > room || exponent < -room {
		return nil, 0, ErrTooManyDigits
	}
	if point := bytes.IndexByte(digits, '.'); point >= 0 {
		scale = len(digits) - point - 1
	}
	r, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, 0, fmt.Errorf("%s is not a finite number", text)
	}
	return r, max(0, scale-exponent), nil
}

func (v *Value) appendNumber(dst []byte) []byte {
	if v.text != nil {
		return append(dst, v.text...)
	}
	size, scale := uint64(v.n), int(v.scale)
	if v.n < 0 {
		dst, size = append(dst, '-'), -size
	}
	start := len(dst)
	dst = strconv.AppendUint(dst, size, 10)
	if scale == 0 {
		return dst
	}
	// Pad with zeros to one digit before the point, and move the fraction aside for it.
	for len(dst)-start <= scale {
		dst = append(dst, 0)
		copy(dst[start+1:], dst[start:])
		dst[start] = '0'
	}
	point := len(dst) - scale
	dst = append(dst, 0)
	copy(dst[point+1:], dst[point:])
	dst[point] = '.'
	return dst
}
