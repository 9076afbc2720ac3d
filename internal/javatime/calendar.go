package javatime

import "github.com/etl-run/etl/internal/rows"

// Java's old calendar is the Julian one up to 4 October 1582, which the 15th
// follows. Spark's values are Gregorian throughout, and it converts between the
// two by keeping the year, month and day. Days here count from 1970.

const (
	secondsPerDay = 86400
	reformDay     = -141427 // 15 October 1582
	julianEpoch   = -719470 // 1 March of the Julian year 0
)

// FloorDiv divides by a positive number and rounds down.
func FloorDiv(n, by int64) (quotient, remainder int64) {
	if n%by < 0 {
		return n/by - 1, n%by + by
	}
	return n / by, n % by
}

// daysOf returns the day of a date in the old calendar. Months and days carry over.
func daysOf(year, month, day int64) int64 {
	years, month := FloorDiv(month-3, 12)
	year += years
	if days := rows.DaysOf(int(year), 3, 1) + (153*month+2)/5 + day - 1; days >= reformDay {
		return days
	}
	leapDays, _ := FloorDiv(year, 4)
	return julianEpoch + year*365 + leapDays + (153*month+2)/5 + day - 1
}

// date is a day of the old calendar.
type date struct{ days, year, month, day int64 }

func dateOf(days int64) date {
	if days >= reformDay {
		year, month, day := rows.DateOf(days)
		return date{days, int64(year), int64(month), int64(day)}
	}
	year, quarters := FloorDiv(4*(days-julianEpoch)+3, 1461)
	fromMarch := (quarters/4*5 + 2) / 153
	return date{days, year + fromMarch/10, (fromMarch+2)%12 + 1, quarters/4 - (153*fromMarch+2)/5 + 1}
}

// fromGregorian returns the date that is spelt as the Gregorian one, or the first after the reform.
func fromGregorian(days int64) date {
	if days < reformDay {
		year, month, day := rows.DateOf(days)
		days = min(daysOf(int64(year), int64(month), int64(day)), reformDay)
	}
	return dateOf(days)
}

func (d date) gregorian() int64 { return rows.DaysOf(int(d.year), int(d.month), 1) + d.day - 1 }

// weekday counts from 0 for Sunday.
func weekday(days int64) int64 {
	_, day := FloorDiv(days+4, 7)
	return day
}

// weekStart returns the Sunday that starts a year's first week, the one with 1 January.
func weekStart(year int64) int64 {
	first := daysOf(year, 1, 1)
	return first - weekday(first)
}

func (d date) weekYear() int64 {
	if d.month == 12 && d.days >= weekStart(d.year+1) {
		return d.year + 1
	}
	return d.year
}

// moment is a reading of a wall clock.
type moment struct {
	date
	second int64 // of the day
}

// field returns the value of a pattern letter other than G, S and the zones.
func (m *moment) field(letter byte) int64 {
	switch letter {
	case 'y':
		return m.year
	case 'Y':
		return m.weekYear()
	case 'M', 'L':
		return m.month
	case 'd':
		return m.day
	case 'D':
		return m.days - daysOf(m.year, 1, 1) + 1
	case 'F':
		return (m.days-daysOf(m.year, m.month, 1))/7 + 1
	case 'w':
		return (m.days-weekStart(m.weekYear()))/7 + 1
	case 'W':
		first := daysOf(m.year, m.month, 1)
		return (m.days-first+weekday(first))/7 + 1
	case 'E', 'u':
		return (weekday(m.days)+6)%7 + 1
	case 'a':
		return m.second/(12*3600) + 1
	case 'H':
		return m.second / 3600
	case 'k':
		return (m.second/3600+23)%24 + 1
	case 'K':
		return m.second / 3600 % 12
	case 'h':
		return (m.second/3600+11)%12 + 1
	case 'm':
		return m.second / 60 % 60
	default:
		return m.second % 60
	}
}

var (
	months   = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	weekdays = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
	halves   = []string{"AM", "PM"}
)

// names returns the words for a letter's values from 1 on. Their first three letters are the short forms.
func names(letter byte) []string {
	switch letter {
	case 'E':
		return weekdays
	case 'a':
		return halves
	default:
		return months
	}
}
