package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// operand stands for a child in an expression's shape.
const operand = "\x00"

// shape splits an expression into its children, and its text as Spark prints it in a column's name.
func shape(e syntax.Expr) (text string, children []syntax.Expr) {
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
		if set("CAST(? AS "+strings.ToUpper(e.Type.String())+")", e.Value); e.Type.Kind >= expr.Array {
			text = operand
		} else if e.Try {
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

// castFunctions are casts that are written as calls.
var castFunctions = strings.Fields("bigint binary boolean date decimal double float int smallint string timestamp tinyint")

func uncast(e syntax.Expr) syntax.Expr {
	if cast, ok := e.(*syntax.Cast); ok {
		return uncast(cast.Value)
	}
	if call, ok := e.(*syntax.Call); ok && len(call.Args) == 1 && slices.Contains(castFunctions, call.Name) {
		return uncast(call.Args[0])
	}
	return e
}

// resultName returns the name of an item's column, whose type is result.
func (t *translator) resultName(item syntax.Item, result expr.Type, s scope) string {
	kept := uncast(item.Expr) // A column keeps its name through casts, and through "flag = 1".
	switch e := item.Expr.(type) {
	case *syntax.Call:
		if e.Name == "from_json" && result.Kind == expr.Map {
			return cmp.Or(item.Alias, "entries")
		}
	case *syntax.Operation:
		if e.Op == "=" && identity(e.Right) == identity(&syntax.Literal{Kind: syntax.Number, Text: "1"}) {
			if found, ok := t.resolve(e.Left, s); ok && found.column.value.Type.Kind == expr.Boolean {
				kept = e.Left
			}
		}
	}
	if name := cmp.Or(item.Alias, ownName(kept)); name != "" {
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

// fingerprint is the same for two expressions, each in its scope, that compute the same thing.
func (t *translator) fingerprint(e syntax.Expr, s scope) string {
	var out strings.Builder
	find(e, func(part syntax.Expr) bool {
		if found, ok := t.resolve(part, s); ok {
			fmt.Fprintf(&out, "%p%q", found.column, mapped(found.fields, strings.ToLower))
		} else {
			text, _ := shape(part)
			fmt.Fprintf(&out, "%q%q", strings.ToLower(text), identity(part))
		}
		return false
	})
	return out.String()
}

// identity is what tells expressions apart although their shapes are the same but for case.
func identity(e syntax.Expr) string {
	switch e := e.(type) {
	case *syntax.Literal:
		return string('0'+rune(e.Kind)) + e.Text
	case *syntax.Cast:
		return fmt.Sprint(e.Type, e.Try)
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
