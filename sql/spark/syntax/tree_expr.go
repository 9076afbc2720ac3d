// Package syntax parses Spark 3.3 SQL, as Spark reads it outside ANSI mode, into a tree.
//
// Nodes are pointers. Names keep the case in which they were written, without
// backticks; operators, keywords and units are in lower case.
package syntax

import "github.com/etl-run/etl/sql/spark/expr"

// At is the byte offset in the parsed text to which an error about a node points.
type At int

// Offset returns the offset.
func (a At) Offset() int { return int(a) }

// Node is any part of the tree.
type Node interface{ Offset() int }

// Expr is an expression. Brackets leave no node.
type Expr interface {
	Node
	expression()
}

// LiteralKind is the way a constant is written.
type LiteralKind uint8

// The kinds of literal, with what their Text holds.
const (
	Null      LiteralKind = iota
	Boolean               // "true" or "false"
	Number                // as written, with minus sign and suffix: -1, 1L, 1.5, 2BD
	String                // escapes resolved, adjacent strings joined
	Date                  // the string of date'…'
	Timestamp             // the string of timestamp'…'
	Binary                // the hex digits of X'…'
	Interval              // what follows INTERVAL: "1 day -2 hours", "'1-2' year to month", "'3' day"; of interval '1 day', the string
)

type (
	// Literal is a constant.
	Literal struct {
		At
		Kind LiteralKind
		Text string
	}
	// Name is a column, perhaps qualified or with fields: a.b.c. Bare current_date,
	// current_timestamp and current_user are names too, as a column may hide them.
	Name struct {
		At
		Parts []string
		// Quoted says that the last part is in backticks, and so may be a regular expression.
		Quoted bool
	}
	// Star is * or a.b.*, in a select list or among arguments.
	Star struct {
		At
		Qualifier []string
	}
	// Field is Of.Name, where Of is not a Name.
	Field struct {
		At
		Of   Expr
		Name string
	}
	// Subscript is Of[Index].
	Subscript struct {
		At
		Of, Index Expr
	}
	// Unary is one of + - ~ not. Every negated predicate (NOT IN, IS NOT NULL,
	// IS DISTINCT FROM …) is a "not" around the plain one.
	Unary struct {
		At
		Op      string
		Operand Expr
	}
	// Operation is one of + - * / % div & | ^ || = <=> <> < <= > >= and or, at the
	// operator's offset. == and != are respelt, and IS NOT DISTINCT FROM is <=>.
	Operation struct {
		At
		Op          string
		Left, Right Expr
	}
	// Is tests Value for What: "null", "true", "false" or "unknown".
	Is struct {
		At
		Value Expr
		What  string
	}
	// Between is Value BETWEEN Low AND High.
	Between struct {
		At
		Value, Low, High Expr
	}
	// In has either a List or a Query. Several columns on the left are a Row.
	In struct {
		At
		Value Expr
		List  []Expr
		Query *Query
	}
	// Exists is EXISTS (Query).
	Exists struct {
		At
		Query *Query
	}
	// Subquery is a query used as a value.
	Subquery struct {
		At
		Query *Query
	}
	// Case has an Operand only in the form "case x when 1 …". Else may be nil.
	Case struct {
		At
		Operand Expr
		Whens   []When
		Else    Expr
	}
	// Cast is CAST or TRY_CAST.
	Cast struct {
		At
		Value Expr
		Type  expr.Type
		Try   bool
	}
	// Row is (a, b as x) or struct(a, b as x).
	Row struct {
		At
		Items []Item
	}
	// Lambda is x -> Body or (x, y) -> Body.
	Lambda struct {
		At
		Parameters []string
		Body       Expr
	}
	// Call is a function call. These forms are calls too:
	//
	//	a like p [escape e], ilike, rlike, regexp  like(a, p[, e]), ilike, rlike
	//	a like any (p, q), like all                like(a, p) or like(a, q), and
	//	trim(both x from s), leading, trailing     trim(x, s), ltrim, rtrim; one argument without x
	//	substring(s from a for b)                  substring(s, a, b)
	//	position(a in b)                           position(a, b)
	//	overlay(s placing r from a for b)          overlay(s, r, a, b)
	//	extract(f from x)                          date_part('f', x)
	//	timestampadd(unit, n, t), dateadd          timestampadd('unit', n, t)
	//	timestampdiff(unit, a, b), datediff        timestampdiff('unit', a, b)
	//	first(x ignore nulls), last                IgnoreNulls is set
	Call struct {
		At
		// Name is in lower case.
		Name string
		// Args holds one *Star for count(*).
		Args                  []Expr
		Distinct, IgnoreNulls bool
		WithinGroup           *SortItem
		Filter                Expr
		Over                  *Window
	}
)

// When is one branch of a Case.
type When struct{ Condition, Result Expr }

// Item is an expression in a select list, with the names given to it.
type Item struct {
	At
	Expr  Expr
	Alias string
	// Aliases is set instead of Alias for "as (a, b)".
	Aliases []string
	// Text is the expression as it was written.
	Text string
}

// SortItem is a key to order by. NullsFirst is filled in with Spark's default.
type SortItem struct {
	At
	Expr                   Expr
	Descending, NullsFirst bool
}

// Window is an OVER clause. The parser replaces named windows by their definitions.
type Window struct {
	At
	PartitionBy []Expr
	OrderBy     []SortItem
	Frame       *Frame
	// name is the window referred to, until it is resolved.
	name string
}

// Frame is ROWS or RANGE. Without BETWEEN, End is the current row.
type Frame struct {
	At
	Rows       bool
	Start, End Bound
}

// BoundKind is a kind of end of a Frame.
type BoundKind uint8

// The kinds of bound, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Bound is one end of a Frame. Preceding and Following have a Distance.
type Bound struct {
	Kind     BoundKind
	Distance Expr
}

func (*Literal) expression()   {}
func (*Name) expression()      {}
func (*Star) expression()      {}
func (*Field) expression()     {}
func (*Subscript) expression() {}
func (*Unary) expression()     {}
func (*Operation) expression() {}
func (*Is) expression()        {}
func (*Between) expression()   {}
func (*In) expression()        {}
func (*Exists) expression()    {}
func (*Subquery) expression()  {}
func (*Case) expression()      {}
func (*Cast) expression()      {}
func (*Row) expression()       {}
func (*Lambda) expression()    {}
func (*Call) expression()      {}
