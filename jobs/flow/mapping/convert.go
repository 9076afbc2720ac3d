package mapping

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/value"
)

// converter gives a value that is not null a field's type, exactly or not at all.
type converter func(s *scope, v *value.Value) (*value.Value, error)

func isMoment(kind string) bool { return kind == "date" || kind == "time" || kind == "timestamp" }

// newConverter returns nil for an unknown type.
func newConverter(kind string) converter {
	if element, ok := strings.CutSuffix(kind, "[]"); ok {
		return arrayOf(newConverter(element))
	}
	switch kind {
	case "boolean":
		return toBoolean
	case "string":
		return toString
	case "short":
		return integerOf(math.MaxInt16, "a whole number of 16 bits")
	case "integer":
		return integerOf(math.MaxInt32, "a whole number of 32 bits")
	case "long":
		return integerOf(math.MaxInt64, "a whole number of 64 bits")
	case "date", "time", "timestamp":
		return integerOf(math.MaxInt64, epochNumber)
	case "float":
		return floatOf(rows.Float32)
	case "double":
		return floatOf(rows.Float64)
	case "decimal":
		return toDecimal
	case "json":
		return func(_ *scope, v *value.Value) (*value.Value, error) { return v, nil }
	case "map":
		return toMap
	}
	return nil
}

const epochNumber = "a whole epoch number of 64 bits"

func mismatch(v *value.Value, expected string) error {
	found := v.Kind().String()
	if v.Kind() != value.Array && v.Kind() != value.Object {
		text, _ := v.AppendText(nil) // It cannot fail for a scalar.
		found = rows.Quote(text)
	}
	return fmt.Errorf("%s is not %s", found, expected)
}

func toBoolean(s *scope, v *value.Value) (*value.Value, error) {
	if v.Kind() == value.Bool {
		return v, nil
	}
	switch text, _ := s.arena.Text(v); {
	case bytes.EqualFold(text, []byte("true")), string(text) == "1":
		return value.True, nil
	case bytes.EqualFold(text, []byte("false")), string(text) == "0":
		return value.False, nil
	}
	return nil, mismatch(v, "true or false")
}

func toString(s *scope, v *value.Value) (*value.Value, error) {
	if v.Kind() == value.String {
		return v, nil
	}
	text, err := s.arena.Text(v)
	return s.arena.String(text), err
}

// number returns absent for what is neither a number nor the text of one.
func (s *scope) number(v *value.Value) *value.Value {
	switch {
	case v.Kind() == value.Number:
		return v
	case len(v.Bytes()) > 0:
		return s.arena.Number(v.Bytes())
	}
	return nil
}

func toDecimal(s *scope, v *value.Value) (*value.Value, error) {
	if number := s.number(v); number != nil {
		return number, nil
	}
	return nil, mismatch(v, "a number")
}

func integerOf(most int64, expected string) converter {
	return func(s *scope, v *value.Value) (*value.Value, error) {
		n, scale, ok := v.Small()
		// Zero may be spelt -0.
		asWritten := ok && scale == 0 && n != 0
		if !asWritten {
			n, ok = s.number(v).Int64()
		}
		switch {
		case !ok || n > most || n < -most-1:
			return nil, mismatch(v, expected)
		case asWritten:
			return v, nil
		}
		return s.arena.Int(n), nil
	}
}

// floatOf takes the numbers that such a float gives back.
func floatOf(kind rows.Kind) converter {
	parse := rows.NewParser(rows.Of(kind), time.UTC)
	return func(s *scope, v *value.Value) (*value.Value, error) {
		number, err := toDecimal(s, v)
		if err != nil {
			return nil, err
		}
		text, _ := s.arena.Text(number) // It cannot fail for a number.
		scratch := &s.floats[kind-rows.Float32]
		if *scratch == nil {
			*scratch = rows.NewBuilder(rows.Of(kind))
		}
		(*scratch).Truncate(0)
		if parse(*scratch, text) != nil {
			return nil, mismatch(v, fmt.Sprintf("a number that a %s keeps exactly", kind))
		}
		return number, nil
	}
}

func toMap(_ *scope, v *value.Value) (*value.Value, error) {
	if v.Kind() != value.Object {
		return nil, mismatch(v, "an object")
	}
	return v, nil
}

func arrayOf(element converter) converter {
	if element == nil {
		return nil
	}
	return func(s *scope, v *value.Value) (_ *value.Value, err error) {
		if v.Kind() != value.Array {
			return nil, mismatch(v, "an array")
		}
		array := s.arena.Array()
		for i := range v.Len() {
			item := v.Index(i)
			if !item.IsEmpty() {
				if item, err = element(s, item); err != nil {
					return nil, fmt.Errorf("item %d: %w", i, err)
				}
			}
			array.Append(item)
		}
		return array, nil
	}
}

func toSeconds(s *scope, v *value.Value) (*value.Value, error) {
	n, ok := s.number(v).Int64()
	if !ok {
		return nil, mismatch(v, epochNumber)
	}
	return s.arena.Int(n / 1000), nil
}

func toMilliseconds(s *scope, v *value.Value) (*value.Value, error) {
	number := s.number(v)
	if n, scale, ok := number.Small(); ok && scale == 0 && n <= math.MaxInt64/1000 && n >= math.MinInt64/1000 {
		return s.arena.Int(n * 1000), nil
	}
	if seconds, _, err := number.Rat(); err == nil {
		if n := new(big.Rat).Mul(seconds, big.NewRat(1000, 1)); n.IsInt() && n.Num().IsInt64() {
			return s.arena.Int(n.Num().Int64()), nil
		}
	}
	return nil, mismatch(v, "a number of seconds that makes whole milliseconds of 64 bits")
}

const (
	longestMoment = "2006-01-02 15:04:05.000+00:00"
	// The first second of the year 1, and of the year 10000.
	firstSecond, endSecond = -62135596800, 253402300800
)

// appendMoment writes the date, the time of day or the instant of an epoch number, in UTC.
func (f *field) appendMoment(dst []byte, v *value.Value) ([]byte, error) {
	n, _ := v.Int64()
	perSecond, unit := int64(1000), "milliseconds"
	if f.Seconds {
		perSecond, unit = 1, "seconds"
	}
	if n < firstSecond*perSecond || n >= endSecond*perSecond {
		return nil, fmt.Errorf("%d %s after 1970 is outside the years 1 to 9999; check the field's precision", n, unit)
	}
	if f.Seconds {
		n *= 1000
	}
	const perDay = rows.MicrosPerDay / 1000
	n -= firstSecond * 1000
	days, millis := n/perDay+firstSecond*1000/perDay, int(n%perDay)
	if f.column != rows.Time {
		year, month, day := rows.DateOf(days)
		dst = appendPair(append(appendPair(append(appendPair(appendPair(dst, year/100), year%100), '-'), month), '-'), day)
		if f.column == rows.Date {
			return dst, nil
		}
		dst = append(dst, ' ')
	}
	dst = appendPair(append(appendPair(append(appendPair(dst, millis/3600_000), ':'), millis/60_000%60), ':'), millis/1000%60)
	if millis %= 1000; millis > 0 {
		dst = bytes.TrimRight(appendPair(append(dst, '.', byte('0'+millis/100)), millis%100), "0")
	}
	if f.column == rows.TimestampTZ {
		dst = append(dst, "+00:00"...)
	}
	return dst, nil
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }
