package rows

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// An interval keeps months, days and nanoseconds apart: none is a fixed number of another.
const (
	inMonths = iota
	inDays
	inNanos
)

type intervalUnit struct {
	part int
	size int64
}

var (
	years, months    = intervalUnit{inMonths, 12}, intervalUnit{inMonths, 1}
	weeks, wholeDays = intervalUnit{inDays, 7}, intervalUnit{inDays, 1}
	hours, minutes   = intervalUnit{inNanos, 3600e9}, intervalUnit{inNanos, 60e9}
	wholeSeconds     = intervalUnit{inNanos, 1e9}

	isoDateUnits = map[byte]intervalUnit{'Y': years, 'M': months, 'W': weeks, 'D': wholeDays}
	isoTimeUnits = map[byte]intervalUnit{'H': hours, 'M': minutes, 'S': wholeSeconds}
	namedUnits   = map[string]intervalUnit{
		"year": years, "month": months, "mon": months, "week": weeks, "day": wholeDays,
		"hour": hours, "minute": minutes, "min": minutes, "second": wholeSeconds, "sec": wholeSeconds,
		"millisecond": {inNanos, 1e6}, "microsecond": {inNanos, 1e3},
	}
)

// intervalSum adds up an interval's terms, in integers too wide to overflow.
type intervalSum struct {
	parts    [3]decimal128.Num
	terms    int
	negative bool
}

func (sum *intervalSum) add(n number, unit intervalUnit) error {
	scale := max(-n.exponent, 0)
	if scale > shortDigits {
		return errTooFine
	}
	amount, err := n.unscaled(shortDigits+2, scale)
	if err != nil {
		return err
	}
	amount = amount.Mul(decimal128.FromI64(unit.size))
	if scale > 0 {
		var rest decimal128.Num
		if amount, rest = amount.Div(decimal128.FromI64(powersOfTen[scale])); rest.Sign() != 0 {
			return errTooFine
		}
	}
	if _, ok := narrow(amount); !ok {
		return errRange
	}
	sum.parts[unit.part] = sum.parts[unit.part].Add(amount)
	sum.terms++
	return nil
}

// readISO reads what follows the P of P1Y2M3DT4H5M6.5S.
func (sum *intervalSum) readISO(text []byte) error {
	units := isoDateUnits
	for len(text) > 0 {
		if text[0] == 'T' {
			units, text = isoTimeUnits, text[1:]
		}
		n, rest, ok := cutNumber(text)
		if !ok || len(rest) == 0 || units[rest[0]].size == 0 {
			return errSyntax
		}
		if err := sum.add(n, units[rest[0]]); err != nil {
			return err
		}
		text = rest[1:]
	}
	return nil
}

// readWords reads "1 year 2 mons -3 days +04:05:06" and "@ 3 days ago".
func (sum *intervalSum) readWords(text []byte) error {
	text, sum.negative = bytes.CutSuffix(bytes.TrimPrefix(text, []byte("@")), []byte(" ago"))
	for text = bytes.TrimSpace(text); len(text) > 0; text = bytes.TrimSpace(text) {
		n, rest, ok := cutNumber(text)
		if bytes.HasPrefix(rest, []byte(":")) {
			return sum.readClock(text)
		}
		var word []byte
		word, text, _ = bytes.Cut(bytes.TrimSpace(rest), []byte(" "))
		unit, known := namedUnits[string(bytes.TrimSuffix(word, []byte("s")))]
		if !known {
			unit, known = namedUnits[string(bytes.TrimSuffix(bytes.ToLower(word), []byte("s")))]
		}
		if !ok || !known {
			return errSyntax
		}
		if err := sum.add(n, unit); err != nil {
			return err
		}
	}
	return nil
}

func (sum *intervalSum) readClock(text []byte) error {
	text, negative := cutSign(text)
	s := cursor{rest: text}
	seconds, nanos, finer := s.clock(12)
	switch {
	case !s.done():
		return errSyntax
	case finer:
		return errTooFine
	}
	amount := decimal128.FromI64(seconds).Mul(decimal128.FromI64(1e9)).Add(decimal128.FromI64(nanos))
	if negative {
		amount = amount.Negate()
	}
	sum.parts[inNanos] = sum.parts[inNanos].Add(amount)
	sum.terms++
	return nil
}

func parseInterval(b *Builder, text []byte, tick int64) (err error) {
	var sum intervalSum
	if iso, negative := cutSign(text); bytes.HasPrefix(iso, []byte("P")) {
		sum.negative = negative
		err = sum.readISO(iso[1:])
	} else {
		err = sum.readWords(text)
	}
	if err != nil {
		return err
	}
	if sum.terms == 0 {
		return errSyntax
	}
	var parts [3]int64
	for i, part := range sum.parts {
		if sum.negative {
			part = part.Negate()
		}
		var ok bool
		if parts[i], ok = narrow(part); !ok || i != inNanos && (parts[i] < math.MinInt32 || parts[i] > math.MaxInt32) {
			return errRange
		}
	}
	if !onTick(parts[inNanos], tick*1000) {
		return errTooFine
	}
	b.Interval(arrow.MonthDayNanoInterval{Months: int32(parts[inMonths]), Days: int32(parts[inDays]), Nanoseconds: parts[inNanos]})
	return nil
}

// appendInterval writes "1 year 2 months 3 days 04:05:06.5", which Postgres and DuckDB read.
func appendInterval(dst []byte, v arrow.MonthDayNanoInterval) []byte {
	start := len(dst)
	for _, term := range [...]struct {
		count int32
		unit  string
	}{{v.Months / 12, " year"}, {v.Months % 12, " month"}, {v.Days, " day"}} {
		if term.count == 0 {
			continue
		}
		dst = append(strconv.AppendInt(dst, int64(term.count), 10), term.unit...)
		if term.count != 1 && term.count != -1 {
			dst = append(dst, 's')
		}
		dst = append(dst, ' ')
	}
	if v.Nanoseconds == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	nanos := uint64(v.Nanoseconds)
	if v.Nanoseconds < 0 {
		dst, nanos = append(dst, '-'), -nanos
	}
	return appendClock(dst, nanos/1e9, uint32(nanos%1e9))
}
