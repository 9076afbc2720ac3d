package mysql

import (
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/testserver"
)

func TestKeysThatDifferLate(t *testing.T) {
	onEachServer(t, func(_ *testing.T, d db) {
		const columns = "k varchar, n integer"
		lines := func(letter string, length int) []string {
			start := strings.Repeat(letter, length-1)
			return []string{start + "a|1", start + "b|2", start + "a|3", start + "b|4"}
		}
		for _, c := range []struct {
			declared, letter string
			length           int
		}{
			{"varchar(700) primary key", "日", 700},
			{"varchar(700) collate utf8mb4_unicode_ci primary key", "k", 700},
			{"varchar(3072) character set latin1 primary key", "k", longestSorted},
			{"longtext collate utf8mb4_bin", "😀", longestSorted},
			{"longtext collate utf8mb4_unicode_ci", "日", longestSorted},
			{"longtext", "k", longestSorted},
		} {
			d.exec("drop table if exists t; create table t (k " + c.declared + ", n int)")
			d.must(d.write(datasource.Upsert, columns, lines(c.letter, c.length), "primaryKeys=k", "sortColumn=n"))
			d.expect("select right(k, 1), n from t order by n", "a|3", "b|4")
		}
		d.refused(d.write(datasource.Upsert, columns, lines("k", sortBytes+1), "primaryKeys=k", "sortColumn=n"), `column "k"`, "too long")

		d.exec("drop table t; create table t (a text, b text, c text, k text, n int)")
		d.must(d.write(datasource.Upsert, "a varchar, b varchar, c varchar, "+columns, []string{"a|b|c|k|1", "a|b|c|k|2"},
			"primaryKeys=a,b,c,k", "sortColumn=n", "options=sessionVariables=sort_buffer_size=262144"))
		d.expect("select n from t", "2")
	})
}

func TestServersThatWantPrimaryKeys(t *testing.T) {
	t.Parallel()
	d := open(t, testserver.MySQL(t))
	const columns, generates, requires = "id integer, v integer", "sql_generate_invisible_primary_key", "sql_require_primary_key"
	for _, variable := range []string{generates, requires} {
		on := "options=sessionVariables=" + variable + "=1"
		d.exec("drop table if exists t")
		d.must(d.write(datasource.Upsert, columns, []string{"1|1", "2|1"}, on, "primaryKeys=id"))
		d.must(d.write(datasource.Upsert, columns, []string{"1|2", "1|3"}, on, "sortColumn=v"))
		d.must(d.write(datasource.Delete, columns, []string{"2|1"}, on))
		d.must(d.write(datasource.Append, columns+", w integer", []string{"4|4|4"}, on, "onNewColumn=add"))
		d.expect("select * from t order by id", "1|3|∅", "4|4|4")
		d.exec("drop table t")
		for _, line := range []string{"1|1|2024-01-01", "1|2|2024-01-02"} {
			d.must(d.write(datasource.SCD2, columns+", day date", []string{line}, on, "primaryKeys=id", "sortColumn=day"))
		}
		d.expect("select v, is_current from t order by v", "1|0", "2|1")
	}
	d.exec("drop table t")
	d.refused(d.write(datasource.Append, columns, []string{"1|1"}, "options=sessionVariables="+requires+"=1"), "without a primary key")
	for range 2 {
		d.must(d.write(datasource.Append, columns, []string{"1|1"}, "options=sessionVariables="+generates+"=1"))
	}
	d.expect("select my_row_id, id from t order by 1", "1|1", "2|1")
}

func TestCommitStartsNoTransaction(t *testing.T) {
	onEachServer(t, func(_ *testing.T, d db) {
		for range 2 {
			_, err := d.read("select 1", "options=sessionVariables=completion_type=CHAIN")
			d.must(err)
		}
	})
}

func TestReadOnlyServerIsNoRowsFault(t *testing.T) {
	t.Parallel()
	d := open(t, testserver.MySQL(t))
	d.exec("create table t (id int)")
	err := d.write(datasource.Append, "id integer", []string{"1", "2"}, "options=sessionVariables=transaction_read_only=1")
	if d.refused(err, "READ ONLY"); err != nil && strings.Contains(err.Error(), "row 1") {
		t.Error(err)
	}
}
