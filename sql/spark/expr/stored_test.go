package expr

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/duckdb"
)

// testSession runs expressions on the embedded engine.
type testSession struct {
	Session
	t      *testing.T
	engine *duckdb.Engine
	zone   *time.Location
	used   map[string]bool
	names  int
}

func newSession(t *testing.T, zoneName string) *testSession {
	zone, _ := ParseZone(zoneName)
	engine, err := duckdb.Open(duckdb.Config{Zone: zone, Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = engine.Close() })
	return &testSession{t: t, engine: engine, zone: zone, used: map[string]bool{}}
}

func (s *testSession) Zone() *time.Location { return s.zone }
func (s *testSession) Now() time.Time       { return time.Unix(0, 0) }

func (s *testSession) Fresh() string {
	s.names++
	return "v" + strconv.Itoa(s.names)
}

func (s *testSession) Use(function sql.Function) string {
	if !s.used[function.Name] {
		s.used[function.Name] = true
		if err := s.engine.Register(s.t.Context(), function); err != nil {
			s.t.Fatal(err)
		}
	}
	return function.Name
}

// last returns the last column of a query's first row.
func (s *testSession) last(query string) (rows.Column, string) {
	result, err := s.engine.Query(s.t.Context(), query)
	if err != nil {
		s.t.Fatal(err)
	}
	defer result.Close()
	i := len(result.Schema()) - 1
	for batch, err := range rows.Batches(result) {
		if err != nil {
			s.t.Fatal(err)
		}
		text, _ := rows.Cell(result.Schema()[i].Type, batch.Column(i), 0, time.UTC)
		return result.Schema()[i], text
	}
	return rows.Column{}, ""
}

func TestStoredColumns(t *testing.T) {
	s := newSession(t, "Europe/Berlin")
	for _, c := range []struct{ stored, kind, want string }{
		{"255::utinyint", "smallint", "255"},
		{"18446744073709551615::ubigint", "decimal(20,0)", "18446744073709551615"},
		{"time '10:11:12'", "string", "10:11:12"},
		{"timestamp '2023-10-29 02:30:00'", "timestamp", "2023-10-29 00:30:00+00:00"},
		{"timestamp_ns '2023-01-01 00:00:00.000001'", "timestamp", "2022-12-31 23:00:00.000001+00:00"},
		{"timestamp 'infinity'", "timestamp", "infinity"},
		{"[{id: 7::uinteger, at_: timestamp '2023-07-01'}, null]", "array<struct<id:bigint,at_:timestamp>>", `[{"id":7,"at_":"2023-06-30T22:00:00+00:00"},null]`},
		{"map {1::usmallint: '00000000-0000-0000-0000-000000000001'::uuid}", "map<int,string>", `{"1":"00000000-0000-0000-0000-000000000001"}`},
	} {
		from := " from (select " + c.stored + " as c)"
		stored, _ := s.last("select c" + from)
		v := Column(s, "c", stored)
		column, got := s.last("select " + v.SQL + from)
		if v.Type.String() != c.kind || got != c.want || column.Type.String() != v.Type.Rows().String() {
			t.Errorf("%s is %s %s, held as %s; want %s %s", c.stored, v.Type, got, column.Type, c.kind, c.want)
		}
	}
}

func TestComparisonsWithLiteralsReachTheScan(t *testing.T) {
	s := newSession(t, "UTC")
	if _, err := s.engine.Exec(t.Context(), `create table t as select date '1998-01-01' + i::int as d, i::decimal(15,2) as m, i::int as n,
		make_timestamptz(i * 86400000000) as ts from range(1000) r(i)`); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ column, literal Value }{
		{Of(Date.Type(), "d"), Text("1998-9-2")},
		{Of(Timestamp.Type(), "ts"), Text("1970-02-01")},
		{Of(DecimalOf(15, 2), "m"), Integer(24)},
		{Of(Int.Type(), "n"), Text("7")},
	} {
		condition, err := Operator(s, "<=", c.column, c.literal)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(condition.SQL, "("+c.column.SQL+" <= cast(") || len(s.used) > 0 {
			t.Errorf("%s is not a bare column and a constant", condition)
		}
		s.last("select count(*) from t where " + condition.SQL)
	}
}
