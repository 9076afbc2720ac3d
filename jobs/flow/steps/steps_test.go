package steps

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

var json = flowfile.Format{Type: "json"}

func code(text string) flowfile.Code { return flowfile.Code{Text: text} }

func rulesOf(program string) flowfile.Rules {
	return flowfile.Rules{Program: code(program), Input: json, Output: json, Timeout: time.Minute}
}

// bench is a stage whose destinations are named a and b.
type bench struct {
	*testing.T
	stage stage.Stage
	log   strings.Builder
}

func open(t *testing.T, work flowfile.Work) *bench {
	t.Helper()
	b := &bench{T: t}
	node := &flowfile.Node{Name: "step", Work: work, Next: []*flowfile.Node{{Name: "a"}, {Name: "b"}}}
	var err error
	if b.stage, err = New(t.Context(), &datasource.Env{Log: slog.New(slog.NewTextHandler(&b.log, nil))}, node); err != nil {
		t.Fatal(err)
	}
	return b
}

// check compares what act makes with the bodies wanted at a, at b and among the rejects, each joined by spaces.
func (b *bench) check(act func(*stage.Output) error, want [3]string) {
	b.Helper()
	out := &stage.Output{Next: make([][]event.Event, 2)}
	if err := act(out); err != nil {
		b.Fatal(err)
	}
	var rejected []event.Event
	for _, rejection := range out.Rejected {
		rejected = append(rejected, rejection.Event)
	}
	for i, events := range append(out.Next, rejected) {
		var bodies []string
		for _, e := range events {
			bodies = append(bodies, string(e.Body))
		}
		if got := strings.Join(bodies, " "); got != want[i] {
			b.Errorf("%s: got %q, want %q (%v)", []string{"a", "b", "rejected"}[i], got, want[i], out.Rejected)
		}
	}
}

func (b *bench) expect(bodies string, want [3]string) {
	b.Helper()
	var events []event.Event
	for body := range strings.FieldsSeq(bodies) {
		events = append(events, event.Event{Body: []byte(body)})
	}
	b.check(func(out *stage.Output) error { return b.stage.Process(b.Context(), events, out) }, want)
}

func (b *bench) tick(after time.Duration, ended bool, want [3]string) {
	b.Helper()
	b.check(func(out *stage.Output) error {
		return b.stage.(stage.Timed).Tick(b.Context(), time.Now().Add(after), ended, out)
	}, want)
}

// restarted returns a new stage with the state of b's.
func (b *bench) restarted(work flowfile.Work) *bench {
	b.Helper()
	next := open(b.T, work)
	state, err := b.stage.(stage.Stateful).Snapshot()
	if err == nil {
		err = next.stage.(stage.Stateful).Restore(state)
	}
	if err != nil {
		b.Fatal(err)
	}
	return next
}

func TestTransformRoutesAndRejects(t *testing.T) {
	b := open(t, &flowfile.Transform{Rules: rulesOf("if (IN.n > 0) OUT = IN.n * 2\nOUTPUT.branch = IN.to")})
	b.expect(`{"n":1,"to":"a"} {"n":2} {"n":0} {"n":3,"to":"c"} {broken {"n":9007199254740993,"to":"b"}`,
		[3]string{"2 4", "4 18014398509481986", `{"n":3,"to":"c"} {broken`})
}

func TestTimeoutRejectsOneEvent(t *testing.T) {
	spec := rulesOf("while (IN.spin) { OUT = 0 }\nOUT = 1")
	spec.Timeout = 20 * time.Millisecond
	open(t, &flowfile.Transform{Rules: spec}).expect(`{"spin":true} {"spin":false}`, [3]string{"1", "1", `{"spin":true}`})
}

func TestAsyncKeepsOrder(t *testing.T) {
	var numbers []string
	for i := range 1000 {
		numbers = append(numbers, fmt.Sprint(i))
	}
	all := strings.Join(numbers, " ")
	open(t, &flowfile.Transform{Rules: rulesOf("OUT = IN"), Workers: 7}).expect(all, [3]string{all, all})
}

func TestDeduplication(t *testing.T) {
	spec := &flowfile.Transform{Rules: rulesOf("OUT = IN.n / IN.by"), Deduplicate: time.Hour}
	spec.Key = code("IN.id")
	b := open(t, spec)
	// Neither a failed event nor one without a key is remembered.
	b.expect(`{"id":1,"n":1,"by":0} {"id":1,"n":2,"by":1} {"id":1,"n":3,"by":1} {"n":4,"by":1} {"n":5,"by":1}`,
		[3]string{"2 4 5", "2 4 5", `{"id":1,"n":1,"by":0}`})
	b = b.restarted(spec)
	b.expect(`{"id":1,"n":6,"by":1} {"id":2,"n":7,"by":1}`, [3]string{"7", "7"})
	b.stage.(*transform).seen.expire(time.Now().Add(time.Hour))
	b.expect(`{"id":1,"n":8,"by":1}`, [3]string{"8", "8"})
}

func TestCacheIsKeptOnlyWhenStateful(t *testing.T) {
	for keeps, want := range map[bool]string{true: "6", false: "3"} {
		spec := &flowfile.Transform{Rules: rulesOf("Environment.cache.sum = coalesce(Environment.cache.sum, 0) + IN.n\nOUT = Environment.cache.sum\nOUTPUT.branch = IN.to")}
		spec.KeepsState = keeps
		b := open(t, spec)
		if b.stage.(stage.Parallel).Fork() != nil {
			t.Error("a step with a cache can be forked")
		}
		b.expect(`{"n":1,"to":"a"} {"n":50,"to":"c"} {"n":2,"to":"a"}`, [3]string{"1 3", "", `{"n":50,"to":"c"}`})
		b.restarted(spec).expect(`{"n":3,"to":"a"}`, [3]string{want})
	}
}

func TestAggregationTriggers(t *testing.T) {
	sum := rulesOf("define total = 0\nfor ($e : IN) { $total = $total + $e.n }\nOUT = INPUT[0].body.k || $total\nOUTPUT.branch = 'a'")
	sum.Key = code("IN.k")

	counted := &flowfile.Aggregation{Rules: sum, Count: 2, Idle: time.Minute}
	b := open(t, counted)
	b.expect(`{"k":"x","n":1} {"k":"y","n":2} { {"k":"x","n":3} {"k":"z","n":4}`, [3]string{`"x4"`, "", "{"})
	b = b.restarted(counted)
	b.expect(`{"k":"y","n":5} {"k":"w","n":1} {"k":"w","n":[]}`, [3]string{`"y7"`, "", `{"k":"w","n":1} {"k":"w","n":[]}`})
	b.tick(time.Second, false, [3]string{})
	b.tick(time.Hour, false, [3]string{`"z4"`})

	b = open(t, &flowfile.Aggregation{Rules: sum, Trigger: code("OUT = IN[length(IN) - 1].n == 0")})
	b.expect(`{"k":"x","n":1} {"k":"x","n":2} {"k":"x","n":0} {"k":"x","n":7}`, [3]string{`"x3"`})
	b.tick(time.Hour, false, [3]string{})
	b.tick(0, true, [3]string{`"x7"`})

	for _, trigger := range []string{
		"OUT = length(IN) == 3", "OUT = exists(IN[2]) and not exists(IN[-1]) and not exists(IN[null])", "OUT = INPUT[2].body.n == 3",
		"OUT = IN[0][0].n + length(IN) == 4", "define all = IN; OUT = length($all) == 3", "for ($e : IN) OUT = $e.n == 3",
	} {
		open(t, &flowfile.Aggregation{Rules: sum, Trigger: code(trigger)}).expect(`{"k":"x","n":1} {"k":"x","n":2} {"k":"x","n":3} {"k":"x","n":1}`, [3]string{`"x6"`})
	}
}

func TestFilter(t *testing.T) {
	spec := flowfile.Filter{Inputs: []flowfile.Format{json}, Default: flowfile.Block{Condition: code("IN > 0"), Next: 1}, Blocks: []flowfile.Block{
		{Condition: code("IN > 10"), Next: 0, Log: &flowfile.Log{Level: "warn", Message: code(`"large " || IN`)}},
		{Condition: code("IN == 13"), Next: flowfile.Decline},
		{Condition: code("IN > 20"), Next: 1},
	}}
	const input = "0 5.0 11 13 21 ["
	open(t, &spec).expect(input, [3]string{"11 13 21", "5.0", "["})

	all := spec
	all.All, all.Blocks = true, slices.Clone(spec.Blocks)
	b := open(t, &all)
	b.expect(input, [3]string{"11 21", "5.0 21", "["})
	if log := b.log.String(); !strings.Contains(log, "large 21") || strings.Contains(log, "large 13") {
		t.Errorf("logged %q, want the matches that were not declined", log)
	}
}
