package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// receipt returns one of the place's own series, for days from a day of March 2024.
func (p *place) receipt(step string, day, days int) datasource.Receipt {
	start := time.Date(2024, 3, day, 0, 0, 0, 0, p.env.Zone)
	window := datasource.Window{Start: start, End: start.AddDate(0, 0, days)}
	return datasource.Receipt{
		Job: "Joe's job", Series: fmt.Sprintf("%032x", p.name), Slot: window.String(), Step: step, Start: window.Start, End: window.End,
		Fingerprint: strings.Repeat("f", 32), Pins: `{"a\\b":["it's é.csv"]}`, RunID: "run 1",
	}
}

// keep runs use on a sink that keeps receipts, and skips the test if it is none.
func (p *place) keep(mode datasource.WriteMode, settings []string, use func(datasource.Sink, datasource.ReceiptKeeper) error) error {
	sink, err := p.harness.Sink(p.ctx, mode, p.targetKeys(settings...)...)
	if err != nil {
		return err
	}
	keeper, ok := sink.(datasource.ReceiptKeeper)
	if !ok {
		p.must(sink.Close())
		p.t.Skip("the target keeps no receipts")
	}
	return errors.Join(use(sink, keeper), sink.Close())
}

func (p *place) issue(receipt datasource.Receipt, mode datasource.WriteMode, in rows.Stream, settings ...string) error {
	defer in.Close()
	return p.keep(mode, settings, func(sink datasource.Sink, keeper datasource.ReceiptKeeper) error {
		keeper.Issue(receipt)
		_, err := sink.Write(p.ctx, in)
		return err
	})
}

func (p *place) executeOnce(receipt datasource.Receipt, script string) error {
	return p.keep(datasource.Execute, nil, func(sink datasource.Sink, keeper datasource.ReceiptKeeper) error {
		keeper.Issue(receipt)
		_, err := sink.(datasource.Executor).Execute(p.ctx, p.sql(script))
		return err
	})
}

func (p *place) receipts(like datasource.Receipt, settings ...string) (found []datasource.Receipt, err error) {
	err = p.keep(datasource.Append, settings, func(_ datasource.Sink, keeper datasource.ReceiptKeeper) (err error) {
		found, err = keeper.Receipts(p.ctx, like)
		return err
	})
	return found, err
}

// expectReceipts takes each as step@day.
func (p *place) expectReceipts(like datasource.Receipt, want ...string) {
	p.t.Helper()
	found, err := p.receipts(like)
	p.must(err)
	var got []string
	for _, receipt := range found {
		got = append(got, fmt.Sprintf("%s@%d", receipt.Step, receipt.Start.In(p.env.Zone).Day()))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		p.t.Errorf("the receipts for %s are %q, want %q", like.Slot, got, want)
	}
}

func (p *place) forget(span datasource.Receipt, want int64, settings ...string) {
	p.t.Helper()
	p.must(p.keep(datasource.Append, settings, func(_ datasource.Sink, keeper datasource.ReceiptKeeper) error {
		count, err := keeper.Forget(p.ctx, span.Series, span.Start, span.End)
		if count != want {
			p.t.Errorf("forgot %d receipts, want %d", count, want)
		}
		return err
	}))
}

func (p *place) expectTwin(err error) {
	p.t.Helper()
	if !errors.Is(err, datasource.ErrReceiptExists) {
		p.t.Errorf("got %v, want ErrReceiptExists", err)
	}
}

// together runs work four times at once.
func together(work func(i int) error) []error {
	errs := make([]error, 4)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = work(i) })
	}
	group.Wait()
	return errs
}

func (s *suite) receipts(t *testing.T) {
	s.test(t, "found after the commit", pair, func(p *place) {
		window, run := p.receipt("1", 1, 1), p.receipt("1", 1, 1)
		run.Slot, run.Start, run.End = "run:a", time.Time{}, time.Time{}
		for _, want := range []datasource.Receipt{window, run} {
			p.must(p.issue(want, datasource.Append, p.stream(table("1|gold", "2|tin"))))
			found, err := p.receipts(want)
			p.must(err)
			if len(found) != 1 || !found[0].Start.Equal(want.Start) || !found[0].End.Equal(want.End) {
				p.t.Fatalf("found %+v, want %+v", found, want)
			}
			if want.Rows, want.Start, want.End = 2, found[0].Start, found[0].End; found[0] != want {
				p.t.Errorf("found %+v, want %+v", found[0], want)
			}
		}
		run.Slot, window.Series = "run:A", strings.Repeat("0", 32)
		p.expectReceipts(run)
		p.expectReceipts(window)
	})
	s.test(t, "absent after a failure", pair, func(p *place) {
		for day := 1; day <= 2; day++ {
			receipt := p.receipt("1", day, 1)
			broken := &faultyStream{Stream: p.stream(table("9|lead")), fault: fault{after: 1, err: errBroken}}
			p.expectError(p.issue(receipt, datasource.Append, broken), errBroken.Error())
			p.expectReceipts(receipt)
			p.must(p.issue(receipt, datasource.Append, p.stream(table("1|gold"))))
		}
		p.expect(table("1|gold", "1|gold"))
	})
	s.test(t, "asking changes nothing", pair, func(p *place) {
		var settings []string
		if p.isDatabase() {
			settings = []string{"createTable=false"}
		}
		before := p.inventory()
		found, err := p.receipts(p.receipt("1", 1, 1), settings...)
		if p.must(err); len(found) > 0 {
			p.t.Errorf("found %+v", found)
		}
		p.forget(p.receipt("1", 1, 1), 0, settings...)
		p.expectInventory(before)
	})
	s.test(t, "overlap and forget", pair, func(p *place) {
		for _, receipt := range []datasource.Receipt{p.receipt("a", 1, 1), p.receipt("A", 1, 1), p.receipt("a", 2, 1), p.receipt("a", 3, 7), p.receipt("a", 10, 1)} {
			p.must(p.issue(receipt, datasource.Append, p.stream(table("1|gold"))))
		}
		p.expectReceipts(p.receipt("b", 1, 1), "A@1", "a@1")
		p.expectReceipts(p.receipt("a", 2, 2), "a@2", "a@3")
		p.expectReceipts(p.receipt("a", 9, 1), "a@3")
		p.expectReceipts(p.receipt("a", 11, 1))
		p.forget(p.receipt("a", 2, 2), 2)
		p.expectReceipts(p.receipt("a", 1, 30), "A@1", "a@1", "a@10")
		p.forget(datasource.Receipt{Series: strings.Repeat("0", 32)}, 0)
		p.forget(datasource.Receipt{Series: p.receipt("a", 1, 1).Series}, 3)
		p.expectReceipts(p.receipt("a", 1, 30))
		p.expect(slices.Repeat(table("1|gold"), 5))
	})
	s.test(t, "twins", pair, func(p *place) {
		p.expectReceipts(p.receipt("1", 1, 1))
		// The first four also race to create the target.
		for day := 1; day <= 2; day++ {
			errs := together(func(int) error { return p.issue(p.receipt("1", day, 1), datasource.Append, p.stream(table("1|gold"))) })
			for _, err := range slices.DeleteFunc(errs, func(err error) bool { return err == nil }) {
				p.expectTwin(err)
			}
		}
		p.expectTwin(p.issue(p.receipt("1", 1, 1), datasource.Append, p.stream(table("1|gold"))))
		p.expect(table("1|gold", "1|gold"))
	})
	if s.isDatabase() {
		s.tableReceipts(t)
	}
}

func (s *suite) tableReceipts(t *testing.T) {
	s.test(t, "every mode", "id bigint, moment timestamp", func(p *place) {
		for _, mode := range []datasource.WriteMode{datasource.Upsert, datasource.Overwrite, datasource.Replace, datasource.Delete, datasource.Append} {
			write := func() error {
				return p.issue(p.receipt(string(mode), 31, 1), mode, p.stream(table("1|2024-03-31 12:00:00")), "primaryKeys=id", "windowColumn=moment")
			}
			p.must(write())
			p.expectTwin(write())
		}
		p.expectReceipts(p.receipt("", 31, 1), "append@31", "delete@31", "overwrite@31", "replace@31", "upsert@31")
	})
	s.test(t, "execute", pair, func(p *place) {
		p.write(datasource.Append, table("1|gold"))
		const raise = "update TABLE set id = id + 1"
		p.expectError(p.executeOnce(p.receipt("1", 1, 1), "create table if not exists TABLE (id bigint); "+raise+"; delete from nowhere"), "nowhere")
		p.expectReceipts(p.receipt("1", 1, 1))
		together(func(int) error { return p.executeOnce(p.receipt("1", 1, 1), raise) })
		p.must(p.executeOnce(p.receipt("2", 1, 1), raise+"; commit"))
		p.expectTwin(p.executeOnce(p.receipt("2", 1, 1), raise))
		p.must(p.executeOnce(p.receipt("3", 1, 1), standalone[p.Connector.Dialect]))
		p.expectReceipts(p.receipt("1", 1, 1), "1@1", "2@1", "3@1")
		p.expect(table("3|gold"))
	})
	s.test(t, "void without their table", pair, func(p *place) {
		other := *p
		other.name += "_other"
		first, second := p.receipt("1", 1, 1), p.receipt("2", 1, 1)
		p.must(p.issue(first, datasource.Append, p.stream(table("1|gold"))))
		p.must(other.issue(second, datasource.Append, p.stream(table("2|tin"))))
		p.expectReceipts(first, "1@1", "2@1")
		p.execute("drop table TABLE")
		other.expectReceipts(first, "2@1")
		p.write(datasource.Overwrite, nil)
		p.expectReceipts(first, "2@1")
		other.execute("drop table TABLE")
		p.must(p.issue(second, datasource.Append, p.stream(table("3|lead"))))
		p.expectReceipts(first, "2@1")
	})
	s.test(t, "a newer format", pair, func(p *place) {
		receipt := p.receipt("1", 1, 1)
		p.must(p.issue(receipt, datasource.Append, p.stream(nil)))
		p.execute("update etl_receipts set format_version = 2 where series = '" + receipt.Series + "'")
		_, err := p.receipts(p.receipt("1", 9, 1))
		p.expectError(err, "format 2", "upgrade")
		p.expectError(p.issue(p.receipt("1", 9, 1), datasource.Append, p.stream(nil)), "upgrade")
	})
}
