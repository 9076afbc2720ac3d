package conformance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
)

func (s *suite) modes(t *testing.T) {
	tests := map[datasource.WriteMode]func(*testing.T){
		datasource.Append: s.append, datasource.Overwrite: s.overwrite, datasource.Upsert: s.upsert,
		datasource.Delete: s.delete, datasource.Replace: s.replace, datasource.Execute: s.execute,
		datasource.SCD2: s.scd2, datasource.MergeWrite: s.mergeWrite,
	}
	for _, mode := range s.Connector.Modes {
		if tests[mode] == nil {
			t.Fatalf("the suite has no tests for the mode %s", mode)
		}
		t.Run(string(mode), tests[mode])
	}
}

func (s *suite) append(t *testing.T) {
	s.test(t, "keeps old and equal rows", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold", "2|∅"))
		before := p.inventory()
		p.write(datasource.Append, table("1|gold", "3|tin"))
		p.expect(table("1|gold", "2|∅", "1|gold", "3|tin"))
		p.expectInventory(before)
	})
	s.test(t, "matches columns by name", "a varchar, b varchar", func(p *place) {
		p.write(datasource.Append, table("a1|b1"))
		p.as("b varchar, a varchar").write(datasource.Append, table("b2|a2"))
		p.expect(table("a1|b1", "a2|b2"))
	})
}

func (s *suite) overwrite(t *testing.T) {
	s.test(t, "drops old rows", pair, func(p *place) {
		p.write(datasource.Overwrite, table("1|gold", "2|silver", "3|tin"))
		before := p.inventory()
		p.write(datasource.Overwrite, table("2|lead"))
		p.expect(table("2|lead"))
		p.expectInventory(before)
	})
	if !s.isDatabase() {
		return
	}
	s.test(t, "keeps view and key", pair, func(p *place) {
		p.write(datasource.Overwrite, table("1|gold"), "primaryKeys=id")
		view := *p
		view.name += "_view"
		p.execute("create view " + view.name + " as select * from TABLE")
		p.write(datasource.Overwrite, table("1|lead", "2|tin"))
		p.refuse(nil, datasource.Append, table("3|iron", "2|again"))
		view.expect(table("1|lead", "2|tin"))
	})
}

func (s *suite) upsert(t *testing.T) {
	s.test(t, "updates and inserts", pair, func(p *place) {
		p.write(datasource.Upsert, table("1|gold", "2|silver", "3|tin"), "primaryKeys=id")
		before := p.inventory()
		p.write(datasource.Upsert, table("2|∅", "3|lead", "4|iron"))
		p.write(datasource.Upsert, nil)
		p.expect(table("1|gold", "2|∅", "3|lead", "4|iron"))
		p.expectInventory(before)
	})
	s.test(t, "some columns", "id bigint, tier varchar, city varchar", func(p *place) {
		p.write(datasource.Upsert, table("1|gold|Oslo"), "primaryKeys=id")
		p.as("city varchar, id bigint").write(datasource.Upsert, table("Rome|1", "Bern|2"))
		p.as("id bigint").write(datasource.Upsert, table("1", "3"))
		p.expect(table("1|gold|Rome", "2|∅|Bern", "3|∅|∅"))
	})
	s.test(t, "composite key", "code varchar, day date, n integer", func(p *place) {
		p.write(datasource.Upsert, table("a|2024-01-01|1", "a|2024-01-02|2", "b|2024-01-01|3"), "primaryKeys=code,day")
		p.write(datasource.Upsert, table("a|2024-01-02|20", "b|2024-01-02|40"))
		p.expect(table("a|2024-01-01|1", "a|2024-01-02|20", "b|2024-01-01|3", "b|2024-01-02|40"))
	})
	s.test(t, "text keys that look alike", "code varchar, n integer", func(p *place) {
		p.write(datasource.Upsert, table("e|1"), "primaryKeys=code")
		p.write(datasource.Upsert, table("E|2", "é|3", "e |4"))
		p.expect(table("e|1", "E|2", "é|3", "e |4"))
	})
	s.test(t, "table without a key", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold", "2|silver"))
		p.refuse(saying("primaryKeys"), datasource.Upsert, table("2|lead"))
		p.write(datasource.Upsert, table("2|lead", "3|tin"), "primaryKeys=id")
		p.expect(table("1|gold", "2|lead", "3|tin"))
	})
}

func (s *suite) delete(t *testing.T) {
	s.test(t, "by key alone", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold", "2|silver", "3|tin"), "primaryKeys=id")
		p.write(datasource.Delete, table("1|other", "1|again", "9|absent"))
		p.as("id bigint").write(datasource.Delete, table("3"))
		p.write(datasource.Delete, nil)
		p.expect(table("2|silver"))
	})
	s.test(t, "composite key", pair, func(p *place) {
		p.write(datasource.Append, table("1|a", "1|b", "2|a", "2|b"))
		p.refuse(saying("primaryKeys"), datasource.Delete, table("1|a"))
		p.write(datasource.Delete, table("1|a", "2|b"), "primaryKeys=id,tier")
		p.expect(table("1|b", "2|a"))
	})
	s.test(t, "missing table", pair, func(p *place) {
		p.refuse(nil, datasource.Delete, table("1|a"), "primaryKeys=id")
	})
}

func (s *suite) replace(t *testing.T) {
	const byMoment = "windowColumn=moment"
	for _, kind := range []string{"timestamp", "timestamptz"} {
		s.test(t, kind, "id bigint, moment "+kind, func(p *place) {
			outside := table("1|2024-03-30 23:59:59.999999", "2|2024-04-01 00:00:00", "3|∅")
			p.write(datasource.Append, slices.Concat(outside, table("4|2024-03-31 00:00:00", "5|2024-03-31 14:20:00", "6|2024-03-31 23:59:59.999999")))
			inside := table("7|2024-03-31 00:00:00", "8|2024-03-31 23:59:59.999999")
			p.write(datasource.Replace, inside, byMoment)
			for _, stray := range outside {
				p.refuse(saying("row 2", `"moment"`), datasource.Replace, []Row{inside[0], stray}, byMoment)
			}
			p.expect(slices.Concat(outside, inside))
			p.write(datasource.Replace, nil, byMoment)
			p.expect(outside)
		})
	}
	s.test(t, "date", "id bigint, moment date", func(p *place) {
		p.write(datasource.Replace, table("1|2024-03-31"), byMoment)
		p.write(datasource.Append, table("2|2024-03-30", "3|2024-04-01"))
		p.write(datasource.Replace, table("4|2024-03-31"), byMoment)
		p.refuse(saying("windowColumn"), datasource.Replace, table("5|2024-03-31"))
		p.env.Window.End = p.env.Window.Start.Add(time.Hour)
		p.refuse(saying(`"moment"`, "date"), datasource.Replace, table("5|2024-03-31"), byMoment)
		p.env.Window = datasource.Window{}
		p.refuse(saying("window"), datasource.Replace, table("5|2024-03-31"), byMoment)
		p.expect(table("2|2024-03-30", "3|2024-04-01", "4|2024-03-31"))
	})
}

func (s *suite) mergeWrite(t *testing.T) {
	s.test(t, "keeps what the condition does not choose", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold", "2|tin", "3|∅"))
		p.stepSQL("select * from source where tier = 'gold'")
		for range 2 {
			p.write(datasource.MergeWrite, table("4|gold"))
			p.expect(table("2|tin", "3|∅", "4|gold"))
		}
		p.stepSQL("select * from source")
		p.refuse(saying("where"), datasource.MergeWrite, table("5|gold"))
	})
}

func (p *place) stepSQL(text string) {
	p.env.SQL = func() (string, sql.Dialect, error) { return text, sql.DuckDB, nil }
}

func (s *suite) execute(t *testing.T) {
	if s.Connector.InCatalog {
		s.test(t, "once", pair, func(p *place) {
			p.write(datasource.Append, table("1|gold"))
			_, err := p.harness.Execute(p.ctx, fmt.Sprintf("update %s set id = id + 10; insert into %[1]s values (3, 'a;b')", p.name))
			p.must(err)
			p.expect(table("11|gold", "3|a;b"))
		})
		return
	}
	s.test(t, "once and atomically", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold", "2|silver"), "primaryKeys=id")
		if changed := p.execute("update TABLE set id = id + 10; -- a comment; with a semicolon\ninsert into TABLE values (3, 'a;b');"); changed != 3 {
			p.t.Errorf("changed %d rows, want 3", changed)
		}
		_, err := p.harness.Execute(p.ctx, p.sql("delete from TABLE where id = 11; insert into TABLE values (3, 'again')"), p.targetKeys()...)
		p.expectError(err)
		p.expect(table("11|gold", "12|silver", "3|a;b"))
	})
}
