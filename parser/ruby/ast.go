// Package ruby parses the part of Ruby that DataBroker files use: conditions
// on the mapped record, ctx, and templates with #{…}.
package ruby

import "github.com/etl-run/etl/parser"

// Expr is a *Literal, *Field, *Not, *Binary, *Call or *Slice.
type Expr interface{ operands() []Expr }

// Kind is the kind of a literal.
type Kind uint8

// The kinds of literals.
const (
	Nil Kind = iota
	True
	False
	Integer
	Float
	String
)

// Literal is a constant.
type Literal struct {
	Kind Kind
	// Text is a string's characters, or a number as JSON writes it.
	Text string
}

// Field is ctx.Name.
type Field struct {
	Name string
	Pos  parser.Pos
}

// Not is !Operand.
type Not struct{ Operand Expr }

// Binary is Left Operator Right, with one of || && == != < <= > >=.
type Binary struct {
	Operator    string
	Left, Right Expr
}

// Call is Receiver.Method. Only include? has an Argument.
type Call struct {
	Receiver Expr
	Method   string
	Argument Expr
}

// Slice is Receiver[From..To], Receiver[From...To] or Receiver[From].
type Slice struct {
	Receiver Expr
	From, To int
	// Exclusive leaves To out. Single says that there is only From.
	Exclusive, Single bool
}

func (*Literal) operands() []Expr  { return nil }
func (*Field) operands() []Expr    { return nil }
func (e *Not) operands() []Expr    { return []Expr{e.Operand} }
func (e *Binary) operands() []Expr { return []Expr{e.Left, e.Right} }
func (e *Call) operands() []Expr   { return []Expr{e.Receiver, e.Argument} }
func (e *Slice) operands() []Expr  { return []Expr{e.Receiver} }

// Template is text with interpolations.
type Template struct{ Parts []Part }

// Part is an interpolation or, if Expr is nil, Text.
type Part struct {
	Text string
	Expr Expr
}

// Fields lists the uses of ctx in e, in the order written.
func Fields(e Expr) []*Field { return appendFields(nil, e) }

// Fields lists the uses of ctx in the template, in the order written.
func (t *Template) Fields() []*Field {
	var fields []*Field
	for _, part := range t.Parts {
		fields = appendFields(fields, part.Expr)
	}
	return fields
}

func appendFields(fields []*Field, e Expr) []*Field {
	switch e := e.(type) {
	case nil:
	case *Field:
		fields = append(fields, e)
	default:
		for _, operand := range e.operands() {
			fields = appendFields(fields, operand)
		}
	}
	return fields
}
