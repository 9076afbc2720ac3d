package sqlite

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// addFunctions lets our statements compare the dates and numbers that are stored as text.
func (c *conn) addFunctions() error {
	var err error
	for _, kind := range []rows.Kind{rows.Date, rows.Timestamp, rows.TimestampTZ} {
		err = errors.Join(err, c.db.RegisterFunc("etl_"+kind.String(), momentReader(kind, c.env.Zone), true))
	}
	return errors.Join(err, c.db.RegisterCollation("etl_number", compareNumbers))
}

// momentReader returns the function from any ISO spelling to microseconds, or to days for a date.
func momentReader(kind rows.Kind, zone *time.Location) func(text string) (int64, error) {
	parse, builder := rows.NewParser(rows.Of(kind), zone), rows.NewBuilder(rows.Of(kind))
	return func(text string) (int64, error) {
		// No bound is finer than a microsecond, so further digits cannot matter.
		if point := strings.IndexByte(text, '.') + 1; point > 0 {
			digits := len(text[point:]) - len(strings.TrimLeft(text[point:], "0123456789"))
			text = text[:point+min(digits, 6)] + text[point+digits:]
		}
		if err := parse(builder, []byte(text)); err != nil {
			return 0, fmt.Errorf("a column that places rows in time has a value in the table that is no date or time: %w", err)
		}
		if kind == rows.Date {
			return int64(rows.Fixed[int32](builder.Finish())[0]), nil
		}
		return rows.Fixed[int64](builder.Finish())[0], nil
	}
}

// compare does not compare text, where 'T' sorts after ' ' and offsets count for nothing.
func compare(column rows.Column, op string, at time.Time) string {
	kind, bound := column.Type.Kind, at.UnixMicro()
	_, offset := at.Zone()
	switch kind {
	case rows.Date:
		bound = rows.DaysOf(at.Year(), int(at.Month()), at.Day())
	case rows.Timestamp, rows.TimestampNS:
		bound += int64(offset) * 1e6
	}
	return fmt.Sprintf("%s %s %d", moment(kind, sql.SQLite.QuoteName(column.Name)), op, bound)
}

func moment(kind rows.Kind, value string) string {
	if kind == rows.TimestampNS {
		kind = rows.Timestamp
	}
	// SQLite reads the spellings that we write several times faster than it calls Go.
	usual := "datetime(%[1]s) = %[1]s then unixepoch(%[1]s) * 1000000"
	switch kind {
	case rows.Date:
		usual = "date(%[1]s) = %[1]s then unixepoch(%[1]s) / 86400"
	case rows.TimestampTZ:
		usual = "datetime(%[1]s) || '+00:00' = %[1]s then unixepoch(%[1]s) * 1000000"
	}
	return fmt.Sprintf("case when %[1]s is null then null when "+usual+" else etl_%[2]s(cast(%[1]s as text)) end", value, kind)
}

// literal spells at as a load would.
func literal(kind rows.Kind, at time.Time) string {
	text, _ := rows.Cell(rows.Of(kind), relational.MomentValue(kind, at), 0, time.UTC)
	return sql.SQLite.QuoteString(text)
}

func order(column rows.Column) string {
	name := sql.SQLite.QuoteName(column.Name)
	if kind := column.Type.Kind; kind == rows.Decimal || kind == rows.Numeric || kind == rows.Uint64 {
		return name + " collate etl_number"
	}
	return name
}

// exact ignores the table's collation. A number is the same with more zeros at its end.
func exact(t rows.Type, value string) string {
	if t.Kind == rows.Numeric {
		return value + " collate etl_number"
	}
	return value + " collate binary"
}

// compareNumbers leaves -Infinity, Infinity and NaN to their spelling, which sorts them as Postgres does.
func compareNumbers(a, b string) int {
	if a == b {
		return 0
	}
	x, xOK := new(big.Rat).SetString(a)
	y, yOK := new(big.Rat).SetString(b)
	switch {
	case xOK && yOK:
		return x.Cmp(y)
	case xOK:
		a = "0"
	case yOK:
		b = "0"
	}
	return strings.Compare(a, b)
}
