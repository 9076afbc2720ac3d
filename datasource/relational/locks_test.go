package relational

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/etl-run/etl/datasource"
)

func TestWindowsShareALockIfTheyOverlap(t *testing.T) {
	for _, name := range []string{"UTC", "Europe/Berlin", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		hours := func(from, to int) Superseded {
			return Superseded{Condition: "c", Window: datasource.Window{
				Start: time.Date(2024, 3, 30, from, 0, 0, 0, zone), End: time.Date(2024, 3, 30, to, 0, 0, 0, zone),
			}}
		}
		for i, c := range []struct {
			a, b  Superseded
			share bool
		}{
			{hours(0, 24), hours(0, 24), true},
			{hours(0, 24), hours(23, 24), true},
			{hours(0, 24*400), hours(24*399, 24*399+1), true},
			{Superseded{}, hours(5, 6), true},
			{hours(0, 24), hours(24, 48), false},
			{hours(24, 48), hours(48, 72), false},
			{hours(1, 2), hours(2, 3), false},
			{hours(0, 24*31), hours(24*31, 24*61), false},
		} {
			theirs := c.b.Locks()
			if got := slices.ContainsFunc(c.a.Locks(), func(key LockKey) bool { return slices.Contains(theirs, key) }); got != c.share {
				t.Errorf("%s, case %d: share a lock: %v", name, i, got)
			}
		}
	}
}
