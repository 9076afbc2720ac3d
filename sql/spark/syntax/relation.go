package syntax

func (p *parser) from() Relation {
	defer p.unnest(p.nest())
	p.expect("from")
	relation := p.joins(p.relation())
	for at := p.here(); p.accept(","); at = p.here() {
		p.grow()
		relation = p.joins(&Join{At: at, Kind: Cross, Left: relation, Right: p.relation()})
	}
	if p.at("pivot") {
		return p.pivot(relation)
	}
	return p.lateralViews(relation)
}

var joinKinds = map[string]JoinKind{"inner": Inner, "cross": Cross, "left": Left, "right": Right, "full": Full, "semi": Semi, "anti": Anti}

func (p *parser) atJoin() bool {
	_, kind := joinKinds[p.peek(0).key]
	return kind || p.peek(0).in("join", "natural")
}

func (p *parser) joins(left Relation) Relation {
	for p.atJoin() {
		join := &Join{At: p.here(), Left: left, Natural: p.accept("natural")}
		if p.peek(1).in("semi", "anti") {
			p.accept("left")
		}
		if kind, named := joinKinds[p.peek(0).key]; named {
			p.next++
			if join.Kind = kind; kind == Left || kind == Right || kind == Full {
				p.accept("outer")
			}
		}
		p.expect("join")
		join.Right = p.relation()
		switch {
		case join.Natural && join.Kind == Cross:
			p.fail(join.At, "a CROSS JOIN cannot be NATURAL")
		case join.Natural:
		case p.accept("on"):
			join.On = p.expression()
		case p.accept("using"):
			join.Using = bracketed(p, p.name)
		}
		left = join
		p.grow()
	}
	return left
}

// relation reads an operand of a join.
func (p *parser) relation() Relation {
	defer p.unnest(p.nest())
	at := p.here()
	switch {
	case p.accept("lateral"):
		return &Derived{At: at, Query: p.bracketedQuery(), Alias: p.alias(), Lateral: true}
	case p.atBracketedQuery() && (!p.at("(", "values") || !p.bracketsHold("join") || p.bracketsHold("select")):
		return &Derived{At: at, Query: p.bracketedQuery(), Alias: p.alias()}
	case p.accept("("):
		inner := p.joins(p.relation())
		p.expect(")")
		if alias := p.alias(); alias.Name != "" {
			return &Derived{At: at, Query: &Query{At: at, Body: selectAll(at, inner)}, Alias: alias}
		}
		return inner
	case p.at("values") && (!followsColumn(p.peek(1)) || p.peek(1).key == "-"):
		return p.values()
	case !p.peek(0).isName() || p.peek(0).in("where", "select"):
		p.expected("a table or a query in brackets")
	case p.peek(1).key == "(":
		return &TableFunction{at, p.generator(), p.alias()}
	}
	return p.table()
}

func (p *parser) table() *Table { return &Table{p.tableName(), p.alias()} }

func (p *parser) generator() *Call {
	at := p.here()
	call, ok := p.call().(*Call)
	if !ok {
		p.fail(at, "expected a function that makes rows, such as explode")
	}
	return call
}

// atBareAlias reports whether a name comes next that cannot go on with the statement.
func (p *parser) atBareAlias() bool {
	t, next := p.peek(0), p.peek(1)
	return t.isName() && !p.atClause() && !p.atJoin() && !t.in("on", "using", "set", "when") && (t.key != "pivot" || next.key != "(")
}

func (p *parser) alias() (alias Alias) {
	switch {
	case p.at("tablesample", "("):
		p.unsupported(p.here(), "TABLESAMPLE")
	case p.at("unpivot", "("):
		p.fail(p.here(), "Spark 3.3 has no UNPIVOT; use the function stack")
	case p.peek(0).in("version", "timestamp", "for") && (p.peek(2).key == "of" || p.peek(3).key == "of"):
		p.unsupported(p.here(), "time travel (AS OF)")
	case p.accept("as") || p.atBareAlias():
		if alias.Name = p.name(); p.at("(") {
			alias.Columns = bracketed(p, p.name)
		}
	}
	return alias
}

func (p *parser) lateralViews(input Relation) Relation {
	for at := p.here(); p.accept("lateral", "view"); at = p.here() {
		view := &LateralView{At: at, Input: input, Outer: p.accept("outer"), Call: p.generator()}
		view.Alias.Name = p.name() // Even "as", as in Spark.
		if p.accept("as") || p.atBareAlias() {
			view.Alias.Columns = list(p, p.name)
		}
		input = view
		p.grow()
	}
	return input
}

func (p *parser) pivot(input Relation) Relation {
	pivot := &Pivot{At: p.here(), Input: input}
	p.expect("pivot", "(")
	pivot.Aggregates = p.items()
	if p.expect("for"); p.at("(") {
		pivot.Columns = bracketed(p, p.qualifiedName)
	} else {
		pivot.Columns = []*Name{p.qualifiedName()}
	}
	p.expect("in")
	pivot.Values = bracketed(p, p.item)
	p.expect(")")
	return pivot
}
