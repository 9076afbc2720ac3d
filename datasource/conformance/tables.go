package conformance

import (
	"slices"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

func (s *suite) keys(t *testing.T) {
	for _, mode := range []datasource.WriteMode{datasource.Upsert, datasource.Append, datasource.Overwrite} {
		s.test(t, "duplicates in "+string(mode), "id bigint, tier varchar, seen integer", func(p *place) {
			twice := table("9|gold|2", "8|tin|1", "9|silver|1", "9|lead|∅")
			p.refuse(nil, mode, twice, "primaryKeys=id")
			p.write(datasource.Append, nil)
			p.refuse(saying("id=9", "sortColumn"), mode, twice, "primaryKeys=id")
			p.refuse(saying("id=9"), mode, table("9|gold|1", "9|silver|1"), "primaryKeys=id", "sortColumn=seen")
			p.expect(nil)
			_, err := p.try(mode, p.stream(twice), "primaryKeys=id", "sortColumn=seen")
			p.must(err)
			p.expect(table("8|tin|1", "9|gold|2"))
		})
	}
	s.test(t, "duplicates against the table's key", pair, func(p *place) {
		p.write(datasource.Append, table("9|tin"), "primaryKeys=id")
		p.refuse(saying("id=9", "sortColumn"), datasource.Upsert, table("9|gold", "9|silver"))
		p.expect(table("9|tin"))
		_, err := p.try(datasource.Upsert, p.stream(table("9|silver", "9|gold")), "sortColumn=tier")
		p.must(err)
		p.expect(table("9|silver"))
	})
	s.test(t, "NULL or absent", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold"), "primaryKeys=id")
		for _, mode := range []datasource.WriteMode{datasource.Upsert, datasource.Delete} {
			p.refuse(saying("row 2", `"id"`), mode, table("1|lead", "∅|tin"))
			p.as("tier varchar").refuse(saying(`"id"`), mode, table("lead"))
		}
		// Some databases would number the row themselves.
		p.refuse(nil, datasource.Append, table("2|lead", "∅|tin"))
		p.expect(table("1|gold"))
	})
}

func (s *suite) tables(t *testing.T) {
	s.test(t, "opening changes nothing", pair, func(p *place) {
		declared := func() []string {
			sink, err := p.harness.Sink(p.ctx, datasource.Overwrite, p.targetKeys()...)
			p.must(err)
			names := sink.Declared().Names()
			p.must(sink.Close())
			return names
		}
		before := p.inventory()
		if names := declared(); len(names) > 0 {
			p.t.Errorf("a missing table declares %q", names)
		}
		p.expectInventory(before)
		p.write(datasource.Append, table("1|gold"))
		if names := declared(); !slices.Equal(names, p.schema.Names()) {
			p.t.Errorf("the table declares %q", names)
		}
		p.expect(table("1|gold"))
	})
	s.test(t, "createTable=false", pair, func(p *place) {
		p.refuse(nil, datasource.Append, table("1|gold"), "createTable=false")
		p.write(datasource.Append, nil)
		p.write(datasource.Append, table("1|gold"), "createTable=false")
		p.expect(table("1|gold"))
	})
	s.test(t, "onNewColumn", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold"), "primaryKeys=id")
		wider := p.as("city varchar, id bigint, tier varchar")
		wider.refuse(saying(`"city"`, "onNewColumn"), datasource.Append, table("Oslo|2|tin"))
		wider.refuse(saying(`"city"`), datasource.Overwrite, table("Oslo|2|tin"), "onNewColumn=fail")
		wider.write(datasource.Append, table("Oslo|2|tin"), "onNewColumn=ignore")
		p.expect(table("1|gold", "2|tin"))
		wider.write(datasource.Append, table("Rome|3|lead"), "onNewColumn=add")
		p.as("id bigint, n integer").write(datasource.Upsert, table("1|7"), "onNewColumn=add")
		p.as(pair + ", city varchar, n integer").expect(table("1|gold|∅|7", "2|tin|∅|∅", "3|lead|Rome|∅"))
	})
	s.test(t, "letter case", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold"))
		shouted := p.as("TIER varchar, Id bigint")
		shouted.write(datasource.Append, table("tin|2"), "onNewColumn=add")
		shouted.write(datasource.Upsert, table("lead|1"), "primaryKeys=ID")
		p.schema = append(p.schema, rows.Column{Name: "Tier"})
		p.refuse(saying(`"tier"`, `"Tier"`), datasource.Append, table("3|a|b"))
		p.as(pair).expect(table("1|lead", "2|tin"))
	})
	s.test(t, "defaults fill the columns left out", "id bigint, n integer", func(p *place) {
		p.execute("create table TABLE (id bigint primary key, n integer not null default 7)")
		p.as("id integer").write(datasource.Append, table("1"))
		p.as("id varchar").write(datasource.Upsert, table("2"))
		p.refuse(nil, datasource.Append, table("3|1", "4|∅"))
		p.expect(table("1|7", "2|7"))
	})
}

// misfits are values that a database would round, cut or zero if it were left to.
func (s *suite) misfits(t *testing.T) {
	for _, c := range []struct{ name, stored, given, good, bad string }{
		{"word as number", "bigint", "varchar", "1", "one"},
		{"fraction as whole number", "bigint", "decimal(3,1)", "2.0", "2.6"},
		{"overflow", "bigint", "decimal(20,0)", "1", "9223372036854775808"},
		{"too many places", "decimal(5,2)", "decimal(9,3)", "1.230", "1.234"},
		{"too many digits", "decimal(5,2)", "decimal(9,3)", "999.990", "1000.000"},
		{"no such day", "date", "varchar", "2024-02-29", "2023-02-29"},
		{"time of day in a date", "date", "timestamp", "2024-01-02 00:00:00", "2024-01-02 10:00:00"},
	} {
		s.test(t, c.name, "id bigint, v "+c.stored, func(p *place) {
			if !slices.Contains(p.Native, p.schema[1].Type.Kind) {
				p.t.Skip("the column would be of another type")
			}
			p.write(datasource.Append, table("0|∅"), "primaryKeys=id")
			given := p.as("id bigint, v " + c.given)
			data := append(numbered(rows.BatchRows+7, c.good), Row{"-1", c.bad})
			given.refuse(saying("row 8200", `"v"`), datasource.Overwrite, data)
			given.refuse(saying("row 2", `"v"`), datasource.Upsert, data[len(data)-2:])
			p.expect(table("0|∅"))
		})
	}
}
