package interpreter

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// exit is where break and continue lead in a loop, switch or select.
type exit struct {
	label     types.Object
	end, next string
}

func (l *lowering) statements(list []ast.Stmt) {
	for _, s := range list {
		l.statement(s, nil)
	}
}

func (l *lowering) statement(s ast.Stmt, label types.Object) {
	switch s := s.(type) {
	case nil, *ast.EmptyStmt:
		return
	case *ast.BlockStmt:
		l.statements(s.List)
		return
	case *ast.LabeledStmt:
		l.label(l.name(l.info.Defs[s.Label]))
		l.statement(s.Stmt, l.info.Defs[s.Label])
		return
	}
	l.mark(s.Pos())
	switch s := s.(type) {
	case *ast.ExprStmt:
		if call, ok := ast.Unparen(s.X).(*ast.CallExpr); ok {
			l.call(call)
		} else {
			l.expr(s.X)
		}
	case *ast.DeclStmt:
		l.variables(s.Decl.(*ast.GenDecl))
	case *ast.AssignStmt:
		l.assignment(s)
	case *ast.IncDecStmt:
		l.count(s)
	case *ast.SendStmt:
		channel, value := l.sendOperands(s)
		l.emit("rt.Send(%s, &%s)", channel, value)
	case *ast.GoStmt:
		l.emit("rt.Go(%s)", l.thunk(s.Call, ""))
	case *ast.DeferStmt:
		l.emit("%s.Defer(%s)", l.fn.frame, l.thunk(s.Call, l.fn.frame))
	case *ast.ReturnStmt:
		l.returns(s)
	case *ast.BranchStmt:
		l.branch(s)
	case *ast.IfStmt:
		otherwise, end := l.fresh("L"), l.fresh("L")
		l.statement(s.Init, nil)
		l.jump(s.Cond, false, otherwise)
		l.statement(s.Body, nil)
		l.emit("goto %s", end)
		l.label(otherwise)
		l.statement(s.Else, nil)
		l.label(end)
	default:
		l.breakable(s, label)
	}
}

func (l *lowering) count(s *ast.IncDecStmt) {
	place := l.operand(s.X)
	l.emit("%s = (%[1]s %c %s(1))", place.code, s.Tok.String()[0], l.typ(place.typ))
}

func (l *lowering) sendOperands(s *ast.SendStmt) (channel, value string) {
	to := l.frozen(l.operand(s.Chan))
	t, _ := as[*types.Chan](to.typ)
	return to.code, l.temp("%s", l.exprAs(s.Value, t.Elem()))
}

func (l *lowering) variables(declaration *ast.GenDecl) {
	if declaration.Tok != token.VAR {
		return
	}
	for _, spec := range declaration.Specs {
		spec := spec.(*ast.ValueSpec)
		values := l.values(spec.Values)
		for i, id := range spec.Names {
			value := operand{code: "nil"}
			if values != nil {
				value = values[i]
			}
			l.define(l.info.Defs[id], value)
		}
	}
}

func (l *lowering) define(variable types.Object, value operand) {
	l.emit("%s := %s", l.name(variable), l.convert(value, variable.Type()))
}

func (l *lowering) assignment(s *ast.AssignStmt) {
	if s.Tok == token.ASSIGN || s.Tok == token.DEFINE {
		l.assign(s.Lhs, func() []operand { return l.values(s.Rhs) })
		return
	}
	place := l.operand(s.Lhs[0])
	l.emit("%s = %s", place.code, l.operation(place, s.Tok-token.ADD_ASSIGN+token.ADD, l.operand(s.Rhs[0])))
}

// assign stores values, one at a time, in places that were all found before.
func (l *lowering) assign(targets []ast.Expr, evaluate func() []operand) {
	places := make([]string, len(targets))
	for i, target := range targets {
		if _, named := ast.Unparen(target).(*ast.Ident); !named {
			places[i] = l.place(ast.Unparen(target), len(targets) > 1)
		}
	}
	values := evaluate()
	if len(targets) > 1 {
		for i := range values {
			values[i] = l.frozen(values[i])
		}
	}
	for i, target := range targets {
		switch id, _ := ast.Unparen(target).(*ast.Ident); {
		case id == nil:
			l.emit("%s = %s", places[i], l.convert(values[i], l.info.TypeOf(target)))
		case id.Name == "_":
			l.frozen(values[i]) // It may panic.
		case l.info.Defs[id] != nil:
			l.define(l.info.Defs[id], values[i])
		default:
			l.emit("%s = %s", l.identifier(id), l.convert(values[i], l.info.TypeOf(id)))
		}
	}
}

// place returns what to assign to. A pinned one stays the same when variables change.
func (l *lowering) place(target ast.Expr, pinned bool) string {
	if !pinned {
		return l.expr(target)
	}
	if entry, ok := target.(*ast.IndexExpr); ok {
		if m, ok := as[*types.Map](l.info.TypeOf(entry.X)); ok {
			return l.temp("%s", l.expr(entry.X)) + "[" + l.temp("%s", l.exprAs(entry.Index, m.Key())) + "]"
		}
	}
	return "(*" + l.temp("&%s", l.expr(target)) + ")"
}

func (l *lowering) returns(s *ast.ReturnStmt) {
	var results []string
	for i, value := range l.values(s.Results) {
		result := l.convert(value, l.fn.signature.Results().At(i).Type())
		// yaegi computes an expression straight into the first result.
		if !token.IsIdentifier(result) || l.fn.results != nil {
			result = l.temp("%s", result)
		}
		results = append(results, result)
	}
	if l.fn.frame == "" && results != nil {
		l.emit("return %s", strings.Join(results, ", "))
		return
	}
	for i, result := range results {
		l.emit("%s = %s", l.fn.results[i], result)
	}
	if l.fn.frame != "" {
		l.emit("return")
	} else {
		l.emit("return %s", strings.Join(l.fn.results, ", "))
	}
}

func (l *lowering) branch(s *ast.BranchStmt) {
	label := l.info.Uses[s.Label]
	if s.Tok == token.GOTO {
		l.emit("goto %s", l.name(label))
		return
	}
	for _, exit := range slices.Backward(l.fn.exits) {
		target := map[token.Token]string{token.BREAK: exit.end, token.CONTINUE: exit.next}[s.Tok]
		if target != "" && (label == nil || label == exit.label) {
			l.emit("goto %s", target)
			return
		}
	}
}
