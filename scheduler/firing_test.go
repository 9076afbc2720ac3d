package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/parser"
)

func scheduledIn(t *testing.T, zone, schedule string) *parser.Job {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	return &parser.Job{Zone: location, Scheduling: parser.Scheduling{Schedule: schedule}}
}

func TestFirings(t *testing.T) {
	for _, c := range []struct{ name, zone, schedule, after, want string }{
		{"in its zone", "Asia/Shanghai", "0 2 * * *", "2024-03-01T00:00:00Z", "03-02T02:00+08 03-03T02:00+08"},
		{"skipped time", "Europe/Berlin", "30 2 * * *", "2024-03-30T12:00:00Z", "03-31T03:00+02 04-01T02:30+02"},
		{"several skipped times", "Europe/Berlin", "0,30 2,3 * * *", "2024-03-30T12:00:00Z", "03-31T03:00+02 03-31T03:30+02 04-01T02:00+02"},
		{"skipped midnight", "America/Sao_Paulo", "@daily", "2018-11-03T12:00:00Z", "11-04T01:00-02 11-05T00:00-02"},
		{"repeated time", "Europe/Berlin", "30 2 * * *", "2024-10-26T12:00:00Z", "10-27T02:30+02 10-28T02:30+01"},
		{"from the second time round", "Europe/Berlin", "30 2 * * *", "2024-10-27T01:10:00Z", "10-28T02:30+01"},
		{"hourly in autumn", "Europe/Berlin", "30 * * * *", "2024-10-27T00:00:00Z", "10-27T02:30+02 10-27T02:30+01 10-27T03:30+01"},
		{"hourly in spring", "Europe/Berlin", "30 * * * *", "2024-03-31T00:00:00Z", "03-31T01:30+01 03-31T03:30+02"},
		{"every", "UTC", "@every 15m", "2024-03-01T10:07:11Z", "03-01T10:15Z 03-01T10:30Z"},
	} {
		job := scheduledIn(t, c.zone, c.schedule)
		at, _ := time.Parse(time.RFC3339, c.after)
		for want := range strings.FieldsSeq(c.want) {
			if at = NextFiring(job, at); at.Format("01-02T15:04Z07") != want {
				t.Errorf("%s: got %s, want %s", c.name, at, want)
			}
		}
	}
}

func TestADailyScheduleFiresOnceEachDay(t *testing.T) {
	for _, zone := range []string{"Europe/London", "America/New_York", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Africa/Cairo"} {
		for _, schedule := range []string{"0 0 * * *", "30 0 * * *", "45 1 * * *", "15 2 * * *", "30 23 * * *"} {
			job := scheduledIn(t, zone, schedule)
			at := time.Date(2024, 1, 1, 0, 0, -1, 0, job.Zone)
			for day := 1; day <= 366; day++ {
				if at = NextFiring(job, at); at.YearDay() != day {
					t.Fatalf("%s in %s: firing %d is at %s", schedule, zone, day, at)
				}
			}
		}
	}
}
