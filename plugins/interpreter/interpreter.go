// Package interpreter runs one Go file on yaegi, with the compiler's meaning.
//
// Given Go as people write it, yaegi often goes wrong without a word: a missed
// lookup keeps the last value, defer reads its arguments late, a case tests
// only its first condition. So it is never given the script. The script is
// checked by go/types and lowered to a subset that yaegi gets right: functions
// without methods, one operation and one assignment at a time, and goto. What
// has no such form calls the helpers of support.go, or is refused.
package interpreter

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/traefik/yaegi/interp"

	"github.com/etl-run/etl/internal/lazy"
)

// Overrides replace functions of the library, by names such as "os.Exit".
type Overrides map[string]any

// Trace is where a running script is. It may lie in memory that outlives the process.
type Trace struct {
	// Line is that of the statement that any goroutine started last.
	Line *int32
	// Panic is the line at which a panic that is under way began, or 0.
	Panic *int32
}

// Program is a script that has been checked and lowered.
type Program struct {
	*lowering
	yaegi *interp.Interpreter
	trace Trace
}

// Compile checks source. Its errors start with name, line and column.
func Compile(name string, source []byte, overrides Overrides) (*Program, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, name, source, parser.SkipObjectResolution)
	if list := (scanner.ErrorList{}); errors.As(err, &list) {
		if strings.HasPrefix(list[0].Msg, "expected 'package'") {
			list[0].Msg += `; start the file with "package main"`
		}
		return nil, list[0]
	}
	lib := &library{
		wanted: map[string]bool{}, overrides: overrides, packages: map[string]*types.Package{},
		described: map[reflect.Type]types.Type{}, compiled: map[types.Type]reflect.Type{}, values: map[types.Object]reflect.Value{},
	}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			lib.wanted[selector.Sel.Name] = true
		}
	}
	l := newLowering(fset, lib)
	if err := l.guard(func() { l.refuseSyntax(file) }); err != nil {
		return nil, err
	}
	if l.pkg, err = (&types.Config{Importer: lib}).Check(file.Name.Name, fset, []*ast.File{file}, l.info); err != nil {
		return nil, err
	}
	if err := l.guard(func() { l.file(file) }); err != nil {
		return nil, err
	}
	return &Program{lowering: l}, nil
}

// Functions returns the names of the script's functions.
func (p *Program) Functions() (names []string) {
	for _, name := range p.pkg.Scope().Names() {
		if _, ok := p.pkg.Scope().Lookup(name).(*types.Func); ok {
			names = append(names, name)
		}
	}
	return names
}

// Start initialises the script's package. Like any call into the script, it may panic.
func (p *Program) Start(trace Trace) error {
	p.trace = trace
	p.exports["Line"] = reflect.ValueOf(trace.Line)
	p.exports["NewFrame"] = reflect.ValueOf(func() *frame { return &frame{trace: trace} })
	p.yaegi = interp.New(interp.Options{Stderr: (*unwinding)(p)})
	if err := p.load(); err != nil {
		return err
	}
	initialise, err := p.yaegi.Eval("script." + initFunction)
	if err == nil {
		initialise.Call(nil)
	}
	return err
}

func (p *Program) load() (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			at, message := p.origin(err.Error())
			err = fmt.Errorf("%s: the interpreter cannot run this; write it another way (%s)", p.fset.Position(at.pos), message)
		}
	}()
	if err := p.yaegi.Use(interp.Exports{"rt/rt": p.exports}); err != nil {
		return err
	}
	var text strings.Builder
	for _, line := range p.lines {
		text.WriteString(line.text + "\n")
	}
	_, err = p.yaegi.Eval(text.String())
	return err
}

// Function is one of a script's.
type Function struct {
	reflect.Value
	// Line is that of the statement that it started last, and at first its own.
	Line *int32
}

// Function returns one of Functions, once the program has started.
func (p *Program) Function(name string) (Function, error) {
	object := p.pkg.Scope().Lookup(name)
	value, err := p.yaegi.Eval("script." + p.name(object))
	return Function{Value: value, Line: p.markers[object]}, err
}

var loweredPosition = lazy.Regexp(`(\d+):\d+: `)

// origin finds the lowered line that a message of yaegi's is about.
func (p *Program) origin(message string) (line, string) {
	if match := loweredPosition().FindStringSubmatchIndex(message); match != nil {
		if n, _ := strconv.Atoi(message[match[2]:match[3]]); 1 <= n && n <= len(p.lines) {
			return p.lines[n-1], message[match[1]:]
		}
	}
	return p.lines[0], message
}

// unwinding takes yaegi's note of each function that a panic leaves. That tells
// the function but not the line, which the function's marker has.
type unwinding Program

func (u *unwinding) Write(note []byte) (int, error) {
	if at, _ := (*Program)(u).origin(string(note)); at.marker != nil {
		atomic.CompareAndSwapInt32(u.trace.Panic, 0, *at.marker)
	}
	return len(note), nil
}
