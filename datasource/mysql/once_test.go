package mysql

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

func TestHiddenTables(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		const hidden = `select count(*) from information_schema.tables where table_schema = database() and table_name like '\_etl\_new\_%'`
		schema, receipt := conformance.Schema(t, "id integer"), datasource.Receipt{Series: "s", Slot: "w", Step: "1"}
		issue := func(in rows.Stream) error {
			sink, err := d.Sink(t.Context(), datasource.Append, named, "tableName=t")
			d.must(err)
			keeper := sink.(datasource.ReceiptKeeper)
			if found, err := keeper.Receipts(t.Context(), receipt); err != nil || len(found) > 0 {
				t.Errorf("found %v, %v", found, err)
			}
			keeper.Issue(receipt)
			_, err = sink.Write(t.Context(), in)
			return errors.Join(err, in.Close(), sink.Close())
		}
		d.exec("create table _etl_new_aaaaaaaaaaaa (id int); create table _etl_new_mine (id int)")
		d.must(issue(rows.Generate(t.Context(), schema, func(_ context.Context, emit rows.Emit) error {
			err := d.write(datasource.Append, "id integer", nil, "tableName=other")
			d.expect(hidden, "2") // the live one and the user's
			return errors.Join(err, emit(conformance.Batch(t, schema, time.UTC, conformance.Row{"1"})))
		}, nil)))

		// As if the process had died before the rename, and someone then made the table.
		name, err := d.read("select hidden_name from etl_receipts")
		d.must(err)
		d.exec("rename table t to " + name[0] + "; create table t (id int)")
		d.must(issue(conformance.Stream(t, schema, time.UTC, conformance.Row{"2"})))
		d.expect("select id from t", "2")
		d.expect(hidden, "1")
	})
}

func TestSessionStateIsNotKept(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		d.exec("create function f() returns int no sql return @x := 1")
		for _, query := range []string{"select @x := 1", "select f()"} {
			d.expect(query, "1")
			d.expect("select @x is null", "1")
		}
		d.exec("set @x = 1")
		_, err := d.Execute(t.Context(), "create table t as select @x is null as fresh", named)
		d.must(err)
		d.expect("select * from t", "1")
	})
}
