package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	usualSteps   = 200
	usualWindows = 30
	keyed        = ", primary key (id)"
	toResult     = "-- target=csv\n--  filePath=out/result.csv\n"
)

// work fills in a scenario that has its store, shape and rows.
type work struct {
	name string
	fill func(*scenario)
}

// wideDatabaseCases time every store, write mode and transformer on every shape and size.
func wideDatabaseCases(rows int, only *regexp.Regexp) (cases []benchCase) {
	add := func(in store, shapes []shape, works ...work) {
		for _, w := range works {
			for _, of := range shapes {
				for _, z := range sizes {
					// Building all the jobs would raise the benchmark's memory, which counts towards each tool's.
					if name := strings.Join([]string{"wide", in.name, w.name, of.name, z.name}, "-"); only.MatchString(name) {
						s := &scenario{store: in, shape: of, rows: z.of(rows / of.share)}
						w.fill(s)
						cases = append(cases, s.as(name))
					}
				}
			}
		}
	}
	// The transformers need a timestamp that is never NULL.
	timed := []shape{narrowShape, columnsShape}
	// Here each row of the share is a step or a window.
	perStep, perWindow := narrowShape, narrowShape
	perStep.share, perWindow.share = 2_000_000/usualSteps, 2_000_000/usualWindows
	for _, in := range stores {
		add(in, shapes, work{"read", (*scenario).read}, work{"append", (*scenario).append}, work{"overwrite", (*scenario).overwrite},
			work{"upsert", (*scenario).upsert}, work{"delete", (*scenario).delete}, work{"replace", (*scenario).replace},
			work{"scd2", (*scenario).scd2}, work{"execute", (*scenario).execute})
		add(in, []shape{perStep}, work{"steps", (*scenario).steps})
		add(in, []shape{perWindow}, work{"backfill", (*scenario).backfill})
		if in.server != "" {
			add(in, timed, work{"jdbcload", (*scenario).jdbcLoad})
			add(in, shapes, work{"jdbcresultset", (*scenario).jdbcResultSet})
		}
	}
	add(postgresStore, []shape{perWindow}, work{"localbackfill", (*scenario).localBackfill})
	add(localStore, shapes[:len(shapes)-1], work{"temp", (*scenario).temp})
	add(localStore, timed, work{"scd", (*scenario).scd}, work{"nonscd", (*scenario).nonSCD})
	add(localStore, []shape{perStep}, work{"steps", (*scenario).localSteps})
	return cases
}

// filled makes a table of the stored rows.
func (s *scenario) filled(table, more string) []string {
	statements := append(s.store.create(s.shape, table, more), s.store.load(s.shape, table, s.file(s.store.csv, s.stored()), more == keyed)...)
	switch s.store.server {
	case pgTarget:
		return append(statements, "vacuum (freeze, analyze) "+table)
	case mysqlDB:
		return append(statements, "analyze table "+table)
	}
	return statements
}

func (s *scenario) fromCSV(rows part) string {
	return "-- source=csv\n--  filePath=" + s.file(spelling{}, rows) + "\n--  columns=" + s.shape.columns.list("NAME TYPE") + "\n"
}

// intoTable is a step's target, the table t. keys are further lines of directives.
func (s *scenario) intoTable(mode, keys string) string {
	s.result = "select * from t"
	return s.store.directives("target") + "--  tableName=t\n" + keys + "-- writeMode=" + mode + "\n"
}

// inTransaction makes the reference run statements as one write.
func (s *scenario) inTransaction(statements ...[]string) {
	all := slices.Concat([]string{"begin"}, slices.Concat(statements...), []string{"commit"})
	s.reference = func(d *dataset) command { return s.store.client(d, all...) }
}

func (s *scenario) loadOf(rows part) []string {
	return s.store.load(s.shape, "t", s.file(s.store.csv, rows), true)
}

func (s *scenario) staged() []string { return s.store.stage(s.shape, s.file(s.store.csv, s.fresh())) }

func (s *scenario) read() {
	s.setup, s.want = s.filled("t", keyed), []part{s.stored()}
	s.job = "-- step=1\n" + s.store.directives("source") + toResult + "select * from t\n"
	s.reference = func(d *dataset) command { return s.store.export(d, "select * from t") }
}

func (s *scenario) append() {
	s.setup, s.want = s.store.create(s.shape, "t", keyed), []part{s.fresh()}
	s.job = "-- step=1\n" + s.fromCSV(s.fresh()) + s.intoTable("append", "")
	s.inTransaction(s.loadOf(s.fresh()))
}

func (s *scenario) overwrite() {
	s.setup, s.want = s.filled("t", keyed), []part{s.fresh()}
	s.job = "-- step=1\n" + s.fromCSV(s.fresh()) + s.intoTable("overwrite", "")
	empty := "delete from t" // MySQL's truncate commits.
	if s.store.server == pgTarget {
		empty = "truncate t"
	}
	s.inTransaction([]string{empty}, s.loadOf(s.fresh()))
}

func (s *scenario) upsert() {
	s.setup, s.want = s.filled("t", keyed), []part{s.untouched(), s.fresh()}
	s.job = "-- step=1\n" + s.fromCSV(s.fresh()) + s.intoTable("upsert", "")
	s.inTransaction(s.staged(), []string{s.store.upsert(s.shape)})
}

func (s *scenario) delete() {
	s.setup, s.want = s.filled("t", keyed), []part{s.untouched()}
	s.job = "-- step=1\n" + s.fromCSV(s.fresh()) + s.intoTable("delete", "")
	s.inTransaction(s.staged(), []string{"delete from t where id in (select id from s)"})
}

func (s *scenario) replace() {
	kept, fresh := s.stored(), s.fresh()
	kept.day, kept.otherDays, fresh.day = dayOf(0), true, dayOf(0)
	s.setup, s.want, s.flags = s.filled("t", keyed), []part{kept, fresh}, []string{"--from", dayOf(0), "--to", dayOf(1)}
	s.job = "-- step=1\n" + s.fromCSV(fresh) + s.intoTable("replace", "--  windowColumn=day\n")
	s.inTransaction([]string{"delete from t where day = '" + dayOf(0) + "'"}, s.loadOf(fresh))
}

// versions are the rows of a history, each followed by whether it is current.
func (s *scenario) versions() []part {
	return []part{{span: s.untouched().span, suffix: ",1"}, {span: span{s.rows / 2, s.rows, 0}, suffix: ",0"}, {span: s.fresh().span, suffix: ",1"}}
}

func (s *scenario) scd2() {
	s.setup = s.filled("t", ", valid_from date default '2024-01-01', valid_to date, is_current boolean default true, primary key (id, valid_from)")
	s.job = "-- step=1\n" + s.fromCSV(s.fresh()) + s.intoTable("scd2", "")
	s.want, s.flags = s.versions(), []string{"--from", dayOf(0), "--to", dayOf(1)}
	s.result = "select " + s.shape.columns.list("NAME") + ", case when is_current then 1 else 0 end from t"
	at := "'" + dayOf(0) + "'"
	s.inTransaction(s.staged(), []string{s.store.endVersions(s.shape, at),
		"insert into t select s.*, " + at + ", null, true from s left join t on t.id = s.id and t.is_current where t.id is null"})
}

func (s *scenario) execute() {
	const statement = "insert into t select * from old"
	s.setup, s.want = append(s.filled("old", keyed), s.store.create(s.shape, "t", keyed)...), []part{s.stored()}
	s.job, s.result = "-- step=1\n"+s.store.directives("target")+"-- writeMode=execute\n"+statement+"\n", "select * from t"
	s.inTransaction([]string{statement})
}

// steps copies one row in each step. As in the other cases, the reference is a call of the client for each step.
func (s *scenario) steps() {
	s.execute()
	s.job = ""
	var inserts []string
	for id := range s.rows {
		query := fmt.Sprintf("select * from old where id = %d", id)
		s.job += fmt.Sprintf("-- step=%d\n", id+1) + s.store.directives("source") + s.intoTable("append", "") + query + ";\n"
		inserts = append(inserts, "insert into t "+query)
	}
	s.floor = func(d *dataset) command { return s.store.client(d, inserts...) }
	s.reference = func(d *dataset) command {
		var calls []command
		for _, insert := range inserts {
			calls = append(calls, s.store.client(d, insert))
		}
		return inTurn(calls)
	}
}

func inTurn(calls []command) command {
	script := command{"bash", "-e", "-c", `for line; do eval "$line"; done`, "bash"}
	for _, call := range calls {
		script = append(script, call.shell())
	}
	return script
}

// daily turns the scenario's rows into as many windows of 96 rows, which source and query read.
// The reference is a shell script that has fetch write each day to day.csv, and then loads that.
func (s *scenario) daily(source func() string, from string, fetch func(d *dataset, condition string) command) {
	days := s.rows
	s.shape.name, s.shape.moreDays, s.shape.indexed, s.rows = "daily", days-2, []string{"day"}, 96*days
	s.setup, s.want, s.flags = s.store.create(s.shape, "t", keyed), []part{s.stored()}, []string{"--from", dayOf(0), "--to", dayOf(days)}
	s.job = "-- job=wide\n--  period=1d\n-- step=1\n" + source() + s.intoTable("replace", "--  windowColumn=day\n") +
		"select * from " + from + " where day >= '${DATA_RANGE_START}' and day < '${DATA_RANGE_END}'\n"
	s.reference = func(d *dataset) command {
		var calls []command
		for day := range days {
			condition := " where day = '" + dayOf(day) + "'"
			load := slices.Concat([]string{"begin", "delete from t" + condition}, s.store.load(s.shape, "t", "day.csv", true), []string{"commit"})
			calls = append(calls, fetch(d, condition), s.store.client(d, load...))
		}
		return inTurn(calls)
	}
}

func (s *scenario) backfill() {
	s.daily(func() string { return "-- source=postgres\n--  connectionName=source\n" }, "old", func(d *dataset, condition string) command {
		return d.client(pgSource, `\copy (select * from old`+condition+`) to 'day.csv' (format csv, header)`)
	})
	s.upstream = append(postgresStore.create(s.shape, "old", keyed), postgresStore.load(s.shape, "old", s.file(spelling{}, s.stored()), true)...)
}

// localBackfill filters a file with local SQL in each window.
func (s *scenario) localBackfill() {
	s.daily(func() string { return s.fromCSV(s.stored()) }, "input", func(_ *dataset, condition string) command {
		return duckdb("copy (from " + s.readCSV(s.stored()) + condition + ") to 'day.csv'")
	})
}
