package tr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/etl-run/etl/parser"
)

var start = parser.Pos{File: "r.tr", Line: 1, Column: 1}

// show writes an expression with all its parentheses.
func show(e Expr) string {
	switch e := e.(type) {
	case *Literal:
		return [...]string{"null", "true", "false", "'", "", "D", "F"}[e.Kind] + e.Text
	case *Unary:
		return "(" + e.Operator + " " + show(e.Operand) + ")"
	case *Binary:
		return "(" + show(e.Left) + " " + e.Operator + " " + show(e.Right) + ")"
	case *Call:
		var arguments []string
		for _, a := range e.Arguments {
			arguments = append(arguments, show(a))
		}
		return e.Function + "(" + strings.Join(arguments, ", ") + ")"
	}
	p := e.(*Path)
	text := [...]string{"in", "input", "output", "environment", "$", "result"}[p.Root]
	if p.Event != nil {
		text += "[" + show(p.Event.Index) + "]"
	}
	if p.Root == Input || p.Root == Output {
		text += "." + p.Part.String()
	}
	for _, step := range p.Steps {
		if step.Index != nil {
			text += "[" + show(step.Index) + "]"
		} else {
			text += "." + step.Name
		}
	}
	return text
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]string{
		`1 + 2 * 3 - 4 % -IN.a`:                `((1 + (2 * 3)) - (4 % (- in.a)))`,
		`NOT 1 < 2 Or TRUE AND not False`:      `((not (1 < 2)) or (true and (not false)))`,
		`"a" || 1 + 2 == 'b' || null`:          `(('a || (1 + 2)) == ('b || null))`,
		"1 /* a\nb */ + // c\n 2;":             `(1 + 2)`,
		`In.заказ."a b".@id.#text[0]["x"].if`:  `in.заказ.a b.@id.#text[0].x.if`,
		`input[1 + 1].SOURCETOPIC`:             `input[(1 + 1)].sourceTopic`,
		`Out.a || HEADERS.b || environment.c`:  `((output.body.a || input.headers.b) || environment.c)`,
		`STARTSWITH("a", IN.b || "c", 1)`:      `startsWith('a, (in.b || 'c), 1)`,
		`lookup(1).name`:                       `result.name`,
		`concat(1s, 2S, 3i, 4l, 5L, 6I, 7bI)`:  `concat(1, 2, 3, 4, 5, 6, 7)`,
		`concat(8BI, 1.50d, 1e3D, 2.5f, 3F)`:   `concat(8, 1.50, D1e3, F2.5, F3)`,
		`-9223372036854775808L`:                `-9223372036854775808`,
		`'\b\n\f\r\t\"\'\\\u00e9\ud83d\ude00'`: "'\b\n\f\r\t\"'\\é😀",
		"\ufeff1":                              "1",
	} {
		e, err := ParseExpression(text, start)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := show(e); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

var refused = map[string]string{
	`OUT.a = coalesc(1)`:                  `1:9: unknown function "coalesc"; did you mean "coalesce"?`,
	"\n  OUT.я = pow(1)":                  `2:11: pow(x, y) takes 2 arguments, not 1`,
	`info()`:                              `takes 1 to 4 arguments, not 0`,
	`OUT = concat()`:                      `takes at least 1 argument, not 0`,
	`OUT = info("a")`:                     `info has no result`,
	`upper(IN.a)`:                         `the result of upper is not used`,
	"define total = 1\nOUT = $totl":       `2:7: the variable "$totl" is not defined; did you mean "$total"?`,
	"define total = 1\nOUT = total":       `unknown name "total"; did you mean "$total"?`,
	`define a = $a`:                       `declare it first with "define"`,
	"for ($x : IN.a) OUT = $x\nOUT = $x":  `2:7: the variable "$x" is not defined`,
	`OUT = Envirnmnt.a`:                   `did you mean "Environment"?`,
	`OUT = Headers.content-type`:          `IN."a-b"`,
	`OUTPUT.targetTopik = "a"`:            `1:8: INPUT and OUTPUT are followed by one of .body, .key, .headers, .sourceTopic, .targetTopic, .branch; did you mean "targetTopic"?`,
	`OUTPUT[0] = 1`:                       `followed by one of`,
	`OUTPUT.branch.a = 1`:                 `branch is a text`,
	`IN.a = 1`:                            `the input cannot be changed`,
	`remove(INPUT.key)`:                   `the input cannot be changed`,
	`remove("a")`:                         `expected the path to remove`,
	`remove(OUT.a[])`:                     `nothing to remove`,
	`OUT = IN.a[]`:                        `[] appends`,
	`OUT = IN.0`:                          `an item is [0]`,
	`if (IN.a = 1) OUT = 1`:               `1:10: expected ")", found "="; write == to compare`,
	`if (IN.a == 1 || IN.b == 2) OUT = 1`: `comparisons cannot be chained`,
	`if (IN.a && IN.b) OUT = 1`:           `write "and"`,
	`if (!IN.a) OUT = 1`:                  `write "not"`,
	`OUT.a = 1 OUT.b = 2`:                 `1:11: expected an operator, a new line or a semicolon`,
	`OUT.a = 1 "hunter2"`:                 `found a string`,
	`OUT.a =`:                             `expected a value, found the end`,
	"if (true) {\nOUT = 1":                `1:11: this block is never closed`,
	`OUT = 1 }`:                           `closes no block`,
	"OUT = 1\nelse OUT = 2":               `this else follows no if`,
	"OUT = 'a\n'":                         `1:7: this string is not closed`,
	`OUT = "\q"`:                          `1:8: unknown escape`,
	`OUT = "\ud83d"`:                      `half of a surrogate pair`,
	`/* a`:                                `never closed with */`,
	`OUT = 32768s`:                        `does not fit a short`,
	`OUT = 2147483648i`:                   `does not fit an int`,
	`OUT = 1.5L`:                          `does not fit a long`,
	`OUT = 1.5BI`:                         `does not fit a big integer`,
	`OUT = 1e39f`:                         `does not fit a float`,
	`OUT = 1x`:                            `unknown suffix`,
	"OUT = '\xff'":                        `not UTF-8`,
	`query("select " || IN.a)`:            `1:1: the SQL of query may contain text of an event`,
	`query(trim(lookup(1)))`:              `text of an event`,
	`query(Environment.cache.q)`:          `text of an event`,
	`for ($q : IN.a) query($q)`:           `text of an event`,
	`Environment.q = IN.a; query(Environment.q)`:               `text of an event`,
	`Environment[IN.k] = IN.a; query(Environment.q)`:           `text of an event`,
	`Environment.q = IN.a; query(Environment[IN.k])`:           `text of an event`,
	`define q = ""; while (true) { query($q); $q = $q || IN }`: `text of an event`,
}

func TestRefusals(t *testing.T) {
	check := func(text, want string) {
		_, err := ParseProgram(text, start)
		if !errors.As(err, &parser.Diagnostic{}) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
	for text, want := range refused {
		check(text, want)
	}
	for _, opener := range []string{"(", "-", "not ", "trim(", "IN["} {
		check("OUT = "+strings.Repeat(opener, 50_000), "nested more than 100 levels")
	}
	check(strings.Repeat("if (true) ", 50_000), "nested more than 100 levels")
	check("OUT = 1"+strings.Repeat("+1", 20_000), "operators in a row")
	check("OUT"+strings.Repeat(".a", 101), "more than 100 parts")
	check(strings.Repeat(" ", maxBytes+1), "longer than 1 MiB")
}

func TestAccepted(t *testing.T) {
	for _, text := range []string{
		"", "// nothing\r\n", ";;",
		"if (true) OUT = 0" + strings.Repeat("\nelse if (false) OUT = 1", 500),
		`define q = "select a from " || Environment.table; if (IN.b) $q = $q || " where b"; query($q, IN.a)`,
		`Environment.seen = IN.a; query(Environment.queries[IN.kind])`,
	} {
		if _, err := ParseProgram(text, start); err != nil {
			t.Errorf("%.60s: %v", text, err)
		}
	}
}

func TestPositionsCountFromTheGivenPlace(t *testing.T) {
	for text, want := range map[string]string{"IN.a ==": "f.conf:7:27: ", "IN.a\n 1": "f.conf:8:2: "} {
		_, err := ParseExpression(text, parser.Pos{File: "f.conf", Line: 7, Column: 20})
		if !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range refused {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, programErr := ParseProgram(text, start)
		_, expressionErr := ParseExpression(text, start)
		for _, err := range []error{programErr, expressionErr} {
			var d parser.Diagnostic
			if err != nil && (!errors.As(err, &d) || d.Pos.Line < 1 || d.Pos.Line > start.After(text).Line || d.Pos.Column < 1) {
				t.Errorf("an error without a place in the text: %v", err)
			}
		}
	})
}
