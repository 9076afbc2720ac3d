package rows

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

var pairs = must(ParseSchema("id int, name text"))

func pairBatch(ids ...int32) arrow.RecordBatch {
	batch := NewBatch(pairs)
	for _, id := range ids {
		batch.Columns[0].Int32(id)
		batch.Columns[1].Text(fmt.Sprint("n", id))
	}
	return batch.Finish(len(ids))
}

func TestBuilderStartsAfresh(t *testing.T) {
	b := NewBuilder(Of(Bool))
	b.Bool(true)
	b.Null()
	b.Bool(true)
	b.MarkNull(0)
	b.MarkNull(1)
	first := b.Finish()
	b.Bool(false)
	check(t, "columns", fmt.Sprint(first, first.NullN(), b.Finish()), nil, "[(null) (null) true] 2 [false]")
}

func TestTruncateReachesChildren(t *testing.T) {
	typ := must(ParseType("struct(a text[])"))
	b, parse := NewBuilder(typ), NewParser(typ, nil)
	add := func(text string) { check(t, text, "", parse(b, []byte(text)), "") }
	add(`{"a":["x"]}`)
	b.Null()
	add(`{"a":[null,"y"]}`)
	b.Truncate(1)
	add(`{"a":["z"]}`)
	format := NewJSONFormatter(typ, b.Finish(), nil)
	check(t, "rows", string(format(format(nil, 0), 1)), nil, `{"a":["x"]}{"a":["z"]}`)
}

func TestSchemaNames(t *testing.T) {
	schema := must(ParseSchema("Fee int, fee int, id int"))
	check(t, "Index", fmt.Sprint(schema.Index("fee"), schema.Index("FEE"), schema.Index("ID"), schema.Index("x")), schema.Distinct(), "1 -1 2 -1")
	check(t, "DistinctIgnoringCase", "", schema.DistinctIgnoringCase(), `!"Fee" and "fee"`)
}

func TestPeekSelectAndMeter(t *testing.T) {
	var meter Meter
	in, empty, err := Peek(FromBatches(pairs, pairBatch(), pairBatch(1, 2), pairBatch(3)))
	got := fmt.Sprint(empty)
	for batch, err := range Batches(meter.Watch(Select(in, []int{1}))) {
		got += fmt.Sprint(must(batch, err).Columns())
	}
	check(t, "rows", fmt.Sprint(got, meter.Count()), err, `false[["n1" "n2"]][["n3"]]3`)
	in, empty, err = Peek(FromBatches(pairs))
	check(t, "no rows", fmt.Sprint(empty, must(Drain(in))), err, "true 0")
}

func TestGenerateNeverEndsCleanlyOnFailure(t *testing.T) {
	for want, fail := range map[string]func() error{
		"!unexpected EOF": func() error { return io.EOF },
		"!reading: EOF":   func() error { return fmt.Errorf("reading: %w", io.EOF) },
		"!internal error": func() error { panic("bug") },
	} {
		count, err := Drain(Generate(t.Context(), pairs, func(_ context.Context, emit Emit) error {
			if err := emit(pairBatch(1)); err != nil {
				return err
			}
			return fail()
		}, nil))
		if check(t, want, "", err, want); count != 1 {
			t.Errorf("%d rows came before the failure", count)
		}
	}
}

func TestCloseStopsTheProducerAndThenCleansUp(t *testing.T) {
	for want, reads := range map[string]int{"cleaned": 0, "stopped cleaned": 1} {
		var events string
		in := Generate(t.Context(), pairs, func(_ context.Context, emit Emit) (err error) {
			for err == nil {
				err = emit(pairBatch(1))
			}
			events += "stopped "
			return err
		}, func() error {
			events += "cleaned"
			return nil
		})
		for range reads {
			must(in.Next())
		}
		err := errors.Join(in.Close(), in.Close())
		check(t, "events", events, err, want)
		_, err = in.Next()
		check(t, "after Close", "", err, "!canceled")
	}
}
