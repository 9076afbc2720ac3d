package conformance

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
)

const (
	byID      = "primaryKeys=id"
	bySeen    = "sortColumn=seen"
	snapshots = "closeMissing=true"
	phones    = "id bigint, phone varchar"
	seenOn    = phones + ", seen date"
)

// on writes versions in the window of a day of March 2024.
func (p *place) on(day int, data []Row, settings ...string) {
	p.t.Helper()
	p.during(day, 0, 24).write(datasource.SCD2, data, append(settings, byID)...)
}

// expectVersions takes rows such as "1|555|4|∅", which end in the days of March
// on which the version starts and ends. It expects the flag to agree with them.
func (p *place) expectVersions(lines ...string) {
	p.t.Helper()
	data := table(lines...)
	for i, row := range data {
		for c := len(row) - 2; c < len(row); c++ {
			if row[c] != Null {
				row[c] = fmt.Sprintf("2024-03-%02s", row[c])
			}
		}
		data[i] = append(row, fmt.Sprint(row[len(row)-1] == Null))
	}
	whole := *p
	whole.schema = slices.Concat(p.schema, Schema(p.t, "valid_from timestamptz, valid_to timestamptz, is_current boolean"))
	whole.expect(data)
}

func (s *suite) scd2(t *testing.T) {
	s.historyByWindow(t)
	s.historyByColumn(t)
	s.historyTables(t)
}

func (s *suite) historyByWindow(t *testing.T) {
	s.test(t, "every change is a version", phones, func(p *place) {
		p.on(4, table("1|∅", "2|555", "3|a", "4|a", "5|∅", "6|", "7|left out"))
		before := p.inventory()
		tuesday := table("1|555", "2|∅", "3|A", "4|a ", "5|∅", "6|∅", "8|new")
		p.on(5, tuesday)
		p.on(5, tuesday)
		p.on(6, tuesday)
		p.on(4, table("1|∅", "2|555", "5|∅"))
		p.on(7, nil)
		p.expectVersions("1|∅|4|5", "1|555|5|∅", "2|555|4|5", "2|∅|5|∅", "3|a|4|5", "3|A|5|∅", "4|a|4|5", "4|a |5|∅",
			"5|∅|4|∅", "6||4|5", "6|∅|5|∅", "7|left out|4|∅", "8|new|5|∅")
		p.expectInventory(before)
	})
	s.test(t, "other types", "id bigint, doc json, list integer[], span interval, bytes blob, x double", func(p *place) {
		first := `1|{"a":"x"}|[1]|∅|\x00|0.5`
		p.on(4, table(first))
		p.on(5, table(first))
		second := `1|{"a":"X"}|[1]|∅|\x00|0.5`
		p.on(6, table(second))
		p.expectVersions(first+"|4|6", second+"|6|∅")
	})
	s.test(t, "corrections and late rows", phones, func(p *place) {
		p.on(4, table("1|a", "2|a"))
		p.on(6, table("1|typo"))
		p.on(6, table("1|b"))
		for _, day := range []int{3, 4, 5} {
			p.during(day, 0, 24).refuse(saying("id=1", "onLateRow"), datasource.SCD2, table("1|b", "3|c"), byID)
		}
		p.on(5, table("1|late", "2|b"), "onLateRow=ignore")
		p.refuse(saying("id=2", "sortColumn"), datasource.SCD2, table("2|c", "2|d"))
		p.refuse(saying("row 1", `"id"`), datasource.SCD2, table("∅|c"))
		p.expectVersions("1|a|4|6", "1|b|6|∅", "2|a|4|5", "2|b|5|∅")
	})
	s.test(t, "snapshots", phones, func(p *place) {
		days := [][]Row{table("1|a", "2|b"), table("1|a", "3|c"), table("1|a", "2|b")}
		for range 2 {
			for i, data := range days {
				p.on(4+i, data, snapshots)
			}
		}
		p.refuse(saying("empty", "allowEmptySnapshot"), datasource.SCD2, nil, snapshots)
		p.during(5, 0, 24).refuse(saying("id=3"), datasource.SCD2, table("1|a"), snapshots)
		p.on(7, table("1|a", "2|b", "4|mistake"), snapshots)
		p.on(7, table("1|a", "2|b"), snapshots)
		p.on(8, nil, snapshots, "allowEmptySnapshot=true")
		p.expectVersions("1|a|4|8", "2|b|4|5", "2|b|6|8", "3|c|5|6")
	})
	s.test(t, "chosen columns", phones+", note varchar", func(p *place) {
		p.on(4, table("1|a|x"))
		p.on(5, table("1|a|y"), "ignoreColumns=note")
		p.on(6, table("1|b|x"), "trackColumns=note")
		p.on(7, table("1|b|z"), "trackColumns=phone")
		p.refuse(saying(`"nots"`, "note"), datasource.SCD2, nil, "ignoreColumns=nots")
		p.expectVersions("1|a|x|4|7", "1|b|z|7|∅")
	})
	s.test(t, "runs at once", phones, func(p *place) {
		p.env.Window = datasource.Window{}
		for round := range 2 { // The first finds the table missing.
			p.must(errors.Join(together(func(worker int) error {
				_, err := p.try(datasource.SCD2, dawdling{p.stream(numbered(5, fmt.Sprint(round, worker)))}, byID)
				return err
			})...))
		}
		p.expectAnswer("select count(*), count(valid_to), sum(case when is_current then 1 else 0 end) from TABLE", "40|35|5")
	})
}

func (s *suite) historyByColumn(t *testing.T) {
	s.test(t, "chains in order", seenOn, func(p *place) {
		log := table("1|a|2024-03-09", "1|∅|2024-03-07", "1|a|2024-03-04", "1|a|2024-03-05", "1|∅|2024-03-08", "2|b|2024-03-04", "2|b|2024-03-04")
		p.on(20, log, bySeen)
		p.on(21, append(log, table("2|b|2024-03-10", "2|B|2024-03-11", "2|B |2024-03-12", "1|a|2024-03-12")...), bySeen)
		p.on(22, table("2|fixed|2024-03-12", "2|c|2024-03-13"), bySeen)
		p.refuse(saying("id=1", "2024-03-06"), datasource.SCD2, table("1|late|2024-03-06", "1|z|2024-03-15"), bySeen)
		p.refuse(saying("id=1", "seen"), datasource.SCD2, table("1|x|2024-03-15", "1|y|2024-03-15"), bySeen)
		p.refuse(saying("row 1", `"seen"`), datasource.SCD2, table("1|x|∅"), bySeen)
		p.refuse(saying(`"id"`, "timestamp"), datasource.SCD2, nil, "sortColumn=id")
		p.expectVersions("1|a|2024-03-04|4|7", "1|∅|2024-03-07|7|9", "1|a|2024-03-09|9|∅",
			"2|b|2024-03-04|4|11", "2|B|2024-03-11|11|12", "2|fixed|2024-03-12|12|13", "2|c|2024-03-13|13|∅")
	})
	s.test(t, "a key comes back with its old time", seenOn, func(p *place) {
		p.on(4, table("1|a|2024-03-01", "2|b|2024-03-01", "3|c|2024-03-01"), bySeen, snapshots)
		p.on(5, table("1|a|2024-03-01"), bySeen, snapshots)
		for day := 7; day <= 8; day++ {
			p.on(day, table("1|a|2024-03-01", "2|b|2024-03-01", "3|d|2024-03-02"), bySeen, snapshots)
		}
		p.expectVersions("1|a|2024-03-01|1|∅", "2|b|2024-03-01|1|6", "2|b|2024-03-01|8|∅", "3|c|2024-03-01|1|6", "3|d|2024-03-02|8|∅")
	})
	s.test(t, "the hour that happens twice", phones+", valid_from timestamptz", func(p *place) {
		p.on(4, table("1|second|2024-10-27 02:10:00+01:00", "1|first|2024-10-27 02:50:00+02:00"), "sortColumn=valid_from")
		p.expectAnswer("select phone from TABLE where is_current", "second")
	})
}

func (s *suite) historyTables(t *testing.T) {
	s.test(t, "a table of the user's", phones, func(p *place) {
		loose := map[sql.Dialect]string{sql.MySQL: "collate utf8mb4_general_ci", sql.SQLite: "collate nocase", sql.DuckDB: "collate nocase"}
		p.execute(fmt.Sprintf("create table TABLE (id bigint, phone varchar(9) %s, since %s, till %[2]s, live char(1), n integer default 7)", loose[p.Connector.Dialect], p.timestampType()))
		p.refuse(saying("primaryKeys"), datasource.SCD2, table("1|a"))
		p.refuse(saying(`"valid_from"`, "validFromColumn"), datasource.SCD2, table("1|a"), byID)
		own := []string{"validFromColumn=since", "validToColumn=till", "currentColumn=live", "currentValues=Y,N", "openEnd=9999-12-31", byID}
		for i, phone := range []string{"a", "A", "A ", "A "} {
			p.on(4+i, table("1|"+phone), own...)
		}
		p.as(phones + ", since date, till date, live varchar, n integer").expect(
			table("1|a|2024-03-04|2024-03-05|N|7", "1|A|2024-03-05|2024-03-06|N|7", "1|A |2024-03-06|9999-12-31|Y|7"))
		p.execute("update TABLE set live = 'Y'")
		p.refuse(saying("id=1", "more than one current"), datasource.SCD2, table("1|b"), own...)
	})
	s.test(t, "a key that admits no versions", phones, func(p *place) {
		p.execute("create table TABLE (id bigint primary key, phone text, valid_from date, valid_to date)")
		p.refuse(saying("primary key", "valid_from"), datasource.SCD2, table("1|a"), byID)
		p.as(phones+", valid_to date").refuse(saying(`"valid_to"`), datasource.SCD2, nil, byID)
	})
	s.test(t, "all or nothing", phones, func(p *place) {
		p.execute("create table TABLE (id bigint, phone varchar(9) not null, valid_from date, valid_to date)")
		p.on(4, table("1|a", "2|b"))
		p.refuse(nil, datasource.SCD2, table("1|∅"), byID, snapshots)
		p.expectAnswer("select count(*), count(valid_to) from TABLE", "2|0")
	})
	s.test(t, "a new column", phones, func(p *place) {
		p.on(4, table("1|a", "2|b"))
		p.as(phones+", n integer").on(5, table("1|a|∅", "2|b|7"), "onNewColumn=add")
		p.expectAnswer("select count(*), count(valid_to), count(n) from TABLE", "3|1|1")
	})
}

// expectAnswer checks the one row of a query.
func (p *place) expectAnswer(query, want string) {
	p.t.Helper()
	got, err := Collect(p.open(datasource.Read{SQL: p.sql(query)}), p.env.Zone)
	p.must(err)
	if len(got) != 1 || !slices.Equal(got[0], table(want)[0]) {
		p.t.Errorf("%s: got %q, want %s", query, got, want)
	}
}
