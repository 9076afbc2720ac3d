package warehouse

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
)

const (
	appendRows = datasource.Append
	overwrite  = datasource.Overwrite
	mergeWrite = datasource.MergeWrite
)

var byDay = []string{"dbName=shop", "tableName=sales", "partitionBy=day"}

const salesFolder = "warehouse/shop.db/sales"

func sales(values string) string { return "from (values " + values + ") v(day, n)" }

func TestOverwriteReplacesOnlyItsPartitions(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, sales("('01', 1), ('02', 2), (null, 3)"), byDay...))
	r.must(r.step(overwrite, "select day, n * 10 as n from shop.sales where day is distinct from '01'", byDay...))
	r.must(r.step(overwrite, "from shop.sales where false", byDay...))
	const want = "01|1 02|20 ∅|30"
	r.expect("from Shop.SALES", want)
	if got := r.plain("day, n", salesFolder); got != want {
		t.Errorf("a plain reader gets %s", got)
	}
}

func TestPartitionValuesComeBackExact(t *testing.T) {
	for name, values := range map[string]string{
		"text":      `'007', 'NULL', 'null', '__HIVE_DEFAULT_PARTITION__', 'a/b=c', '../..', '100%', '%41', 'a+b c', 'é*[x]?', 'a\b', null`,
		"integer":   "-1, 0, null",
		"decimal":   "1.50, -0.01",
		"double":    "0.1::double, 1e100",
		"boolean":   "true, false",
		"date":      "date '2024-02-29', date '0001-01-01'",
		"timestamp": "timestamp '2024-02-29 01:02:03.000004'",
		"instant":   "timestamptz '2024-02-29 01:02:03+05:30'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, sql.DuckDB)
			query := "select unnest([" + values + "]) as c0, 1 as n"
			want, err := r.try(query)
			r.must(err)
			for range 2 {
				r.must(r.step(overwrite, query, "tableName=t", "partitionBy=c0"))
				r.expect("from t", want)
			}
		})
	}
	r := newRun(t, sql.DuckDB)
	r.expectError(r.step(appendRows, sales("('', 1)"), byDay...), "nullif")
}

func TestFilterOpensOnlyItsPartitions(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, sales("(1, 1), (2, 2), (3, 3)"), byDay...))
	damaged, _ := filepath.Glob(r.path(salesFolder + "/day=3/*"))
	r.must(os.WriteFile(damaged[0], []byte("no Parquet"), 0o600))
	r.expect("select n from shop.sales where day < 3", "1 2")
	_, err := r.try("from shop.sales")
	r.expectError(err, "day=3")
}

func TestReadOutlastsOverwrite(t *testing.T) {
	reader := newRun(t, sql.DuckDB)
	reader.must(reader.step(appendRows, sales("(1, 1), (2, 2)"), byDay...))
	unread, err := reader.query("from shop.sales")
	reader.must(err)

	writer := reader.another()
	writer.must(writer.step(overwrite, sales("(1, 10), (2, 20)"), byDay...))
	writer.end()
	if got := writer.plain("n", salesFolder); got != "10 20" {
		t.Errorf("a plain reader gets %s", got)
	}
	if got, err := text(unread); got != "1|1 2|2" {
		t.Errorf("the earlier read gets %s, error %v", got, err)
	}
	reader.end()
	if got := reader.countFiles(salesFolder); got != 3 {
		t.Errorf("%d files are left, want two and the definition", got)
	}
}

func TestOverwriteSparesRowsThatItsRunHasNotSeen(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, sales("(1, 1), (2, 2)"), byDay...))
	r.expect("create table copied as from shop.sales; select 1", "1")
	r.must(r.another().step(appendRows, sales("(2, 3)"), byDay...))
	r.must(r.step(overwrite, "from copied where day = 1", byDay...))
	err := r.step(overwrite, "from copied", byDay...)
	if r.expectError(err, "has not seen"); !Hive.Transient(err) {
		t.Error("a retry would help")
	}
	r.expect("from shop.sales", "1|1 2|2 2|3")
}

func TestMergeWrite(t *testing.T) {
	for _, dialect := range []sql.Dialect{sql.DuckDB, sql.Spark} {
		r := newRun(t, dialect)
		rowsOf := func(values string) string { return "select * from (values " + values + ") v(day, shop, n)" }
		r.must(r.step(appendRows, rowsOf("(1, 'North', 1), (1, 'north', 2), (1, null, 3), (2, 'North', 4)"), byDay...))
		for range 2 {
			r.must(r.step(mergeWrite, rowsOf("(1, 'North', 5), (3, 'North', 6), (1, 'East', 7)")+" where shop = 'North' order by n", byDay...))
			r.expect("select * from shop.sales", "1|North|5 1|north|2 1|∅|3 2|North|4 3|North|6")
		}
	}
}

func TestColumnMatching(t *testing.T) {
	for _, c := range []struct {
		connector     *datasource.Connector
		query, key    string
		want, failure string
	}{
		{Hive, "select 2 as B, '1' as a", "", "1|2|∅", ""},
		{Hive, "select 1 as a, 9 as x", "onNewColumn=ignore", "1|∅|∅", ""},
		{Hive, "select 1 as a, 9 as x", "onNewColumn=add", "1|∅|∅|9", ""},
		{Hive, "select 1 as a, 9 as x", "", "", `no column "x"`},
		{Hive, "select 1 as a, 9 as x", "isUseTargetSchema=true", "1|9|∅", ""},
		{Hive, "select null as c, 1 as a", "", "1|∅|∅", ""},
		{Hive, "select 1.5 as a", "", "", `column "a"`},
		{DeltaLake, "select 1 as b, 2 as a, '2024-01-02' as x", "", "1|2|2024-01-02", ""},
		{DeltaLake, "select 1, 2", "", "", "by position"},
	} {
		t.Run(c.connector.Name+" "+c.query+" "+c.key, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, sql.DuckDB)
			r.must(r.step(appendRows, "select 0 as a, 0 as b, date '2000-01-01' as c", "tableName=t"))
			r.Connector = c.connector
			if err := r.step(appendRows, c.query, strings.Fields("tableName=t "+c.key)...); c.failure != "" {
				r.expectError(err, c.failure)
			} else {
				r.must(err)
			}
			r.expect("from t where a <> 0", c.want)
			r.expect("select count(*) from t where c = '2000-01-01'", "1")
		})
	}
}

func TestTempTableHidesDefaultDatabase(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, "select 1 as n", "tableName=t"))
	r.expect("from (select 0), t", "0|1")
	r.expect(`create table t as select n + 1 as n from t; from t, "default".t as stored`, "2|1")
}

func TestForeignFoldersAreLeftAlone(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, sales("(1, 1)"), byDay...))
	for _, table := range []string{"sales", "real"} {
		r.must(os.MkdirAll(r.path("warehouse/shop.db/"+table+"/_delta_log"), 0o700))
		r.expectError(r.step(overwrite, sales("(1, 2)"), "tableName=shop."+table), "is a Delta Lake table")
		_, err := r.try("from shop." + table)
		r.expectError(err, "is a Delta Lake table")
	}
	r.must(os.MkdirAll(r.path("warehouse/shop.db/theirs"), 0o700))
	r.must(os.WriteFile(r.path("warehouse/shop.db/theirs/part-0"), nil, 0o600))
	r.expectError(r.step(overwrite, "select 1 as n", "tableName=shop.theirs"), "has files already")
	if got := r.countFiles("warehouse"); got != 3 {
		t.Errorf("there are %d files, want the first write's two and theirs", got)
	}
}

func TestNewerCatalogue(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	r.must(r.step(appendRows, sales("(1, 1)"), byDay...))
	r.must(os.WriteFile(r.path(salesFolder+"/"+definitionName), fmt.Appendf(nil, `{"version": %d}`, definitionVersion+1), 0o600))
	r.expectError(r.step(appendRows, sales("(1, 1)"), byDay...), "upgrade")
}

func TestLastCondition(t *testing.T) {
	for script, want := range map[string]string{
		"select * from t where a = 'Where' -- where b\n;":                           "a = 'Where'",
		"select * from (select * from t where a >= 1 and (b or c)) x":               "a >= 1 and (b or c)",
		"with x as (select * from t where a) select * from x where b group by c":    "b",
		"select * from t where a in (select b from u where c) order by a":           "a in (select b from u where c)",
		"select a from t where offset > 1 and window = t.limit limit 3":             "offset > 1 and window = t.limit",
		"select a from t where b group by a having count(*) filter (where c) > 1":   "b",
		`select * from t where "a""b" <> 1 union all select * from u where "C" = 2`: "`C` = 2",
		"select * from t": "",
	} {
		if got, err := lastCondition(script, sql.Postgres, sql.Spark); got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, error %v; want %q", script, got, err, want)
		}
	}
}
