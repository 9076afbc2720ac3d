package rules

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

var start = parser.Pos{File: "r.tr", Line: 1, Column: 1}

// echo is a Host that answers with what it was asked.
type echo struct{ logged bytes.Buffer }

func (*echo) Query(ctx context.Context, a *value.Arena, sql string, args []*value.Value) (*value.Value, error) {
	if sql == "wait" {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	rows := a.Array()
	for _, arg := range args {
		row := a.Object()
		row.Set([]byte(sql), arg)
		rows.Append(row)
	}
	return rows, nil
}

func (*echo) Lookup(_ context.Context, a *value.Arena, key []byte) (*value.Value, error) {
	return a.DecodeJSON(key)
}

func (e *echo) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(&e.logged, &slog.HandlerOptions{Level: LevelTrace}))
}

func (*echo) Now() time.Time { return time.UnixMilli(1700000000123) }

const sample = `{"id": 9007199254740993, "s": "Привет", "n": "12", "nil": null, "yes": true, "a": [1, 2, 3], "o": {"k": "v", "7": "seven"}, "odd name": 1.10}`

var envelope = event.Event{Key: []byte("k1"), Topic: "in", Headers: []event.Header{{Name: "h", Value: []byte("1")}, {Name: "h", Value: []byte("2")}, {Name: "g"}}}

func newMachine(t testing.TB, options Options) *Machine {
	options.Host = cmp.Or[Host](options.Host, &echo{})
	if options.Variables == nil {
		options.Variables = []byte(`{"rate": 1.5, "limits": {"max": 3}}`)
	}
	m, err := NewMachine(options)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func feed(t testing.TB, m *Machine, bodies ...string) {
	m.Reset()
	for _, body := range bodies {
		v, err := m.Arena().DecodeJSON([]byte(body))
		if err != nil {
			t.Fatal(err)
		}
		m.AddInput(v, &envelope)
	}
}

func execute(t testing.TB, m *Machine, text string) error {
	p, err := CompileProgram(text, start)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return m.Run(t.Context(), p)
}

// run returns the bodies that text makes of body, or its error.
func run(t testing.TB, m *Machine, text, body string) string {
	feed(t, m, body)
	if err := execute(t, m, text); err != nil {
		return err.Error()
	}
	var bodies []string
	for _, out := range m.Outputs() {
		encoded, err := out.Body.AppendJSON(nil)
		if err != nil {
			return err.Error()
		}
		bodies = append(bodies, string(encoded))
	}
	return strings.Join(bodies, " ")
}

// Each is an expression and its JSON, which is empty for absent.
var expressions = [][2]string{
	{`In.id`, `9007199254740993`}, {`in."odd name"`, `1.10`}, {`IN.S`, ``}, {`IN.s.x.y`, ``}, {`IN.a[1 + 1]`, `3`}, {`IN.a[3]`, ``}, {`IN.a[-1]`, ``},
	{`IN.o[3 + 4]`, `"seven"`}, {`IN.o["" || "k"]`, `"v"`}, {`IN.o[0].k`, `"v"`}, {`IN.a[IN.none]`, ``}, {`IN.o`, `{"k":"v","7":"seven"}`},
	{`INPUT.key || Input[0].sourceTopic || input.body.n || Headers.h`, `"k1in122"`}, {`INPUT[1].body`, ``}, {`headers`, `{"h":"2","g":null}`},
	{`OUTPUT.key`, `"k1"`}, {`OUT`, ``}, {`environment.rate * Environment.limits.max`, `4.5`}, {`Environment.cache[0]`, ``},
	{`IN.id + 1`, `9007199254740994`}, {`9223372036854775807L + 1s`, `9223372036854775808`}, {`0.1 + 0.2d`, `0.3`}, {`1.10 * 3i`, `3.30`}, {`IN.n - 2`, `10`},
	{`7 / 2`, `3.5`}, {`6 / 2`, `3`}, {`10.00 / 4`, `2.50`}, {`2 / 3`, `0.6666666666666666666666666666666667`}, {`-7 % 3`, `-1`}, {`5.5 % 2`, `1.5`}, {`1e3 + 1`, `1001`},
	{`0.1D + 0.2`, `0.30000000000000004`}, {`0.1f + 0.2F`, `0.3`}, {`7D / 2 - 1 % 2D`, `2.5`}, {`-IN.n`, `-12`}, {`negate(-9223372036854775808)`, `9223372036854775808`}, {`007`, `7`},
	{`round(2.5)`, `3.0`}, {`round(-2.5)`, `-3.0`}, {`round(-0.49)`, `0.0`}, {`round(2.4f)`, `2.0`}, {`round(12345678901234567890.5)`, `12345678901234567891.0`},
	{`pow(2, 64)`, `18446744073709551616`}, {`pow(1.1, 2)`, `1.21`}, {`pow(2, -2)`, `0.25`}, {`pow(9, 0.5)`, `3.0`}, {`sqrt("16")`, `4.0`}, {`exp(0)`, `1.0`},
	{`IN.n == 12.0`, `true`}, {`IN.n < 9`, `false`}, {`IN.n < "9"`, `true`}, {`"1.0" == "1"`, `false`}, {`IN.yes == "true"`, `true`}, {`1 != "a"`, `true`},
	{`IN.id == 9007199254740992`, `false`}, {`IN.id > 9007199254740992D`, `true`}, {`0.1D == 0.1 and 0.1f == 0.1D`, `true`}, {`1e400 > 1D`, `true`}, {`2 <= 2 and 2 >= 2`, `true`},
	{`IN.none == null`, `true`}, {`IN.none == ""`, `false`}, {`IN.none != 0`, `true`}, {`IN.none < 1 or IN.none >= 1 or null <= null`, `false`},
	{`IN.o == lookup('{"7":"seven","k":"v"}')`, `true`}, {`IN.a == lookup("[1,2,4]")`, `false`}, {`IN.a == 1`, `false`},
	{`false and 1 / 0`, `false`}, {`IN.yes or IN.s`, `true`}, {`not (IN.yes and False)`, `true`},
	{`"a" || IN.none || IN.nil || 1.50 || true || IN.a`, `"a1.50true[1,2,3]"`}, {`concat("a", "b" || 1 + 1)`, `"ab2"`},
	{`exists(IN.nil) || exists(IN.none)`, `"truefalse"`}, {`empty(IN.nil) || empty(IN.none) || empty("")`, `"truetruefalse"`},
	{`contains(IN.id, 7199)`, `true`}, {`contains(IN.none, "a")`, `false`}, {`startsWith("При", IN.s)`, `true`}, {`startsWith(IN.s, "При")`, `false`}, {`startsWith("вет", IN.s, 3)`, `true`},
	{`coalesce(IN.none, IN.nil, 0, 1 / 0)`, `0`}, {`coalesce(IN.none)`, ``}, {`length(IN.s) || length(IN.a) || length(IN.o) || length(IN.none)`, `"6320"`},
	{`substring(IN.s, 1, 3)`, `"ри"`}, {`substring(IN.s, 4)`, `"ет"`}, {`substring(IN.s, 9, 2)`, `""`}, {`replace("a-b-c", "-", 0)`, `"a0b0c"`}, {`replace("a", "", "b")`, `"a"`},
	{`trim(" a\t") || upper(IN.s) || LOWER("Ä")`, `"aПРИВЕТä"`}, {`upper(IN.none)`, ``}, {`trim(IN.nil)`, `null`}, {`toString(1.0)`, `"1.0"`}, {`toNumber(" 007.50 ")`, `7.50`},
	{`now()`, `1700000000123`}, {`query("q", IN.id, 2)[1].q`, `2`}, {`lookup(IN.n)`, `12`}, {`lookup(IN.none)`, ``},
}

// Each is a program and the bodies that it makes.
var programs = [][2]string{
	{``, ``}, {`OUT.a.b = IN.none`, ``}, {`OUT = null`, `null`}, {`OUT.b = 1; out.a.x = 2; Out.b = 3`, `{"b":3,"a":{"x":2}}`},
	{`OUT.l[] = 1; OUT.l[].x = 2; OUT.l[1].y = 3; OUT.l[2] = 4; OUT.l[0] = 0`, `{"l":[0,{"x":2,"y":3},4]}`},
	{`OUT[IN.s] = 1; OUT[2] = 2`, `{"Привет":1,"2":2}`},
	{`OUT = IN.o; OUT.k = 1; OUT.was = IN.o.k`, `{"k":1,"7":"seven","was":"v"}`},
	{`OUT.a.x = 1; OUT.b = OUT.a; OUT.a.x = 2; OUT.b.y = 3`, `{"a":{"x":2},"b":{"x":1,"y":3}}`},
	{`OUT.a.x = 1; OUT.b = OUT; OUT.a.x = 2`, `{"a":{"x":2},"b":{"a":{"x":1}}}`},
	{`OUT.a = 1; define c = OUT; OUT.a = 2; OUT.b = $c.a`, `{"a":2,"b":1}`},
	{`define v = 1; $v = IN.none; OUT.a = $v; define $v = IN.none; OUT.b = $v`, `{"a":1}`},
	{`Environment.limits.max = Environment.limits.max + 1; OUT = Environment`, `{"rate":1.5,"limits":{"max":4}}`},
	{`OUT = Environment.limits.max`, `3`},
	{"IF (IN.n < 5)\n OUT = 1\nELSE IF (IN.n < 20) { OUT = 2 }\nelse OUT = 3", `2`}, {`if (false) OUT = 1 else OUT = 2`, `2`},
	{`if (true) if (false) OUT = 1; else OUT = 2`, `2`}, {"OUT = 1 +\n 2\n || 'a'", `"3a"`},
	{`define x = 0; for ($x : IN.a) OUT[] = $x * 2; OUT[] = $x`, `[2,4,6,0]`}, {`for ($x : IN.o) OUT[] = $x.k`, `["v"]`}, {`for ($x : IN.none) OUT = 1`, ``},
	{`OUT[] = 1; OUT[] = 2; for ($x : OUT) OUT[] = $x`, `[1,2,1,2]`}, {`OUT[].a = 1; for ($x : OUT) $x.a = 2`, `[{"a":1}]`},
	{`define i = 0; while ($i < 3) { OUTPUT[$i].body = IN.a[$i]; $i = $i + 1 }`, `1 2 3`},
	{`OUTPUT[3].body = 1; OUTPUT[1].key = "x"; OUTPUT[].body = 2; OUT = 0`, `0 1 2`},
	{`OUT.o = IN.o; OUT.a = IN.a; remove(OUT.o.k); remove(OUT.a[1]); remove(OUT.x.y); OUT.n = length(OUT.o)`, `{"o":{"7":"seven"},"a":[1,3],"n":1}`},
	{`OUT = 1; remove(OUT)`, ``},
	{`define s = ""; while (length($s) < 300) $s = $s || "a"; define b = $s || "b"; define c = $s || "c"; OUT = substring($b, 299) || substring($c, 299)`, `"abac"`},
	{`define s = ""; define i = 0; while ($i < 100000) { $s = $s || "abcde"; $i = $i + 1 }; OUT = length($s)`, `500000`},
}

func TestLanguage(t *testing.T) {
	m := newMachine(t, Options{})
	check := func(text, want string) {
		if got := run(t, m, text, sample); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, c := range expressions {
		check("OUT = "+c[0], c[1])
	}
	for _, c := range programs {
		check(c[0], c[1])
	}
}

func TestFailures(t *testing.T) {
	m := newMachine(t, Options{})
	for text, want := range map[string]string{
		"\n\nOUT = 1 / 0":                          "r.tr:3:9: division by zero",
		`OUT = 1D % 0`:                             "division by zero",
		`OUT = IN.none + 1`:                        "the left operand is absent, not a number; give it a default",
		`OUT = 1 * IN.s`:                           "the right operand is a string that is not a number",
		`OUT = toNumber(true)`:                     "is a boolean, not a number",
		`if (IN.n) OUT = 1`:                        "r.tr:1:5: the condition is a string, not true or false",
		`OUT = not IN.none`:                        "the condition is absent",
		`OUT = IN.a < 1`:                           "an array and a number have no order",
		`OUT = sqrt(-1)`:                           "not a finite number",
		`OUT = 1e999999999 + 1`:                    "more than 10000 digits",
		`OUT = pow(7, 1000000000)`:                 "more than 10000 digits",
		`OUT = IN.a[0.5]`:                          "not a whole number",
		`OUT.a = 1; OUT.a.b = 2`:                   `the field "b" cannot be set in a number`,
		`OUT.a = 1; OUT[] = 2`:                     "an item cannot be added to an object",
		`OUT.a[IN.id] = 1`:                         "the index is outside the array",
		`OUT[IN.none] = 1`:                         "the index is absent",
		`OUTPUT[IN.id].body = 1`:                   "the index of OUTPUT must be from 0",
		`OUT = 1; Headers = 1`:                     "OUTPUT.headers is a number",
		`OUT = 1; OUTPUT.branch = IN`:              "OUTPUT.branch is an object",
		`OUT = lookup("{")`:                        "r.tr:1:7: invalid JSON",
		`query(1)`:                                 "not a string",
		`OUT = "a"; while (true) OUT = OUT || OUT`: "MiB",
		`while (true) OUT[] = 1`:                   "more than 256 MiB for one event",
		`OUT.a = 1;` + strings.Repeat(`OUT.a = OUT; OUT.b = OUT;`, 50):          "more than 64 MiB or 4000000 parts",
		`while (true) Environment.cache.a.b = coalesce(Environment.cache.a, 1)`: "nested more than 500 levels",
	} {
		if got := run(t, m, text, sample); !strings.Contains(got, want) || len(m.Outputs()) > 0 {
			t.Errorf("%.60s: got %.200s, want %s", text, got, want)
		}
	}
}

func TestEveryFunctionIsImplemented(t *testing.T) {
	for _, name := range tr.Functions() {
		if _, logs := logLevels[name]; functions[name] == nil && !logs && name != "coalesce" && name != "remove" {
			t.Error(name)
		}
	}
}

func TestEnvelope(t *testing.T) {
	m := newMachine(t, Options{})
	feed(t, m, sample)
	if err := execute(t, m, `
		OUT = 0
		OUTPUT[1].body = 1; OUTPUT[1].key = IN.id; OUTPUT[1].headers.x = IN.a; OUTPUT[1].targetTopic = "t" || IN.n; OUTPUT[1].branch = "b"
		OUTPUT[2].body = 2; OUTPUT[2].key = null; OUTPUT[2].headers.h = ""; remove(OUTPUT[2].headers.g)
		OUTPUT[3].body = 3; OUTPUT[3].key.id = 1; remove(OUTPUT[3].headers)`); err != nil {
		t.Fatal(err)
	}
	outputs := slices.Clone(m.Outputs())
	run(t, m, `OUT = 1; Headers.y = "overwrites the arena " || IN.s`, sample)
	var got []string
	for _, out := range outputs {
		got = append(got, fmt.Sprintf("%s %t %s %s>%s %s", out.Key, out.Key == nil, out.Headers, out.SourceTopic, out.TargetTopic, out.Branch))
	}
	want := []string{"k1 false [{h 1} {h 2} {g }] in> ", "9007199254740993 false [{h 1} {h 2} {g } {x [1,2,3]}] in>t12 b", " true [{h }] in> ", `{"id":1} false [] in> `}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAggregationAndConditions(t *testing.T) {
	m := newMachine(t, Options{})
	feed(t, m, `{"n":1.5}`, `{"n":2}`)
	m.Gather()
	if err := execute(t, m, `OUT = INPUT[1].body.n * 10; for ($e : IN) OUT = OUT + $e.n`); err != nil {
		t.Fatal(err)
	}
	if got, _ := m.Out().AppendJSON(nil); string(got) != "23.5" {
		t.Errorf("got %s", got)
	}
	for text, want := range map[string]string{`length(IN) == 2`: "true <nil>", `IN[0].n > 2`: "false <nil>", `IN`: "false r.tr:1:1: the condition is an array"} {
		e, _ := CompileExpression(text, start)
		if got := fmt.Sprint(m.Test(t.Context(), e)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestCache(t *testing.T) {
	const count = `Environment.cache[IN.k].n = coalesce(Environment.cache[IN.k].n, 0) + 1; Environment.cache.last = IN; OUT = 1 / IN.d`
	m := newMachine(t, Options{CacheLimit: 1 << 20, Variables: []byte(`{"cache": {"first": 0.10}}`)})
	run(t, m, count, `{"k":7,"d":1}`)
	run(t, m, count, `{"k":7,"d":2}`)
	run(t, m, count, `{"k":7,"d":0}`)
	run(t, m, count, `{"k":"encoding fails","d":1}`)
	m.Rollback()
	run(t, m, `Environment.cache.f = 0.1f; define old = Environment.cache.last; $old.d = 9`, `0`)

	restored := newMachine(t, Options{})
	if err := restored.RestoreCache(m.SaveCache()); err != nil {
		t.Fatal(err)
	}
	const want = `{"first":0.10,"7":{"n":2},"last":{"k":7,"d":2},"f":0.1} 0.3`
	for _, m := range []*Machine{m, restored} {
		if got := run(t, m, `OUT = Environment.cache; Environment.cache[7].n = 0; OUTPUT[1].body = Environment.cache.f + 0.2f`, `0`); got != want {
			t.Errorf("got %s", got)
		}
	}

	before := m.SaveCache()
	feed(t, m, `0`)
	if err := execute(t, m, `while (true) Environment.cache.list[] = "text"`); !errors.Is(err, ErrCacheFull) || !bytes.Equal(m.SaveCache(), before) {
		t.Errorf("got %v", err)
	}
	for i := range 5 { // more than the limit passes through
		text := `define i = IN; while ($i < IN + 10000) { Environment.cache[$i] = $i; remove(Environment.cache[$i - 100]); $i = $i + 1 }; OUT = length(Environment.cache)`
		if got := run(t, m, text, fmt.Sprint(1000+i*10000)); got != "104" {
			t.Fatalf("got %s", got)
		}
	}
}

func TestUses(t *testing.T) {
	for text, want := range map[string]Uses{
		`OUT = Environment.x`: {}, `OUT = environment["cache"].a`: {Cache: true}, `remove(Environment.cache)`: {Cache: true},
		`query("q")`: {Query: true}, `info(lookup(1).a)`: {Lookup: true},
	} {
		if p, err := CompileProgram(text, start); err != nil || p.Uses != want {
			t.Errorf("%s: got %+v, %v", text, p, err)
		}
	}
}

func TestDeadline(t *testing.T) {
	m := newMachine(t, Options{Timeout: 10 * time.Millisecond})
	for _, text := range []string{`while (true) {}`, `query("wait")`} {
		if err := execute(t, m, text); !errors.Is(err, ErrTimeout) {
			t.Errorf("%s: got %v", text, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	p, _ := CompileProgram(`while (true) {}`, start)
	if err := m.Run(ctx, p); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestLogging(t *testing.T) {
	host := &echo{}
	m := newMachine(t, Options{Host: host})
	run(t, m, `trace(1); debug(2); info(3); warn("a\n" || IN.n, IN.id, IN.none, "t")`, sample)
	message, _ := CompileExpression(`IN.n`, start)
	if err := m.Log(t.Context(), "error", message, nil, nil, nil); err != nil {
		t.Fatal(err)
	}
	got := strings.ReplaceAll(host.logged.String(), `\"`, `'`)
	for _, want := range []string{
		`DEBUG-4 msg="{'message':'1'`, `DEBUG msg="{'message':'2'`, `INFO msg="{'message':'3'`, `ERROR msg="{'message':'12','eventId':'Undefined'`,
		`WARN msg="{'message':'a\\n12','eventId':'9007199254740993','sourceTopic':'Undefined','targetTopic':'t'}"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in\n%s", want, got)
		}
	}
}

func TestDocumentedExample(t *testing.T) {
	page, err := os.ReadFile("../../../docs/rules.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```\\w*\n(.*?)\n```").FindAllStringSubmatch(string(page), -1)
	if got := run(t, newMachine(t, Options{}), blocks[0][1], blocks[1][1]); got != blocks[2][1] {
		t.Errorf("got %s", got)
	}
}

// Whatever parses runs twice with the same result, and without a panic.
func FuzzRun(f *testing.F) {
	for _, c := range expressions {
		f.Add("OUT = " + c[0])
	}
	for _, c := range programs[:len(programs)-1] {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := CompileProgram(text, start); err == nil {
			m := newMachine(t, Options{Timeout: 20 * time.Millisecond})
			first, second := run(t, m, text, sample), run(t, m, text, sample)
			if first != second && !p.Uses.Cache && !strings.Contains(first+second, "r.tr:") {
				t.Errorf("%s, then %s", first, second)
			}
		}
	})
}
