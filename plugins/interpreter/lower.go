package interpreter

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

const initFunction = "Init"

// lowering turns a checked file into the text that yaegi runs. Its methods
// write statements as they go, and return expressions that have no effects.
// Every name is new and unique, so scopes play no part.
type lowering struct {
	fset *token.FileSet
	lib  *library
	pkg  *types.Package
	info *types.Info

	// preamble declares the markers, and the structs that have names, which may refer to themselves.
	preamble, lines []line
	// exports are the package rt of the lowered text: helpers, and what it uses of the library.
	exports map[string]reflect.Value
	names   map[types.Object]string
	lastID  int
	markers map[types.Object]*int32
	// deferredIn has the frame of each function literal that is deferred.
	deferredIn map[*ast.FuncLit]string
	typeTable

	pos token.Pos
	fn  *function
}

// line is a line of lowered text, with where it came from.
type line struct {
	text   string
	pos    token.Pos
	marker *int32
}

// function is the function that is being lowered.
type function struct {
	signature *types.Signature
	// results are variables, where the script names them or defers a call.
	results []string
	// frame holds the deferred calls, and recovers is the frame that this function is deferred in.
	frame, recovers string
	// marker follows the function's line, under the name markerName.
	marker     *int32
	markerName string
	exits      []exit
}

func newLowering(fset *token.FileSet, lib *library) *lowering {
	return &lowering{
		fset: fset, lib: lib, exports: helpers(), names: map[types.Object]string{}, markers: map[types.Object]*int32{},
		deferredIn: map[*ast.FuncLit]string{},
		typeTable:  typeTable{definitions: map[*types.TypeName]types.Type{}},
		info: &types.Info{
			Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
			Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		},
	}
}

func (l *lowering) emit(format string, args ...any) {
	next := line{text: fmt.Sprintf(format, args...), pos: l.pos}
	if l.fn != nil {
		next.marker = l.fn.marker
	}
	l.lines = append(l.lines, next)
}

func (l *lowering) fresh(prefix string) string {
	l.lastID++
	return prefix + strconv.Itoa(l.lastID)
}

func (l *lowering) name(object types.Object) string {
	if l.names[object] == "" {
		l.names[object] = l.fresh("N")
	}
	return l.names[object]
}

func (l *lowering) export(value reflect.Value) string {
	name := l.fresh("X")
	l.exports[name] = value
	return "rt." + name
}

// temp evaluates an expression now, into a new variable.
func (l *lowering) temp(format string, args ...any) string {
	name := l.fresh("t")
	l.emit("%s := %s", name, fmt.Sprintf(format, args...))
	return name
}

// zero returns a new variable of type t.
func (l *lowering) zero(t types.Type) string {
	name := l.fresh("t")
	l.emit("var %s %s", name, l.typ(t))
	return name
}

// mark notes, as the script runs, that it has reached pos.
func (l *lowering) mark(pos token.Pos) {
	l.pos = pos
	number := l.fset.Position(pos).Line
	l.emit("*latest = %d; *%s = %[1]d", number, l.fn.markerName)
}

func (l *lowering) label(name string) { l.emit("%s: {}", name) }

func (l *lowering) file(file *ast.File) {
	l.pos = file.Package
	l.emit(`package script; import "rt"; var latest = rt.Line`)
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.TypeSpec); ok {
			l.definitions[l.info.Defs[spec.Name].(*types.TypeName)] = l.info.TypeOf(spec.Type)
		}
	}
	for _, name := range l.pkg.Scope().Names() {
		if global, ok := l.pkg.Scope().Lookup(name).(*types.Var); ok {
			l.pos = global.Pos()
			l.emit("var %s %s", l.name(global), l.typ(global.Type()))
		}
	}
	var inits []string
	for _, declaration := range file.Decls {
		if declared, ok := declaration.(*ast.FuncDecl); ok {
			object := l.info.Defs[declared.Name].(*types.Func)
			l.declare(object, declared)
			if declared.Recv == nil && object.Name() == "init" {
				inits = append(inits, l.name(object))
			}
		}
	}
	l.initialiser(file.Package, inits)
	l.lines = slices.Insert(l.lines, 1, l.preamble...)
}

func (l *lowering) initialiser(pos token.Pos, inits []string) {
	l.fn = l.newFunction(nil, pos)
	l.emit("func initVariables() {")
	for _, initializer := range l.info.InitOrder {
		l.mark(initializer.Rhs.Pos())
		for i, value := range l.values([]ast.Expr{initializer.Rhs}) {
			if global := initializer.Lhs[i]; global.Name() != "_" {
				l.emit("%s = %s", l.name(global), l.convert(value, global.Type()))
			}
		}
	}
	l.emit("}")
	l.emit("func %s() {", initFunction)
	l.defineClasses()
	l.emit("initVariables()")
	for _, name := range inits {
		l.emit("%s()", name)
	}
	l.emit("}")
}

func (l *lowering) newFunction(signature *types.Signature, pos token.Pos) *function {
	marker := new(int32(l.fset.Position(pos).Line))
	name := l.fresh("M")
	l.preamble = append(l.preamble, line{text: "var " + name + " = " + l.export(reflect.ValueOf(marker)), pos: pos})
	return &function{signature: signature, marker: marker, markerName: name}
}

// declare lowers a function, or a method to a function that takes its receiver first.
func (l *lowering) declare(object *types.Func, declared *ast.FuncDecl) {
	l.pos = declared.Pos()
	signature := object.Signature()
	l.fn = l.newFunction(signature, l.pos)
	l.markers[object] = l.fn.marker
	l.emit("func %s%s {", l.name(object), l.header(signature, signature.Recv(), l.name))
	l.body(declared.Body)
	l.emit("}")
}

func (l *lowering) body(block *ast.BlockStmt) {
	fn, defers := l.fn, contains[*ast.DeferStmt](block, false)
	l.mark(block.Pos())
	for result := range fn.signature.Results().Variables() {
		// yaegi's own named results start with what the caller's variable held.
		if result.Name() != "" || defers {
			l.emit("var %s %s", l.name(result), l.typ(result.Type()))
			fn.results = append(fn.results, l.name(result))
		}
	}
	if !defers {
		l.statements(block.List)
		return
	}
	fn.frame = l.temp("rt.NewFrame()")
	l.emit("%s.Run(func() {", fn.frame)
	l.mark(block.Pos())
	l.statements(block.List)
	l.emit("})")
	l.emit("return %s", strings.Join(fn.results, ", "))
}

// contains reports whether there is a T in root, looking into function literals only if deep.
func contains[T ast.Node](root ast.Node, deep bool) (found bool) {
	ast.Inspect(root, func(node ast.Node) bool {
		_, is := node.(T)
		_, literal := node.(*ast.FuncLit)
		found = found || is
		return deep || !literal
	})
	return found
}

// closure returns a function value. It is made in a call of its own, because a
// closure that returns writes to the frame that made it, from any goroutine.
func (l *lowering) closure(signature *types.Signature, nameOf func(types.Object) string, body func()) string {
	outer := l.temp("func() %s {", l.typ(signature))
	inner := l.temp("func%s {", l.header(signature, nil, nameOf))
	body()
	l.emit("}")
	l.emit("return %s }()", inner)
	return outer
}

func (l *lowering) literal(literal *ast.FuncLit) string {
	signature := l.info.TypeOf(literal).(*types.Signature)
	return l.closure(signature, l.name, func() {
		enclosing, pos := l.fn, l.pos
		l.fn = l.newFunction(signature, literal.Pos())
		l.fn.recovers = l.deferredIn[literal]
		l.body(literal.Body)
		l.fn, l.pos = enclosing, pos
	})
}

// forwarder returns a function that makes the call that forward builds from its parameters.
func (l *lowering) forwarder(signature *types.Signature, forward func(params []string) (callee string, args []string)) string {
	var params []string
	return l.closure(signature, func(types.Object) string {
		params = append(params, l.fresh("p"))
		return params[len(params)-1]
	}, func() {
		callee, args := forward(params)
		l.emit("return %s", strings.Join(l.invoke(prepared{callee, args, signature.Variadic()}, signature.Results().Len()), ", "))
	})
}
