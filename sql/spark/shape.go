package spark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/syntax"
)

// operand stands for a child in an expression's shape.
const operand = "\x00"

// shape splits an expression into its children, and its text as Spark prints it in a column's name.
func shape(e syntax.Expr) (text string, children []syntax.Expr) {
	text = "?"
	set := func(pattern string, operands ...syntax.Expr) {
		text, children = strings.ReplaceAll(pattern, "?", operand), operands
	}
	switch e := e.(type) {
	case *syntax.Literal:
		text = literalName(e)
	case *syntax.Name:
		text = strings.Join(e.Parts, ".")
	case *bound:
		text = strings.Join(e.Parts, ".")
	case *syntax.Star:
		text = "1" // It is left only in count(*).
	case *syntax.Field:
		text, children = operand+"."+e.Name, []syntax.Expr{e.Of}
	case *syntax.Subscript:
		set("?[?]", e.Of, e.Index)
	case *syntax.Unary:
		if is, ok := e.Operand.(*syntax.Is); ok && e.Op == "not" && is.What == "null" {
			set("(? IS NOT NULL)", is.Value)
		} else {
			set("("+strings.ToUpper(e.Op)+" ?)", e.Operand)
		}
	case *syntax.Operation:
		switch e.Op {
		case "||":
			set("concat(?, ?)", e.Left, e.Right)
		case "<>":
			set("(NOT (? = ?))", e.Left, e.Right)
		case "and", "or":
			set("(? "+strings.ToUpper(e.Op)+" ?)", e.Left, e.Right)
		default:
			set("(? "+e.Op+" ?)", e.Left, e.Right)
		}
	case *syntax.Is:
		set("(? IS "+strings.ToUpper(e.What)+")", e.Value)
	case *syntax.Between:
		set("(? BETWEEN ? AND ?)", e.Value, e.Low, e.High)
	case *syntax.In:
		if set("(? IN ("+operands(len(e.List))+"))", append([]syntax.Expr{e.Value}, e.List...)...); e.Query != nil {
			set("(? IN (listquery()))", e.Value)
		}
	case *syntax.Exists:
		text = "exists()"
	case *syntax.Subquery:
		text = "scalarsubquery()"
	case *syntax.Case:
		return caseShape(e)
	case *syntax.Cast:
		if set("CAST(? AS "+strings.ToUpper(e.Type.String())+")", e.Value); e.Try {
			text = "TRY_" + text
		}
	case *syntax.Row:
		set("struct("+operands(len(e.Items))+")", expressionsOf(e.Items)...)
	case *syntax.Lambda:
		set("lambdafunction(?, "+list(e.Parameters)+")", e.Body)
	case *syntax.Call:
		return callShape(e)
	}
	return text, children
}

func operands(n int) string { return list(slices.Repeat([]string{operand}, n)) }

func expressionsOf(items []syntax.Item) []syntax.Expr {
	return mapped(items, func(item syntax.Item) syntax.Expr { return item.Expr })
}

func literalName(l *syntax.Literal) string {
	switch l.Kind {
	case syntax.Null:
		return "NULL"
	case syntax.Number:
		return strings.TrimRight(l.Text, "LSYFDBlsyfdb")
	case syntax.Date:
		return "DATE '" + l.Text + "'"
	case syntax.Timestamp:
		return "TIMESTAMP '" + l.Text + "'"
	case syntax.Binary:
		return "X'" + l.Text + "'"
	case syntax.Interval:
		return "INTERVAL " + l.Text
	default:
		return l.Text
	}
}

func caseShape(e *syntax.Case) (text string, children []syntax.Expr) {
	if text = "CASE "; e.Operand != nil {
		text, children = text+operand+" ", append(children, e.Operand)
	}
	text += strings.Repeat("WHEN "+operand+" THEN "+operand+" ", len(e.Whens))
	for _, when := range e.Whens {
		children = append(children, when.Condition, when.Result)
	}
	if e.Else != nil {
		text, children = text+"ELSE "+operand+" ", append(children, e.Else)
	}
	return text + "END", children
}

func callShape(e *syntax.Call) (text string, children []syntax.Expr) {
	if text, children = e.Name+"(", slices.Clip(e.Args); e.Distinct {
		text += "DISTINCT "
	}
	if text += operands(len(e.Args)) + ")"; e.IgnoreNulls {
		text += " IGNORE NULLS"
	}
	ordered := func(keys ...syntax.SortItem) string {
		return "ORDER BY " + list(mapped(keys, func(key syntax.SortItem) string {
			children = append(children, key.Expr)
			return operand + strings.ToUpper(direction(key))
		}))
	}
	if e.WithinGroup != nil {
		text += " WITHIN GROUP (" + ordered(*e.WithinGroup) + ")"
	}
	if e.Filter != nil {
		text, children = text+" FILTER (WHERE "+operand+")", append(children, e.Filter)
	}
	if e.Over == nil {
		return text, children
	}
	var parts []string
	if keys := e.Over.PartitionBy; len(keys) > 0 {
		parts, children = append(parts, "PARTITION BY "+operands(len(keys))), append(children, keys...)
	}
	if len(e.Over.OrderBy) > 0 {
		parts = append(parts, ordered(e.Over.OrderBy...))
	}
	if e.Over.Frame != nil {
		parts = append(parts, strings.ToUpper(frameText(e.Over.Frame, spell)))
	}
	return text + " OVER (" + strings.Join(parts, " ") + ")", children
}

// spell prints an expression as Spark does in a column's name.
func spell(e syntax.Expr) string {
	var out strings.Builder
	var write func(syntax.Expr)
	write = func(e syntax.Expr) {
		text, children := shape(e)
		if name, ok := e.(*syntax.Name); ok {
			text = name.Parts[len(name.Parts)-1]
		}
		for _, child := range children {
			before, after, _ := strings.Cut(text, operand)
			out.WriteString(before)
			write(child)
			text = after
		}
		out.WriteString(text)
	}
	write(e)
	return out.String()
}

// ownName returns the name that e has without an alias, if it is a column or a field.
func ownName(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Name:
		return e.Parts[len(e.Parts)-1]
	case *bound:
		return ownName(e.Name)
	}
	return ""
}

// resultName returns the name of an item's column.
func resultName(item syntax.Item) string {
	if item.Alias != "" {
		return item.Alias
	}
	e := item.Expr
	if cast, ok := e.(*syntax.Cast); ok {
		e = cast.Value
	}
	if name := ownName(e); name != "" {
		return name
	}
	return spell(item.Expr)
}

// find returns the first part of e that is wanted, without looking into subqueries.
func find(e syntax.Expr, wanted func(syntax.Expr) bool) syntax.Expr {
	if wanted(e) {
		return e
	}
	_, children := shape(e)
	for _, child := range children {
		if found := find(child, wanted); found != nil {
			return found
		}
	}
	return nil
}

// same reports whether a and b, each in its scope, compute the same thing.
func (t *translator) same(a syntax.Expr, inA scope, b syntax.Expr, inB scope) bool {
	if isName(a) != isName(b) {
		return false
	}
	refA, resolvedA := t.resolve(a, inA)
	refB, resolvedB := t.resolve(b, inB)
	switch {
	case resolvedA || resolvedB:
		return refA.column == refB.column && slices.EqualFunc(refA.fields, refB.fields, strings.EqualFold)
	case a == b:
		return true
	case identity(a) != identity(b):
		return false
	}
	textA, childrenA := shape(a)
	textB, childrenB := shape(b)
	return strings.EqualFold(textA, textB) && slices.EqualFunc(childrenA, childrenB, func(a, b syntax.Expr) bool { return t.same(a, inA, b, inB) })
}

func isName(e syntax.Expr) bool {
	_, isBound := e.(*bound)
	_, ok := e.(*syntax.Name)
	return ok || isBound
}

// identity is what tells expressions apart although their shapes are the same but for case.
func identity(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Literal:
		return string('0'+rune(e.Kind)) + e.Text
	case *syntax.Field:
		return e.Name // It may be a map's key.
	case *syntax.Row:
		return list(mapped(e.Items, func(item syntax.Item) string { return item.Alias }))
	case *syntax.Subquery, *syntax.Exists:
		return fmt.Sprintf("%p", e)
	case *syntax.In:
		return fmt.Sprintf("%p", e.Query)
	}
	return ""
}
