package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// The fields of an interval, as indexes of intervalUnits.
const (
	yearField = iota
	monthField
	dayField
	hourField
	minuteField
	secondField
)

// intervalUnits has each field's size, in months or microseconds, and what stands before it in a literal.
var intervalUnits = [...]struct {
	name      string
	size      int64
	separator byte
}{{"year", 12, 0}, {"month", 1, '-'}, {"day", day, 0}, {"hour", hour, ' '}, {"minute", minute, ':'}, {"second", second, ':'}}

func fieldNamed(name string) int {
	for i, unit := range intervalUnits {
		if unit.name == name {
			return i
		}
	}
	return -1
}

func isANSIInterval(t Type) bool { return t.Kind == YearMonthInterval || t.Kind == DayTimeInterval }

func intervalType(first, last int) Type {
	t := Type{Kind: DayTimeInterval, From: intervalUnits[first].name, To: intervalUnits[last].name}
	if first <= monthField {
		t.Kind = YearMonthInterval
	}
	return t
}

// fullInterval returns the type of a kind with all its fields.
func fullInterval(kind Kind) Type {
	if kind == YearMonthInterval {
		return intervalType(yearField, monthField)
	}
	return intervalType(dayField, secondField)
}

func firstField(t Type) int {
	if t.From == "" {
		t = fullInterval(t.Kind)
	}
	return fieldNamed(t.From)
}

func lastField(t Type) int {
	if t.To == "" {
		t = fullInterval(t.Kind)
	}
	return fieldNamed(t.To)
}

// IntervalSize returns the months of a year-month interval, or the microseconds of a day-time one.
func IntervalSize(s Session, v Value) Value {
	if v.Type.Kind == DayTimeInterval {
		return Of(Long.Type(), "epoch_us(%s)", v)
	}
	return Let(s, v, func(v Value) Value {
		return Of(Long.Type(), "(date_part('year', %s) * 12 + date_part('month', %[1]s))", v)
	})
}

// IntervalOf is the inverse of IntervalSize.
func IntervalOf(t Type, size Value) Value {
	if t.Kind == DayTimeInterval {
		return derived(Of(t, "to_microseconds(cast(%s as bigint))", size), size)
	}
	return derived(Of(t, "to_months(cast(%s as integer))", size), size)
}

// period is an interval written as numbers and units, and the fields that these span.
type period struct {
	months, days, micros int64
	first, last          int
}

var signsApart = strings.NewReplacer("-", " - ", "+", " + ")

// parseUnits reads text such as "1 day -2 hours".
func parseUnits(text string) (p period, ok bool) {
	words := strings.Fields(signsApart.Replace(strings.ToLower(text)))
	if len(words) > 0 && words[0] == "interval" {
		words = words[1:]
	}
	if p.first = secondField; len(words) == 0 {
		return p, false
	}
	for ; len(words) > 0; words = words[2:] {
		sign := int64(1)
		if words[0] == "-" {
			sign = -1
		}
		if words[0] == "-" || words[0] == "+" {
			words = words[1:]
		}
		if len(words) < 2 || !p.add(sign, words[0], strings.TrimSuffix(words[1], "s")) {
			return p, false
		}
	}
	return p, true
}

// ParseDuration reads text such as "5 minutes" as microseconds. It takes no months or years.
func ParseDuration(text string) (micros int64, ok bool) {
	p, ok := parseUnits(text)
	return p.days*day + p.micros, ok && p.months == 0
}

func (p *period) add(sign int64, number, unit string) bool {
	c, field, total, size, limit := cursor(number), fieldNamed(unit), &p.micros, int64(1), int64(math.MaxInt64/1000)
	n, ok := c.number(0, 18)
	switch unit {
	case "year", "month":
		total, size, limit = &p.months, intervalUnits[field].size, math.MaxInt32
	case "week":
		field, total, size, limit = dayField, &p.days, 7, maxDays
	case "day":
		total, limit = &p.days, maxDays
	case "hour", "minute":
		size = intervalUnits[field].size
	case "second":
		if size = second; c.skip('.') {
			p.micros += sign * c.micros()
		}
	case "millisecond":
		field, size = secondField, 1000
	case "microsecond":
		field = secondField
	default:
		return false
	}
	*total += sign * int64(n) * size
	p.first, p.last = min(p.first, field), max(p.last, field)
	return ok && len(c) == 0 && int64(n) <= limit/size && max(*total, -*total) <= limit
}

// parseFields reads text such as "1 02:03" as the size of an interval of type t.
func parseFields(text string, t Type) (size int64, ok bool) {
	c := cursor(trim([]byte(text)))
	negative, first, limit := c.sign(), firstField(t), int64(maxDays*day)
	for field := first; field <= lastField(t); field++ {
		unit := intervalUnits[field]
		if field > first && !c.skip(unit.separator) {
			return 0, false
		}
		n, ok := c.number(1, 18)
		if !ok || int64(n) >= limit/unit.size {
			return 0, false
		}
		size, limit = size+int64(n)*unit.size, unit.size
		if field == secondField && c.skip('.') {
			size += c.micros()
		}
	}
	if negative {
		size = -size
	}
	return size, len(c) == 0
}

// intervalLiteral reads what follows the word INTERVAL.
func intervalLiteral(text string) (Value, error) {
	invalid := fmt.Errorf("%q is not a valid interval", text)
	words := strings.Fields(strings.ToLower(text))
	if n := len(words); n > 3 && words[n-2] == "to" {
		first, last := fieldNamed(words[n-3]), fieldNamed(words[n-1])
		sign, quoted, _ := strings.Cut(strings.Join(words[:n-3], " "), "'")
		if first < 0 || first >= last || first <= monthField && last > monthField {
			return Value{}, invalid
		}
		size, ok := parseFields(strings.TrimSuffix(quoted, "'"), intervalType(first, last))
		if !ok {
			return Value{}, invalid
		}
		if strings.TrimSpace(sign) == "-" {
			size = -size
		}
		return sizedInterval(intervalType(first, last), size), nil
	}
	p, ok := parseUnits(strings.NewReplacer("-'-", " ", "'", " ").Replace(text))
	switch {
	case !ok:
		return Value{}, invalid
	case p.first <= monthField && p.last > monthField:
		return Value{}, fmt.Errorf("the interval %q mixes years or months with days or times; add two intervals, or use make_interval", text)
	default:
		return sizedInterval(intervalType(p.first, p.last), p.months+p.days*day+p.micros), nil
	}
}

func sizedInterval(t Type, size int64) Value {
	return IntervalOf(t, Value{SQL: strconv.FormatInt(size, 10), Constant: true})
}

// constantInterval casts a string to a year-month or day-time interval.
func constantInterval(c caster, v Value, to Type) (Value, error) {
	if v.Literal == nil {
		return Value{}, fmt.Errorf("only a literal string can be cast to %s; use make_dt_interval or make_ym_interval", to)
	}
	if size, ok := parseFields(*v.Literal, to); ok {
		return sizedInterval(to, size), nil
	}
	if text, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(*v.Literal)), "interval "); ok && strings.Contains(text, "'") {
		if value, err := intervalLiteral(text); err == nil && value.Type.Equal(to) {
			return value, nil
		}
	}
	if c.strict {
		return NullOf(to), nil
	}
	return Value{}, fmt.Errorf("%q is not a valid %s", *v.Literal, to)
}

func appendInterval(dst []byte, size int64, t Type) []byte {
	if dst = append(dst, "INTERVAL '"...); size < 0 {
		dst, size = append(dst, '-'), -size
	}
	first, last := firstField(t), lastField(t)
	for field := first; field <= last; field++ {
		unit := intervalUnits[field]
		if field > first {
			dst = append(dst, unit.separator)
		}
		switch {
		case field == secondField:
			dst = appendFraction(appendPair(dst, size/second), size%second)
		case field > dayField:
			dst = appendPair(dst, size/unit.size)
		default:
			dst = strconv.AppendInt(dst, size/unit.size, 10)
		}
		size %= unit.size
	}
	dst = append(dst, "' "...)
	return append(dst, strings.ToUpper(strings.Join(slices.Compact([]string{intervalUnits[first].name, intervalUnits[last].name}), " to "))...)
}

func appendCalendarInterval(dst []byte, v arrow.MonthDayNanoInterval) []byte {
	start, micros := len(dst), v.Nanoseconds/1000
	for field, n := range [...]int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days), micros / hour, micros % hour / minute} {
		if n != 0 {
			dst = append(append(append(strconv.AppendInt(dst, n, 10), ' '), intervalUnits[field].name...), "s "...)
		}
	}
	if micros %= minute; micros == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	return append(appendFraction(strconv.AppendInt(dst, micros/second, 10), micros%second), " seconds"...)
}
