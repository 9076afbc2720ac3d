package conformance

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// pair is the columns of most tests.
const pair = "id bigint, tier varchar"

func (s *suite) shapes(t *testing.T) {
	s.test(t, "hostile names", pair, func(p *place) {
		p.name += " Order's \"x\" `y`; --é%s#"
		names := []string{"select", "Mixed Case", `a"b`, "a`b", "a'b", "a,b;c", "a.b", `a\b`, "größe", "%s ? $1 :x", "s", "t", "1", "x); --"}
		p.schema = nil
		for _, name := range names {
			p.schema = append(p.schema, rows.Column{Name: name})
		}
		first, second := slices.Repeat(Row{"a"}, len(names)), slices.Repeat(Row{"b"}, len(names))
		p.write(datasource.Overwrite, []Row{first})
		p.write(datasource.Append, []Row{second})
		p.expect([]Row{first, second})
		if p.has(datasource.Upsert) {
			second[0] = "changed"
			p.write(datasource.Upsert, []Row{second}, "primaryKeys=a\"b,a`b")
			p.write(datasource.Delete, []Row{first}, "primaryKeys=select,a'b")
			p.expect([]Row{second})
		}
	})
	s.test(t, "no rows", pair, func(p *place) {
		p.write(datasource.Append, nil)
		p.expect(nil)
		p.write(datasource.Append, table("1|gold"))
		p.write(datasource.Append, nil)
		p.expect(table("1|gold"))
		p.write(datasource.Overwrite, nil)
		p.expect(nil)
	})
	s.test(t, "uneven slices", "id bigint, even boolean, note varchar", func(p *place) {
		data := numbered(2*rows.BatchRows + 100)
		for i := range data {
			data[i] = append(data[i], strconv.FormatBool(i%2 == 1), "n"+strconv.Itoa(i))
			if i%7 == 3 {
				data[i][1+i%2] = Null
			}
		}
		whole := Batch(p.t, p.schema, p.env.Zone, data...)
		var batches []arrow.RecordBatch
		for start, size := int64(0), int64(1); start < whole.NumRows(); start, size = start+size, size*3 {
			batches = append(batches, whole.NewSlice(start, min(start+size, whole.NumRows())))
		}
		p.writeStream(datasource.Overwrite, rows.FromBatches(p.schema, batches...), len(data))
		p.expect(data)
	})
	s.test(t, "two columns of one name", pair, func(p *place) {
		p.schema[1].Name = "id"
		p.refuse(saying(`"id"`), datasource.Overwrite, table("1|gold"))
	})
	s.test(t, "missing source", pair, func(p *place) {
		before := p.inventory()
		_, _, err := p.harness.ReadAll(p.ctx, datasource.Read{}, p.sourceKeys()...)
		p.expectError(err)
		p.expectInventory(before)
	})
}

// overlap covers sources that are still open when something else happens.
func (s *suite) overlap(t *testing.T) {
	s.test(t, "one large source", pair, func(p *place) {
		count := rows.BatchRows + 100
		if p.isDatabase() {
			// More than a source reads ahead, so that it still holds its locks.
			count = 7 * rows.BatchRows
		}
		data := numbered(count, "gold")
		p.write(datasource.Overwrite, data)

		p.must(p.open(datasource.Read{}).Close())
		p.abandonRead(false)
		p.abandonRead(true)

		p.copyOntoItself(datasource.Overwrite, "", count)
		if p.has(datasource.Upsert) {
			p.copyOntoItself(datasource.Upsert, p.sql("select * from TABLE where id <= 100"), 100, "primaryKeys=id")
		}
		p.copyOntoItself(datasource.Append, "", count)
		p.expect(slices.Concat(data, data))
	})
	if !s.isDatabase() {
		return
	}
	s.test(t, "adding a column to the source", pair, func(p *place) {
		const count = 7 * rows.BatchRows
		p.write(datasource.Overwrite, numbered(count, "gold"))
		p.copyOntoItself(datasource.Overwrite, p.sql("select id, tier, tier as was from TABLE"), count, "onNewColumn=add")
		p.as(pair + ", was varchar").expect(numbered(count, "gold", "gold"))
	})
}

// copyOntoItself opens the target before the source, as a step does.
func (p *place) copyOntoItself(mode datasource.WriteMode, query string, want int, settings ...string) {
	p.t.Helper()
	sink, err := p.harness.Sink(p.ctx, mode, p.targetKeys(settings...)...)
	p.must(err)
	defer func() { p.must(sink.Close()) }()
	in := p.open(datasource.Read{SQL: query, Declared: sink.Declared()})
	defer func() { p.must(in.Close()) }()
	count, err := sink.Write(p.ctx, in)
	p.must(err)
	if count != int64(want) {
		p.t.Errorf("%s of %d rows onto themselves returned %d", mode, want, count)
	}
}

// abandonRead stops a read after its first batch. A cancelled read may deliver
// what it has, but must not pass off a part as the whole.
func (p *place) abandonRead(byCancelling bool) {
	p.t.Helper()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	in, err := p.harness.Read(ctx, datasource.Read{}, p.sourceKeys()...)
	p.must(err)
	first, err := in.Next()
	p.must(err)
	if !byCancelling {
		p.must(in.Close())
		p.must(in.Close())
		return
	}
	cancel()
	rest, err := rows.Drain(in)
	_ = in.Close() // It may report the cancellation too.
	if err == nil {
		whole := p.open(datasource.Read{})
		defer whole.Close()
		count, err := rows.Drain(whole)
		p.must(err)
		if got := first.NumRows() + rest; got != count {
			p.t.Errorf("a cancelled read ended without an error after %d of %d rows", got, count)
		}
	}
}
