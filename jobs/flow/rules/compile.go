package rules

import (
	"context"
	"strconv"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/tr"
)

// Uses says what code needs besides its event.
type Uses struct{ Cache, Query, Lookup bool }

// Program is compiled statements. Any number of machines can run it at once.
type Program struct {
	Uses      Uses
	pos       parser.Pos
	variables int
	run       statement
}

// Expression is a compiled expression. Any number of machines can evaluate it at once.
type Expression struct {
	Uses     Uses
	pos      parser.Pos
	evaluate evaluator
}

type (
	statement func(*Machine)
	evaluator func(*Machine) *value.Value
)

// operand is a compiled expression, with its value if that is always the same scalar.
type operand struct {
	evaluate evaluator
	constant *value.Value
}

// CompileProgram parses and compiles text, which starts at the given place.
func CompileProgram(text string, at parser.Pos) (*Program, error) {
	parsed, err := tr.ParseProgram(text, at)
	if err != nil {
		return nil, err
	}
	var c compiler
	run := c.block(parsed.Statements)
	return &Program{c.uses, at, parsed.Variables, run}, nil
}

// CompileExpression parses and compiles text, which starts at the given place.
func CompileExpression(text string, at parser.Pos) (*Expression, error) {
	parsed, err := tr.ParseExpression(text, at)
	if err != nil {
		return nil, err
	}
	var c compiler
	evaluate := c.expression(parsed).evaluate
	return &Expression{c.uses, at, evaluate}, nil
}

type compiler struct {
	uses      Uses
	constants value.Arena
	folder    Machine
}

func position(node interface{ Position() parser.Pos }) *parser.Pos { return new(node.Position()) }

func (c *compiler) block(list []tr.Statement) statement {
	steps := make([]statement, len(list))
	for i, s := range list {
		steps[i] = c.statement(s)
	}
	if len(steps) == 1 {
		return steps[0]
	}
	return func(m *Machine) {
		for _, step := range steps {
			step(m)
		}
	}
}

func (c *compiler) statement(s tr.Statement) statement {
	switch s := s.(type) {
	case *tr.Assign:
		return c.assignment(s)
	case *tr.If:
		return c.ifStatement(s)
	case *tr.For:
		return c.forStatement(s)
	case *tr.While:
		at, holds, body := position(s), c.condition(s.Condition), c.block(s.Body)
		return func(m *Machine) {
			for holds(m) {
				m.tick(at)
				body(m)
			}
		}
	}
	return c.callStatement(s.(*tr.Call))
}

func (c *compiler) ifStatement(s *tr.If) statement {
	conditions, bodies := make([]func(*Machine) bool, len(s.Branches)), make([]statement, len(s.Branches))
	for i, branch := range s.Branches {
		conditions[i], bodies[i] = c.condition(branch.Condition), c.block(branch.Body)
	}
	otherwise := c.block(s.Else)
	return func(m *Machine) {
		for i, holds := range conditions {
			if holds(m) {
				bodies[i](m)
				return
			}
		}
		otherwise(m)
	}
}

func (c *compiler) forStatement(s *tr.For) statement {
	at, slot, evaluate, body := position(s), s.Slot, c.expression(s.Items).evaluate, c.block(s.Body)
	visit := func(m *Machine, item *value.Value) {
		m.tick(at)
		item.Share()
		m.slots[slot] = item
		body(m)
	}
	return func(m *Machine) {
		items := evaluate(m)
		if items.Kind() != value.Array && items != nil {
			visit(m, items)
			return
		}
		items.Share() // the body may change the array, but not what is visited
		for i := range items.Len() {
			visit(m, items.Index(i))
		}
	}
}

func (c *compiler) condition(e tr.Expr) func(*Machine) bool {
	at, evaluate := position(e), c.expression(e).evaluate
	return func(m *Machine) bool { return truth(at, evaluate(m)) }
}

func truth(at *parser.Pos, v *value.Value) bool {
	if v != value.True && v != value.False {
		failf(at, "the condition is %s, not true or false; compare it with something, as in x == true", v.Kind())
	}
	return v == value.True
}

func (c *compiler) expression(e tr.Expr) operand {
	switch e := e.(type) {
	case *tr.Literal:
		return constant(c.literal(e))
	case *tr.Path:
		return operand{evaluate: c.read(e)}
	case *tr.Unary:
		at, x := position(e), c.expression(e.Operand)
		if e.Operator == "not" {
			return c.fold(func(m *Machine) *value.Value { return value.Boolean(!truth(at, x.evaluate(m))) }, x)
		}
		return c.fold(func(m *Machine) *value.Value { return m.negate(at, x.evaluate(m)) }, x)
	case *tr.Binary:
		return c.binary(e)
	}
	call := e.(*tr.Call)
	return c.call(position(call), call.Function, call.Arguments)
}

func constant(v *value.Value) operand { return operand{func(*Machine) *value.Value { return v }, v} }

func (c *compiler) literal(e *tr.Literal) *value.Value {
	switch e.Kind {
	case tr.Null:
		return value.Nil
	case tr.True, tr.False:
		return value.Boolean(e.Kind == tr.True)
	case tr.String:
		return c.constants.String([]byte(e.Text))
	case tr.Double:
		f, _ := strconv.ParseFloat(e.Text, 64) // the parser has checked it
		return c.constants.Double(f)
	case tr.Float:
		f, _ := strconv.ParseFloat(e.Text, 32)
		return c.constants.Float(float32(f))
	}
	return c.constants.Number([]byte(e.Text))
}

// fold computes now what depends only on constants. A failure is left for the time when it is reached.
func (c *compiler) fold(evaluate evaluator, operands ...operand) operand {
	for _, o := range operands {
		if o.constant == nil {
			return operand{evaluate: evaluate}
		}
	}
	if c.folder.cache == nil {
		c.folder.cache = value.NewStore()
	}
	c.folder.Reset()
	v, err := c.folder.Evaluate(context.Background(), &Expression{evaluate: evaluate})
	if err != nil || v == nil || len(v.Bytes()) > 1<<16 {
		return operand{evaluate: evaluate}
	}
	return constant(c.constants.Clone(v))
}

func (c *compiler) binary(e *tr.Binary) operand {
	at := position(e)
	if e.Operator == "||" {
		return c.call(at, "concat", concatenated(e))
	}
	l, r := c.expression(e.Left), c.expression(e.Right)
	left, right := l.evaluate, r.evaluate
	var evaluate evaluator
	switch e.Operator {
	case "and":
		evaluate = func(m *Machine) *value.Value { return value.Boolean(truth(at, left(m)) && truth(at, right(m))) }
	case "or":
		evaluate = func(m *Machine) *value.Value { return value.Boolean(truth(at, left(m)) || truth(at, right(m))) }
	case "==", "!=":
		wanted := e.Operator == "=="
		evaluate = func(m *Machine) *value.Value { return value.Boolean(m.equal(at, left(m), right(m)) == wanted) }
	case "<", "<=", ">", ">=":
		wanted := orderings[e.Operator]
		evaluate = func(m *Machine) *value.Value { return value.Boolean(m.compare(at, left(m), right(m))&wanted != 0) }
	default:
		operator := e.Operator[0]
		evaluate = func(m *Machine) *value.Value { return m.calculate(at, operator, left(m), right(m)) }
	}
	return c.fold(evaluate, l, r)
}

// concatenated lists the operands of a || b || c, so that each text is copied once.
func concatenated(e tr.Expr) []tr.Expr {
	if b, ok := e.(*tr.Binary); ok && b.Operator == "||" {
		return append(concatenated(b.Left), b.Right)
	}
	return []tr.Expr{e}
}
