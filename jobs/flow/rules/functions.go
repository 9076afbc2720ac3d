package rules

import (
	"bytes"
	"context"
	"math"
	"unicode/utf8"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

type function func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value

var functions = map[string]function{
	"exists": func(_ *Machine, _ *parser.Pos, args []*value.Value) *value.Value {
		return value.Boolean(args[0] != nil)
	},
	"empty": func(_ *Machine, _ *parser.Pos, args []*value.Value) *value.Value {
		return value.Boolean(args[0].IsEmpty())
	},
	"now": func(m *Machine, _ *parser.Pos, _ []*value.Value) *value.Value {
		return m.arena.Int(m.options.Host.Now().UnixMilli())
	},
	"negate": func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value { return m.negate(at, args[0]) },
	"round": func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value {
		return m.round(at, m.number(at, "the argument of round", args[0]))
	},
	"pow": func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value {
		return m.power(at, m.number(at, "the base", args[0]), m.number(at, "the exponent", args[1]))
	},
	"exp":        ofDouble(math.Exp),
	"sqrt":       ofDouble(math.Sqrt),
	"toString":   ofText(func(text []byte) []byte { return text }),
	"trim":       ofText(bytes.TrimSpace),
	"upper":      ofText(bytes.ToUpper),
	"lower":      ofText(bytes.ToLower),
	"toNumber":   (*Machine).toNumber,
	"concat":     (*Machine).concat,
	"contains":   (*Machine).contains,
	"startsWith": (*Machine).startsWith,
	"length":     (*Machine).length,
	"substring":  (*Machine).substring,
	"replace":    (*Machine).replace,
	"query":      (*Machine).query,
	"lookup":     (*Machine).lookup,
}

func (c *compiler) call(at *parser.Pos, name string, arguments []tr.Expr) operand {
	operands := make([]operand, len(arguments))
	for i, argument := range arguments {
		operands[i] = c.expression(argument)
	}
	if name == "coalesce" { // it stops at the first value, so that later arguments cost nothing and cannot fail
		return c.fold(func(m *Machine) (v *value.Value) {
			for i := 0; i < len(operands) && v.IsEmpty(); i++ {
				v = operands[i].evaluate(m)
			}
			return v
		}, operands...)
	}
	apply := functions[name]
	evaluate := func(m *Machine) *value.Value {
		base := len(m.stack)
		for i := range operands {
			v := operands[i].evaluate(m)
			m.stack = append(m.stack, v)
		}
		v := apply(m, at, m.stack[base:])
		m.stack = m.stack[:base]
		m.checkMemory(at)
		return v
	}
	switch name {
	case "query":
		c.uses.Query = true
	case "lookup":
		c.uses.Lookup = true
	case "length":
		return c.fold(countingGroup(arguments[0], evaluate), operands...)
	case "now":
	default:
		return c.fold(evaluate, operands...)
	}
	return operand{evaluate: evaluate}
}

func (c *compiler) callStatement(s *tr.Call) statement {
	if s.Function == "remove" {
		return c.removal(s.Arguments[0].(*tr.Path))
	}
	if level, ok := logLevels[s.Function]; ok {
		var parts logParts
		for i, argument := range s.Arguments {
			parts[i] = c.expression(argument).evaluate
		}
		at := position(s)
		return func(m *Machine) { m.log(at, level, &parts) }
	}
	evaluate := c.expression(s).evaluate
	return func(m *Machine) { evaluate(m) }
}

func (m *Machine) text(at *parser.Pos, v *value.Value) []byte {
	text, err := m.arena.Text(v)
	check(at, err)
	return text
}

func ofDouble(f func(float64) float64) function {
	return func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value {
		return m.fromFloat(at, value.Double, f(float(at, m.number(at, "the argument", args[0]))))
	}
}

// ofText makes a function that, like substring, replace and toNumber, leaves absent and null as they are.
func ofText(f func([]byte) []byte) function {
	return func(m *Machine, at *parser.Pos, args []*value.Value) *value.Value {
		if args[0].IsEmpty() {
			return args[0]
		}
		return m.newString(f(m.text(at, args[0])))
	}
}

// newString copies text, so that it counts towards the limit of memory.
func (m *Machine) newString(text []byte) *value.Value { return m.arena.String(m.arena.Copy(text)) }

func (m *Machine) toNumber(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].IsEmpty() {
		return args[0]
	}
	return m.number(at, "the argument of toNumber", args[0])
}

func (m *Machine) concat(at *parser.Pos, args []*value.Value) *value.Value {
	v, err := m.arena.Concat(args)
	check(at, err)
	return v
}

func (m *Machine) contains(at *parser.Pos, args []*value.Value) *value.Value {
	return value.Boolean(bytes.Contains(m.text(at, args[0]), m.text(at, args[1])))
}

// offset returns where the character n starts, or the length of text if it has no more than n.
func offset(text []byte, n int) (i int) {
	for ; n > 0 && i < len(text); n-- {
		_, size := utf8.DecodeRune(text[i:])
		i += size
	}
	return i
}

func (m *Machine) startsWith(at *parser.Pos, args []*value.Value) *value.Value {
	text, from := m.text(at, args[1]), 0
	if len(args) > 2 {
		from = m.integer(at, "the start", args[2])
	}
	return value.Boolean(from >= 0 && bytes.HasPrefix(text[offset(text, from):], m.text(at, args[0])))
}

func (m *Machine) length(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].Kind() >= value.Array {
		return m.arena.Int(int64(args[0].Len()))
	}
	return m.arena.Int(int64(utf8.RuneCount(m.text(at, args[0]))))
}

func (m *Machine) substring(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].IsEmpty() {
		return args[0]
	}
	text := m.text(at, args[0])
	if len(args) > 2 {
		text = text[:offset(text, m.integer(at, "the end", args[2]))]
	}
	return m.arena.String(text[offset(text, m.integer(at, "the start", args[1])):])
}

func (m *Machine) replace(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].IsEmpty() {
		return args[0]
	}
	text, old, with := m.text(at, args[0]), m.text(at, args[1]), m.text(at, args[2])
	if len(old) == 0 {
		return m.arena.String(text)
	}
	if len(text)+bytes.Count(text, old)*(len(with)-len(old)) > value.MaxBytes {
		check(at, value.ErrTooLarge)
	}
	return m.newString(bytes.ReplaceAll(text, old, with))
}

func (m *Machine) query(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].Kind() != value.String {
		failf(at, "the SQL of query is %s, not a string", args[0].Kind())
	}
	return m.ask(at, func(ctx context.Context) (*value.Value, error) {
		return m.options.Host.Query(ctx, &m.arena, m.intern(args[0].Bytes()), args[1:])
	})
}

func (m *Machine) lookup(at *parser.Pos, args []*value.Value) *value.Value {
	if args[0].IsEmpty() {
		return nil
	}
	return m.ask(at, func(ctx context.Context) (*value.Value, error) {
		return m.options.Host.Lookup(ctx, &m.arena, m.text(at, args[0]))
	})
}
