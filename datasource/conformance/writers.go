package conformance

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// standalone are statements that no transaction can hold.
var standalone = map[sql.Dialect]string{
	sql.Postgres: "vacuum TABLE", sql.SQLite: "vacuum", sql.DuckDB: "force checkpoint", sql.MySQL: "create index by_id on TABLE (id)",
}

// dawdling keeps a write open for long enough to meet the others.
type dawdling struct{ rows.Stream }

func (d dawdling) Next() (arrow.RecordBatch, error) {
	time.Sleep(10 * time.Millisecond)
	return d.Stream.Next()
}

// during returns the same place, for a run whose window is some hours from a day of March 2024.
func (p *place) during(day, from, to int) *place {
	other, env := *p, *p.env
	env.Window = datasource.Window{Start: time.Date(2024, 3, day, from, 0, 0, 0, env.Zone), End: time.Date(2024, 3, day, to, 0, 0, 0, env.Zone)}
	other.env, other.harness = &env, &Harness{Connector: p.Connector, Env: &env}
	return &other
}

func rowsOfDay(day int) (data []Row) {
	for i := range 20 {
		data = append(data, Row{fmt.Sprint(i*100 + day), fmt.Sprintf("2024-03-%02d 12:00:00", day)})
	}
	return data
}

func (s *suite) writers(t *testing.T) {
	const columns, byMoment = "id bigint, moment timestamp", "windowColumn=moment"
	s.test(t, "windows in parallel", columns, func(p *place) {
		p.execute("create table TABLE (id bigint unique, moment " + p.timestampType() + ")")
		var all []Row
		for day := 1; day <= 12; day++ {
			all = append(all, rowsOfDay(day)...)
		}
		// The first replace finds its windows filled, and the last finds half of them empty.
		for round, mode := range []datasource.WriteMode{datasource.Append, datasource.Replace, datasource.Replace} {
			if round == 2 {
				p.execute("delete from TABLE where id % 2 = 0")
			}
			p.must(errors.Join(together(func(worker int) (err error) {
				for day := 1 + worker; day <= 12 && err == nil; day += 4 {
					err = p.during(day, 0, 24).issue(p.receipt(fmt.Sprint(round), day, 1), mode, dawdling{p.stream(rowsOfDay(day))}, byMoment)
				}
				return err
			})...))
			p.expect(all)
		}
	})
	s.test(t, "one window at once", columns, func(p *place) {
		// The table is missing, then the window is filled, empty, and part of windows of other lengths.
		for round, day := range []int{1, 1, 2, 3} {
			p.must(errors.Join(together(func(worker int) error {
				run := p.during(day, 0, 24)
				if round == 3 {
					run = p.during(day, 12-3*worker, 13+worker)
				}
				_, err := run.try(datasource.Replace, dawdling{p.stream(rowsOfDay(day))}, byMoment)
				return err
			})...))
		}
		p.expect(slices.Concat(rowsOfDay(1), rowsOfDay(2), rowsOfDay(3)))
	})
	for _, mode := range []datasource.WriteMode{datasource.Overwrite, datasource.Upsert} {
		s.test(t, string(mode)+" at once", columns, func(p *place) {
			p.write(datasource.Append, nil)
			p.must(errors.Join(together(func(int) error {
				_, err := p.try(mode, dawdling{p.stream(rowsOfDay(1))}, "primaryKeys=id")
				return err
			})...))
			p.expect(rowsOfDay(1))
		})
	}
	s.test(t, "read by one and written by another", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold"))
		in := p.open(datasource.Read{})
		time.AfterFunc(50*time.Millisecond, func() { _, _ = Collect(in, p.env.Zone) })
		p.write(datasource.Append, table("2|tin"))
		p.expect(table("1|gold", "2|tin"))
	})
}

func (p *place) timestampType() string {
	if p.Connector.Dialect == sql.MySQL {
		return "datetime"
	}
	return "timestamp"
}

// cascades checks that making room for new rows reaches no others.
func (s *suite) cascades(t *testing.T) {
	if s.Connector.Dialect == sql.DuckDB {
		t.Skip("its foreign keys have no actions")
	}
	const columns, byMoment = "id bigint, moment timestamp", "windowColumn=moment"
	data := table("1|2024-03-31 12:00:00")
	for _, action := range []string{"cascade", "set null"} {
		s.test(t, action, columns, func(p *place) {
			p.write(datasource.Append, data, "primaryKeys=id")
			child := p.as("id bigint")
			child.name += "_child"
			child.execute("create table TABLE (id bigint, foreign key (id) references " + p.name + " (id) on delete " + action + "); insert into TABLE values (1)")
			words := saying(child.name, "upsert")
			p.refuse(words, datasource.Overwrite, data)
			p.refuse(words, datasource.Overwrite, data, "sortColumn=moment")
			p.refuse(words, datasource.Replace, data, byMoment)
			p.refuse(words, datasource.Replace, data, byMoment, "sortColumn=moment")
			p.as(columns+", n integer").refuse(words, datasource.Overwrite, table("1|2024-03-31 12:00:00|1"), "onNewColumn=add")
			p.write(datasource.Upsert, data)
			p.expect(data)
			child.expect(table("1"))
		})
	}
	s.test(t, "to rows outside the window", columns+", up bigint", func(p *place) {
		p.execute("create table TABLE (id bigint primary key, moment " + p.timestampType() + ", up bigint, foreign key (up) references TABLE (id) on delete cascade)")
		family := table("1|2024-03-31 12:00:00|∅", "2|2024-04-02 12:00:00|1")
		p.write(datasource.Append, family)
		p.refuse(saying("ON DELETE"), datasource.Replace, family[:1], byMoment)
		p.expect(family)
		p.write(datasource.Overwrite, family)
	})
}
