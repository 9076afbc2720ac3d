package interpreter

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// class is one of the script's named types, or the pointer to one.
type class struct {
	name string
	// methods turn a value into its method value.
	methods map[string]func(any) any
}

// object is a value of a class inside an interface. It has the methods of all
// the library's interfaces that a script's type can implement.
type object struct {
	class *class
	value any
}

// IsBoxed reports whether Unbox would change v.
func IsBoxed(v reflect.Value) bool {
	return v.Kind() == reflect.Struct && v.Type() == reflect.TypeFor[object]()
}

// Unbox returns the value itself, if it is one of a script's types inside an interface.
func Unbox(value any) any {
	if o, ok := value.(object); ok {
		return o.value
	}
	return value
}

// methodOf returns the method, or nil if o has none of this name and type.
func methodOf[F any](o object, name string) (method F) {
	if bind := o.class.methods[name]; bind != nil {
		method, _ = bind(o.value).(F)
	}
	return method
}

func (o object) Len() int                   { return methodOf[func() int](o, "Len")() }
func (o object) Less(i, j int) bool         { return methodOf[func(int, int) bool](o, "Less")(i, j) }
func (o object) Swap(i, j int)              { methodOf[func(int, int)](o, "Swap")(i, j) }
func (o object) Push(x any)                 { methodOf[func(any)](o, "Push")(x) }
func (o object) Pop() any                   { return methodOf[func() any](o, "Pop")() }
func (o object) Read(p []byte) (int, error) { return methodOf[func([]byte) (int, error)](o, "Read")(p) }
func (o object) Write(p []byte) (int, error) {
	return methodOf[func([]byte) (int, error)](o, "Write")(p)
}
func (o object) Error() string { return fmt.Sprintf("%v", o) }

func (o object) MarshalJSON() ([]byte, error) { return json.Marshal(o.value) }

func (o object) String() string {
	if text := methodOf[func() string](o, "String"); text != nil {
		return text()
	}
	return o.Error()
}

// Close may be called on a mere reader, as net/http does on a request's body.
func (o object) Close() error {
	if closeIt := methodOf[func() error](o, "Close"); closeIt != nil {
		return closeIt()
	}
	return nil
}

func (o object) Unwrap() error {
	if one := methodOf[func() error](o, "Unwrap"); one != nil {
		return one()
	}
	if several := methodOf[func() []error](o, "Unwrap"); several != nil {
		return errors.Join(several()...)
	}
	return nil
}

func (o object) Is(target error) bool {
	is := methodOf[func(error) bool](o, "Is")
	return is != nil && is(target)
}

// Format does what fmt does for a value that has the class's methods.
func (o object) Format(state fmt.State, verb rune) {
	if own := methodOf[func(fmt.State, rune)](o, "Format"); own != nil {
		own(state, verb)
		return
	}
	shown := o.value
	for _, name := range []string{"Error", "String"} {
		if text := methodOf[func() string](o, name); text != nil && strings.ContainsRune("vsqxX", verb) {
			shown = text()
			break
		}
	}
	fmt.Fprintf(state, fmt.FormatString(state, verb), shown)
}

// store sets what pointer points to. A nil value leaves it zero.
func store(pointer, value any) {
	if value != nil {
		reflect.ValueOf(pointer).Elem().Set(reflect.ValueOf(value))
	}
}

func bind(pointer, receiver any, name string) {
	if o, ok := receiver.(object); ok {
		store(pointer, o.class.methods[name](o.value))
	} else {
		store(pointer, reflect.ValueOf(receiver).MethodByName(name).Interface())
	}
}

func asType(value, pointer any) bool {
	ok := reflect.TypeOf(value) == reflect.TypeOf(pointer).Elem()
	if ok {
		store(pointer, value)
	}
	return ok
}

func asClass(value, pointer any, c *class) bool {
	o, _ := value.(object)
	return o.class == c && asType(o.value, pointer)
}

func asInterface(value, pointer any, methods ...string) bool {
	if value == nil || !reflect.TypeOf(value).AssignableTo(reflect.TypeOf(pointer).Elem()) {
		return false
	}
	o, own := value.(object)
	for _, name := range methods {
		if own && o.class.methods[name] == nil || !own && !reflect.ValueOf(value).MethodByName(name).IsValid() {
			return false
		}
	}
	store(pointer, value)
	return true
}

func failAssertion(value any, wanted string) {
	held := fmt.Sprintf("%T", value)
	if o, ok := value.(object); ok {
		held = o.class.name
	}
	panic(fmt.Errorf("interface conversion: the value is %s, not %s", held, wanted))
}

// errorAs is errors.As for a class.
func errorAs(err error, pointer any, c *class) bool {
	if asClass(err, pointer, c) {
		return true
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), func(cause error) bool { return errorAs(cause, pointer, c) })
	}
	return err != nil && errorAs(errors.Unwrap(err), pointer, c)
}
