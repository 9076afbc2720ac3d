package interpreter

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"strconv"
	"strings"
)

// operand is lowered text without effects, and its type in the script.
type operand struct {
	code string
	typ  types.Type
}

func (l *lowering) operand(e ast.Expr) operand {
	return operand{l.expr(e), types.Default(l.info.TypeOf(e))}
}

func (l *lowering) exprAs(e ast.Expr, to types.Type) string { return l.convert(l.operand(e), to) }

// frozen returns value as it is now, whatever is assigned later.
func (l *lowering) frozen(value operand) operand {
	if value.code != "nil" {
		value.code = l.temp("%s", value.code)
	}
	return value
}

// values lowers a list, or one expression that has several values.
func (l *lowering) values(list []ast.Expr) (values []operand) {
	if len(list) == 1 {
		if tuple, ok := l.info.TypeOf(list[0]).(*types.Tuple); ok {
			for i, code := range l.tuple(ast.Unparen(list[0]), tuple.At(0).Type()) {
				values = append(values, operand{code, types.Default(tuple.At(i).Type())})
			}
			return values
		}
	}
	for _, e := range list {
		values = append(values, l.operand(e))
	}
	return values
}

func (l *lowering) tuple(e ast.Expr, first types.Type) []string {
	switch e := e.(type) {
	case *ast.CallExpr:
		return l.call(e)
	case *ast.TypeAssertExpr:
		value, ok := l.assert(l.expr(e.X), first)
		return []string{value, ok}
	case *ast.UnaryExpr:
		value, ok := l.receive(l.expr(e.X), first)
		return []string{value, ok}
	default:
		entry, value, ok := l.index(e.(*ast.IndexExpr)), l.zero(first), l.zero(boolType)
		l.emit("%s, %s = %s", value, ok, entry)
		return []string{value, ok}
	}
}

func (l *lowering) receive(channel string, element types.Type) (value, ok string) {
	value = l.zero(element)
	return value, l.temp("rt.Receive(%s, &%s)", channel, value)
}

func (l *lowering) expr(e ast.Expr) string {
	known := l.info.Types[e]
	switch {
	case known.IsNil():
		return "nil"
	case known.Value != nil:
		return l.constant(known.Value, known.Type)
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return l.expr(e.X)
	case *ast.Ident:
		return l.identifier(e)
	case *ast.FuncLit:
		return l.literal(e)
	case *ast.CompositeLit:
		return l.composite(e, known.Type)
	case *ast.SelectorExpr:
		return l.selector(e)
	case *ast.IndexExpr:
		return l.index(e)
	case *ast.SliceExpr:
		return l.slice(e)
	case *ast.StarExpr:
		return "(*" + l.expr(e.X) + ")"
	case *ast.UnaryExpr:
		return l.unary(e)
	case *ast.BinaryExpr:
		return l.binary(e)
	case *ast.CallExpr:
		return l.call(e)[0]
	case *ast.TypeAssertExpr:
		from := l.expr(e.X)
		value, ok := l.assert(from, known.Type)
		l.emit("if !%s { rt.FailAssertion(%s, %q) }", ok, from, known.Type.String())
		return value
	}
	panic(l.refusal("scripts cannot have this expression"))
}

func (l *lowering) constant(value constant.Value, t types.Type) string {
	basic, _ := as[*types.Basic](types.Default(t))
	var text string
	switch {
	case basic.Info()&types.IsBoolean != 0:
		return value.ExactString()
	case basic.Info()&types.IsInteger != 0:
		text = constant.ToInt(value).ExactString()
	case basic.Info()&types.IsFloat != 0:
		nearest, _ := constant.Float64Val(value)
		text = strconv.FormatFloat(nearest, 'e', -1, 64)
	default:
		text = value.ExactString()
	}
	return l.typ(t) + "(" + text + ")"
}

// variable is expr for a place where yaegi would make one shared value of a constant.
func (l *lowering) variable(e ast.Expr) string {
	if l.info.Types[e].Value != nil {
		return l.temp("%s", l.expr(e))
	}
	return l.expr(e)
}

func (l *lowering) identifier(id *ast.Ident) string {
	object := l.info.ObjectOf(id)
	value, compiled := l.lib.values[object]
	_, isFunction := object.(*types.Func)
	switch {
	case compiled && isFunction:
		return l.export(value)
	case compiled:
		// Named directly, its value would be taken for a constant.
		return "(*" + l.temp("%s", l.export(value.Addr())) + ")"
	case isFunction:
		return l.forwarder(object.Type().(*types.Signature), func(params []string) (string, []string) { return l.name(object), params })
	}
	return l.name(object)
}

func (l *lowering) selector(e *ast.SelectorExpr) string {
	selection := l.info.Selections[e]
	switch {
	case selection == nil:
		return l.identifier(e.Sel)
	case selection.Kind() == types.MethodVal:
		return l.methodValue(l.operand(e.X), selection)
	case selection.Kind() == types.MethodExpr:
		return l.forwarder(selection.Type().(*types.Signature), func(params []string) (string, []string) {
			callee, receiver := l.method(operand{params[0], selection.Recv()}, selection, false)
			return callee, append(receiver, params[1:]...)
		})
	}
	holder := l.follow(l.operand(e.X), selection.Index()[:len(selection.Index())-1])
	if selection.Obj().Pkg() != l.pkg {
		return holder.code + "." + e.Sel.Name
	}
	return l.follow(holder, selection.Index()[len(selection.Index())-1:]).code
}

// follow selects fields by number. It stops at a struct of the library, whose
// embedded fields may be unexported and promote their members by themselves.
func (l *lowering) follow(from operand, path []int) operand {
	for _, i := range path {
		fields, _ := as[*types.Struct](pointee(from.typ))
		if fields.Field(i).Pkg() != l.pkg {
			break
		}
		from = operand{from.code + "." + fieldName(fields, i), fields.Field(i).Type()}
	}
	return from
}

// sequence returns what is indexed, sliced or ranged over, without a pointer to an array.
func (l *lowering) sequence(e ast.Expr) operand {
	t := l.info.TypeOf(e)
	if is[*types.Pointer](t) {
		return operand{"(*" + l.expr(e) + ")", pointee(t)}
	}
	return operand{l.variable(e), types.Default(t)}
}

func (l *lowering) index(e *ast.IndexExpr) string {
	base := l.sequence(e.X)
	if m, ok := as[*types.Map](base.typ); ok {
		return base.code + "[" + l.exprAs(e.Index, m.Key()) + "]"
	}
	return base.code + "[" + l.expr(e.Index) + "]"
}

func (l *lowering) slice(e *ast.SliceExpr) string {
	base := l.sequence(e.X).code
	bounds := []string{"0", "len(" + base + ")", ""}
	for i, bound := range []ast.Expr{e.Low, e.High, e.Max} {
		if bound != nil {
			bounds[i] = l.expr(bound)
		}
	}
	return l.temp("%s[%s]", base, strings.TrimSuffix(strings.Join(bounds, ":"), ":"))
}

func (l *lowering) unary(e *ast.UnaryExpr) string {
	switch e.Op {
	case token.ARROW:
		value, _ := l.receive(l.expr(e.X), l.info.TypeOf(e))
		return value
	case token.AND:
		if _, ok := ast.Unparen(e.X).(*ast.CompositeLit); ok {
			return l.newPointer(l.expr(e.X))
		}
		return l.temp("&%s", l.expr(e.X))
	case token.ADD:
		return l.expr(e.X)
	}
	return "(" + e.Op.String() + l.expr(e.X) + ")"
}

func (l *lowering) newPointer(value string) string { return l.temp("&%s", l.temp("%s", value)) }

func (l *lowering) binary(e *ast.BinaryExpr) string {
	if e.Op != token.LAND && e.Op != token.LOR {
		return l.operation(l.operand(e.X), e.Op, l.operand(e.Y))
	}
	result, end := l.zero(boolType), l.fresh("L")
	l.jump(e, false, end)
	l.emit("%s = true", result)
	l.label(end)
	return result
}

func (l *lowering) operation(x operand, op token.Token, y operand) string {
	switch op {
	case token.SHL, token.SHR:
		// Left in place, the count would be computed in the type of the result.
		y = l.frozen(y)
		if count, _ := as[*types.Basic](y.typ); count.Info()&types.IsUnsigned == 0 {
			l.emit(`if %s < 0 { rt.Panic("negative shift amount") }`, y.code)
		}
	case token.EQL, token.NEQ:
		if x.code == "nil" {
			x, y = y, x
		}
		if y.code == "nil" {
			return l.temp("%s %s nil", x.code, op)
		}
		if !is[*types.Basic](x.typ) || !is[*types.Basic](y.typ) {
			if types.IsInterface(x.typ) || types.IsInterface(y.typ) {
				x.code, y.code = l.comparable(x), l.comparable(y)
			} else {
				x.code = l.convert(x, y.typ)
			}
			return l.temp("rt.Equal(%s, %s) %s true", x.code, y.code, op)
		}
	}
	return fmt.Sprintf("(%s %s %s)", x.code, op, y.code)
}

// comparable returns value as it would be inside an interface.
func (l *lowering) comparable(value operand) string {
	if l.isOwn(value.typ) && !types.IsInterface(value.typ) {
		return l.temp("rt.Box(%s, %s)", l.class(value.typ), value.code)
	}
	return value.code
}

// jump goes to target if condition has the value when.
func (l *lowering) jump(condition ast.Expr, when bool, target string) {
	if value := l.info.Types[condition].Value; value != nil {
		if constant.BoolVal(value) == when {
			l.emit("goto %s", target)
		}
		return
	}
	e, ok := ast.Unparen(condition).(*ast.BinaryExpr)
	switch {
	case !ok || e.Op != token.LAND && e.Op != token.LOR:
		l.jumpIf(l.expr(condition), when, target)
	case when == (e.Op == token.LOR):
		l.jump(e.X, when, target)
		l.jump(e.Y, when, target)
	default:
		decided := l.fresh("L")
		l.jump(e.X, !when, decided)
		l.jump(e.Y, when, target)
		l.label(decided)
	}
}

func (l *lowering) jumpIf(condition string, when bool, target string) {
	l.emit("if %s == %t { goto %s }", condition, when, target)
}

func (l *lowering) composite(e *ast.CompositeLit, t types.Type) string {
	if is[*types.Pointer](t) { // an element whose &T is left out
		return l.newPointer(l.composite(e, pointee(t)))
	}
	if row, ok := l.row(e, t); ok {
		return row
	}
	var items []string
	var next int64
	for i, element := range e.Elts {
		var key ast.Expr
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			key, element = pair.Key, pair.Value
		}
		switch u := t.Underlying().(type) {
		case *types.Struct:
			if key != nil {
				_, path, _ := types.LookupFieldOrMethod(u, false, l.pkg, key.(*ast.Ident).Name)
				i = path[0]
			}
			items = append(items, fieldName(u, i)+": "+l.exprAs(element, u.Field(i).Type()))
		case *types.Map:
			items = append(items, l.exprAs(key, u.Key())+": "+l.exprAs(element, u.Elem()))
		case interface{ Elem() types.Type }:
			if key != nil {
				next, _ = constant.Int64Val(constant.ToInt(l.info.Types[key].Value))
			}
			items = append(items, fmt.Sprintf("%d: %s", next, l.exprAs(element, u.Elem())))
			next++
		}
	}
	return l.temp("%s{%s}", l.typ(t), strings.Join(items, ", "))
}

// row lowers a map[string]any with constant keys to one call, as scripts make one for each row.
func (l *lowering) row(e *ast.CompositeLit, t types.Type) (code string, ok bool) {
	keys := l.constantKeys(e, t)
	if keys == nil {
		return "", false
	}
	var values []string
	for _, element := range e.Elts {
		values = append(values, l.rowValue(element).code)
	}
	build := l.export(reflect.ValueOf(func(values ...any) map[string]any {
		row := make(map[string]any, len(keys))
		for i, key := range keys {
			row[key] = values[i]
		}
		return row
	}))
	return l.temp("%s(%s)", build, strings.Join(values, ", ")), true
}
