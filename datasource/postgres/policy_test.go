package postgres

import (
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
)

func TestRowsThatAPolicyShowsAndProtects(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	role, asRole := d.newRole()
	start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
	d.Env.Window = datasource.Window{Start: start, End: start.AddDate(0, 0, 1)}
	d.sql(`create table t (id int, v text, day date, valid_from timestamptz, valid_to timestamptz, is_current bool);
		create table mine (id int); insert into mine values (1); alter table t enable row level security; grant all on t, mine to ` + role + `;
		create policy sees on t for select using (true); create policy adds on t for insert with check (true);
		create policy others on t to pg_monitor using (true)`)
	write := func(mode datasource.WriteMode) error {
		d.sql("truncate t; insert into t values (1, 'old', '2024-01-01', '2020-01-01', null, true)")
		settings := []string{asRole, "primaryKeys=id"}
		if mode == datasource.Replace {
			settings = append(settings, "windowColumn=day")
		}
		return d.write(mode, "t", d.rows("id integer, v varchar, day date", row{"1", "new", "2024-01-01"}), settings...)
	}
	results := map[datasource.WriteMode]string{
		datasource.Overwrite: "new", datasource.Replace: "new", datasource.Upsert: "new", datasource.Delete: "", datasource.SCD2: "new",
	}
	for _, c := range []struct {
		policy  string
		allowed bool
	}{
		{"select", false},
		{"create policy own on t to " + role + " using (exists (select from mine where mine.id = t.id))", true},
		{"create policy u on t as restrictive for update using (v <> 'old'); create policy d on t as restrictive for delete using (v <> 'old')", false},
	} {
		d.sql(c.policy)
		for mode, want := range results {
			if err := write(mode); c.allowed {
				must(t, err)
				d.expect("select v from t where is_current is not false", want)
			} else {
				wantError(t, err, "row-level security", "policy FOR")
				d.expect("select v from t", "old")
			}
		}
	}
	// A protected row that the write does not touch is no obstacle.
	must(t, d.write(datasource.Upsert, "t", d.rows("id integer, v varchar", row{"2", "new"}), asRole, "primaryKeys=id"))
}
