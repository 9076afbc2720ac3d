package interpreter

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"
)

// breakable lowers a loop, switch or select.
func (l *lowering) breakable(s ast.Stmt, label types.Object) {
	fn, out := l.fn, exit{label: label, end: l.fresh("L")}
	switch s.(type) {
	case *ast.ForStmt, *ast.RangeStmt:
		out.next = l.fresh("L")
	}
	fn.exits = append(fn.exits, out)
	switch s := s.(type) {
	case *ast.ForStmt:
		l.loop(s, out)
	case *ast.RangeStmt:
		l.rangeLoop(s, out)
	case *ast.SwitchStmt:
		l.valueSwitch(s, out.end)
	case *ast.TypeSwitchStmt:
		l.typeSwitch(s, out.end)
	case *ast.SelectStmt:
		l.selection(s, out.end)
	}
	fn.exits = fn.exits[:len(fn.exits)-1]
	l.label(out.end)
}

func (l *lowering) loop(s *ast.ForStmt, out exit) {
	l.statement(s.Init, nil)
	// Each pass has variables of its own. They start as copies of the last pass's.
	variables := l.sharedVariables(s)
	carried := make([]string, len(variables))
	for i, variable := range variables {
		carried[i] = l.temp("%s", l.name(variable))
		delete(l.names, variable)
	}
	top, test := l.fresh("L"), l.fresh("L")
	if variables == nil {
		l.emit("goto %s", test)
		l.label(out.next)
	} else {
		first := l.temp("true")
		l.label(top)
		for i, variable := range variables {
			l.emit("%s := %s", l.name(variable), carried[i])
		}
		l.emit("if %s { %[1]s = false; goto %s }", first, test)
	}
	if count, ok := s.Post.(*ast.IncDecStmt); ok && cannotFail(count.X) && cannotFail(s.Cond) {
		l.count(count) // Noting the line would cost more than counting does.
	} else {
		l.statement(s.Post, nil)
	}
	l.label(test)
	if s.Post == nil {
		l.mark(s.Pos())
	}
	if s.Cond != nil {
		l.jump(s.Cond, false, out.end)
	}
	l.statement(s.Body, nil)
	if variables == nil {
		l.emit("goto %s", out.next)
		return
	}
	l.label(out.next)
	for i, variable := range variables {
		l.emit("%s = %s", carried[i], l.name(variable))
	}
	l.emit("goto %s", top)
}

// sharedVariables returns those that a loop declares, if anything might keep them past their pass.
func (l *lowering) sharedVariables(s *ast.ForStmt) (variables []types.Object) {
	declaration, ok := s.Init.(*ast.AssignStmt)
	if !ok || declaration.Tok != token.DEFINE {
		return nil
	}
	kept := contains[*ast.FuncLit](s, true) || contains[*ast.UnaryExpr](s, true)
	for _, target := range declaration.Lhs {
		if id := target.(*ast.Ident); id.Name != "_" {
			_, plain := l.info.Defs[id].Type().(*types.Basic)
			variables, kept = append(variables, l.info.Defs[id]), kept || !plain
		}
	}
	if !kept {
		return nil
	}
	return variables
}

func (l *lowering) rangeLoop(s *ast.RangeStmt, out exit) {
	over := l.sequence(s.X)
	if !is[*types.Pointer](l.info.TypeOf(s.X)) {
		over = l.frozen(over)
	}
	advance := l.stepper(over, out.end)
	l.label(out.next)
	l.mark(s.Pos())
	values := advance()
	for i, target := range []ast.Expr{s.Key, s.Value} {
		if id, _ := target.(*ast.Ident); target != nil && (id == nil || id.Name != "_") {
			l.assign([]ast.Expr{target}, func() []operand { return values[i:] })
		}
	}
	l.statement(s.Body, nil)
	l.emit("goto %s", out.next)
}

// stepper starts a range. Its result lowers the move to the next key and value, or to end.
func (l *lowering) stepper(over operand, end string) func() []operand {
	count := func(limit string, t types.Type, values func(index string) []operand) func() []operand {
		next := l.zero(t)
		return func() []operand {
			l.emit("if %s >= %s { goto %s }", next, limit, end)
			index := l.temp("%s", next)
			l.emit("%s++", next)
			return append([]operand{{index, t}}, values(index)...)
		}
	}
	switch t := over.typ.Underlying().(type) {
	case *types.Map:
		entries := l.temp("rt.Entries(%s)", over.code)
		return func() []operand {
			key, value := l.zero(t.Key()), l.zero(t.Elem())
			l.jumpIf(l.temp("rt.NextEntry(%s, &%s, &%s)", entries, key, value), false, end)
			return []operand{{key, t.Key()}, {value, t.Elem()}}
		}
	case *types.Chan:
		return func() []operand {
			value, ok := l.receive(over.code, t.Elem())
			l.jumpIf(ok, false, end)
			return []operand{{value, t.Elem()}}
		}
	case interface{ Elem() types.Type }:
		return count(l.temp("len(%s)", over.code), intType, func(index string) []operand {
			return []operand{{over.code + "[" + index + "]", t.Elem()}}
		})
	case *types.Basic:
		if t.Info()&types.IsString == 0 {
			return count(over.code, over.typ, func(string) []operand { return nil })
		}
		text, next := l.temp("string(%s)", over.code), l.zero(intType)
		return func() []operand {
			l.emit("if %s >= len(%s) { goto %s }", next, text, end)
			index, decoded := l.temp("%s", next), l.invoke(prepared{callee: "rt.RuneAt", args: []string{text, next}}, 2)
			l.emit("%s += %s", next, decoded[1])
			return []operand{{index, intType}, {decoded[0], types.Typ[types.Rune]}}
		}
	}
	panic(l.refusal("scripts cannot range over a function; range over a slice, such as that of strings.Split"))
}

// dispatch lowers the tests of a switch, and returns a label for each clause.
func (l *lowering) dispatch(clauses []ast.Stmt, end string, test func(e ast.Expr, target string)) (labels []string) {
	otherwise := end
	for _, clause := range clauses {
		clause, label := clause.(*ast.CaseClause), l.fresh("L")
		if labels = append(labels, label); clause.List == nil {
			otherwise = label
		}
		for _, e := range clause.List {
			test(e, label)
		}
	}
	l.emit("goto %s", otherwise)
	return labels
}

func (l *lowering) valueSwitch(s *ast.SwitchStmt, end string) {
	l.statement(s.Init, nil)
	test := func(e ast.Expr, target string) { l.jump(e, true, target) }
	if s.Tag != nil {
		tag := l.frozen(l.operand(s.Tag))
		test = func(e ast.Expr, target string) { l.jumpIf(l.operation(tag, token.EQL, l.operand(e)), true, target) }
	}
	for i, label := range l.dispatch(s.Body.List, end, test) {
		body := s.Body.List[i].(*ast.CaseClause).Body
		l.label(label)
		l.statements(body)
		if !fallsThrough(body) {
			l.emit("goto %s", end)
		}
	}
}

func fallsThrough(body []ast.Stmt) bool {
	if len(body) == 0 {
		return false
	}
	last, ok := body[len(body)-1].(*ast.BranchStmt)
	return ok && last.Tok == token.FALLTHROUGH
}

func (l *lowering) typeSwitch(s *ast.TypeSwitchStmt, end string) {
	l.statement(s.Init, nil)
	var guard ast.Expr
	if assignment, ok := s.Assign.(*ast.AssignStmt); ok {
		guard = assignment.Rhs[0]
	} else {
		guard = s.Assign.(*ast.ExprStmt).X
	}
	subject := l.frozen(l.operand(ast.Unparen(guard).(*ast.TypeAssertExpr).X))
	narrowed := map[ast.Expr]operand{}
	labels := l.dispatch(s.Body.List, end, func(e ast.Expr, target string) {
		if l.info.Types[e].IsNil() {
			narrowed[e] = subject
			l.emit("if %s == nil { goto %s }", subject.code, target)
			return
		}
		value, ok := l.assert(subject.code, l.info.TypeOf(e))
		narrowed[e] = operand{value, l.info.TypeOf(e)}
		l.jumpIf(ok, true, target)
	})
	for i, label := range labels {
		clause, value := s.Body.List[i].(*ast.CaseClause), subject
		if len(clause.List) == 1 {
			value = narrowed[clause.List[0]]
		}
		l.label(label)
		if variable := l.info.Implicits[clause]; variable != nil {
			l.define(variable, value)
		}
		l.statements(clause.Body)
		l.emit("goto %s", end)
	}
}

// selection leaves the choice to a helper. yaegi's select shares its cases among goroutines.
func (l *lowering) selection(s *ast.SelectStmt, end string) {
	choice := l.temp("rt.NewChoice()")
	received := make([]operand, len(s.Body.List))
	for i, clause := range s.Body.List {
		var from ast.Expr
		switch communication := clause.(*ast.CommClause).Comm.(type) {
		case nil:
			l.emit("%s.Default()", choice)
		case *ast.SendStmt:
			channel, value := l.sendOperands(communication)
			l.emit("%s.Send(%s, &%s)", choice, channel, value)
		case *ast.ExprStmt:
			from = communication.X
		case *ast.AssignStmt:
			from = communication.Rhs[0]
		}
		if from != nil {
			channel := l.operand(ast.Unparen(from).(*ast.UnaryExpr).X)
			t, _ := as[*types.Chan](channel.typ)
			received[i] = operand{l.zero(t.Elem()), t.Elem()}
			l.emit("%s.Receive(%s, &%s)", choice, channel.code, received[i].code)
		}
	}
	chosen := l.invoke(prepared{callee: choice + ".Wait"}, 2)
	for i, clause := range s.Body.List {
		clause, skip := clause.(*ast.CommClause), l.fresh("L")
		l.jumpIf("("+chosen[0]+" == "+strconv.Itoa(i)+")", false, skip)
		if assignment, ok := clause.Comm.(*ast.AssignStmt); ok {
			l.assign(assignment.Lhs, func() []operand { return []operand{received[i], {chosen[1], boolType}} })
		}
		l.statements(clause.Body)
		l.emit("goto %s", end)
		l.label(skip)
	}
}

// cannotFail reports whether e is a name, a literal, or an order between such.
func cannotFail(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.Ident, *ast.BasicLit:
		return true
	case *ast.BinaryExpr:
		ordered := e.Op == token.LSS || e.Op == token.LEQ || e.Op == token.GTR || e.Op == token.GEQ
		return ordered && cannotFail(e.X) && cannotFail(e.Y)
	}
	return false
}
