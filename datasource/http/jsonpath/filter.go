package jsonpath

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/PaesslerAG/gval"
	"github.com/PaesslerAG/jsonpath"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/internal/lazy"
)

// filter is the condition in [?(…)]. Its operands are taken out and evaluated
// apart: gval would round numbers, find '007' equal to '7', and drop an item
// for one missing key though another alternative holds.
type filter struct {
	condition gval.Evaluable
	operands  map[string]operand
}

// operand gives nil for a missing key.
type operand func(item any, root func() any) any

const regexPattern = `/((?:[^/\\]|\\.)+)/([ims]*)`

var (
	operator = lazy.Regexp(`^(\s+|[()]|[=!<>]=|=~|[<>!]|&&|\|\|)`)
	call     = lazy.Regexp(`\d\s*\(`)
	literal  = lazy.Regexp(`^(?:` + regexPattern + `|` + quotedPattern + `|true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)`)

	paths = gval.NewLanguage(jsonpath.Language(), gval.Function("fromEnd", func(list []any, n float64) float64 { return float64(len(list)) - n }))

	conditions = gval.NewLanguage(gval.Base(),
		gval.PrefixOperator("!", func(_ context.Context, v any) (any, error) { return !holds(v), nil }),
		infix("&&", func(a, b any) bool { return holds(a) && holds(b) }),
		infix("||", func(a, b any) bool { return holds(a) || holds(b) }),
		infix("==", equal),
		infix("!=", func(a, b any) bool { return !equal(a, b) }),
		ordering("<", -1, -1), ordering("<=", -1, 0), ordering(">", 1, 1), ordering(">=", 0, 1),
		infix("=~", func(a, b any) bool {
			text, isText := a.(string)
			pattern, isPattern := b.(*regexp.Regexp)
			return isText && isPattern && pattern.MatchString(text)
		}),
	)
)

func parseFilter(text string) (_ *filter, err error) {
	f, outline := &filter{operands: map[string]operand{}}, ""
	for rest := text; rest != ""; {
		if sign := operator().FindString(rest); sign != "" {
			outline, rest = outline+sign+" ", rest[len(sign):]
			continue
		}
		if strings.HasSuffix(strings.TrimSpace(outline), "=~") && rest[0] != '/' {
			return nil, fmt.Errorf("in the filter %s, =~ needs a pattern such as /a.*/i", text)
		}
		name := "v" + strconv.Itoa(len(f.operands))
		if f.operands[name], rest, err = parseOperand(rest); err != nil {
			return nil, fmt.Errorf("in the filter %s, %w", text, err)
		}
		outline += name + " "
	}
	if f.condition, err = conditions.NewEvaluable(outline); err != nil || call().MatchString(outline) { // Its message is about the outline.
		return nil, fmt.Errorf("the filter %s lacks a value, an operator or a parenthesis", text)
	}
	return f, nil
}

func parseOperand(text string) (_ operand, rest string, err error) {
	if text[0] == '@' || text[0] == '$' {
		return parseReference(text)
	}
	var value any
	match := literal().FindStringSubmatch(text)
	switch {
	case match == nil:
		return nil, "", fmt.Errorf("cannot read %q; a filter has paths, literals, == != < <= > >= =~ && || ! and parentheses", text)
	case text[0] == '/':
		value, err = regexp.Compile("(?" + match[2] + ":^(?:" + match[1] + ")$)")
	case text[0] == '\'' || text[0] == '"':
		value, err = unquote(match[0])
	default:
		value = decode(jsontext.Value(match[0]))
	}
	return func(any, func() any) any { return value }, text[len(match[0]):], err
}

// parseReference respells the path for the library, which knows neither ['a'] nor [-1].
func parseReference(text string) (_ operand, rest string, err error) {
	steps, rest, err := parseSteps(text[1:])
	if err != nil {
		return nil, "", err
	}
	spelt := "$"
	for _, s := range steps {
		switch {
		case !s.single() || strings.HasPrefix(rest, "("):
			return nil, "", fmt.Errorf("%s has to lead to one value by names and indexes", text[:len(text)-len(rest)])
		case s.names != nil:
			spelt += "[" + strconv.Quote(s.names[0]) + "]"
		case s.indexes[0] < 0:
			spelt += fmt.Sprintf("[fromEnd(@, %d)]", -s.indexes[0])
		default:
			spelt += fmt.Sprintf("[%d]", s.indexes[0])
		}
	}
	path, err := paths.NewEvaluable(spelt)
	return func(item any, root func() any) any {
		if text[0] == '$' {
			item = root()
		}
		value, _ := path(context.Background(), item) // It fails only for what is missing.
		return value
	}, rest, err
}

func (f *filter) keeps(candidate jsontext.Value, root func() any) bool {
	item, values := decode(candidate), make(map[string]any, len(f.operands))
	for name, operand := range f.operands {
		values[name] = operand(item, root)
	}
	verdict, _ := f.condition(context.Background(), values) // No operator fails.
	return holds(verdict)
}

func decode(valid jsontext.Value) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(valid))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func infix(sign string, test func(a, b any) bool) gval.Language {
	return gval.InfixOperator(sign, func(a, b any) (any, error) { return test(a, b), nil })
}

func ordering(sign string, lowest, highest int) gval.Language {
	return infix(sign, func(a, b any) bool {
		order, ok := compare(a, b)
		return ok && lowest <= order && order <= highest
	})
}

func holds(value any) bool { return value != nil && value != false }

func equal(a, b any) bool {
	if order, ok := compare(a, b); ok {
		return order == 0
	}
	return reflect.DeepEqual(a, b)
}

// compare orders two numbers or two strings.
func compare(a, b any) (order int, ok bool) {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return strings.Compare(a, b), ok
	case json.Number:
		b, _ := b.(json.Number)
		const bits = 512 // tells apart numbers of 150 digits
		x, isX := new(big.Float).SetPrec(bits).SetString(a.String())
		y, isY := new(big.Float).SetPrec(bits).SetString(b.String())
		if isX && isY {
			return x.Cmp(y), true
		}
	}
	return 0, false
}
