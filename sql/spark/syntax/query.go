package syntax

import "github.com/etl-run/etl/sql"

// atClause reports whether the next word goes on with the query, and so is not an alias.
func (p *parser) atClause() bool {
	t, next := p.peek(0), p.peek(1)
	switch t.key {
	case "from", "where", "having", "limit", "union", "except", "minus", "intersect", "lateral", "select", "insert":
		return true
	case "group", "order", "sort", "cluster", "distribute":
		return next.key == "by"
	case "window":
		return p.peek(2).key == "as"
	case "for", "qualify", "fetch":
		return (next.isName() || next.key == "(") && !next.in("from", "where")
	case "offset":
		return next.Kind == sql.Number
	}
	return false
}

// atBracketedQuery tells a query in brackets from an expression or a join in them.
func (p *parser) atBracketedQuery() bool {
	if !p.at("(") {
		return false
	}
	first := p.next + 1
	for ; p.token(first).key == "("; first++ {
		if !p.token(p.token(first).closer+1).in(")", "union", "except", "minus", "intersect", "order", "sort", "cluster", "distribute", "limit") {
			return false
		}
	}
	t, next := p.token(first), p.token(first+1)
	return t.key == "select" || t.in("with", "from", "table", "values") && (!followsColumn(next) || next.key == "-")
}

func (p *parser) bracketedQuery() *Query {
	p.expect("(")
	query := p.query()
	p.expect(")")
	return query
}

func (p *parser) query() *Query {
	at := p.here()
	return p.queryAfter(at, p.with(), nil)
}

func (p *parser) with() []CTE {
	if !p.accept("with") {
		return nil
	}
	if p.at("recursive") && p.peek(1).isName() && p.peek(1).key != "as" {
		p.fail(p.here(), "Spark 3.3 has no WITH RECURSIVE")
	}
	defer p.unnest(p.nest())
	return list(p, func() CTE {
		cte := CTE{At: p.here(), Name: p.name()}
		if p.at("(") && !p.atBracketedQuery() {
			cte.Columns = bracketed(p, p.name)
		}
		p.accept("as")
		cte.Query = p.bracketedQuery()
		return cte
	})
}

// queryAfter reads the rest of a query whose WITH clause, and perhaps whose leading FROM clause, has been read.
func (p *parser) queryAfter(at At, with []CTE, from Relation) *Query {
	defer p.unnest(p.nest())
	query, named, windows := &Query{At: at, With: with}, len(p.named), map[string]*Window{}
	if from != nil {
		query.Body = p.selectBody(from, windows)
	} else {
		query.Body = p.setOperations(windows, "union", "except", "minus")
	}
	switch {
	case p.accept("order", "by"):
		query.OrderBy = list(p, p.sortItem)
	case p.accept("cluster", "by"):
		query.DistributeBy = list(p, p.expression)
		for _, key := range query.DistributeBy {
			query.SortBy = append(query.SortBy, SortItem{At: At(key.Offset()), Expr: key, NullsFirst: true})
		}
	default:
		if p.accept("distribute", "by") {
			query.DistributeBy = list(p, p.expression)
		}
		if p.accept("sort", "by") {
			query.SortBy = list(p, p.sortItem)
		}
	}
	p.windowClause(windows)
	p.resolveWindows(named, windows, true)
	if p.accept("limit") && !p.accept("all") {
		query.Limit = p.expression()
	}
	return query
}

// setOperations reads a chain of ops. INTERSECT binds more tightly than the others.
func (p *parser) setOperations(windows map[string]*Window, ops ...string) Body {
	operand := func() Body {
		if ops[0] == "intersect" {
			return p.body(windows)
		}
		return p.setOperations(windows, "intersect")
	}
	left := operand()
	for p.peek(0).in(ops...) {
		operation := &SetOperation{At: p.here(), Op: p.take().key, Left: left}
		if operation.Op == "minus" {
			operation.Op = "except"
		}
		operation.All = p.acceptOne("all", "distinct") == "all"
		operation.Right, left = operand(), operation
		p.grow()
	}
	return left
}

// body leaves the windows that it defines in windows, for the ORDER BY that may follow.
func (p *parser) body(windows map[string]*Window) Body {
	defer p.unnest(p.nest())
	clear(windows)
	switch at := p.here(); {
	case p.at("select"):
		return p.selectBody(nil, windows)
	case p.at("from"):
		return p.selectBody(p.from(), windows)
	case p.at("values"):
		return p.values()
	case p.accept("table"):
		return selectAll(at, &Table{TableName: p.tableName()})
	case !p.at("("):
		p.expected("a query")
	}
	return p.bracketedQuery()
}

func selectAll(at At, from Relation) *Select {
	return &Select{At: at, Items: []Item{{At: at, Expr: &Star{At: at}, Text: "*"}}, From: from}
}

func (p *parser) selectBody(from Relation, windows map[string]*Window) *Select {
	s, named := &Select{At: p.here(), From: from}, len(p.named)
	p.expect("select")
	if p.at("transform", "(") && p.token(p.peek(1).closer+1).in("using", "row") {
		p.unsupported(p.here(), "SELECT TRANSFORM … USING")
	}
	s.Distinct = p.distinct()
	s.Items = p.items()
	if from == nil && p.at("from") {
		s.From = p.from()
	}
	s.From = p.lateralViews(s.From)
	s.Where = p.where()
	if at := p.here(); p.accept("group", "by") {
		s.GroupBy = p.groupBy(at)
	}
	if p.accept("having") {
		s.Having = p.expression()
	}
	p.windowClause(windows)
	p.resolveWindows(named, windows, false)
	return s
}

func (p *parser) where() Expr {
	if !p.accept("where") {
		return nil
	}
	return p.expression()
}

func (p *parser) values() *Values {
	values := &Values{At: p.here()}
	p.expect("values")
	values.Rows = list(p, func() []Expr {
		value := p.expression()
		row, ok := value.(*Row)
		if !ok {
			return []Expr{value}
		}
		cells := make([]Expr, len(row.Items))
		for i, item := range row.Items {
			cells[i] = item.Expr
		}
		return cells
	})
	values.Alias = p.alias()
	return values
}
