package rows

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// MicrosPerDay is the length of a day on a wall clock.
const MicrosPerDay = secondsPerDay * 1_000_000

const (
	secondsPerDay = 86400
	nanosPerDay   = secondsPerDay * 1_000_000_000

	// The calendar repeats every 400 years. Counting from a 1 March many such
	// eras ago keeps the arithmetic unsigned and puts the leap day last.
	daysPerEra = 146097
	erasBack   = 1 << 16
	daysBack   = erasBack*daysPerEra + 719468
)

// DaysOf returns the days from 1970 to a valid Gregorian date. Year 0 is 1 BC.
func DaysOf(year, month, day int) int64 {
	y, m := uint64(year+400*erasBack), uint64(month)
	if m < 3 {
		y, m = y-1, m+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*(m-3)+2)/5) + int64(day) - 1 - daysBack
}

// DateOf is the inverse of DaysOf.
func DateOf(days int64) (year, month, day int) {
	quarters := 4*uint64(days+daysBack) + 3
	century := quarters / daysPerEra
	inCentury := uint32(quarters%daysPerEra) | 3
	inYear := inCentury % 1461 / 4
	fromMarch := (5*inYear + 2) / 153
	year = int(century*100) + int(inCentury/1461) - 400*erasBack
	month, day = int(fromMarch)+3, int(inYear-(153*fromMarch+2)/5)+1
	if month > 12 {
		return year + 1, month - 12, day
	}
	return year, month, day
}

// ValidDate reports whether the calendar has this day.
func ValidDate(year, month, day int) bool {
	if month < 1 || month > 12 || day < 1 {
		return false
	}
	if month == 2 {
		return day <= 28 || day == 29 && year%4 == 0 && (year%100 != 0 || year%400 == 0)
	}
	return day <= 30+(month+month/8)&1
}

func floorDiv(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// clock converts between instants and a zone's wall clock. Nil is UTC.
type clock struct {
	zone *time.Location
	// steady remembers days with no clock change near them, because asking the
	// zone costs more than parsing a timestamp. See steadyOffset for the layout.
	steady [4096]atomic.Int64
}

var clocks sync.Map // *time.Location to *clock

func clockOf(zone *time.Location) *clock {
	if zone == nil || zone == time.UTC {
		return nil
	}
	known, ok := clocks.Load(zone)
	if !ok {
		known, _ = clocks.LoadOrStore(zone, &clock{zone: zone})
	}
	return known.(*clock)
}

func (c *clock) lookUp(instant int64) int64 {
	_, offset := time.Unix(instant, 0).In(c.zone).Zone()
	return int64(offset)
}

// steadyOffset returns the offset if it holds from a day before seconds to a day after.
func (c *clock) steadyOffset(seconds int64) (offset int64, ok bool) {
	const offsetBits, bias = 20, 1 << 19 // An entry is the day, then the offset made positive.
	day, _ := floorDiv(seconds, secondsPerDay)
	slot := &c.steady[uint64(day)%uint64(len(c.steady))]
	if entry := slot.Load(); entry != 0 && entry>>offsetBits == day {
		return entry&(1<<offsetBits-1) - bias, true
	}
	offset = c.lookUp((day - 1) * secondsPerDay)
	for next := day; next <= day+2; next++ {
		if c.lookUp(next*secondsPerDay) != offset {
			return 0, false
		}
	}
	slot.Store(day<<offsetBits | (offset + bias))
	return offset, true
}

// offset returns the seconds by which the wall clock is ahead of UTC at an instant.
func (c *clock) offset(instant int64) int64 {
	if c == nil {
		return 0
	}
	if offset, ok := c.steadyOffset(instant); ok {
		return offset
	}
	return c.lookUp(instant)
}

// instant returns the one second at which the wall clock shows wall.
func (c *clock) instant(wall int64) (int64, error) {
	if offset, ok := c.steadyOffset(wall); ok {
		return wall - offset, nil
	}
	before, after := c.lookUp(wall-secondsPerDay), c.lookUp(wall+secondsPerDay)
	isBefore, isAfter := c.lookUp(wall-before) == before, c.lookUp(wall-after) == after
	switch {
	case isBefore && isAfter && before != after:
		return 0, fmt.Errorf("happens twice in %s, as the clocks go back; give its offset, or set timezone to the zone that it was written in", c.zone)
	case isBefore:
		return wall - before, nil
	case isAfter:
		return wall - after, nil
	default:
		return 0, fmt.Errorf("does not exist in %s, as the clocks go forward; give its offset, or set timezone to the zone that it was written in", c.zone)
	}
}

// moment is any date or timestamp on its way from one form to another.
type moment struct {
	seconds  int64 // since 1970: in UTC if instant is set, else on a wall clock
	nanos    int32
	instant  bool
	infinite int8 // -1 or 1
}

// momentOf unpacks a value of a Date or timestamp column.
func momentOf(kind Kind, value int64) moment {
	var nanos int64
	m := moment{instant: kind == TimestampTZ}
	switch {
	case kind == Date && (value == InfiniteDate || value == -InfiniteDate), value == InfiniteTimestamp, value == -InfiniteTimestamp:
		m.infinite = int8(value>>63) | 1
	case kind == Date:
		m.seconds = value * secondsPerDay
	case kind == TimestampNS:
		m.seconds, nanos = floorDiv(value, 1e9)
	default:
		m.seconds, nanos = floorDiv(value, 1e6)
		nanos *= 1000
	}
	m.nanos = int32(nanos)
	return m
}

var errTimeOfDay = errors.New("has a time of day, which a date cannot hold; cast it in SQL, or use a timestamp column")

// addTo adds m to a column of this Date or timestamp kind.
func (m moment) addTo(b *Builder, kind Kind, tick int64, c *clock) (err error) {
	switch {
	case m.infinite != 0 && kind == Date:
		b.Int32(int32(m.infinite) * InfiniteDate)
		return nil
	case m.infinite != 0:
		b.Int64(int64(m.infinite) * InfiniteTimestamp)
		return nil
	case c == nil || m.instant == (kind == TimestampTZ):
	case m.instant:
		m.seconds += c.offset(m.seconds)
	default:
		if m.seconds, err = c.instant(m.seconds); err != nil {
			return err
		}
	}
	var value int64
	var ok bool
	switch kind {
	case Date:
		if m.nanos != 0 || m.seconds%secondsPerDay != 0 {
			return errTimeOfDay
		}
		if value = m.seconds / secondsPerDay; value <= -InfiniteDate || value >= InfiniteDate {
			return errRange
		}
		b.Int32(int32(value))
		return nil
	case TimestampNS:
		value, ok = ticks(m.seconds, int64(m.nanos), 1e9)
	default:
		if m.nanos%1000 != 0 {
			return errTooFine
		}
		value, ok = ticks(m.seconds, int64(m.nanos/1000), 1e6)
	}
	if !ok {
		return errRange
	}
	if !onTick(value, tick) {
		return errTooFine
	}
	b.Int64(value)
	return nil
}

// ticks returns seconds*perSecond+fraction if that is a finite timestamp.
func ticks(seconds, fraction, perSecond int64) (int64, bool) {
	value, limit := seconds*perSecond+fraction, math.MaxInt64/perSecond
	return value, seconds >= -limit-1 && seconds <= limit && (value < 0) == (seconds < 0) &&
		value > -InfiniteTimestamp && value < InfiniteTimestamp
}

func onTick(micros, tick int64) bool { return tick <= 1 || micros%tick == 0 }
