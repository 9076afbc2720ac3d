package ruby

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/etl-run/etl/parser"
)

var start = parser.Pos{File: "f.yaml", Line: 3, Column: 10}

// show writes e as Ruby with every grouping explicit.
func show(e Expr) string {
	switch e := e.(type) {
	case *Literal:
		if e.Kind == String {
			return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(e.Text) + "'"
		}
		return [...]string{Nil: "nil", True: "true", False: "false", Integer: e.Text, Float: e.Text}[e.Kind]
	case *Field:
		return "ctx." + e.Name
	case *Not:
		return "(!" + show(e.Operand) + ")"
	case *Binary:
		return "(" + show(e.Left) + " " + e.Operator + " " + show(e.Right) + ")"
	case *Call:
		return show(e.Receiver) + "." + e.Method + "(" + show(e.Argument) + ")"
	case *Slice:
		if e.Single {
			return fmt.Sprintf("%s[%d]", show(e.Receiver), e.From)
		}
		return fmt.Sprintf("%s[%d%s%d]", show(e.Receiver), e.From, map[bool]string{false: "..", true: "..."}[e.Exclusive], e.To)
	}
	return ""
}

var conditions = map[string]string{
	`ctx.a == 'x' || ctx.b != nil && !ctx.c`:  `((ctx.a == 'x') || ((ctx.b != nil) && (!ctx.c)))`,
	`(ctx.a||true)&&ctx.b<=-1_000`:            `((ctx.a || true) && (ctx.b <= -1000))`,
	`!ctx.a == 1.5e3 > 2`:                     `((!ctx.a) == (1.5e3 > 2))`,
	"ctx.名前.to_s[0..5].upcase.empty? ||\n 1":  `(ctx.名前.to_s()[0..5].upcase().empty?() || 1)`,
	`ctx.a[-3...-1][0].include?("\t\u00e9#")`: "ctx.a[-3...-1][0].include?('\té#')",
	`ctx.length.length != 'it\'s \n'`:         `(ctx.length.length() != 'it\'s \\n')`,
}

func TestConditions(t *testing.T) {
	for text, want := range conditions {
		if e, err := ParseCondition(text, start); err != nil || show(e) != want {
			t.Errorf("%s: got %s, %v; want %s", text, show(e), err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		``:                             `3:10: expected ctx.FIELD`,
		`ctx.a = 1`:                    `3:16: expected one of == `,
		`ctx.a + 1 > 2`:                `3:16: expected one of == `,
		`ctx.a and ctx.b`:              `3:16: expected one of == `,
		`ctx.a == 010`:                 `3:20: expected one of == `,
		`ctx.a [0]`:                    `3:16: expected one of == `,
		`1 < ctx.a < 3`:                `3:20: comparisons cannot be chained`,
		"ctx.a &&\n  ctx.b.strip":      `4:9: expected one of the methods`,
		`puts('a')`:                    `3:10: expected ctx.FIELD`,
		`ctx['a']`:                     `3:13: expected "."`,
		`ctx.a[0, 2]`:                  `3:17: expected "]"`,
		`ctx.a[ctx.b]`:                 `3:16: expected a whole number`,
		`ctx.a.include? 'b'`:           `3:24: put the argument in parentheses`,
		`ctx.a == 'b`:                  `3:19: this string has no closing '`,
		`"#{ctx.a}"`:                   `3:11: a string inside Ruby code cannot interpolate`,
		`"\x41"`:                       `3:11: this escape is not supported`,
		strings.Repeat("(", 500):       `3:110: this Ruby code is nested more than 100 deep`,
		strings.Repeat("!", 500):       `3:110: this Ruby code is nested more than 100 deep`,
		strings.Repeat("1||", 100_000): `3:10: this Ruby code is longer than`,
	} {
		if _, err := ParseCondition(text, start); err == nil || !strings.HasPrefix(err.Error(), "f.yaml:"+want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

func TestTemplate(t *testing.T) {
	template, err := ParseTemplate(`a\#-#{ ctx.b[0..5] }#{ctx.c || '}'}}`, start)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, part := range template.Parts {
		got = append(got, part.Text+show(part.Expr))
	}
	for _, field := range template.Fields() {
		got = append(got, field.Name+"@"+field.Pos.String())
	}
	if got, want := strings.Join(got, ";"), `a\#-;ctx.b[0..5];(ctx.c || '}');};b@f.yaml:3:17;c@f.yaml:3:32`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if _, err := ParseTemplate(`a#{ctx.b`, start); err == nil || !strings.HasPrefix(err.Error(), `f.yaml:3:18: expected "}"`) {
		t.Errorf("unclosed interpolation: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for text := range conditions {
		f.Add(text)
		f.Add("a#{" + text + "}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, templateErr := ParseTemplate(text, start)
		e, err := ParseCondition(text, start)
		for _, err := range []error{templateErr, err} {
			if err != nil && !errors.As(err, new(parser.Diagnostic)) {
				t.Fatalf("no position: %v", err)
			}
		}
		if shown := show(e); err == nil && strings.Count(shown, "(") < maxNesting/2 && len(shown) < maxLength {
			if again, err := ParseCondition(shown, start); err != nil || show(again) != shown {
				t.Fatalf("%s came back as %s, %v", shown, show(again), err)
			}
		}
	})
}
