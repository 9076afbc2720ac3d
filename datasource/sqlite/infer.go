package sqlite

import (
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// class is a set of SQLite's storage classes.
type class uint8

const (
	null    class = 0
	integer class = 1 << iota
	float
	text
	blob
)

// resultColumn learns a column's type from its declaration and all of its values.
type resultColumn struct {
	name, declared string
	promised       rows.Type
	seen           class
	// wide says that an integer is more than a double is sure to keep.
	wide bool
	// zoned and nanos say that a timestamp has an offset, or more than six places.
	zoned, nanos bool

	kind  rows.Kind
	parse rows.Parser
}

func (c *resultColumn) seeText(value string) {
	if c.promised.Kind != rows.Timestamp || len(value) <= len(time.DateOnly) {
		return
	}
	if len(value) == len(time.DateTime) && value[len(value)-3] == ':' && value[len(value)-6] == ':' {
		return // It ends with its seconds.
	}
	clock := value[len(time.DateOnly):]
	c.zoned = c.zoned || strings.ContainsAny(clock, "+-ZzU")
	if _, fraction, _ := strings.Cut(clock, "."); len(fraction) > 6 {
		c.nanos = c.nanos || strings.TrimRight(fraction[6:], "0") != ""
	}
}

func (c *resultColumn) settle(zone *time.Location) rows.Column {
	column := rows.Column{Name: c.name, Type: c.promised}
	switch {
	case !c.keepsPromise():
		column.Type = rows.Of(c.storedKind())
	case c.zoned:
		column.Type = rows.Of(rows.TimestampTZ)
	case c.nanos:
		column.Type = rows.Of(rows.TimestampNS)
	case c.promised.Kind != rows.Text && c.promised.Kind != rows.JSON:
		column.Native = rows.Native{System: system, Type: c.declared}
	}
	c.kind, c.parse = column.Type.Kind, rows.NewParser(column.Type, zone)
	return column
}

// keepsPromise reports whether the values are stored as those of the declared
// type would be. One that then cannot be read as that type is an error.
func (c *resultColumn) keepsPromise() bool {
	only := func(allowed class) bool { return c.seen&^allowed == 0 }
	switch c.promised.Kind {
	case rows.Int64:
		return only(integer)
	case rows.Float64:
		return only(float)
	case rows.Binary:
		return only(blob)
	case rows.Text:
		return only(text)
	case rows.Numeric:
		// A bare NUMERIC is SQLite's word for any number, and for anything else.
		return affinityOf(c.declared) == textAffinity || only(null)
	case rows.Bool, rows.Decimal, rows.JSON, rows.Uint64:
		return !only(blob) || only(null)
	default:
		// Dates kept as Unix times or Julian days stay numbers: nothing says which they are.
		return c.seen&text != 0 || only(null)
	}
}

// storedKind returns the narrowest kind that holds every value.
func (c *resultColumn) storedKind() rows.Kind {
	switch {
	case c.seen == blob, c.seen&blob != 0 && c.promised.Kind == rows.Binary:
		return rows.Binary
	case c.seen&(text|blob) != 0:
		return rows.Text
	case c.seen == integer:
		return rows.Int64
	case c.wide:
		return rows.Numeric
	default:
		return rows.Float64
	}
}
