package interpreter

import (
	"fmt"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// typeTable erases the script's types. A named one becomes what it is defined
// as and an interface becomes any; a value keeps its name only inside an object.
type typeTable struct {
	definitions map[*types.TypeName]types.Type
	erasing     []*types.Named
	classes     []classUse
	compiled    map[reflect.Type]string
}

type classUse struct {
	typ  types.Type
	name string
}

var (
	anyType   = types.Universe.Lookup("any").Type()
	errorType = types.Universe.Lookup("error").Type()
	boolType  = types.Typ[types.Bool]
	intType   = types.Typ[types.Int]
	thunkType = types.NewSignatureType(nil, nil, nil, nil, nil, false)
)

// as returns t's underlying type if that is a T.
func as[T types.Type](t types.Type) (T, bool) {
	underlying, ok := t.Underlying().(T)
	return underlying, ok
}

func is[T types.Type](t types.Type) bool {
	_, ok := as[T](t)
	return ok
}

// pointee returns what t points to, or else t.
func pointee(t types.Type) types.Type {
	if pointer, ok := as[*types.Pointer](t); ok {
		return pointer.Elem()
	}
	return t
}

// isOwn reports whether the script has declared t, or what t points to.
func (l *lowering) isOwn(t types.Type) bool {
	t = types.Unalias(t)
	if pointer, ok := t.(*types.Pointer); ok {
		t = types.Unalias(pointer.Elem())
	}
	named, ok := t.(*types.Named)
	return ok && named.Obj().Pkg() == l.pkg
}

// isCompiled reports whether t is a type of the library's, with its methods.
func (l *lowering) isCompiled(t types.Type) bool {
	t = types.Unalias(t)
	return t == errorType || l.lib.compiled[t] != nil
}

func (l *lowering) typ(t types.Type) string {
	switch t := types.Unalias(types.Default(t)).(type) {
	case *types.Named:
		return l.namedType(t)
	case *types.Pointer:
		return "*" + l.typ(t.Elem())
	case *types.Slice:
		return "[]" + l.typ(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.typ(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.typ(t.Key()), l.typ(t.Elem()))
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.typ(t.Elem())
	case *types.Signature:
		return "func" + l.header(t, nil, func(types.Object) string { return "" })
	case *types.Struct:
		return l.structType(t)
	case *types.Interface:
		if l.isCompiled(t) && !t.Empty() {
			return l.compiledType(l.lib.compiled[t])
		}
		return "interface{}"
	case *types.Basic:
		if t.Info()&types.IsComplex == 0 {
			return types.Typ[t.Kind()].Name()
		}
	}
	panic(l.refusal("scripts do not have the type %s", t))
}

func (l *lowering) compiledType(t reflect.Type) string {
	if l.compiled == nil {
		l.compiled = map[reflect.Type]string{}
	}
	if l.compiled[t] == "" {
		l.compiled[t] = l.export(reflect.Zero(reflect.PointerTo(t)))
	}
	return l.compiled[t]
}

func (l *lowering) namedType(t *types.Named) string {
	definition, own := l.definitions[t.Obj()]
	fields, isStruct := definition.(*types.Struct)
	switch {
	case t == errorType:
		return "error"
	case !own:
		return l.compiledType(l.lib.compiled[t])
	case types.IsInterface(t):
		return "interface{}"
	case isStruct:
		if l.names[t.Obj()] == "" {
			name, erasing := l.name(t.Obj()), l.erasing
			l.erasing = nil
			declaration := line{text: "type " + name + " " + l.structType(fields), pos: t.Obj().Pos()}
			l.preamble, l.erasing = append(l.preamble, declaration), erasing
		}
		return l.name(t.Obj())
	case slices.Contains(l.erasing, t):
		l.pos = t.Obj().Pos()
		panic(l.refusal("only a struct can refer to itself in a script; make %s a struct with one field", t.Obj().Name()))
	}
	l.erasing = append(l.erasing, t)
	defer func() { l.erasing = l.erasing[:len(l.erasing)-1] }()
	return l.typ(definition)
}

// structType has no embedded fields, and hides the unexported ones, which yaegi would export.
func (l *lowering) structType(t *types.Struct) string {
	var fields []string
	for i := range t.NumFields() {
		tag := t.Tag(i)
		if !t.Field(i).Exported() {
			tag = `json:"-" xml:"-"`
		}
		fields = append(fields, fieldName(t, i)+" "+l.typ(t.Field(i).Type())+" "+strconv.Quote(tag))
	}
	return "struct{" + strings.Join(fields, "; ") + "}"
}

func fieldName(t *types.Struct, i int) string {
	if name := t.Field(i).Name(); token.IsExported(name) {
		return name
	}
	return "Hidden" + strconv.Itoa(i) + "_"
}

// header writes parameters and results. Receiver may be nil.
func (l *lowering) header(signature *types.Signature, receiver *types.Var, nameOf func(types.Object) string) string {
	var params, results []string
	if receiver != nil {
		params = append(params, nameOf(receiver)+" "+l.typ(receiver.Type()))
	}
	for i := range signature.Params().Len() {
		param := signature.Params().At(i)
		written := l.typ(param.Type())
		if signature.Variadic() && i == signature.Params().Len()-1 {
			written = "..." + strings.TrimPrefix(written, "[]")
		}
		params = append(params, nameOf(param)+" "+written)
	}
	for result := range signature.Results().Variables() {
		results = append(results, l.typ(result.Type()))
	}
	return "(" + strings.Join(params, ", ") + ") (" + strings.Join(results, ", ") + ")"
}

// class returns the *class of one of the script's types.
func (l *lowering) class(t types.Type) string {
	i := slices.IndexFunc(l.classes, func(c classUse) bool { return types.Identical(c.typ, t) })
	if i < 0 {
		i = len(l.classes)
		l.classes = append(l.classes, classUse{t, l.export(reflect.ValueOf(&class{name: t.String(), methods: map[string]func(any) any{}}))})
	}
	return l.classes[i].name
}

// defineClasses gives each class, for each method, a function from a value to its method value.
func (l *lowering) defineClasses() {
	receiver := types.NewParam(token.NoPos, nil, "", anyType)
	binder := types.NewSignatureType(nil, nil, nil, types.NewTuple(receiver), types.NewTuple(receiver), false)
	for _, c := range l.classes {
		for method := range types.NewMethodSet(c.typ).Methods() {
			bind := l.closure(binder, l.name, func() {
				value := l.zero(c.typ)
				l.emit("rt.Store(&%s, %s)", value, l.name(receiver))
				l.emit("return %s", l.convert(operand{l.methodValue(operand{value, c.typ}, method), method.Type()}, anyType))
			})
			l.emit("rt.Define(%s, %q, %s)", c.name, method.Obj().Name(), bind)
		}
	}
}

// convert returns value as one of type to, to which it is assignable.
func (l *lowering) convert(value operand, to types.Type) string {
	switch {
	case value.code == "nil":
		return l.zero(to)
	case types.IsInterface(to) && !types.IsInterface(value.typ):
		l.refuseInInterface(value.typ, to)
		if l.isOwn(value.typ) {
			value.code = l.temp("rt.Box(%s, %s)", l.class(value.typ), value.code)
		}
	case l.typ(value.typ) == l.typ(to):
		return value.code
	}
	result := l.zero(to)
	if types.IsInterface(to) && l.typ(to) != "interface{}" {
		l.emit("rt.Store(&%s, %s)", result, value.code)
	} else {
		l.emit("%s = %s", result, l.temp("%s", value.code))
	}
	return result
}

// assert returns value.(to) and whether it holds.
func (l *lowering) assert(value string, to types.Type) (result, ok string) {
	result = l.zero(to)
	methods, isInterface := as[*types.Interface](to)
	switch {
	case isInterface:
		names := []string{value, "&" + result}
		for method := range methods.Methods() {
			names = append(names, strconv.Quote(method.Name()))
		}
		return result, l.temp("rt.AsInterface(%s)", strings.Join(names, ", "))
	case l.isOwn(to):
		return result, l.temp("rt.AsClass(%s, &%s, %s)", value, result, l.class(to))
	default:
		return result, l.temp("rt.AsType(%s, &%s)", value, result)
	}
}
