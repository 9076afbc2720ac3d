package parser

import (
	"strings"
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"Europe/London", "20240601083000", "2024-06-01T08:30:00+01:00"},
		{"Europe/London", "20240601", "2024-06-01T00:00:00+01:00"},
		{"Europe/London", " 2024-01-01 ", "2024-01-01T00:00:00Z"},
		{"Europe/London", "2024-06-01T08:30", "2024-06-01T08:30:00+01:00"},
		{"Europe/London", "2024-06-01 08:30:00.25", "2024-06-01T08:30:00.25+01:00"},
		{"Europe/London", "2024-06-01T08:30:00Z", "2024-06-01T09:30:00+01:00"},
		{"Europe/London", "2024-06-01 08:30:00+02", "2024-06-01T07:30:00+01:00"},
		{"Europe/London", "2024-10-27 01:30", "write 2024-10-27T01:30:00+01:00 or 2024-10-27T01:30:00Z"},
		{"Europe/London", "2024-03-31 01:30", "does not exist in Europe/London"},
		{"America/Santiago", "2024-09-08", "2024-09-08T01:00:00-03:00"},
		{"America/Havana", "2024-11-03", "2024-11-03T00:00:00-04:00"},
		{"Pacific/Apia", "2011-12-30", "does not exist"},
		{"UTC", "2024-02-30", "not a valid date"},
		{"UTC", "01/02/2024", "not a valid date"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := ParseTime(c.text, zone)
		if got := parsed.Format(time.RFC3339Nano); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %s, %v", c.text, got, err)
		}
	}
}

func TestParsePeriod(t *testing.T) {
	for text, want := range map[string]Period{
		"0": {}, "90": {Fixed: 90 * time.Minute}, "2880": {Days: 2}, "15m": {Fixed: 15 * time.Minute},
		"24h": {Fixed: 24 * time.Hour}, "1 Day": {Days: 1}, "2w": {Days: 14}, "3mo": {Months: 3},
	} {
		if got, err := ParsePeriod(text); err != nil || got != want {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "1M", "-1", "1.5h", "30s", "daily", "99999999999h"} {
		if got, err := ParsePeriod(text); err == nil {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}
