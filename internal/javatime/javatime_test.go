package javatime

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

// The functions' answers are compared with Spark's in sql/spark/differential.

var now = time.Date(2025, 6, 15, 12, 0, 0, 0, time.UTC)

func zoneOf(t *testing.T, name string) *Zone {
	location, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return NewZone(location)
}

func TestParse(t *testing.T) {
	for _, c := range []struct {
		compile                   func(string, *Zone) (*Pattern, error)
		zone, pattern, text, want string
	}{
		{Compile, "UTC", "dd.MM.yy", "16.06.45", "1945-06-16T00:00:00Z"},
		{Compile, "UTC", "dd.MM.yy", "14.06.45", "2045-06-14T00:00:00Z"},
		{Compile, "UTC", "dd.MM.yy", "31.12.44", "2044-12-31T00:00:00Z"},
		{Compile, "UTC", "yyyy-MM-dd", "2022-02-30", "null"},
		{Compile, "UTC", "yyyy", "20220112", "too large"},
		{Compile, "UTC", "yyyy z", "2022 IST", "zone name"},
		{Compile, "Asia/Shanghai", "yyyy z", "2022 CST", "2021-12-31T16:00:00Z"},
		{Compile, "America/Chicago", "yyyy z", "2022 CST", "2022-01-01T06:00:00Z"},
		{CompileOption, "UTC", "yyyy-MM-dd", "2022-02-30", "2022-03-02T00:00:00Z"},
		{CompileOption, "UTC", "yyyy-MM-dd", "2022-13-01", "2023-01-01T00:00:00Z"},
		{CompileOption, "UTC", "yyyy ss.SSSSSS", "2022 01.123456", "2022-01-01T00:00:01.123456Z"},
	} {
		pattern, err := c.compile(c.pattern, zoneOf(t, c.zone))
		if err != nil {
			t.Fatal(err)
		}
		got := "null"
		if micros, ok, err := pattern.Parse([]byte(c.text), now); err != nil {
			got = err.Error()
		} else if ok {
			got = time.UnixMicro(micros).UTC().Format(time.RFC3339Nano)
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q as %s: got %s, want %s", c.text, c.pattern, got, c.want)
		}
	}
}

func TestFormatAgreesWithTimeAndParsesBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe"} {
		zone := zoneOf(t, name)
		for java, layout := range map[string]string{
			"yyyyMMddHHmmssSSSXX":                 "",
			"YYYY'W'ww u kk:mm:ss.S Z":            "",
			"yyyy D K:m:s.SSS a XXX":              "",
			"EEEE, d MMM yyyy hh:mm:ss.SSS a XXX": "Monday, 2 Jan 2006 03:04:05.000 PM Z07:00",
		} {
			pattern, err := Compile(java, zone)
			if err != nil {
				t.Fatal(err)
			}
			for range 2000 {
				at := time.UnixMilli(random.Int64N(6e12) - 2e12).In(zone.location)
				text, err := pattern.Append(nil, at.UnixMicro())
				if err != nil || layout != "" && string(text) != at.Format(layout) {
					t.Fatalf("%s as %s: got %s, %v", at, java, text, err)
				}
				if micros, ok, err := pattern.Parse(text, now); !ok || micros != at.UnixMicro() {
					t.Fatalf("%s as %s: %s reads back as %d, %t, %v", at, java, text, micros, ok, err)
				}
			}
		}
	}
}

func TestOldCalendarRoundTrips(t *testing.T) {
	for days := daysOf(1, 1, 1); days < reformDay+400; days++ {
		if d := dateOf(days); daysOf(d.year, d.month, d.day) != days {
			t.Fatalf("day %d is %+v", days, d)
		}
	}
	if got := dateOf(reformDay - 1); got != (date{reformDay - 1, 1582, 10, 4}) {
		t.Errorf("the day before the reform is %+v", got)
	}
}

func TestNoAllocationPerValue(t *testing.T) {
	pattern, _ := Compile("dd MMM yy HH:mm:ss", zoneOf(t, "Europe/Berlin"))
	text := make([]byte, 0, 64)
	if count := testing.AllocsPerRun(10, func() {
		text, _ = pattern.Append(text[:0], now.UnixMicro())
		_, _, _ = pattern.Parse(text, now)
	}); count > 0 {
		t.Errorf("%v allocations", count)
	}
}
