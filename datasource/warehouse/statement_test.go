package warehouse

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/etl-run/etl/sql"
)

// Each line of a script is a statement. "=> rows" follows one with a result, and "!! words" one that fails.
var scripts = map[string]string{
	"databases": `
		create database Shop
		create database shop !! exists already
		create schema if not exists shop
		create table shop.t (n int)
		create table nowhere.t (n int) !! no database nowhere
		show databases => default shop
		show tables in shop => shop|t|false
		show tables in shop like 'x*' =>
		use shop; select * from t =>
		drop database shop !! add cascade
		drop database shop cascade
		show databases => default
		create database shop
		show tables in shop =>`,
	"definitions": `
		create table t (day string, n decimal(5,2) comment 'net', tags array<string>) using parquet partitioned by (day)
		create table t (n int) !! exists already
		create table if not exists t (n int)
		insert into t values (1.5, array('a'), 'x')
		alter table t add columns (note varchar(3))
		insert into t values (2, null, 'äöü', 'x')
		insert into t values (2, null, 'long', 'x') !! too long for varchar(3)
		select * from t => 1.50|["a"]|∅|x 2.00|∅|äöü|x
		describe t => # Partition Information|| # col_name|data_type|comment day|string|∅ day|string|∅ note|varchar(3)|∅ n|decimal(5,2)|net tags|array<string>|∅
		create table u like t
		show columns in u => day n note tags
		create table v using delta partitioned by (day) as select day, n from t
		create or replace table v using delta as select sum(n) as total from v
		select * from v => 3.50
		truncate table v
		select * from v =>
		drop table v
		select * from v !! no table or view named v
		drop table if exists v
		create table w (n int not null) using delta
		insert into w values (1), (null) !! not null
		create external table x (n int) stored as textfile location 'files' !! have to be Parquet
		create table x (n int) using parquet location 'hdfs://cluster/x' !! is a URL`,
	"inserts": `
		create table t (n int, price decimal(4,1)) partitioned by (year string, month int) stored as orc
		insert into t partition (year = '2024', month = 01) values (1, 1.25), (2.9, 1e0)
		insert into t partition (year = '2024', month) select 3, 3, 2
		insert into t (month, n, year) values (3, 4, '')
		select * from t => 1|1.3|2024|1 2|1.0|2024|1 3|3.0|2024|2 4|∅|∅|3
		show partitions t => year=2024/month=1 year=2024/month=2 year=__HIVE_DEFAULT_PARTITION__/month=3
		insert into t values (3000000000, 1, 'x', 1) !! column "n"
		insert into t values (1, 1000.04, 'x', 1) !! column "price"
		insert into t values ('one', 1, 'x', 1) !! column "n"
		insert into t values (1) !! by position
		insert overwrite table t partition (year, month) select n * 10, price, year, month from t where n = 1
		select n from t => 10 3 4
		insert overwrite table t partition (year = '2024', month = 2) if not exists values (5, 5)
		select n from t => 10 3 4
		insert overwrite table t partition (year = '2024', month = 2) select 1, 1 where false
		select n from t => 10 4
		set spark.sql.sources.partitionOverwriteMode = STATIC; insert overwrite t select * from t !! is not supported
		alter table t drop partition (year = '2024')
		alter table t drop partition (year = '2024') !! add if exists
		alter table t add partition (month = 7, year = '2025')
		show partitions t partition (month = 7) => year=2025/month=7
		select n from t => 4`,
	"updates": `
		create table t (id int, name string, day int) using delta partitioned by (day)
		insert into t values (1, 'a', 1), (2, 'b', 1), (3, null, 2), (4, 'd', 3)
		update t set name = upper(name), day = day + 1 where name <> 'b'
		select * from t => 1|A|2 2|b|1 3|∅|2 4|D|4
		delete from t as x where x.name in (select min(name) from t)
		select id from t => 2 3 4
		update t set id = 'x' !! column "id"
		update t set nome = 1 !! no column "nome"
		delete from t
		select id from t =>`,
	"merges": `
		create table t (id int, name string) using delta
		insert into t values (1, 'a'), (2, 'b'), (3, 'c'), (null, 'n')
		create temporary view s as select * from values (1, 'x'), (2, null), (5, 'e'), (6, 'f') as s(id, name)
		merge into t using s on t.id = s.id when matched and s.name = 'x' then delete when matched then update set t.name = concat(t.name, '!') when not matched and id = 5 then insert * when not matched then insert (id) values (id * 10)
		select * from t => 2|b! 3|c 5|e 60|∅ ∅|n
		merge into t a using (select 3 as id, explode(array('p', 'q')) as name) b on a.id = b.id when matched then update set * !! several source rows
		merge into t a using (select 3 as id, 'p' as name) b on a.id = b.id when matched then update set *
		select name from t where id = 3 => p`,
	"views": `
		create database shop
		use shop; create table t as select 1 as n
		create view v (twice) as select n * 2 from t
		use default; insert into shop.t values (2)
		select twice from shop.v => 2 4
		create or replace view shop.v as select * from shop.v !! would read itself
		insert into shop.v values (1) !! is a view
		drop table shop.v !! use drop view
		drop view shop.v
		show views in shop =>`,
}

func (r *run) play(script string) {
	r.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		if statement, failure, fails := strings.Cut(line, "!!"); fails {
			_, err := r.try(statement)
			r.expectError(err, strings.TrimSpace(failure))
			continue
		}
		statement, want, _ := strings.Cut(line, "=>")
		r.expect(statement, strings.TrimSpace(want))
	}
}

func TestStatements(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			newRun(t, sql.Spark).play(script)
		})
	}
}

func TestExternalTable(t *testing.T) {
	r := newRun(t, sql.Spark)
	duckDB, err := r.Env.Engine()
	r.must(err)
	put := func(folder, query string) {
		r.must(os.MkdirAll(r.path(folder), 0o700))
		_, err := duckDB.Exec(t.Context(), "copy ("+query+") to '"+r.path(folder)+"/part-0' (format parquet)")
		r.must(err)
	}
	put("lake/month=01", "select 'a' as Name, 1::smallint as n")
	put("lake/month=02", "select 2 as n, true as other")
	r.play(`
		create external table t (n bigint, name string) partitioned by (month int) stored as parquet location 'lake'
		msck repair table t
		select * from t => 1|a|1 2|∅|2
		insert overwrite table t values (3, 'c', 1)
		alter table t drop partition (month = 2)
		select * from t => 3|c|1
		alter table t add partition (month = 2)
		select n from t => 2 3
		drop table t
		create table t (n bigint, name string, month int) using parquet partitioned by (month) location 'lake'
		select n from t => 2 3`)
	put("lake/month=3", "select 1.5 as n")
	r.play("select n from t !! cannot hold exactly")
	r.must(os.Mkdir(r.path("lake/_delta_log"), 0o700))
	r.play(`
		select n from t !! is a Delta Lake table
		delete from t !! is a Delta Lake table
		create table u (n int) using delta location 'lake/month=3' !! is a Delta Lake table`)
}

func TestConcurrentUpdatesAllCount(t *testing.T) {
	r := newRun(t, sql.Spark)
	r.play("create table t as select 0 as n")
	var runs sync.WaitGroup
	for range 3 {
		other := r.another()
		runs.Go(func() {
			for range 4 {
				if _, err := other.try("update t set n = n + 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	runs.Wait()
	r.expect("select n from t", "12")
}
