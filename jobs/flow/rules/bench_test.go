package rules

import (
	"testing"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/parser"
)

var purchase = event.Event{Body: []byte(`{"id":1234567,"ts":1709251200123,"type":"purchase","user":{"id":48213,"name":"Ada Lovelace","country":"GB"},"sku":"SKU-004711","qty":3,"price":19.99,"currency":"EUR","tags":["new","promo"],"paid":true,"note":"leave at door"}`)}

// typicalStep returns a function that filters purchase, maps eight fields and encodes them.
func typicalStep(tb testing.TB) func() []byte {
	must := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	condition, err := CompileExpression(`IN.type != "view"`, parser.Pos{})
	must(err)
	program, err := CompileProgram(`
		OUT.id = IN.id
		OUT.time = IN.ts
		OUT.kind = IN.type
		OUT.country = IN.user.country
		OUT.label = IN.sku || "/" || IN.currency
		OUT.total = IN.price * IN.qty
		OUT.paid = IN.paid
		OUT.note = IN.note`, parser.Pos{})
	must(err)
	m, err := NewMachine(Options{})
	must(err)
	var out []byte
	ctx := tb.Context()
	return func() []byte {
		m.Reset()
		body, err := m.Arena().DecodeJSON(purchase.Body)
		must(err)
		m.AddInput(body, &purchase)
		if holds, err := m.Test(ctx, condition); !holds {
			tb.Fatal("the condition does not hold", err)
		}
		must(m.Run(ctx, program))
		out, err = m.Outputs()[0].Body.AppendJSON(out[:0])
		must(err)
		return out
	}
}

func TestTypicalStepAllocatesNothing(t *testing.T) {
	step := typicalStep(t)
	const want = `{"id":1234567,"time":1709251200123,"kind":"purchase","country":"GB","label":"SKU-004711/EUR","total":59.97,"paid":true,"note":"leave at door"}`
	if got := string(step()); got != want {
		t.Errorf("got %s", got)
	}
	if n := testing.AllocsPerRun(100, func() { step() }); n != 0 {
		t.Errorf("%v allocations per event", n)
	}
}

func BenchmarkTypicalStep(b *testing.B) {
	step := typicalStep(b)
	for b.Loop() {
		step()
	}
}
