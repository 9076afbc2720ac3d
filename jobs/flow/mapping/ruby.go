package mapping

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/ruby"
)

// scope is what one goroutine needs for one event.
type scope struct {
	arena  value.Arena
	record []*value.Value
	// floats take the values that are tried as a float and as a double.
	floats [2]*rows.Builder
}

// evaluator is compiled Ruby. Where Ruby raises an exception it returns an error.
type evaluator func(*scope) (*value.Value, error)

func (p *plan) compile(e ruby.Expr) (evaluator, error) {
	for _, use := range ruby.Fields(e) {
		if p.index(use.Name) < 0 {
			return nil, parser.Diagnostic{Pos: use.Pos, Message: fmt.Sprintf("ctx.%s is not a field of the mapping", use.Name)}
		}
	}
	return p.closure(e), nil
}

func (p *plan) index(name string) int {
	return slices.IndexFunc(p.fields, func(f field) bool { return f.Name == name })
}

func (p *plan) closure(e ruby.Expr) evaluator {
	switch e := e.(type) {
	case *ruby.Literal:
		constant := literal(e)
		return func(*scope) (*value.Value, error) { return constant, nil }
	case *ruby.Field:
		i := p.index(e.Name)
		return func(s *scope) (*value.Value, error) { return s.record[i], nil }
	case *ruby.Not:
		return p.unary(e.Operand, func(_ *scope, v *value.Value) (*value.Value, error) { return value.Boolean(!truthy(v)), nil })
	case *ruby.Slice:
		return p.unary(e.Receiver, func(s *scope, v *value.Value) (*value.Value, error) { return slice(s, v, e) })
	case *ruby.Call:
		if e.Argument != nil {
			return p.test(e.Receiver, e.Argument, includes)
		}
		return p.unary(e.Receiver, methods[e.Method])
	default:
		return p.operator(e.(*ruby.Binary))
	}
}

func literal(e *ruby.Literal) *value.Value {
	switch e.Kind {
	case ruby.Nil:
		return value.Nil
	case ruby.True, ruby.False:
		return value.Boolean(e.Kind == ruby.True)
	case ruby.String:
		return new(value.Arena).String([]byte(e.Text))
	default:
		return new(value.Arena).Number([]byte(e.Text))
	}
}

func truthy(v *value.Value) bool { return v.Bool() || !v.IsEmpty() && v.Kind() != value.Bool }

func (p *plan) unary(e ruby.Expr, apply converter) evaluator {
	operand := p.closure(e)
	return func(s *scope) (*value.Value, error) {
		v, err := operand(s)
		if err != nil {
			return nil, err
		}
		return apply(s, v)
	}
}

func (p *plan) test(left, right ruby.Expr, holds func(a, b *value.Value) (bool, error)) evaluator {
	second := p.closure(right)
	return p.unary(left, func(s *scope, a *value.Value) (*value.Value, error) {
		b, err := second(s)
		if err != nil {
			return nil, err
		}
		result, err := holds(a, b)
		return value.Boolean(result), err
	})
}

func (p *plan) operator(e *ruby.Binary) evaluator {
	switch e.Operator {
	case "&&", "||":
		right, decisive := p.closure(e.Right), e.Operator == "||"
		return p.unary(e.Left, func(s *scope, left *value.Value) (*value.Value, error) {
			if truthy(left) == decisive {
				return left, nil
			}
			return right(s)
		})
	case "==", "!=":
		wanted := e.Operator == "=="
		return p.test(e.Left, e.Right, func(a, b *value.Value) (bool, error) {
			same, err := equal(a, b)
			return same == wanted, err
		})
	}
	outcomes := [3]bool{e.Operator[0] == '<', len(e.Operator) == 2, e.Operator[0] == '>'}
	return p.test(e.Left, e.Right, func(a, b *value.Value) (bool, error) {
		order, err := compare(a, b)
		return outcomes[order+1], err
	})
}

func equal(a, b *value.Value) (bool, error) {
	switch kind := a.Kind(); {
	case kind != b.Kind():
		return false, nil
	case kind == value.String:
		return bytes.Equal(a.Bytes(), b.Bytes()), nil
	case kind == value.Number:
		order, err := compare(a, b)
		return order == 0, err
	case a.Len() != b.Len():
		return false, nil
	case a.Len() > 0:
		return equalParts(a, b)
	}
	return a.Bool() == b.Bool(), nil
}

func equalParts(a, b *value.Value) (bool, error) {
	i := 0
	for name, part := range a.All() {
		other := b.Index(i)
		if i++; a.Kind() == value.Object {
			other = b.Get(name)
		}
		if same, err := equal(part, other); !same {
			return false, err
		}
	}
	return true, nil
}

// compare returns -1, 0 or 1.
func compare(a, b *value.Value) (int, error) {
	switch {
	case a.Kind() == value.String && b.Kind() == value.String:
		return bytes.Compare(a.Bytes(), b.Bytes()), nil
	case a.Kind() != value.Number || b.Kind() != value.Number:
		return 0, fmt.Errorf("%s cannot be ordered against %s; test for nil first, or convert with to_i or to_s", a.Kind(), b.Kind())
	}
	x, xScale, xSmall := a.Small()
	y, yScale, ySmall := b.Small()
	const limit = 1e17
	for ; xScale < yScale && -limit < x && x < limit; xScale++ {
		x *= 10
	}
	for ; yScale < xScale && -limit < y && y < limit; yScale++ {
		y *= 10
	}
	if xSmall && ySmall && xScale == yScale {
		return cmp.Compare(x, y), nil
	}
	first, _, err := a.Rat()
	if err != nil {
		return 0, err
	}
	second, _, err := b.Rat()
	if err != nil {
		return 0, err
	}
	return first.Cmp(second), nil
}
