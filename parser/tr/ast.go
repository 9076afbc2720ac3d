// Package tr parses the .tr language, in which the rules and conditions of a flow are written.
package tr

import "github.com/etl-run/etl/parser"

// Program is a list of statements.
type Program struct {
	Statements []Statement
	// Variables is how many slots its variables take.
	Variables int
}

// Statement is an *Assign, *If, *For, *While or *Call.
type Statement interface {
	Position() parser.Pos
	isStatement()
}

// Expr is a *Literal, *Path, *Unary, *Binary or *Call.
type Expr interface {
	Position() parser.Pos
	isExpr()
}

type place struct{ pos parser.Pos }

// Position returns where it starts; for an operation, where its operator is.
func (p place) Position() parser.Pos { return p.pos }

func (*Assign) isStatement() {}
func (*If) isStatement()     {}
func (*For) isStatement()    {}
func (*While) isStatement()  {}
func (*Call) isStatement()   {}
func (*Literal) isExpr()     {}
func (*Path) isExpr()        {}
func (*Unary) isExpr()       {}
func (*Binary) isExpr()      {}
func (*Call) isExpr()        {}

// Assign gives a path a value.
type Assign struct {
	place
	Target *Path
	Value  Expr
	// Defines is set for `define`, which unlike an assignment also takes an absent value.
	Defines bool
}

// If runs the first branch whose condition holds, or Else.
type If struct {
	place
	Branches []Branch
	Else     []Statement
}

// Branch is a condition and the statements that depend on it.
type Branch struct {
	Condition Expr
	Body      []Statement
}

// For runs Body with each of Items in the variable Slot.
type For struct {
	place
	Slot  int
	Items Expr
	Body  []Statement
}

// While runs Body as long as Condition holds.
type While struct {
	place
	Branch
}

// LiteralKind is the type of a Literal.
type LiteralKind uint8

// The kinds of literals. Exact is an integer or a decimal of any size.
const (
	Null LiteralKind = iota
	True
	False
	String
	Exact
	Double
	Float
)

// Literal is a constant. Text is a string's content, or a number without its suffix.
type Literal struct {
	place
	Kind LiteralKind
	Text string
}

// Root is where a Path starts.
type Root uint8

// The roots. OUT is parsed as OUTPUT.body, and Headers as INPUT.headers or, where it is changed, OUTPUT.headers.
const (
	In Root = iota
	Input
	Output
	Environment
	Variable
	Result
)

// Part is the part of an event that follows INPUT or OUTPUT.
type Part uint8

// The parts of an event.
const (
	Body Part = iota
	Key
	Headers
	SourceTopic
	TargetTopic
	Routing // written "branch"
)

var partNames = []string{"body", "key", "headers", "sourceTopic", "targetTopic", "branch"}

func (p Part) String() string { return partNames[p] }

// Path names a value.
type Path struct {
	place
	Root Root
	// Event and Part follow Input and Output. Without Event it is the first.
	Event *Step
	Part  Part
	// Slot is that of a Variable.
	Slot int
	// Call is what a Result is of.
	Call  *Call
	Steps []Step
}

// Step leads to a field by its Name, to the item or field that Index computes, or past an array's end.
type Step struct {
	Name    string
	Index   Expr
	Appends bool
}

// Unary is "not" or "-" before an operand.
type Unary struct {
	place
	Operator string
	Operand  Expr
}

// Binary is one of or, and, == != < <= > >=, ||, + - * / and %.
type Binary struct {
	place
	Operator    string
	Left, Right Expr
}

// Call is a call of a known function, spelt as Functions does, with a number of arguments that it takes.
type Call struct {
	place
	Function  string
	Arguments []Expr
}
