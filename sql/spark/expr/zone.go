package expr

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// Lengths of time in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

func isUTC(zone *time.Location) bool {
	_, offset := time.Unix(0, 0).In(zone).Zone()
	start, end := time.Unix(0, 0).In(zone).ZoneBounds()
	return offset == 0 && start.IsZero() && end.IsZero()
}

// zoneKey tells zones apart, also those of a fixed offset that have no name.
func zoneKey(zone *time.Location) string { return fmt.Sprint(zone, offsetAt(0, zone)) }

func offsetAt(instant int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	_, offset := time.UnixMicro(instant).In(zone).Zone()
	return int64(offset) * second
}

// ToWall returns what zone's clocks show at instant. Both are in microseconds since 1970.
func ToWall(instant int64, zone *time.Location) int64 { return instant + offsetAt(instant, zone) }

// FromWall is the inverse of ToWall. As in Java, a time that occurs twice is
// the earlier one, and one that is skipped moves on by the length of the gap.
func FromWall(wall int64, zone *time.Location) int64 {
	before := offsetAt(wall-day, zone)
	after := offsetAt(wall-before, zone)
	if after != before && offsetAt(wall-after, zone) == after {
		return wall - after
	}
	return wall - before
}

// Wall returns the SQL of DuckDB's zone-less timestamp that the session's clocks show at timestamp.
func Wall(s Session, timestamp Value) string {
	return "make_timestamp(" + shift(s, "wall", ToWall, timestamp.SQL) + ")"
}

// Instant is the inverse of Wall.
func Instant(s Session, wall string) Value {
	return Of(Timestamp.Type(), "make_timestamptz(%s)", shift(s, "instant", FromWall, wall))
}

// shift converts in Go, because DuckDB's own conversion is slower and takes the later of two equal times.
func shift(s Session, name string, convert func(int64, *time.Location) int64, moment string) string {
	micros, zone := Of(Long.Type(), "epoch_us(%s)", moment), s.Zone()
	if isUTC(zone) {
		return micros.SQL
	}
	return kernel{name, zoneKey(zone), Long.Type(), func(columns []arrow.Array) rowFunc {
		values := rows.Fixed[int64](columns[0])
		return func(out *rows.Builder, row int) { out.Int64(convert(values[row], zone)) }
	}}.call(s, micros).SQL
}

// shortZones are the abbreviations that Java takes for zones.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires", "ART": "Africa/Cairo",
	"AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka", "CAT": "Africa/Harare", "CNT": "America/St_Johns",
	"CST": "America/Chicago", "CTT": "Asia/Shanghai", "EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", //nolint:misspell // It is a zone.
	"IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
	"EST": "-05:00", "MST": "-07:00", "HST": "-10:00", "Z": "UTC", "UT": "UTC", "GMT": "UTC",
}

var offsetPattern = lazy.Regexp(`^(?:UTC|UT|GMT)?([+-])(?:(\d\d?)(?::(\d\d?)|:(\d\d):(\d\d))?|(\d\d)(\d\d)(\d\d)?)$`)

const maxKnownZones, maxZoneName = 4096, 64

// zones holds invalid names too, as nil, since looking for one reads the disk.
var zones = struct {
	sync.RWMutex
	byName map[string]*time.Location
}{byName: map[string]*time.Location{}}

// ParseZone reads a zone as Java does: an offset, a region or a short name.
func ParseZone(name string) (zone *time.Location, ok bool) {
	zones.RLock()
	zone, known := zones.byName[name]
	zones.RUnlock()
	if !known && len(name) <= maxZoneName {
		name := strings.Clone(name) // so that the argument stays on the caller's stack
		zone = loadZone(name)
		zones.Lock()
		defer zones.Unlock()
		if len(zones.byName) == maxKnownZones {
			clear(zones.byName)
		}
		zones.byName[name] = zone
	}
	return zone, zone != nil
}

func loadZone(name string) *time.Location {
	if long, ok := shortZones[name]; ok {
		name = long
	}
	if parts := offsetPattern().FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2] + parts[6])
		minutes, _ := strconv.Atoi(parts[3] + parts[4] + parts[7])
		seconds, _ := strconv.Atoi(parts[5] + parts[8])
		offset := hours*3600 + minutes*60 + seconds
		if minutes > 59 || seconds > 59 || offset > 18*3600 {
			return nil
		}
		if parts[1] == "-" {
			offset = -offset
		}
		return time.FixedZone(name, offset)
	}
	if name == "" || name == "Local" || name[0] < 'A' || name[0] > 'Z' || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil
	}
	zone, _ := time.LoadLocation(name) // It is nil for an unknown name.
	return zone
}

// InUTC reports whether the session's clocks always show UTC.
func InUTC(s Session) bool { return isUTC(s.Zone()) }

// ZoneKey tells the session's zone from others, for the name of a function that depends on it.
func ZoneKey(s Session) string { return zoneKey(s.Zone()) }
