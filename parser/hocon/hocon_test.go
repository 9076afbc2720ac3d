package hocon

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func resolve(name, text string) (*Value, error) {
	document, err := Parse(name, text)
	if err != nil {
		return nil, err
	}
	v, problems := document.Resolve(nil, []string{"HOME=/home/ann", "EMPTY="})
	if problems != nil {
		return nil, problems
	}
	return v, nil
}

// render writes a value compactly, with quotes only around text that had them.
func render(v *Value) string {
	var parts []string
	for _, item := range v.Items {
		parts = append(parts, render(item))
	}
	for _, f := range v.Fields {
		parts = append(parts, f.Key+":"+render(f.Value))
	}
	switch {
	case v.Kind == Null:
		return "null"
	case v.Kind == List:
		return v.Tag + "[" + strings.Join(parts, ",") + "]"
	case v.Kind == Object:
		return v.Tag + "{" + strings.Join(parts, ",") + "}"
	case v.Bare:
		return v.Text
	}
	return v.Tag + strconv.Quote(v.Text)
}

var valid = []struct{ text, want string }{
	{"", "{}"},
	{"# note\n{ a = 1, // note\n b: 2, }\n", "{a:1,b:2}"},
	{"a { b: [1, 2,]\n c: [x\n y\n , z] }", "{a:{b:[1,2],c:[x,y,z]}}"},
	{"a\n{ b\n:\n1 }", "{a:{b:1}}"},
	{"a: 007, b: 12345678901234567890.10, c: 1e+5, d: -1, e: true, f: null", "{a:007,b:12345678901234567890.10,c:1e+5,d:-1,e:true,f:null}"},
	{"a:\u00a0 two  words \u2007", `{a:"two  words"}`},
	{`a: "id " || in.id`, `{a:"id  || in.id"}`},
	{`a: "h:1"//, h:2",`, `{a:"h:1"}`},
	{`a: "x#y//z\t\u00e9\"\ud83d\ude00"`, `{a:"x#y//z\té\"😀"}`},
	{`a: /data/in-1.txt, b: null x, c: [1 2]`, `{a:/data/in-1.txt,b:"null x",c:["1 2"]}`},
	{"a: \"\"\"one\n\\n \"two\"\"\"\"", `{a:"one\n\\n \"two\""}`},
	{`a.b: 1, "a.b": 2, a."c.d".e: 3, x y: 4, a."": 5, 3.14: 6`, "{a:{b:1,c.d:{e:3},:5},a.b:2,x y:4,3:{14:6}}"},
	{`include: 1, "include" { a: include }`, "{include:{a:include}}"},
	{"a: 1, a: 2", "{a:2}"},
	{"a { x: 1, n { p: 1 } }, a { y: 2, n.q: 2 }", "{a:{x:1,n:{p:1,q:2},y:2}}"},
	{"a { x: 1 }, a: null, a { y: 2 }", "{a:{y:2}}"},
	{"a.n.p: 1, a { n: null, n.q: 2 }", "{a:{n:{q:2}}}"},
	{"a: ${b.c}, b.c: 1, b.c: 2", "{a:2,b:{c:2}}"},
	{`a: ${b} is "${b}", b: 007`, `{a:"007 is ${b}",b:007}`},
	{"base { x: 1, n.p: 1 }, a: ${base} { y: 2, n.q: 2 }", "{base:{x:1,n:{p:1}},a:{x:1,n:{p:1,q:2},y:2}}"},
	{"a: { x: 0, n.q: 2 } ${base}, base { x: 1, n.p: 1 }", "{a:{x:1,n:{q:2,p:1}},base:{x:1,n:{p:1}}}"},
	{"a: [1] [2] ${b}, b: [3]", "{a:[1,2,3],b:[3]}"},
	{"a: 1, a: ${?no}, b: ${?no}, c: [${?no}, 1], d: x${?no}y, e: ${?no} [1]", `{a:1,c:[1],d:"xy",e:[1]}`},
	{"a: ${HOME}/in, b: ${EMPTY}", `{a:"/home/ann/in",b:""}`},
	{"HOME: null, a: ${HOME}", "{HOME:null,a:null}"},
	{"HOME: ${HOME}", `{HOME:"/home/ann"}`},
	{"a: x, a: ${a}y, a: ${a}z", `{a:"xyz"}`},
	{"a: ${?a}", "{}"},
	{"a { b { c: 1 } }, a: ${a.b}, a { d: 2 }", "{a:{b:{c:1},c:1,d:2}}"},
	{"a: ${no}, a: 1", "{a:1}"},
	{"a { x: 1, y: ${a.x} }", "{a:{x:1,y:1}}"},
	{"a { p: ${b.q}, x: 1 }, b { q: 2, y: ${a.x} }", "{a:{p:2,x:1},b:{q:2,y:1}}"},
	{"a += 1, a += { b: 2 }", "{a:[1,{b:2}]}"},
	{"a { x: [1] }, a { x += 2, x: ${a.x} [3] }", "{a:{x:[1,2,3]}}"},
	{"a { x: [1], x += 2 }, b: ${a} { x += 3 }, c: { x: [9] } ${a}", "{a:{x:[1,2]},b:{x:[1,2,3]},c:{x:[1,2]}}"},
	{"a: ${env:PW}, b: ${vault:kv/a#b}, c: x${file:/run/pw}", `{a:"${env:PW}",b:"${vault:kv/a#b}",c:"x${file:/run/pw}"}`},
}

func TestHOCON(t *testing.T) {
	for _, c := range valid {
		if v, err := resolve("f.conf", c.text); err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if got := render(v); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestYAML(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"# nothing\n", "{}"},
		{"---\na: 007\nb: 12345678901234567890.10\nc: '1'\nd: ~\ne:\nf: no\ng.h: 2024-01-02\n---\n", `{a:007,b:12345678901234567890.10,c:"1",d:null,e:null,f:no,g.h:2024-01-02}`},
		{"a: |\n  x\n  y\nb: [1, {c: d}]", `{a:"x\ny\n",b:[1,{c:d}]}`},
		{"a: !regex { pattern: 'x' }\nb: !ref y", `{a:!regex{pattern:"x"},b:!ref"y"}`},
		{"a: &a {x: 1, n: {p: 1}}\nb: &b {x: 2, y: 2}\nc: {n: {q: 1}, <<: [*a, *b]}\nd: {<<: *b}", "{a:{x:1,n:{p:1}},b:{x:2,y:2},c:{n:{q:1},x:1,y:2},d:{x:2,y:2}}"},
	} {
		if v, err := resolve("f.yaml", c.text); err != nil {
			t.Errorf("%s: %v", c.text, err)
		} else if got := render(v); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func laughs(first, line string) string {
	for i := 1; i < 60; i++ {
		first += "\n" + fmt.Sprintf(line, i, i-1)
	}
	return first
}

func TestErrors(t *testing.T) {
	var chain strings.Builder
	for i := range maxChain + 1 {
		fmt.Fprintf(&chain, "a%d: ${a%d}\n", i, i+1)
	}
	for _, c := range []struct{ name, text, want string }{
		{"f.conf", "a {\n b: 1", "f.conf:1:3: this { is never closed"},
		{"f.conf", "a: 1\n}", "2:1: this } closes nothing"},
		{"f.conf", "{ a: 1 } b: 2", "1:10: text follows"},
		{"f.conf", "a: [1\n}", "2:1: the [ of line 1 needs a ]"},
		{"f.conf", "a: [1,,2]", "1:7: this comma"},
		{"f.conf", "a: 1,,", "1:6: this comma"},
		{"f.conf", "[1]", "1:1: the file must hold keys"},
		{"f.conf", "é: host:9092", "1:8: this character cannot stand"},
		{"f.conf", "a: x,CANARY", "1:6: this key needs"},
		{"f.conf", "a: @CANARY", "1:4: a value is missing"},
		{"f.conf", "a..b: 1", "1:3: a key is missing"},
		{"f.conf", "a: \"CANARY\nb: 1", "1:4: this string is not closed"},
		{"f.conf", `a: "CANARY\d"`, "1:4: this string has an escape"},
		{"f.conf", `a: """CANARY`, `1:4: this """ is never closed`},
		{"f.conf", "a: ${b:-CANARY}", "1:4: a substitution is"},
		{"f.conf", "a: [1] x", "1:1: this value joins"},
		{"f.conf", "a: 1, a += 2", "1:7: this value joins"},
		{"f.conf", "kafka: 1\na: ${kafak}\nb: ${no}", "2:4: ${kafak} is not defined in this file, a defaults file or the environment; did you mean \"kafka\"?\nf.conf:3:4: ${no}"},
		{"f.conf", "a: ${a}", "1:4: ${a} depends on itself"},
		{"f.conf", "a: ${b}\nb: ${a}", "2:4: ${a} depends on itself"},
		{"f.conf", "a { next: ${b} }\nb { next: ${a} }", "2:5: this refers to the value of line 1"},
		{"f.conf", `include url("x")`, "a URL cannot be included"},
		{"f.conf", `include required("absent.conf")`, "absent.conf does not exist"},
		{"f.conf", "a: " + strings.Repeat("[", 2000), "nested more than"},
		{"f.conf", strings.Repeat("a.", 2000) + "a: 1", "nested more than"},
		{"f.conf", chain.String(), "depend on one another"},
		{"f.conf", laughs("a0: ha", "a%d: ${a%[2]d}${a%[2]d}"), "grows past"},
		{"f.conf", laughs("a0: [ha]", "a%d: ${a%[2]d} ${a%[2]d}"), "grows past"},
		{"f.conf", laughs("a0: ha", "a%d: [${a%[2]d}, ${a%[2]d}]"), "grows past"},
		{"f.conf", laughs("a0 {}", "a%d: { x: ${a%[2]d}, y: ${a%[2]d} } { x: ${a%[2]d}, y: ${a%[2]d} }"), "grows past"},
		{"f.yaml", laughs("a0: &a0 ha", "a%d: &a%[1]d [*a%[2]d, *a%[2]d]"), "grows past"},
		{"f.yaml", "a: " + strings.Repeat("[", 2000) + strings.Repeat("]", 2000), "nested more than"},
		{"f.yaml", "a: &a [*a]", "1:8: this refers to the value that contains it"},
		{"f.yaml", "a: 1\nb: \"id \" || in.id", "f.yaml:2:"},
		{"f.yaml", "a:\n  - b: \"x\"\n        c: 1", "f.yaml:3:9: invalid YAML"},
		{"f.yaml", "a: 1\na: 2", "2:1: this key is already set on line 1"},
		{"f.yaml", "a: *CANARY", "1:4: this * refers to no anchor"},
		{"f.yaml", "a: !CANARY", "1:4: the only tags"},
		{"f.yaml", "a: !!CANARY", "1:4: the only tags"},
		{"f.yaml", "a: ! (ctx.a == 1)", "1:4: the only tags"},
		{"f.yaml", "a: #{ctx.id}\nb: 1", "for a comment"},
		{"f.yaml", "a: key #{ctx.id}", "for a comment"},
		{"f.yaml", "a: {{ x }}", "a key must be text"},
		{"f.yaml", "a: 1\n---\nb: 2", "3:1: a second YAML document"},
		{"f.yaml", "a:\n\tb: 1", "2:1: invalid YAML: this line is indented with a tab"},
		{"f.yaml", "a:\u00a01\nb: 1", "no-break space"},
		{"f.conf", strings.Repeat("a", 1e5) + ": ${" + strings.Repeat("b", 1e5) + "}", "is not defined"},
		{"f.yaml", "- a", "1:1: the file must hold keys"},
	} {
		_, err := resolve(c.name, c.text)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%.60s\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestWhatIsReferredToTwiceIsShared(t *testing.T) {
	for name, text := range map[string]string{"f.conf": "a: ${c}\nb: [${c}]\nc { x: \"é\" }", "f.yaml": "\n\nc: &c { x: \"é\" }\na: *c\nb: [*c]"} {
		v, err := resolve(name, text)
		if err != nil {
			t.Fatal(err)
		}
		if v.Get("a") != v.Get("c") || v.Get("b").Items[0] != v.Get("c") {
			t.Errorf("%s: the value is copied", name)
		}
		if x := v.Get("a").Get("x"); x.Pos.Line != 3 || x.Pos.Column != strings.Index(strings.Split(text, "\n")[2], `"`)+1 || x.TextPos != x.Pos.After(`"`) {
			t.Errorf("%s: x is at %s, its text at %s", name, x.Pos, x.TextPos)
		}
	}
}

func TestManyKeysOfOneObject(t *testing.T) {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "a.b.k%d: %d\n", i, i)
	}
	if v, err := resolve("f.conf", text.String()); err != nil || v.Get("a").Get("b").Get("k19999").Text != "19999" {
		t.Fatal(err)
	}
}

func TestFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("lib", 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"main.conf":     "\ufefftop: 0\r\na { x: 0, z: 0, include \"lib/part\", x: 2 }\r\ninclude \"absent.conf\"\r\nd.own: ${d.base}",
		"lib/part.conf": "x: 1, y: ${x}, z: ${top}1, include required(file(\"more.json\"))",
		"lib/more.json": `{"m": [1]}`,
		"defaults.yml":  "top: 9\nd: {base: 5}",
		"loop.conf":     `include "loop.conf"`,
		"latin.conf":    "a: 1\nb: caf\xe9",
		"large.conf":    strings.Repeat(" ", maxText+1),
	} {
		if err := os.WriteFile(filepath.FromSlash(name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	document, err := ParseFile("main.conf")
	if err != nil {
		t.Fatal(err)
	}
	defaults, err := ParseFile("defaults.yml")
	if err != nil {
		t.Fatal(err)
	}
	v, problems := document.Resolve(defaults, nil)
	if got, want := render(v), `{top:0,d:{base:5,own:5},a:{x:2,z:"01",y:2,m:[1]}}`; got != want || problems != nil {
		t.Errorf("got %s, %v\nwant %s", got, problems, want)
	}
	if got := fmt.Sprint(document.Warnings); got != "[main.conf:3:1: absent.conf does not exist, so nothing is included]" {
		t.Errorf("warnings: %s", got)
	}
	for name, want := range map[string]string{"loop.conf": "includes itself", "latin.conf": "2:7: the file is not UTF-8", "large.conf": "larger than 4 MiB"} {
		if _, err := ParseFile(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	for seed := range 200 {
		want := rapid.MapOf(rapid.String(), rapid.SliceOf(rapid.String())).Example(seed)
		text, _ := json.MarshalIndent(want, "", "\t")
		v, err := resolve("f.json", string(text))
		if err != nil || len(v.Fields) != len(want) {
			t.Fatalf("%s: %v", text, err)
		}
		for key, items := range want {
			for i, item := range items {
				if got := v.Get(key).Items[i].Text; got != item {
					t.Fatalf("%s: got %q, want %q", text, got, item)
				}
			}
		}
	}
}

func FuzzResolve(f *testing.F) {
	for _, c := range valid {
		f.Add(c.text, false)
	}
	f.Add("a: &a {x: [1, '2']}\nb: {<<: *a, c: !ref {field: x}}\nd: |\n  text", true)
	f.Fuzz(func(t *testing.T, text string, isYAML bool) {
		name := "f.conf"
		if isYAML {
			name = "f.yaml"
		} else if strings.Contains(text, "include") {
			t.Skip("it would read this machine's files")
		}
		v, err := resolve(name, text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), name+":") {
				t.Fatalf("the error has no place: %v", err)
			}
		} else if again, _ := resolve(name, text); v.Kind != Object || !v.Equal(again) {
			t.Fatalf("got %s, then %s", render(v), render(again))
		}
	})
}
