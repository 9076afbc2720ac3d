package parser

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // so that timezone= means the same on a machine without zone files

	"github.com/etl-run/etl/internal/lazy"
)

var (
	zonelessLayouts = []string{"20060102150405", "20060102", time.DateOnly, "2006-01-02 15:04", time.DateTime}
	offsetLayouts   = []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700"}
)

// ParseTime reads a date, a date and time, RFC 3339, yyyyMMdd or yyyyMMddHHmmss,
// and returns it in zone. Text without an offset is a time of that zone, and is
// an error if its clocks skip or repeat it. A date alone is the day's first moment.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	normal := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), "T", " ", 1)
	for _, layout := range zonelessLayouts {
		if wall, err := time.Parse(layout, normal); err == nil {
			return inZone(wall, zone, !strings.Contains(layout, "15"))
		}
		for _, offset := range offsetLayouts {
			if t, err := time.Parse(layout+offset, normal); err == nil && strings.Contains(layout, ":") {
				return t.In(zone), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a valid date or time; write it like 2024-03-01, 2024-03-01 08:30:00 or 2024-03-01T08:30:00+01:00", text)
}

func inZone(wall time.Time, zone *time.Location, isDate bool) (time.Time, error) {
	moments := momentsShowing(wall, zone)
	switch {
	case len(moments) == 1, len(moments) > 1 && isDate:
		return moments[0], nil
	case len(moments) > 1:
		return time.Time{}, fmt.Errorf("%s happens twice in %s, as the clocks go back; write %s or %s",
			wall.Format(time.DateTime), zone, moments[0].Format(time.RFC3339), moments[1].Format(time.RFC3339))
	case isDate:
		// The clocks jump over midnight, and the day starts where they land.
		_, jump := wall.Add(-24 * time.Hour).In(zone).ZoneBounds()
		if jump.Day() == wall.Day() {
			return jump, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s does not exist in %s, as the clocks go forward; choose another time or add an offset",
		wall.Format(time.DateTime), zone)
}

// momentsShowing returns, in order, the moments when zone's clocks show what wall shows in UTC.
func momentsShowing(wall time.Time, zone *time.Location) []time.Time {
	var moments []time.Time
	for _, nearby := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(nearby).In(zone).Zone()
		moment := wall.Add(-time.Duration(offset) * time.Second).In(zone)
		if _, actual := moment.Zone(); actual == offset && (moments == nil || !moments[0].Equal(moment)) {
			moments = append(moments, moment)
		}
	}
	return moments
}

// IsRepeated reports whether the clocks of t's zone show its time twice.
func IsRepeated(t time.Time) bool {
	_, offset := t.Zone()
	return len(momentsShowing(t.UTC().Add(time.Duration(offset)*time.Second), t.Location())) > 1
}

var amountAndUnit = lazy.Regexp(`^(\d{1,6}) ?([a-zA-Z]*)$`)

// ParsePeriod reads a number of minutes, or a length such as 15m, 1h, 1d, 1w or
// 1mo. Minutes that make whole days are days of the calendar; 24h is not.
func ParsePeriod(text string) (Period, error) {
	if match := amountAndUnit().FindStringSubmatch(strings.TrimSpace(text)); match != nil {
		n, _ := strconv.Atoi(match[1]) // six digits fit
		if match[2] == "M" {
			return Period{}, fmt.Errorf("%q could be minutes or months; write %dm or %dmo", text, n, n)
		}
		const minutesPerDay = 24 * 60
		switch strings.ToLower(match[2]) {
		case "", "m", "min", "minute", "minutes":
			if n%minutesPerDay == 0 {
				return Period{Days: n / minutesPerDay}, nil
			}
			return Period{Fixed: time.Duration(n) * time.Minute}, nil
		case "h", "hour", "hours":
			return Period{Fixed: time.Duration(n) * time.Hour}, nil
		case "d", "day", "days":
			return Period{Days: n}, nil
		case "w", "week", "weeks":
			return Period{Days: 7 * n}, nil
		case "mo", "month", "months":
			return Period{Months: n}, nil
		}
	}
	return Period{}, fmt.Errorf("%q is not a period; write minutes, or a length like 15m, 1h, 1d, 1w or 1mo", text)
}

// UnmarshalText lets a Period be a key.
func (p *Period) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePeriod(string(text))
	return err
}

// duration is a key such as timeout: 90s, 1h30m, or a period short of months.
type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	length, err := time.ParseDuration(string(text))
	if err != nil {
		var period Period
		period, err = ParsePeriod(string(text))
		if period.Months > 0 || period.Days > 36500 {
			length = -1
		} else {
			length = period.Fixed + time.Duration(period.Days)*24*time.Hour
		}
	}
	if err != nil || length < 0 {
		return fmt.Errorf("%q is not a length of time; write minutes, or a length like 90s, 15m, 2h or 1d", text)
	}
	*d = duration(length)
	return nil
}

// String writes the period as a job file does; no period is the empty string.
func (p Period) String() string {
	switch {
	case p.Months > 0:
		return fmt.Sprintf("%dmo", p.Months)
	case p.Days > 0:
		return fmt.Sprintf("%dd", p.Days)
	case p.Fixed == 0:
		return ""
	case p.Fixed%time.Hour == 0:
		return fmt.Sprintf("%dh", p.Fixed/time.Hour)
	default:
		return fmt.Sprintf("%dm", p.Fixed/time.Minute)
	}
}
