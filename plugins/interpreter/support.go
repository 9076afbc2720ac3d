package interpreter

import (
	"reflect"
	"sync/atomic"
	"unicode/utf8"

	"github.com/etl-run/etl/plugins"
)

// helpers are what lowered text calls for the parts of Go that yaegi gets
// wrong. They take and give values of any type through pointers.
func helpers() map[string]reflect.Value {
	values := map[string]reflect.Value{}
	for name, helper := range map[string]any{
		"Box": func(c *class, value any) any { return object{c, value} }, "Unbox": Unbox, "Store": store, "Bind": bind,
		"AsType": asType, "AsClass": asClass, "AsInterface": asInterface, "FailAssertion": failAssertion, "ErrorAs": errorAs,
		"Define":    func(c *class, name string, bind func(any) any) { c.methods[name] = bind },
		"Equal":     func(a, b any) bool { return a == b },
		"Panic":     func(value any) { panic(value) },
		"Go":        func(f func()) { go f() },
		"Clear":     func(value any) { reflect.ValueOf(value).Clear() },
		"Floatmin":  func(a, b float64) float64 { return min(a, b) },
		"Floatmax":  func(a, b float64) float64 { return max(a, b) },
		"RuneAt":    func(text string, i int) (rune, int) { return utf8.DecodeRuneInString(text[i:]) },
		"Entries":   func(m any) *reflect.MapIter { return reflect.ValueOf(m).MapRange() },
		"Emit":      func(step plugins.Step, row any) { step.Emit(row) },
		"NextEntry": nextEntry,
		"Convert":   func(to, value any) { at(to).Set(reflect.ValueOf(value).Convert(at(to).Type())) },
		"Send":      func(channel, value any) { reflect.ValueOf(channel).Send(at(value)) },
		"Receive":   receive,
		"NewChoice": func() *choice { return &choice{} },
	} {
		values[name] = reflect.ValueOf(helper)
	}
	return values
}

func at(pointer any) reflect.Value { return reflect.ValueOf(pointer).Elem() }

func nextEntry(entries *reflect.MapIter, key, value any) bool {
	if !entries.Next() {
		return false
	}
	at(key).SetIterKey(entries)
	at(value).SetIterValue(entries)
	return true
}

func receive(channel, into any) bool {
	value, ok := reflect.ValueOf(channel).Recv()
	at(into).Set(value)
	return ok
}

// choice is a select statement.
type choice struct {
	cases []reflect.SelectCase
	into  []any
}

func (c *choice) add(option reflect.SelectCase, into any) {
	c.cases, c.into = append(c.cases, option), append(c.into, into)
}

func (c *choice) Default() { c.add(reflect.SelectCase{Dir: reflect.SelectDefault}, nil) }

func (c *choice) Send(channel, value any) {
	c.add(reflect.SelectCase{Dir: reflect.SelectSend, Chan: reflect.ValueOf(channel), Send: at(value)}, nil)
}

func (c *choice) Receive(channel, into any) {
	c.add(reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)}, into)
}

func (c *choice) Wait() (chosen int, ok bool) {
	chosen, value, ok := reflect.Select(c.cases)
	if ok {
		at(c.into[chosen]).Set(value)
	}
	return chosen, ok
}

// frame holds the deferred calls of one call.
type frame struct {
	trace    Trace
	deferred []func()
	panic    any
}

func (f *frame) Defer(call func()) { f.deferred = append(f.deferred, call) }

// Run runs body, and then what that has deferred.
func (f *frame) Run(body func()) {
	f.try(body)
	for i := len(f.deferred) - 1; i >= 0; i-- {
		f.try(f.deferred[i])
	}
	if f.panic != nil {
		panic(f.panic)
	}
}

func (f *frame) try(call func()) {
	defer func() {
		if cause := recover(); cause != nil {
			f.panic = cause
		}
	}()
	call()
}

func (f *frame) Recover() (cause any) {
	if cause, f.panic = f.panic, nil; cause != nil {
		atomic.StoreInt32(f.trace.Panic, 0)
	}
	return cause
}
