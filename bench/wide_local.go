package main

import (
	"fmt"
	"strings"
)

// updateTime is a timestamp column of the mixed shapes.
const updateTime = "c5"

// toTemp is a step that reads rows into a temp table.
func (s *scenario) toTemp(name string, rows part, query string) string {
	return "-- step=" + name + "\n" + s.fromCSV(rows) + "-- target=temp\n--  tableName=" + name + "\n" + query + "\n"
}

// readCSV is DuckDB's relation for the same rows.
func (s *scenario) readCSV(rows part) string {
	return fmt.Sprintf("read_csv('%s', auto_detect = false, header = true, escape = '\"', columns = {%s})", s.file(spelling{}, rows), s.shape.columns.list("NAME: 'TYPE'"))
}

// inDuckDB makes the reference run statements, and then export query.
func (s *scenario) inDuckDB(query string, statements ...string) {
	s.reference = func(d *dataset) command { return localStore.export(d, query, statements...) }
}

func transformer(class string, arguments ...string) string {
	return "-- step=transform\n-- source=transformation\n--  className=" + class + "\n--  " + strings.Join(arguments, "\n--  ") + "\n"
}

// temp reads its table twice, so that the table has to exist.
func (s *scenario) temp() {
	const query = "select * from old where id <= (select max(id) from old)"
	s.job, s.want = s.toTemp("old", s.stored(), "")+"-- step=2\n"+toResult+query+"\n", []part{s.stored()}
	s.inDuckDB(query, "create table old as from "+s.readCSV(s.stored()))
}

// localSteps passes 1,000 rows from one temp table to the next.
func (s *scenario) localSteps() {
	steps := s.rows
	s.rows = 1000
	s.job, s.want = s.toTemp("t0", s.stored(), ""), []part{s.stored()}
	statements := []string{"create table t0 as from " + s.readCSV(s.stored())}
	for i := range steps {
		query := fmt.Sprintf("select * from t%d where id >= 0", i)
		s.job += fmt.Sprintf("-- step=%d\n-- target=temp\n--  tableName=t%[1]d\n%s;\n", i+1, query)
		statements = append(statements, fmt.Sprintf("create table t%d as %s", i+1, query))
	}
	last := fmt.Sprintf("select * from t%d", steps)
	s.job += "-- step=last\n" + toResult + last + "\n"
	s.inDuckDB(last, statements...)
}

// merged runs SCD or NonSCD, and writes the columns of its result that are checked.
func (s *scenario) merged(class, storedQuery, checked, reference string) {
	s.job = s.toTemp("old", s.stored(), storedQuery+";") + s.toTemp("fresh", s.fresh(), "") +
		transformer(class, "odsViewName=fresh", "dwViewName=old", "primaryFields=id", "updateTimeField="+updateTime) +
		"-- target=temp\n--  tableName=merged\n-- step=last\n" + toResult + "select " + checked + " from merged\n"
	s.inDuckDB("select "+checked+" from merged", "create table old as with input as (from "+s.readCSV(s.stored())+") "+storedQuery,
		"create table fresh as from "+s.readCSV(s.fresh()), "create table merged as "+reference)
}

func (s *scenario) nonSCD() {
	s.want = []part{s.untouched(), s.fresh()}
	s.merged("NonSCD", "select * from input", s.shape.columns.list("NAME"),
		"from (from old union all from fresh) qualify row_number() over (partition by id order by "+updateTime+" desc) = 1")
}

func (s *scenario) scd() {
	s.want = s.versions()
	names := s.shape.columns.list("NAME")
	s.merged("SCD", "select *, "+updateTime+" as start_time, null::timestamp as end_time, '1' as is_active, '1' as is_latest from input", names+", is_latest",
		fmt.Sprintf(`select *, %s as start_time, lead(%[1]s) over (partition by id order by %[1]s) as end_time, if(end_time is null, '1', '0') as is_latest
			from (select %s from old union all (from fresh except select %[2]s from old))`, updateTime, names))
}

func (s *scenario) jdbcLoad() {
	s.upsert()
	s.job = s.toTemp("fresh", s.fresh(), "") + transformer("JdbcLoad", "updateTable=fresh", "currentDb="+string(s.store.server), "currentDbType="+s.store.name,
		"currentTable=t", "currentTableColumnsAndType={"+s.shape.columns.list(`"NAME":"TYPE"`)+"}", "primaryFields=id",
		"businessUpdateTime="+updateTime, "slowChanging=false", "updateType=incremental") + "-- target=do_nothing\n"
}

func (s *scenario) jdbcResultSet() {
	s.read()
	s.job = transformer("JdbcResultSet", "dbType="+s.store.name, "dbName="+string(s.store.server)) + toResult + "select * from t\n"
}
