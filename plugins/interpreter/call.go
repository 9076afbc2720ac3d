package interpreter

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// prepared is a call whose operands have been evaluated.
type prepared struct {
	callee string
	args   []string
	spread bool
}

func (l *lowering) invoke(call prepared, resultCount int) []string {
	text := call.callee + "(" + strings.Join(call.args, ", ")
	if call.spread {
		text += "..."
	}
	results := make([]string, resultCount)
	for i := range results {
		results[i] = l.fresh("t")
	}
	if resultCount > 0 {
		text = strings.Join(results, ", ") + " := " + text
	}
	l.emit("%s)", text)
	return results
}

func (l *lowering) call(e *ast.CallExpr) []string {
	switch callee := l.info.Types[e.Fun]; {
	case callee.IsType():
		return []string{l.conversion(e.Args[0], callee.Type)}
	case callee.IsBuiltin():
		return []string{l.builtin(e, l.builtinArgs(e))}
	default:
		return l.invoke(l.prepare(e, false), callee.Type.Underlying().(*types.Signature).Results().Len())
	}
}

func (l *lowering) conversion(e ast.Expr, to types.Type) string {
	from := operand{l.variable(e), types.Default(l.info.TypeOf(e))}
	switch {
	case from.code == "nil" || types.IsInterface(to) || l.typ(from.typ) == l.typ(to):
		return l.convert(from, to)
	case is[*types.Basic](from.typ) && is[*types.Basic](to):
		return "(" + l.typ(to) + "(" + from.code + "))"
	}
	result := l.zero(to)
	l.emit("rt.Convert(&%s, %s)", result, from.code)
	return result
}

// prepare evaluates a call's operands. If the call is made later, they are copied.
func (l *lowering) prepare(e *ast.CallExpr, later bool) prepared {
	var call prepared
	var named *types.Func
	fun := ast.Unparen(e.Fun)
	selector, _ := fun.(*ast.SelectorExpr)
	if selector != nil {
		named, _ = l.info.Uses[selector.Sel].(*types.Func)
	} else if id, ok := fun.(*ast.Ident); ok {
		named, _ = l.info.Uses[id].(*types.Func)
	}
	compiled := named != nil && named.Pkg() != l.pkg
	switch {
	case named == nil:
		call.callee = l.temp("%s", l.expr(fun))
	case l.info.Selections[selector] != nil && l.info.Selections[selector].Kind() == types.MethodExpr:
		call.callee, compiled = l.expr(fun), false
	case l.info.Selections[selector] != nil:
		call.callee, call.args = l.method(l.operand(selector.X), l.info.Selections[selector], later)
	case compiled:
		call.callee = l.export(l.lib.values[named])
	default:
		call.callee = l.name(named)
	}

	step, emits := strings.CutSuffix(call.callee, ".Emit")
	if emits {
		if row, ok := l.emittedMap(e.Args); ok {
			return prepared{callee: "rt.Emit", args: []string{step, row}}
		}
	}
	signature, _ := as[*types.Signature](l.info.TypeOf(fun))
	values := l.values(e.Args)
	if later {
		for i := range values {
			values[i] = l.frozen(values[i])
		}
	}
	pass := l.convert
	switch {
	case !compiled:
	case named.FullName() == "errors.As" && l.isOwn(pointee(values[1].typ)) && !types.IsInterface(pointee(values[1].typ)):
		return prepared{callee: "rt.ErrorAs", args: []string{l.convert(values[0], errorType), values[1].code, l.class(pointee(values[1].typ))}}
	case prints(named):
		l.refuseVerbs(e, signature, values)
	default:
		pass = l.passToLibrary
	}
	args, spread := l.arguments(signature, values, e.Ellipsis.IsValid(), compiled, pass)
	// A method that is found by reflection, and is variadic, costs as much as the rest of a row.
	if emits && len(args) == 1 && !spread {
		return prepared{callee: "rt.Emit", args: []string{step, args[0]}}
	}
	return prepared{call.callee, append(call.args, args...), spread}
}

// prints reports whether a function formats its arguments, and so needs their methods.
func prints(f *types.Func) bool {
	return f.Name() == "Logf" || f.Pkg() != nil && slices.Contains([]string{"fmt", "log"}, f.Pkg().Path()) && !strings.Contains(strings.ToLower(f.Name()), "scan")
}

// passToLibrary is convert, except that reflection gets to see a value itself, not an object.
func (l *lowering) passToLibrary(value operand, to types.Type) string {
	if methods, ok := as[*types.Interface](to); !ok || !methods.Empty() || value.code == "nil" {
		return l.convert(value, to)
	}
	if types.IsInterface(value.typ) {
		return l.temp("rt.Unbox(%s)", value.code)
	}
	l.refuseEmbedding(value.typ)
	return value.code
}

func (l *lowering) arguments(signature *types.Signature, values []operand, spread, compiled bool, pass func(operand, types.Type) string) ([]string, bool) {
	params := signature.Params()
	fixed := params.Len()
	if signature.Variadic() && !spread {
		fixed--
	}
	var args, rest []string
	for i, value := range values {
		if i < fixed {
			args = append(args, pass(value, params.At(i).Type()))
		} else {
			rest = append(rest, pass(value, params.At(fixed).Type().(*types.Slice).Elem()))
		}
	}
	switch {
	case fixed == params.Len() || compiled:
		return append(args, rest...), spread
	case rest == nil:
		return append(args, l.zero(params.At(fixed).Type())), true
	}
	// yaegi takes a last argument that is a slice for all of them.
	return append(args, l.temp("%s{%s}", l.typ(params.At(fixed).Type()), strings.Join(rest, ", "))), true
}

// method returns the function to call for a method of x, and the receiver if that is its first argument.
func (l *lowering) method(x operand, selection *types.Selection, later bool) (callee string, receiver []string) {
	method, path := selection.Obj().(*types.Func), selection.Index()
	x = l.follow(x, path[:len(path)-1])
	wantsPointer := is[*types.Pointer](method.Signature().Recv().Type())
	switch isPointer := is[*types.Pointer](x.typ); {
	case types.IsInterface(x.typ) && !l.isCompiled(x.typ):
		bound := l.zero(method.Signature())
		l.emit("rt.Bind(&%s, %s, %q)", bound, x.code, method.Name())
		return bound, nil
	case wantsPointer && !isPointer:
		x.code = l.temp("&%s", x.code)
	case !wantsPointer && isPointer && method.Pkg() == l.pkg:
		x.code = "(*" + x.code + ")"
	}
	if later {
		x = l.frozen(x)
	}
	if method.Pkg() == l.pkg {
		return l.name(method), []string{x.code}
	}
	if !token.IsIdentifier(x.code) {
		x = l.frozen(x)
	}
	return x.code + "." + method.Name(), nil
}

func (l *lowering) methodValue(x operand, selection *types.Selection) string {
	callee, receiver := l.method(x, selection, true)
	return l.forwarder(selection.Type().(*types.Signature), func(params []string) (string, []string) { return callee, append(receiver, params...) })
}

// thunk returns a function that makes the call of a go or defer statement.
func (l *lowering) thunk(e *ast.CallExpr, frame string) string {
	if l.info.Types[e.Fun].IsBuiltin() {
		args := l.builtinArgs(e)
		for i := range args {
			args[i] = l.frozen(args[i])
		}
		return l.closure(thunkType, nil, func() { l.builtin(e, args) })
	}
	if literal, ok := ast.Unparen(e.Fun).(*ast.FuncLit); ok {
		l.deferredIn[literal] = frame
	}
	call, pos := l.prepare(e, true), l.pos
	signature, _ := as[*types.Signature](l.info.TypeOf(e.Fun))
	return l.closure(thunkType, nil, func() {
		l.emit("*latest = %d", l.fset.Position(pos).Line)
		l.invoke(call, signature.Results().Len())
	})
}

// builtinArgs lowers the arguments that are not types.
func (l *lowering) builtinArgs(e *ast.CallExpr) []operand {
	if len(e.Args) > 0 && l.info.Types[e.Args[0]].IsType() {
		return l.values(e.Args[1:])
	}
	return l.values(e.Args)
}

func (l *lowering) builtin(e *ast.CallExpr, args []operand) string {
	result := l.info.TypeOf(e)
	switch name := ast.Unparen(e.Fun).(*ast.Ident).Name; name {
	case "len", "cap":
		return l.temp("%s(%s)", name, args[0].code)
	case "make":
		words := []string{l.typ(result)}
		for _, size := range args {
			words = append(words, l.temp("int(%s)", size.code))
		}
		return l.temp("make(%s)", strings.Join(words, ", "))
	case "new":
		if len(args) == 0 {
			return l.temp("&%s", l.zero(pointee(result)))
		}
		return l.newPointer(args[0].code)
	case "append":
		return l.appendTo(args[0], args[1:], e.Ellipsis.IsValid())
	case "copy":
		return l.temp("copy(%s, %s)", args[0].code, args[1].code)
	case "min", "max":
		return l.extreme(name, result, args)
	case "recover":
		if l.fn.recovers == "" {
			panic(l.refusal("in a script, recover has to stand directly in a deferred function literal: defer func() { … recover() … }()"))
		}
		return l.temp("%s.Recover()", l.fn.recovers)
	case "delete":
		m, _ := as[*types.Map](args[0].typ)
		l.emit("delete(%s, %s)", args[0].code, l.convert(args[1], m.Key()))
	case "close":
		l.emit("close(%s)", args[0].code)
	case "clear":
		l.emit("rt.Clear(%s)", args[0].code)
	case "panic":
		l.emit("rt.Panic(%s)", l.convert(args[0], anyType))
	case "print", "println":
		panic(l.refusal("scripts do not have %s; use fmt.Println or step.Logf", name))
	default:
		panic(l.refusal("scripts do not have %s", name))
	}
	return ""
}

func (l *lowering) appendTo(base operand, more []operand, spread bool) string {
	slice, _ := as[*types.Slice](base.typ)
	switch {
	case spread && is[*types.Basic](more[0].typ) && more[0].code != "nil":
		return l.temp("append(%s, %s...)", base.code, l.temp("[]uint8(%s)", l.frozen(more[0]).code))
	case spread:
		return l.temp("append(%s, %s...)", base.code, l.convert(more[0], slice))
	}
	items := make([]string, len(more))
	for i, item := range more {
		items[i] = l.convert(item, slice.Elem())
	}
	// yaegi spreads a lone item that is a slice, and cannot be told not to.
	return l.temp("append(%s, %s...)", base.code, l.temp("%s{%s}", l.typ(slice), strings.Join(items, ", ")))
}

func (l *lowering) extreme(name string, t types.Type, args []operand) string {
	best := l.temp("%s", args[0].code)
	basic, _ := as[*types.Basic](t)
	for _, next := range args[1:] {
		if basic.Info()&types.IsFloat != 0 { // NaN and the two zeros
			l.emit("%s = %s", best, l.temp("%s(rt.Float%s(float64(%s), float64(%s)))", l.typ(t), name, best, next.code))
		} else {
			l.emit("if %s %s %s { %[3]s = %[1]s }", l.frozen(next).code, map[string]string{"min": "<", "max": ">"}[name], best)
		}
	}
	return best
}
