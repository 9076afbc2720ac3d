package mysql

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const wallClock = "2006-01-02 15:04:05.999999"

// zones is a session's time zone.
//
// TIMESTAMP values travel as wall-clock time in that zone, so only a fixed
// offset keeps all of them apart. The session therefore runs at the offset that
// the job's zone has now, and moves to the zone itself, if the server knows it,
// just for SQL that would mean something else at that offset.
type zones struct {
	job, offset *time.Location
	// sessionZone is the value of time_zone. It is empty once the job has set its own.
	sessionZone string
	// serverZone is the value that stands for the job's zone, once one is found.
	serverZone string
}

func newZones(job *time.Location) zones {
	now := time.Now().In(job)
	_, seconds := now.Zone()
	offset := time.FixedZone(now.Format("-07:00"), seconds)
	return zones{job: job, offset: offset, sessionZone: offset.String()}
}

// wireZone is the zone in which TIMESTAMP values are now spelt.
func (z *zones) wireZone() *time.Location {
	if z.sessionZone == z.serverZone {
		return z.job
	}
	return z.offset
}

// changes returns the moments at which the job's zone changes its offset, from
// 1970, where TIMESTAMP starts, until a year from now.
func (z *zones) changes() (changes []time.Time) {
	horizon := time.Now().AddDate(1, 0, 0)
	for at := time.Unix(1, 0).In(z.job); ; {
		_, next := at.ZoneBounds()
		if next.IsZero() || next.After(horizon) {
			return changes
		}
		if at.Format("-07:00:00") != next.Format("-07:00:00") {
			changes = append(changes, next)
		}
		at = next
	}
}

func (z *zones) compare(column rows.Column, op string, at time.Time) string {
	return fmt.Sprintf("%s %s %s", sql.MySQL.QuoteName(column.Name), op, z.momentLiteral(column.Type.Kind, at))
}

// momentLiteral writes at for a column of this kind.
func (z *zones) momentLiteral(kind rows.Kind, at time.Time) string {
	switch kind {
	case rows.Date:
		return at.Format("date '2006-01-02'")
	case rows.TimestampTZ:
		at = at.In(z.offset)
	}
	return "timestamp '" + at.Format(wallClock) + "'"
}

// enterZone readies the session for a statement of the job's, and returns the
// text that means there what statement means in the job's zone.
func (c *conn) enterZone(ctx context.Context, statement string) (string, error) {
	code := codeOf(statement)
	if code.at(0).Is("set") && code.has("time_zone") {
		c.sessionZone = ""
	}
	// MariaDB cannot read a literal's offset, so one needs respelling in any zone.
	constant := len(c.changes()) == 0
	if c.sessionZone == "" || constant && !code.hasOffsetLiteral() || !code.touchesValues() {
		return statement, nil
	}
	stamps, obstacle, err := c.timestampColumns(ctx, code, map[string]bool{})
	if err != nil {
		return "", err
	}
	pinned, own := code.pin(stamps, &c.zones)
	if own != "" {
		obstacle = own
	}
	if obstacle == "" || constant {
		return pinned, c.setZone(ctx, c.offset.String())
	}
	known, err := c.enterServerZone(ctx)
	if err == nil && !known {
		err = fmt.Errorf("%s depends on the time zone, and the server does not know the rules of %s; load its time zone tables with mysql_tzinfo_to_sql, or set timezone=UTC on the job, or read the plain columns and compute in a later step", obstacle, c.job)
	}
	return statement, err
}

func (c *conn) setZone(ctx context.Context, zone string) error {
	if zone == c.sessionZone {
		return nil
	}
	err := c.run(ctx, "set time_zone = "+sql.MySQL.QuoteString(zone))
	if err == nil {
		c.sessionZone = zone
	}
	return err
}

// enterServerZone moves to a zone of the server's that changes its clocks as the job's does.
func (c *conn) enterServerZone(ctx context.Context) (known bool, err error) {
	if c.serverZone != "" {
		return true, c.setZone(ctx, c.serverZone)
	}
	var agrees []string
	for _, change := range c.changes() {
		for _, at := range []time.Time{change.Add(-time.Second), change} {
			agrees = append(agrees, fmt.Sprintf("from_unixtime(%d) = '%s'", at.Unix(), at.Format(wallClock)))
		}
	}
	for _, zone := range []string{c.job.String(), "SYSTEM"} {
		if err := c.setZone(ctx, zone); hasCode(err, codeUnknownZone) {
			continue
		} else if err != nil {
			return false, err
		}
		answer, err := c.Lookup(ctx, "select "+strings.Join(agrees, " and "))
		if err != nil {
			return false, err
		}
		if answer[0][0] == "1" {
			c.serverZone = zone
			return true, nil
		}
	}
	return false, nil
}

// timestampColumns finds the TIMESTAMP columns of the tables that code may
// name, and what in the views among them depends on the time zone.
func (c *conn) timestampColumns(ctx context.Context, code code, seenViews map[string]bool) (found stamps, obstacle string, err error) {
	found = stamps{}
	names := code.quotedNames()
	among := fmt.Sprintf("table_name in (%s) and table_schema in (coalesce(database(), ''), %[1]s)", names)
	columns, err := c.Lookup(ctx, "select lower(column_name), min(data_type = 'timestamp') from information_schema.columns where "+among+" group by 1 having max(data_type = 'timestamp')")
	if err != nil {
		return nil, "", err
	}
	for _, column := range columns {
		found[column[0]] = column[1] == "1"
	}
	views, err := c.Lookup(ctx, "select table_name, view_definition from information_schema.views where "+among)
	if err != nil {
		return nil, "", err
	}
	for _, view := range views {
		name, definition := view[0], view[1]
		if seenViews[definition] {
			continue
		}
		if definition == "" {
			return found, "view " + name + ", whose definition this user may not see, perhaps", nil
		}
		seenViews[definition] = true
		inner := codeOf(definition)
		innerStamps, hidden, err := c.timestampColumns(ctx, inner, seenViews)
		if err != nil {
			return nil, "", err
		}
		if pinned, own := inner.pin(innerStamps, &c.zones); hidden != "" || own != "" || pinned != definition {
			return found, "view " + name, nil
		}
	}
	return found, "", nil
}
