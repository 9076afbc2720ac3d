package interpreter

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strconv"

	"github.com/etl-run/etl/internal/lazy"
)

// refusal is what the lowering panics with where it could not keep the script's meaning.
type refusal struct{ error }

func (l *lowering) refusal(format string, args ...any) refusal {
	return refusal{errors.New(l.fset.Position(l.pos).String() + ": " + fmt.Sprintf(format, args...))}
}

func (l *lowering) guard(lower func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause
		default:
			err = l.refusal("the interpreter cannot run this; write it another way (%v)", cause)
		}
	}()
	lower()
	return nil
}

// foundByReflection are methods that the library looks for in any value, and would not find.
var foundByReflection = lazy.Regexp(`^((Unm|M)arshal(JSON|Text|XML|XMLAttr)|AppendText|GoString)$`)

// refuseSyntax comes before the type check, whose own errors here would mislead.
func (l *lowering) refuseSyntax(file *ast.File) {
	imported := map[string]symbols{}
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		if l.pos = spec.Pos(); path == "unsafe" || spec.Name != nil && spec.Name.Name == "." {
			panic(l.refusal("scripts cannot import unsafe, or a package with a dot"))
		}
		imported[l.lib.pkg(path).Name()] = symbolsOf(path)
	}
	for node := range ast.Preorder(file) {
		l.pos = node.Pos()
		generic := false
		switch node := node.(type) {
		case *ast.TypeSpec:
			generic = node.TypeParams != nil
		case *ast.FuncDecl:
			generic = node.Type.TypeParams != nil
			if node.Recv != nil && foundByReflection().MatchString(node.Name.Name) {
				panic(l.refusal("the library would ignore a script's method %s; give the field a plain type, and convert it in a function", node.Name.Name))
			}
		case *ast.SelectorExpr:
			if id, ok := node.X.(*ast.Ident); ok {
				symbol, exists := imported[id.Name][node.Sel.Name]
				generic = exists && symbol == nil
			}
		}
		if generic {
			panic(l.refusal("scripts cannot have type parameters; use a function or type for the one type that is needed"))
		}
	}
}

// find returns the first type within t, t included, that matches.
func find(t types.Type, seen map[types.Type]bool, matches func(types.Type) bool) types.Type {
	if seen[t] {
		return nil
	}
	if seen[t] = true; matches(t) {
		return t
	}
	var parts []types.Type
	switch t := t.Underlying().(type) {
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Map:
		parts = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		parts = []types.Type{t.Elem()}
	}
	for _, part := range parts {
		if found := find(part, seen, matches); found != nil {
			return found
		}
	}
	return nil
}

// withField finds a struct of the script's, within t, that has such a field.
func (l *lowering) withField(t types.Type, such func(*types.Var) bool) types.Type {
	return find(t, map[types.Type]bool{}, func(t types.Type) bool {
		fields, ok := as[*types.Struct](t)
		return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return f.Pkg() == l.pkg && such(f) })
	})
}

func (l *lowering) refuseEmbedding(t types.Type) {
	if found := l.withField(t, (*types.Var).Embedded); found != nil {
		panic(l.refusal("%s has an embedded field, which the library would not see as one; name the field, or list its fields", found))
	}
}

func (l *lowering) printsItself(t types.Type) bool {
	methods := types.NewMethodSet(t)
	return l.isOwn(t) && !types.IsInterface(t) && (methods.Lookup(nil, "String") != nil || methods.Lookup(nil, "Error") != nil)
}

// refuseInInterface checks that a value of type t still behaves once it is in an interface.
func (l *lowering) refuseInInterface(t, to types.Type) {
	methods, _ := as[*types.Interface](to)
	switch {
	case l.printsItself(t) && methods.Empty():
	case methods.Empty():
		l.refuseEmbedding(t)
		if found := find(t, map[types.Type]bool{}, l.printsItself); found != nil {
			panic(l.refusal("inside a %s, fmt would not call the String or Error method of %s; call it yourself", t, found))
		}
	case l.isOwn(t) && l.isCompiled(to) && !types.Implements(l.lib.describe(reflect.TypeFor[object]()), methods):
		panic(l.refusal("a script's type cannot be a %s, only an error, fmt.Stringer, sort.Interface, heap.Interface, io.Reader, io.Writer or io.Closer", to))
	}
}

var verb = lazy.Regexp(`%([-+# 0-9.]*)(.)`)

// refuseVerbs checks the verbs that print the names of types and fields, which lowering has changed.
func (l *lowering) refuseVerbs(call *ast.CallExpr, signature *types.Signature, values []operand) {
	at := signature.Params().Len() - 2
	if at < 0 || at >= len(call.Args) || l.info.Types[call.Args[at]].Value == nil || l.info.Types[call.Args[at]].Value.Kind() != constant.String {
		return
	}
	for _, match := range verb().FindAllStringSubmatch(constant.StringVal(l.info.Types[call.Args[at]].Value), -1) {
		if match[2] == "%" {
			continue
		}
		if at++; at >= len(values) {
			return
		}
		switch t := values[at].typ; {
		case (match[2] == "T" || match[0] == "%#v") && !types.IsInterface(t) && find(t, map[types.Type]bool{}, l.isOwn) != nil,
			match[0] == "%+v" && !l.printsItself(t) && l.withField(t, func(f *types.Var) bool { return !f.Exported() }) != nil:
			panic(l.refusal("%s cannot print the names in the script's type %s; use %%v", match[0], t))
		}
	}
}
