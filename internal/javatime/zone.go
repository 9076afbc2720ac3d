package javatime

import (
	"fmt"
	"time"
)

// Zone is a time zone as java.util.TimeZone knows it.
type Zone struct {
	location *time.Location
	// today are the offsets of January and July under the present rules.
	today [2]namedOffset
}

type namedOffset struct {
	name   string
	offset int64
}

// zoneNames are the abbreviations that mean the same in Java and in the tz database.
var zoneNames = []namedOffset{
	{"UTC", 0}, {"GMT", 0}, {"CET", 3600}, {"CEST", 2 * 3600}, {"EET", 2 * 3600}, {"EEST", 3 * 3600}, {"JST", 9 * 3600},
	{"EST", -5 * 3600}, {"EDT", -4 * 3600}, {"CST", -6 * 3600}, {"CDT", -5 * 3600},
	{"MST", -7 * 3600}, {"MDT", -6 * 3600}, {"PST", -8 * 3600}, {"PDT", -7 * 3600},
}

// NewZone returns Java's view of location.
func NewZone(location *time.Location) *Zone {
	z := &Zone{location: location}
	for i, month := range [...]time.Month{time.January, time.July} {
		z.today[i] = z.at(time.Date(2037, month, 1, 0, 0, 0, 0, time.UTC).Unix())
	}
	return z
}

func (z *Zone) at(instant int64) namedOffset {
	if z.location == time.UTC {
		return namedOffset{name: "UTC"}
	}
	name, offset := time.Unix(instant, 0).In(z.location).Zone()
	return namedOffset{name, int64(offset)}
}

// instant returns the later of two instants at which the clock shows wall. A
// time that the clock skips moves forward by the length of the gap.
func (z *Zone) instant(wall int64) int64 {
	after := z.at(wall + secondsPerDay).offset
	if z.at(wall-after).offset == after {
		return wall - after
	}
	return wall - z.at(wall-secondsPerDay).offset
}

// check refuses an instant for which Java has another offset than the tz
// database: its zones have no history before 1900. Spark makes up for that in
// the machine's zone only, where the wall clock therefore reads the same.
func (z *Zone) check(instant, offset int64, showsOffset bool) error {
	const year1900 = -2208988800
	if instant >= year1900 || offset == min(z.today[0].offset, z.today[1].offset) {
		return nil
	}
	if _, local := time.Unix(instant, 0).Zone(); int64(local) == offset && !showsOffset {
		return nil
	}
	return fmt.Errorf("a time before 1900 in the zone %s is not supported, as Spark shifts it by the local mean time; use a cast, or the zone UTC", z.location)
}
