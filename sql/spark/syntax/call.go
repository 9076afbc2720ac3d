package syntax

import (
	"slices"
	"strings"
)

// call reads a name with brackets after it.
func (p *parser) call() Expr {
	at, keyword := p.here(), p.peek(0).key
	call := &Call{At: at, Name: strings.ToLower(p.name())}
	switch {
	case keyword == "cast" || keyword == "try_cast":
		p.expect("(")
		value := p.expression()
		p.expect("as")
		cast := &Cast{at, value, p.dataType(), keyword == "try_cast"}
		p.expect(")")
		return cast
	case keyword == "exists" && p.atBracketedQuery():
		return &Exists{at, p.bracketedQuery()}
	case keyword == "not":
		return &Unary{at, "not", p.primary()}
	case keyword == "struct":
		if p.accept("(", ")") {
			return &Row{At: at}
		}
		return &Row{at, bracketed(p, p.item)}
	case keyword == "extract" && p.bracketsHold("from"):
		p.expect("(")
		field := &Literal{p.here(), String, strings.ToLower(p.name())}
		p.expect("from")
		call.Name, call.Args = "date_part", []Expr{field, p.value()}
		p.expect(")")
	case keyword == "trim" && p.bracketsHold("from"):
		p.trim(call)
	case (keyword == "substring" || keyword == "substr") && p.bracketsHold("from"):
		call.Args = p.wordedArguments("from", "for")
	case keyword == "position" && p.bracketsHold("in"):
		call.Args = p.wordedArguments("in")
	case keyword == "overlay" && p.bracketsHold("placing"):
		call.Args = p.wordedArguments("placing", "from", "for")
	default:
		p.arguments(call)
		p.callClauses(call)
		quoteTimeUnit(call)
	}
	return call
}

// wordedArguments reads arguments that words keep apart. Those at the end may be left out.
func (p *parser) wordedArguments(words ...string) []Expr {
	p.expect("(")
	arguments := []Expr{p.value()}
	for _, word := range words {
		if p.at(")") {
			break
		}
		p.expectOne(word, ",")
		arguments = append(arguments, p.value())
	}
	p.expect(")")
	return arguments
}

func (p *parser) trim(call *Call) {
	p.expect("(")
	switch p.acceptOne("both", "leading", "trailing") {
	case "leading":
		call.Name = "ltrim"
	case "trailing":
		call.Name = "rtrim"
	}
	if !p.at("from") {
		call.Args = []Expr{p.value()}
	}
	p.expect("from")
	call.Args = append(call.Args, p.value())
	p.expect(")")
}

func (p *parser) arguments(call *Call) {
	if p.expect("("); p.accept(")") {
		return
	}
	call.Distinct = p.distinct()
	call.Args = list(p, p.expression)
	if call.Name == "first" || call.Name == "last" {
		call.IgnoreNulls = p.accept("ignore", "nulls")
	}
	if !p.accept(")") {
		p.expected(`"," or ")"`)
	}
}

// distinct reads DISTINCT or ALL, unless the word is a column.
func (p *parser) distinct() bool {
	return !p.peek(1).in(",", ")", "from", "as") && p.acceptOne("distinct", "all") == "distinct"
}

func (p *parser) callClauses(call *Call) {
	if p.accept("within", "group") {
		p.expect("(", "order", "by")
		call.WithinGroup = new(p.sortItem())
		p.expect(")")
	}
	if p.accept("filter", "(") {
		p.expect("where")
		call.Filter = p.expression()
		p.expect(")")
	}
	if !p.accept("respect", "nulls") && p.accept("ignore", "nulls") {
		call.IgnoreNulls = true
	}
	if next := p.peek(1); (next.key == "(" || next.isName() && next.key != "from") && p.accept("over") {
		if call.Over = p.window(); call.Over.name != "" {
			p.named = append(p.named, call.Over)
		}
	}
}

var unitFunctions = map[string]string{
	"timestampadd": "timestampadd", "dateadd": "timestampadd", "timestampdiff": "timestampdiff", "datediff": "timestampdiff",
}

// quoteTimeUnit turns the keyword in timestampadd(day, …) and the like into a string.
func quoteTimeUnit(call *Call) {
	function := unitFunctions[call.Name]
	if function == "" || len(call.Args) != 3 {
		return
	}
	if name, ok := call.Args[0].(*Name); ok && len(name.Parts) == 1 {
		if unit := strings.ToLower(name.Parts[0]); unit == "quarter" || unit == "dayofyear" || slices.Contains(intervalUnits, unit) {
			call.Name, call.Args[0] = function, &Literal{name.At, String, unit}
		}
	}
}

func (p *parser) window() *Window {
	w := &Window{At: p.here()}
	if !p.accept("(") {
		w.name = p.name()
		return w
	}
	switch {
	case p.peek(0).isName() && p.peek(1).key == ")":
		w.name = p.name()
	case p.accept("cluster", "by"):
		p.unsupported(w.At, "CLUSTER BY in a window")
	default:
		if p.accept("partition", "by") || p.accept("distribute", "by") {
			w.PartitionBy = list(p, p.expression)
		}
		if p.accept("order", "by") || p.accept("sort", "by") {
			w.OrderBy = list(p, p.sortItem)
		}
		if p.peek(0).in("rows", "range") {
			w.Frame = p.frame()
		}
	}
	p.expect(")")
	return w
}

func (p *parser) frame() *Frame {
	frame := &Frame{At: p.here(), Rows: p.take().key == "rows", End: Bound{Kind: CurrentRow}}
	between := p.accept("between")
	if frame.Start = p.bound(); between {
		p.expect("and")
		frame.End = p.bound()
	}
	return frame
}

func (p *parser) bound() Bound {
	switch {
	case p.accept("current", "row"):
		return Bound{Kind: CurrentRow}
	case p.accept("unbounded", "preceding"):
		return Bound{Kind: UnboundedPreceding}
	case p.accept("unbounded", "following"):
		return Bound{Kind: UnboundedFollowing}
	}
	bound := Bound{Preceding, p.value()}
	if p.expectOne("preceding", "following") == "following" {
		bound.Kind = Following
	}
	return bound
}

// windowClause adds the definitions of a WINDOW clause to defined, if one comes next.
func (p *parser) windowClause(defined map[string]*Window) {
	for more := p.accept("window"); more; more = p.accept(",") {
		at, name := p.here(), p.name()
		if defined[name] != nil {
			p.fail(at, "the window %s is defined twice", name)
		}
		p.expect("as")
		defined[name] = p.window()
	}
}

// resolveWindows fills in the uses of named windows from the index first on.
// Those that are not defined stay for an outer clause, unless this is the last.
func (p *parser) resolveWindows(first int, defined map[string]*Window, last bool) {
	open := slices.DeleteFunc(p.named[first:], func(use *Window) bool {
		definition := defined[use.name]
		if definition != nil && definition.name != "" {
			definition = defined[definition.name]
		}
		if definition == nil || definition.name != "" {
			return false
		}
		*use = *definition
		return true
	})
	if p.named = p.named[:first+len(open)]; last && len(open) > 0 {
		p.fail(open[0].At, "no WINDOW clause of this query defines %s", open[0].name)
	}
}
