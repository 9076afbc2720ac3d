package relational

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
)

// HistoryKeys are the keys of writeMode=scd2.
type HistoryKeys struct {
	ValidFrom     string   `key:"validFromColumn" default:"valid_from" help:"For scd2: the column for the moment at which a version starts."`
	ValidTo       string   `key:"validToColumn" default:"valid_to" help:"For scd2: the column for the moment at which a version has ended."`
	Current       string   `key:"currentColumn" default:"is_current" help:"For scd2: the column that marks the current version, or empty for none. An existing table need not have is_current."`
	CurrentValues []string `key:"currentValues" default:"1,0" help:"For scd2: what a currentColumn of text holds for the current version and for the others, such as Y,N."`
	OpenEnd       string   `key:"openEnd" help:"For scd2: the date or time at which a current version ends, such as 9999-12-31, in place of NULL."`
	TrackColumns  []string `key:"trackColumns" help:"For scd2: only a change in these columns makes a version."`
	IgnoreColumns []string `key:"ignoreColumns" help:"For scd2: a change in these columns alone makes no version."`
	CloseMissing  bool     `key:"closeMissing" help:"For scd2: the result is a full snapshot, so a key that it lacks has its version ended."`
	AllowEmpty    bool     `key:"allowEmptySnapshot" help:"With closeMissing: an empty result ends every version, and is no error."`
	OnLateRow     string   `key:"onLateRow" default:"fail" oneof:"fail,ignore" help:"For scd2: what to do with a row that is older than its key's latest version and differs from the version of its time."`
}

const defaultCurrent = "is_current"

func (k HistoryKeys) check(mode datasource.WriteMode) error {
	switch {
	case mode != datasource.SCD2 && (k.CloseMissing || len(k.TrackColumns)+len(k.IgnoreColumns) > 0):
		return errors.New("closeMissing, trackColumns and ignoreColumns need writeMode=scd2")
	case mode != datasource.SCD2:
		return nil
	case k.ValidFrom == "" || k.ValidTo == "" || strings.EqualFold(k.ValidFrom, k.ValidTo) || hasName([]string{k.ValidFrom, k.ValidTo}, k.Current):
		return errors.New("validFromColumn, validToColumn and currentColumn have to name different columns, and only the last may be empty")
	case len(k.TrackColumns) > 0 && len(k.IgnoreColumns) > 0:
		return errors.New("trackColumns and ignoreColumns both choose the columns to compare; keep one")
	case len(k.CurrentValues) != 2 || k.CurrentValues[0] == k.CurrentValues[1]:
		return errors.New("currentValues takes two different values, such as Y,N")
	}
	_, err := k.openEnd(time.UTC)
	return err
}

// openEnd is zero if a current version ends at NULL.
func (k HistoryKeys) openEnd(zone *time.Location) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if at, err := time.ParseInLocation(layout, k.OpenEnd, zone); err == nil || k.OpenEnd == "" {
			return at, nil
		}
	}
	return time.Time{}, errors.New("openEnd has to be written as 9999-12-31 or 9999-12-31 23:59:59")
}

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// Rules bend upsert and scd2 to the ways of SharpETL's transformers. No key of a job sets them.
type Rules struct {
	// OnlyChanges has an upsert skip a row that is unchanged, or older by sortColumn than the stored one.
	OnlyChanges bool
	// DeleteMissing has an upsert delete the keys that the result lacks.
	DeleteMissing bool
	// OnlyNew has an upsert update nothing, and count a key as there only if this flag is set.
	OnlyNew string

	// FirstStart is the result's column at which the first version of a key starts.
	FirstStart string
	// KeepsFirstWrite has scd2 skip a row that starts with a stored version, and not correct it.
	KeepsFirstWrite bool
	// Active is a flag of the table. With it, closeMissing adds a version in which it is off.
	Active string
	// Placeholder is a flag, which the table may lack, of versions that yield to a row however old.
	Placeholder string
	// SnapshotAt, if set, is the moment at which closeMissing ends a version.
	SnapshotAt time.Time
}

// Follow sets the rules for the write.
func (s *Sink) Follow(rules Rules) { s.rules = rules }
