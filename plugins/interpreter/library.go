package interpreter

import (
	"cmp"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"path"
	"reflect"
	"strings"
)

//go:generate go run ./generate

// symbols are the names of a package. A function or typed constant stands for
// itself, and nil for what has type parameters.
type symbols map[string]any

type (
	typeName struct{ nilPointer any }
	variable struct{ pointer any }
	untyped  struct {
		kind types.BasicKind
		// exact is a literal, or a fraction of two.
		exact string
	}
)

// library describes compiled packages to the type checker by reflection, as
// there is no Go installation to read them from.
type library struct {
	// wanted are the names that the script selects from anything. No others are described.
	wanted    map[string]bool
	overrides Overrides
	packages  map[string]*types.Package
	described map[reflect.Type]types.Type
	compiled  map[types.Type]reflect.Type
	values    map[types.Object]reflect.Value
}

var insteadOfPackage = map[string]string{
	"slices":       "use a loop, or sort.Strings, sort.Ints and sort.Slice",
	"maps":         "range over the map",
	"cmp":          "compare with < and ==",
	"iter":         "return a slice",
	"io/ioutil":    "use io.ReadAll, os.ReadFile and os.WriteFile",
	"database/sql": "use step.Query, or step.Database for a named connection",
	"log/slog":     "use step.Logf",
	"net/smtp":     "use step.Mail",
}

// Import implements types.Importer.
func (l *library) Import(importPath string) (*types.Package, error) {
	all := symbolsOf(importPath)
	if all == nil {
		advice, known := insteadOfPackage[importPath]
		if !known {
			advice = "they are single files, and import only plugins and the standard packages that docs/scripts.md lists"
		}
		return nil, fmt.Errorf("scripts do not have this package; %s", advice)
	}
	pkg := l.pkg(importPath)
	for name, symbol := range all {
		if override, ok := l.overrides[importPath+"."+name]; ok {
			symbol = override
		}
		if l.wanted[name] && symbol != nil {
			pkg.Scope().Insert(l.object(pkg, name, symbol))
		}
	}
	pkg.MarkComplete()
	return pkg, nil
}

func (l *library) pkg(importPath string) *types.Package {
	if l.packages[importPath] == nil {
		l.packages[importPath] = types.NewPackage(importPath, path.Base(strings.TrimSuffix(importPath, "/v2")))
	}
	return l.packages[importPath]
}

func (l *library) object(pkg *types.Package, name string, symbol any) (object types.Object) {
	value := reflect.ValueOf(symbol)
	switch symbol := symbol.(type) {
	case typeName:
		return types.NewTypeName(token.NoPos, pkg, name, l.describe(reflect.TypeOf(symbol.nilPointer).Elem()))
	case untyped:
		return types.NewConst(token.NoPos, pkg, name, types.Typ[symbol.kind], symbol.value())
	case variable:
		value = reflect.ValueOf(symbol.pointer).Elem()
		object = types.NewVar(token.NoPos, pkg, name, l.describe(value.Type()))
	default:
		if value.Kind() != reflect.Func {
			return types.NewConst(token.NoPos, pkg, name, l.describe(value.Type()), constantOf(value))
		}
		object = types.NewFunc(token.NoPos, pkg, name, l.signature(nil, value.Type(), 0))
	}
	l.values[object] = value
	return object
}

func (c untyped) value() constant.Value {
	switch c.kind {
	case types.UntypedString:
		return constant.MakeFromLiteral(c.exact, token.STRING, 0)
	case types.UntypedFloat:
		top, bottom, _ := strings.Cut(c.exact, "/")
		return constant.BinaryOp(constant.MakeFromLiteral(top, token.FLOAT, 0), token.QUO, constant.MakeFromLiteral(cmp.Or(bottom, "1"), token.FLOAT, 0))
	default:
		return constant.MakeFromLiteral(c.exact, token.INT, 0)
	}
}

func constantOf(value reflect.Value) constant.Value {
	switch {
	case value.CanInt():
		return constant.MakeInt64(value.Int())
	case value.CanUint():
		return constant.MakeUint64(value.Uint())
	default:
		return constant.MakeString(value.String())
	}
}

func (l *library) describe(t reflect.Type) types.Type {
	switch {
	case l.described[t] != nil:
		return l.described[t]
	case t.Name() == "":
		return l.underlying(t)
	case t.PkgPath() == "":
		return types.Universe.Lookup(t.Name()).Type()
	}
	pkg := l.pkg(t.PkgPath())
	named := types.NewNamed(types.NewTypeName(token.NoPos, pkg, t.Name(), nil), nil, nil)
	l.described[t], l.compiled[named] = named, t
	named.SetUnderlying(l.underlying(t))
	for method := range reflect.PointerTo(t).Methods() {
		var receiver types.Type = named
		if _, onValue := t.MethodByName(method.Name); !onValue {
			receiver = types.NewPointer(named)
		}
		named.AddMethod(types.NewFunc(token.NoPos, pkg, method.Name, l.signature(types.NewParam(token.NoPos, pkg, "", receiver), method.Type, 1)))
	}
	return named
}

var directions = map[reflect.ChanDir]types.ChanDir{reflect.BothDir: types.SendRecv, reflect.SendDir: types.SendOnly, reflect.RecvDir: types.RecvOnly}

func (l *library) underlying(t reflect.Type) types.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return types.NewPointer(l.describe(t.Elem()))
	case reflect.Slice:
		return types.NewSlice(l.describe(t.Elem()))
	case reflect.Array:
		return types.NewArray(l.describe(t.Elem()), int64(t.Len()))
	case reflect.Map:
		return types.NewMap(l.describe(t.Key()), l.describe(t.Elem()))
	case reflect.Chan:
		return types.NewChan(directions[t.ChanDir()], l.describe(t.Elem()))
	case reflect.Func:
		return l.signature(nil, t, 0)
	case reflect.UnsafePointer:
		return types.Typ[types.UnsafePointer]
	case reflect.Struct:
		var fields []*types.Var
		for field := range t.Fields() {
			fields = append(fields, types.NewField(token.NoPos, l.pkg(field.PkgPath), field.Name, l.describe(field.Type), field.Anonymous))
		}
		return types.NewStruct(fields, nil)
	case reflect.Interface:
		var methods []*types.Func
		for method := range t.Methods() {
			methods = append(methods, types.NewFunc(token.NoPos, l.pkg(method.PkgPath), method.Name, l.signature(nil, method.Type, 0)))
		}
		described := types.NewInterfaceType(methods, nil).Complete()
		l.compiled[described] = t
		return described
	default:
		return types.Universe.Lookup(t.Kind().String()).Type()
	}
}

// signature describes a function without its first skip parameters.
func (l *library) signature(receiver *types.Var, t reflect.Type, skip int) *types.Signature {
	var params, results []*types.Var
	for param := range t.Ins() {
		params = append(params, types.NewParam(token.NoPos, nil, "", l.describe(param)))
	}
	for result := range t.Outs() {
		results = append(results, types.NewParam(token.NoPos, nil, "", l.describe(result)))
	}
	return types.NewSignatureType(receiver, nil, nil, types.NewTuple(params[skip:]...), types.NewTuple(results...), t.IsVariadic())
}
