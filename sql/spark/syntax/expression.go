package syntax

import "github.com/etl-run/etl/sql"

// The levels at which operators bind, loosest first.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	comparisonLevel
	bitOrLevel
	bitXorLevel
	bitAndLevel
	sumLevel
	productLevel
	unaryLevel
)

var (
	levels = map[string]int{
		"or": orLevel, "and": andLevel,
		"=": comparisonLevel, "<=>": comparisonLevel, "<>": comparisonLevel,
		"<": comparisonLevel, "<=": comparisonLevel, ">": comparisonLevel, ">=": comparisonLevel,
		"|": bitOrLevel, "^": bitXorLevel, "&": bitAndLevel,
		"+": sumLevel, "-": sumLevel, "||": sumLevel,
		"*": productLevel, "/": productLevel, "%": productLevel, "div": productLevel,
	}
	respelt = map[string]string{"==": "=", "!=": "<>", "!>": "<=", "!<": ">="}
)

func (p *parser) expression() Expr { return p.operations(orLevel) }

// value reads an expression without logic and predicates, which can be an operand of BETWEEN or LIKE.
func (p *parser) value() Expr { return p.operations(comparisonLevel) }

// operations reads operands joined by operators of this level or a tighter one.
func (p *parser) operations(lowest int) Expr {
	defer p.unnest(p.nest())
	var left Expr
	highest := unaryLevel
	if lowest <= notLevel {
		left, highest = p.condition(), andLevel
	} else {
		left = p.unary()
	}
	for {
		at, op, width := p.here(), p.peek(0).key, 1
		if op == "!" && p.peek(1).in("<", ">") {
			op, width = op+p.peek(1).key, 2
		}
		if plain, ok := respelt[op]; ok {
			op = plain
		}
		level := levels[op]
		if level < lowest || level > highest {
			return left
		}
		p.next += width
		left = &Operation{at, op, left, p.operations(level + 1)}
		p.grow()
	}
}

// condition reads NOT, or a value with at most one predicate.
func (p *parser) condition() Expr {
	if at := p.here(); p.acceptOne("not", "!") != "" {
		return &Unary{at, "not", p.operations(notLevel)}
	}
	start := p.next
	value := p.value()
	at := p.here()
	if p.accept("is") {
		negated := p.accept("not")
		what := p.expectOne("null", "true", "false", "unknown", "distinct")
		if what != "distinct" {
			return negate(negated, &Is{at, value, what})
		}
		p.expect("from")
		return negate(!negated, &Operation{at, "<=>", value, p.value()})
	}
	predicates := []string{"between", "in", "like", "ilike", "rlike", "regexp"}
	negated := p.peek(1).in(predicates...) && p.acceptOne("not", "!") != ""
	switch word := p.acceptOne(predicates...); word {
	case "":
		return value
	case "between":
		low := p.value()
		p.expect("and")
		return negate(negated, &Between{at, value, low, p.value()})
	case "in":
		return negate(negated, p.in(at, value))
	case "rlike", "regexp":
		return negate(negated, &Call{At: at, Name: "rlike", Args: []Expr{value, p.value()}})
	default:
		like := func(pattern ...Expr) Expr {
			return negate(negated, &Call{At: at, Name: word, Args: append([]Expr{value}, pattern...)})
		}
		if p.peek(0).in("any", "some", "all") && p.peek(1).key == "(" {
			if p.quantified > start { // The value is repeated for each pattern, so nesting would grow exponentially.
				p.unsupported(at, "LIKE ANY or LIKE ALL on the result of another")
			}
			return p.quantifiedLike(at, like)
		}
		pattern := p.value()
		if !p.atString(1) || !p.accept("escape") {
			return like(pattern)
		}
		return like(pattern, &Literal{p.here(), String, p.string()})
	}
}

func negate(negated bool, e Expr) Expr {
	if negated {
		return &Unary{At(e.Offset()), "not", e}
	}
	return e
}

func (p *parser) in(at At, value Expr) Expr {
	// Spark takes "in ((select …))" for a list of one scalar subquery.
	if doubled := p.at("(", "(") && p.peek(1).closer+1 == p.peek(0).closer; !doubled && p.atBracketedQuery() {
		return &In{At: at, Value: value, Query: p.bracketedQuery()}
	}
	return &In{At: at, Value: value, List: bracketed(p, p.expression)}
}

func (p *parser) quantifiedLike(at At, like func(...Expr) Expr) Expr {
	op := "or"
	if p.take().key == "all" {
		op = "and"
	}
	var join func(patterns []Expr) Expr
	join = func(patterns []Expr) Expr {
		if half := len(patterns) / 2; half > 0 {
			return &Operation{at, op, join(patterns[:half]), join(patterns[half:])}
		}
		return like(patterns[0])
	}
	p.quantified = p.next
	return join(bracketed(p, p.expression))
}

func (p *parser) unary() Expr {
	at := p.here()
	if p.peek(0).in("+", "~") || p.at("-") && p.peek(1).Kind != sql.Number {
		return &Unary{at, p.take().key, p.operations(unaryLevel)}
	}
	for e := p.primary(); ; p.grow() {
		switch at := p.here(); {
		case p.accept("["):
			e = &Subscript{at, e, p.value()}
			p.expect("]")
		case p.accept("."):
			e = &Field{p.here(), e, p.name()}
		default:
			return e
		}
	}
}

func (p *parser) primary() Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	at, t, next := p.here(), p.peek(0), p.peek(1)
	switch {
	case p.accept("*"):
		return &Star{At: at}
	case p.atBracketedQuery():
		return &Subquery{at, p.bracketedQuery()}
	case t.key == "(" && p.afterBrackets().key == "->":
		return p.lambda(at, bracketed(p, p.name))
	case t.key == "(":
		items := bracketed(p, p.item)
		if len(items) > 1 {
			return &Row{at, items}
		}
		if items[0].Alias != "" || items[0].Aliases != nil {
			p.fail(at, "an expression in brackets cannot have an alias; is an operator or a comma missing?")
		}
		return items[0].Expr
	case !t.isName(), t.in("select", "from", "where", "when", "then", "else") && !followsColumn(next):
		p.expected("an expression")
	case next.key == "->":
		return p.lambda(at, []string{p.name()})
	case t.key == "case" && !next.in(",", ")", ".", "=", "from", "as"):
		return p.caseExpression()
	case next.key == "(":
		return p.call()
	}
	name := p.qualifiedName()
	if p.accept(".", "*") {
		return &Star{at, name.Parts}
	}
	if p.at("(") && !p.atBracketedQuery() {
		p.unsupported(at, "a function of a database, as in "+p.since(at)+"(…),")
	}
	return name
}

// followsColumn tells a column that is named like a keyword from the keyword.
func followsColumn(t *token) bool {
	return t.Kind == sql.Symbol && !t.in("(", "*", ";") || t.in("as", "from", "is", "in", "like", "and", "or", "asc", "desc")
}

func (p *parser) lambda(at At, parameters []string) Expr {
	p.expect("->")
	return &Lambda{at, parameters, p.expression()}
}

func (p *parser) caseExpression() Expr {
	c := &Case{At: p.here()}
	if p.next++; !p.at("when") {
		c.Operand = p.expression()
	}
	for p.expect("when"); len(c.Whens) == 0 || p.accept("when"); {
		condition := p.expression()
		p.expect("then")
		c.Whens = append(c.Whens, When{condition, p.expression()})
	}
	if p.accept("else") {
		c.Else = p.expression()
	}
	p.expect("end")
	return c
}

func (p *parser) items() []Item { return list(p, p.item) }

func (p *parser) item() Item {
	item := Item{At: p.here(), Expr: p.expression()}
	item.Text = p.since(item.At)
	explicit := p.accept("as")
	switch {
	case p.at("(") && (explicit || p.peek(1).isName() && p.peek(2).in(",", ")")):
		item.Aliases = bracketed(p, p.name)
	case explicit, p.peek(0).isName() && (!p.atClause() || p.peek(1).in(",", "from")):
		item.Alias = p.name()
	}
	return item
}

func (p *parser) sortItem() SortItem {
	item := SortItem{At: p.here(), Expr: p.expression()}
	item.Descending = p.acceptOne("asc", "desc") == "desc"
	item.NullsFirst = !item.Descending
	if p.accept("nulls") {
		item.NullsFirst = p.expectOne("first", "last") == "first"
	}
	return item
}
