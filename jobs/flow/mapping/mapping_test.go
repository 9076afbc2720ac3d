package mapping

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/statement"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/parser/ruby"
)

// fields reads "name type option…, …". An option is sec, <source, =default, @field or a tag.
func fields(text string) (list []flowfile.Field) {
	for item := range strings.SplitSeq(text, ", ") {
		words := strings.Fields(item)
		f := flowfile.Field{Name: words[0], Source: words[0], Type: words[1]}
		for _, word := range words[2:] {
			switch {
			case word == "sec":
				f.Seconds = true
			case word[0] == '<':
				f.Source = word[1:]
			case word[0] == '=':
				f.Default = []byte(word[1:])
			case word[0] == '@':
				f.DefaultFrom = word[1:]
			default:
				f.Tags = append(f.Tags, word)
			}
		}
		list = append(list, f)
	}
	return list
}

func code(text string) flowfile.Code { return flowfile.Code{Text: text} }

func open(t testing.TB, m *flowfile.Mapping, system string) stage.Stage {
	sink := &flowfile.Node{Work: &flowfile.Sink{Config: &statement.SinkConfig{Fields: flowfile.Schema(m.Fields, system)}}}
	s, err := New(t.Context(), nil, &flowfile.Node{Work: m, Next: []*flowfile.Node{sink}})
	if err != nil {
		t.Fatal(err)
	}
	return s.(stage.Parallel).Fork()
}

// expect maps each body, and compares what show makes of it, "skipped" or the start of its error.
func expect(t *testing.T, s stage.Stage, show func(event.Event) string, cases map[string]string) {
	t.Helper()
	var events []event.Event
	got := map[string]string{}
	for body := range cases {
		events, got[body] = append(events, event.Event{Key: []byte("in"), Body: []byte(body)}), "skipped"
	}
	out := &stage.Output{Next: make([][]event.Event, 1)}
	if err := s.Process(t.Context(), events, out); err != nil {
		t.Fatal(err)
	}
	for _, e := range out.Next[0] {
		got[string(e.Original.Body)] = show(e)
	}
	for _, r := range out.Rejected {
		message := "! " + r.Err.Error()
		if want := cases[string(r.Event.Body)]; want != "" && strings.HasPrefix(message, want) {
			message = want
		}
		got[string(r.Event.Body)] = message
	}
	for body, want := range cases {
		if got[body] != want {
			t.Errorf("%.200s:\n got %s\nwant %s", body, got[body], want)
		}
	}
}

func body(e event.Event) string { return string(e.Body) }

func TestConversions(t *testing.T) {
	for kind, cases := range map[string]map[string]string{
		"boolean": {`true`: `true`, `"FALSE"`: `false`, `1`: `true`, `2`: `! "2" is not true or false`, `null`: `null`},
		"string":  {`"a\"\u00e9"`: `"a\"\u00e9"`, `1.50`: `"1.50"`, `true`: `"true"`, `{"a": [1]}`: `"{\"a\":[1]}"`},
		"integer": {`-2147483648`: `-2147483648`, `2147483648`: `! "2147483648" is not a whole number of 32 bits`, `"+007"`: `7`, `5.0`: `5`, `-0`: `0`, `1e3`: `1000`, `1.5`: `!`, `""`: `!`, `true`: `!`},
		"long":    {`9223372036854775807`: `9223372036854775807`, `"-9223372036854775808"`: `-9223372036854775808`, `9223372036854775808`: `!`, `1e999999999`: `!`, `[1]`: `! an array is not`},
		"decimal": {`123456789012345678901234567890.10`: `123456789012345678901234567890.10`, `"0.10"`: `0.10`, `"NaN"`: `!`, `"1,\"x\":2"`: `!`},
		"date":    {`1709287200500`: `1709287200500`, `"2024-03-01"`: `! "2024-03-01" is not a whole epoch number`},
		"json":    {`{ "a" : 1.10 }`: `{"a":1.10}`, `"{}"`: `"{}"`},
		"map":     {`{"a":"b"}`: `{"a":"b"}`, `1`: `!`},

		"string[]":  {`["a", 1, null]`: `["a","1",null]`, `[]`: `[]`, `"a"`: `! "a" is not an array`},
		"short[]":   {`[32767, "1"]`: `[32767,1]`, `[1, 32768]`: `! item 1: "32768" is not a whole number of 16 bits`},
		"float[]":   {`[0.1, "2"]`: `[0.1,2]`, `[16777217]`: `!`, `[1e39]`: `!`},
		"double[]":  {`[0.30000000000000004]`: `[0.30000000000000004]`, `[9007199254740993]`: `!`},
		"boolean[]": {`["true", false]`: `[true,false]`},
		"decimal[]": {`["1.10"]`: `[1.10]`},
	} {
		whole := map[string]string{}
		for in, want := range cases {
			if whole[`{"x":0,"v":`+in+`}`] = `{"v":` + want + `}`; want[0] == '!' {
				whole[`{"x":0,"v":`+in+`}`] = "! field v:" + want[1:]
			}
		}
		expect(t, open(t, &flowfile.Mapping{Fields: fields("v " + kind)}, ""), body, whole)
	}
}

func TestPrecision(t *testing.T) {
	m := &flowfile.Mapping{
		Metadata: fields("s timestamp sec, ms timestamp"),
		Fields:   fields("up timestamp <s =5, down timestamp sec <ms, bare timestamp sec, count long <s"),
	}
	expect(t, open(t, m, ""), body, map[string]string{
		`{"s":1700000000,"ms":"1700000000999","bare":1700000000999}`: `{"up":1700000000000,"down":1700000000,"bare":1700000000999,"count":1700000000}`,
		`{"ms":-1999}`:           `{"up":5,"down":-1,"bare":null,"count":null}`,
		`{"s":9223372036854776}`: `! field up: "9223372036854776" is not a number of seconds`,
		`{"s":1.0005}`:           `! field up:`,
		`{"s":1.5}`:              `! field count:`,
		`{"s":"soon"}`:           `! field up:`,
	})
}

func TestSourcesAndDefaults(t *testing.T) {
	m := &flowfile.Mapping{Fields: fields(`a string @b, b string @c, c string <from ="none", l long[] =[1], x long @y, y long @x`)}
	expect(t, open(t, m, ""), body, map[string]string{
		`{}`:                          `{"a":"none","b":"none","c":"none","l":[1],"x":null,"y":null}`,
		`{"c":"own","y":2,"l":[]}`:    `{"a":"own","b":"own","c":"own","l":[],"x":2,"y":2}`,
		`{"from":"f","c":"c","b":""}`: `{"a":"","b":"","c":"f","l":[1],"x":null,"y":null}`,
		`{"a":1,"from":null,"c":"c"}`: `{"a":"1","b":"none","c":"none","l":[1],"x":null,"y":null}`,
		`[]`:                          `!`,
		`{"a":"1","other":tru}`:       `!`,
	})
}

func TestFilterComesBeforeTags(t *testing.T) {
	m := &flowfile.Mapping{
		Fields: fields(`kind string ="sale" non_empty, id long required non_zero, n decimal non_zero non_negative_integer`),
		Filter: code(`ctx.kind != 'test' && (ctx.kind != 'big' || ctx.n > 5) && (ctx.kind != 'odd' || 1)`),
	}
	expect(t, open(t, m, ""), body, map[string]string{
		`{"id":-1,"n":0.5}`:        `{"kind":"sale","id":-1,"n":0.5}`,
		`{"id":1,"n":1e-99999}`:    `{"kind":"sale","id":1,"n":1e-99999}`,
		`{"kind":"test"}`:          `skipped`,
		`{"kind":"odd","id":1}`:    `skipped`,
		`{"kind":"test","id":"x"}`: `! field id:`,
		`{"kind":"big","id":1}`:    `! filter: null cannot be ordered against a number`,
		`{"id":null}`:              `! field id: it is null or missing`,
		`{"id":0}`:                 `! field id: it is zero`,
		`{"id":1,"kind":""}`:       `! field kind: it is empty`,
		`{"id":1,"n":-0.0e5}`:      `! field n: it is zero`,
		`{"id":1,"n":-1e-3}`:       `! field n: it is negative`,
	})
}

func TestWithoutFields(t *testing.T) {
	expect(t, open(t, &flowfile.Mapping{Filter: code("false")}, ""), body, map[string]string{`{ "a": 1 }`: `{ "a": 1 }`, `{"a"`: `!`})
}

func TestShape(t *testing.T) {
	m := &flowfile.Mapping{
		Fields: fields("v string, at timestamp"), Body: `{"params":%{*},"upsert":%{*}}`,
		Key: code("k-#{ctx.v[0..5]}"), Target: code("#{ctx.at.to_s[0..5]}"),
	}
	expect(t, open(t, m, ""), func(e event.Event) string { return fmt.Sprintf("%s %s %s", e.Key, e.Target, e.Body) }, map[string]string{
		`{"v":"%{*}\"#{1}","at":1709287200500}`: `k-%{*}"# 170928 {"params":{"v":"%{*}\"#{1}","at":1709287200500},"upsert":{"v":"%{*}\"#{1}","at":1709287200500}}`,
		`{"at":1}`:                              `! k-#{ctx.v[0..5]}: null has no method []`,
		`{"v":"a"}`:                             `! #{ctx.at.to_s[0..5]}: the result is empty`,
	})
	expect(t, open(t, &flowfile.Mapping{Fields: m.Fields, Key: code("#{ctx.at[0..5]}")}, ""), body, map[string]string{`{"at":1}`: `! #{ctx.at[0..5]}: a number has no method []`})
	expect(t, open(t, &flowfile.Mapping{Fields: m.Fields}, ""), func(e event.Event) string { return fmt.Sprint(e.Key == nil) }, map[string]string{`{}`: "true"})
}

func TestPathStaysInItsFolder(t *testing.T) {
	m := &flowfile.Mapping{Fields: fields("a string, b string"), Target: code("#{ctx.a}#{ctx.b}/../x.db"), TargetIsPath: true}
	cases := map[string]string{`{"a":"v1.2"}`: "v1.2/../x.db", `{}`: "!", `{"a":".","b":"."}`: "!"}
	for _, text := range []string{".", "..", "a/b", `a\\b`, "a?b", `a\u0000`, strings.Repeat("a", 300)} {
		cases[`{"a":"`+text+`"}`] = "!"
	}
	expect(t, open(t, m, ""), func(e event.Event) string { return e.Target }, cases)
}

func TestBoundFields(t *testing.T) {
	m := &flowfile.Mapping{Binds: true, Fields: fields("s string, b boolean, n decimal, j json, l string[], d date, c time, at timestamp, sec timestamp sec")}
	show := func(e event.Event) string {
		texts := slices.Repeat([]string{"NULL"}, len(e.Fields))
		for i, text := range e.Fields {
			if text != nil {
				texts[i] = string(text)
			}
		}
		return strings.Join(texts, "|")
	}
	const full = `{"s":"a\"\u00e9","b":1,"n":"1.10","j":"x","l":[1],"d":1709287200500,"c":3600020,"at":-1,"sec":1709287200}`
	expect(t, open(t, m, "postgres"), show, map[string]string{
		full:                    `a"é|true|1.10|"x"|["1"]|2024-03-01|01:00:00.02|1969-12-31 23:59:59.999+00:00|2024-03-01 10:00:00+00:00`,
		`{"s":""}`:              strings.Repeat("|NULL", 8),
		`{"sec":1709287200500}`: `! field sec: 1709287200500 seconds after 1970 is outside the years 1 to 9999`,
	})
	expect(t, open(t, m, "sqlite"), show, map[string]string{full: `a"é|true|1.10|"x"|["1"]|1709287200500|3600020|-1|1709287200`})
}

func TestMomentsMatchTheStandardLibrary(t *testing.T) {
	moments := rapid.Int64Range(firstSecond*1000, endSecond*1000-1)
	for seed := range 2000 {
		n := moments.Example(seed)
		got, err := (&field{column: rows.TimestampTZ}).appendMoment(nil, new(value.Arena).Int(n))
		if want := time.UnixMilli(n).UTC().Format("2006-01-02 15:04:05.999-07:00"); string(got) != want {
			t.Fatalf("%d: got %s, %v; want %s", n, got, err, want)
		}
	}
}

func TestRubySemantics(t *testing.T) {
	table, err := os.ReadFile("testdata/ruby.tsv")
	if err != nil {
		t.Fatal(err)
	}
	m := open(t, &flowfile.Mapping{Fields: fields("s string, a string, e string, n long, d decimal, b boolean, f boolean, z string, l string[]")}, "").(*mapper)
	if _, err := m.read([]byte(`{"s":"Straße ΟΣ😀","a":"abc","e":"","n":42,"d":1.5,"b":true,"f":false,"l":["x","y"]}`)); err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		text, want, _ := strings.Cut(line, "\t")
		e, err := ruby.ParseCondition(text, flowfile.Code{}.Pos)
		if err != nil {
			t.Fatal(text, err)
		}
		got := []byte("error")
		if result, err := m.closure(e)(&m.scope); err == nil {
			got, _ = result.AppendJSON(nil)
		}
		if string(got) != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// orders returns a filter with 8 fields, and events of which it drops a quarter.
func orders(t testing.TB, binds bool) (process func(), count int) {
	s := open(t, &flowfile.Mapping{
		Binds: binds, Filter: code("ctx.status != 'test'"), Metadata: fields("ts timestamp sec"),
		Fields: fields("id long required, customer string, region string, status string, amount decimal, quantity integer <qty, paid boolean, at timestamp <ts"),
	}, "postgres")
	events := make([]event.Event, 2000)
	for i := range events {
		events[i].Body = fmt.Appendf(nil, `{"id":%d,"customer":"customer-%d","region":"EU-west","status":%q,"amount":%d.50,"qty":3,"paid":true,"ts":1709287200,`+
			`"note":"leave it at the door, please","device":{"os":"linux","v":12},"tags":["a","b"]}`, 1000000+i, i, []string{"test", "paid", "open", "sent"}[i%4], i)
	}
	out := &stage.Output{Next: make([][]event.Event, 1)}
	return func() {
		out.Next[0] = out.Next[0][:0]
		if err := s.Process(t.Context(), events, out); err != nil || len(out.Next[0]) != 1500 {
			t.Fatal(err, len(out.Next[0]))
		}
	}, len(events)
}

func TestNoAllocationPerEvent(t *testing.T) {
	process, count := orders(t, true)
	if allocations := testing.AllocsPerRun(3, process); allocations > float64(count)/100 {
		t.Errorf("%v allocations for %d events", allocations, count)
	}
}

func BenchmarkProcess(b *testing.B) {
	for name, binds := range map[string]bool{"body": false, "fields": true} {
		b.Run(name, func(b *testing.B) {
			process, count := orders(b, binds)
			for done := 0; done < b.N; done += count {
				process()
			}
		})
	}
}
