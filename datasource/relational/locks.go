package relational

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
)

// LockKey names a lock that means nothing to the database itself.
type LockKey int64

// LockOn returns the key for what parts name, in any letter case.
func LockOn(parts ...string) LockKey {
	sum := sha256.Sum256(bytes.ToLower(fmt.Appendf(nil, "%q", parts)))
	return LockKey(binary.BigEndian.Uint64(sum[:]))
}

// Locker is a Conn to a database that admits several writers at once.
type Locker interface {
	// Lock waits for each key in turn, and holds them at least until the transaction ends.
	Lock(ctx context.Context, keys ...LockKey) error
}

func (s *Sink) lock(ctx context.Context, keys ...LockKey) error {
	if locker, ok := s.conn.(Locker); ok {
		return locker.Lock(ctx, keys...)
	}
	return nil
}

// Superseded are the rows that an overwrite or a replace removes.
type Superseded struct {
	Table Name
	// Condition picks those whose Column is in Window. It is empty for all rows.
	Condition, Column string
	// Window is in the job's zone.
	Window datasource.Window
}

// Time is folded onto this many days of this many hours, which bounds the locks of one write.
const (
	lockDays  = 64
	lockHours = 8
)

// Locks returns keys, in the order to take them, of which any two writes of
// overlapping windows share one. Neighbouring hours and days share none.
func (d Superseded) Locks() []LockKey {
	const day = 24 * time.Hour
	start, end := d.Window.Start, d.Window.End
	if d.Condition == "" || end.Sub(start) > (lockDays+1)*day {
		start = time.Unix(0, 0).UTC()
		end = start.Add(lockDays * day)
	}
	table, keys := LockOn("window", d.Table.Schema, d.Table.Table), map[LockKey]bool{}
	add := func(at time.Time) {
		date := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC).Unix() / int64(day.Seconds())
		keys[table^LockKey(date&(lockDays-1)*lockHours+int64(at.Hour()%lockHours))] = true
	}
	// A change of clocks can leave half an hour of an hour.
	for at := start; at.Before(end); at = at.Add(30 * time.Minute) {
		add(at)
	}
	add(end.Add(-time.Nanosecond))
	return slices.Sorted(maps.Keys(keys))
}

// Delete writes the statement that removes the rows, given the quoted table.
func (d Superseded) Delete(table string) string {
	if d.Condition == "" {
		return "delete from " + table
	}
	return "delete from " + table + " where " + d.Condition
}

// CascadeError refuses a delete that a foreign key would carry over to the table child.
func CascadeError(child string) error {
	return fmt.Errorf("removing its old rows would delete or change rows of %s, through the ON DELETE action of a foreign key; use writeMode=upsert", child)
}
