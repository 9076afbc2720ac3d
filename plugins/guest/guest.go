// Package guest is the process that runs one script. It has one way to fail:
// it says why on descriptor 2 and dies, as the Go runtime would have it.
package guest

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/rpc"
	"os"
	"reflect"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/etl-run/etl/plugins"
	"github.com/etl-run/etl/plugins/interpreter"
	"github.com/etl-run/etl/plugins/wire"
)

// maxStack is room for calls some 50,000 deep.
const maxStack = 64 << 20

var lastWords = os.Stderr

// die ends the process. Its parent adds the script's file and line.
func die(format string, args ...any) {
	fmt.Fprintf(lastWords, "fatal error: "+format, args...)
	os.Exit(1)
}

// check fails the step, unless the script recovers.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// failure is a panic that a method of the API has raised.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// Main runs the script and exits if this process was started for that. Otherwise it does nothing.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != wire.Command {
		return
	}
	run()
	os.Exit(0)
}

func dieOfPanic() {
	switch cause := recover().(type) {
	case nil:
	case failure:
		die("%v", cause)
	default:
		die("panic: %v", cause)
	}
}

func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "etl")
}

// lifeline ends the process, and any that it has started, when etl's end of it closes.
type lifeline struct{ io.Reader }

func (l lifeline) Read(p []byte) (int, error) {
	n, err := l.Reader.Read(p)
	if err != nil {
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}
	return n, err
}

func run() {
	defer dieOfPanic()
	os.Stderr = os.Stdout
	log.SetOutput(os.Stdout)
	log.SetFlags(0)
	debug.SetMaxStack(maxStack)
	page, err := wire.MapPage(inherited(wire.PageFD))
	check(err)
	s := &step{page: page, variables: map[string]string{}, host: rpc.NewClient(struct {
		io.Reader
		io.WriteCloser
	}{lifeline{inherited(wire.AnswersFD)}, inherited(wire.CallsFD)})}
	s.step = s
	s.call("Task", true, &s.task)
	time.Local, err = time.LoadLocation(s.task.Zone)
	check(err)
	s.output = newOutput(inherited(wire.RowsFD), s.task.Declared)
	s.input = s.cursor(wire.Cursor{ID: wire.InputCursor, Schema: s.task.Input})
	go limitMemory(s.task.MemoryMB)

	if s.task.Confined {
		s.confine()
	}
	function := s.load()
	if s.task.Role == wire.Function {
		s.serve(function)
	} else {
		s.transform(function)
	}
}

var overrides = interpreter.Overrides{
	"os.Exit":     func(code int) { die("the script called os.Exit(%d); to end it, return", code) },
	"log.Fatal":   func(args ...any) { die("%s", fmt.Sprint(args...)) },
	"log.Fatalf":  func(format string, args ...any) { die("%s", fmt.Sprintf(format, args...)) },
	"log.Fatalln": func(args ...any) { die("%s", fmt.Sprintln(args...)) },
	// A timestamp column holds microseconds, and refuses to round.
	"time.Now": func() time.Time {
		now := time.Now()
		return now.Add(-time.Duration(now.Nanosecond()) % time.Microsecond)
	},
}

func (s *step) load() interpreter.Function {
	program, err := interpreter.Compile(s.task.File, s.task.Text, overrides)
	if err != nil && s.task.Confined {
		die("%v; in a test or a preview, a script has no type by which to reach the network or start a process, such as http.Transport", err)
	}
	check(err)
	names := program.Functions()
	i := slices.Index(names, s.task.Function)
	if i < 0 {
		i = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, s.task.Function) })
	}
	if i < 0 {
		die("there is no function %s; add it, or set methodName to one of: %s", s.task.Function, strings.Join(names, ", "))
	}
	s.task.Function = names[i]
	check(program.Start(interpreter.Trace{Line: s.page.Line, Panic: s.page.Panic}))
	function, err := program.Function(names[i])
	check(err)
	*s.page.Line = *function.Line
	return function
}

var (
	stepType  = reflect.TypeFor[plugins.Step]()
	errorType = reflect.TypeFor[error]()
)

func (s *step) transform(function interpreter.Function) {
	t := function.Type()
	if t.NumIn() != 1 || t.In(0) != stepType || t.NumOut() > 1 || t.NumOut() == 1 && t.Out(0) != errorType {
		die("the function has to be func %s(step plugins.Step) error", s.task.Function)
	}
	s.invoke(function, []reflect.Value{reflect.ValueOf(s)})
	s.returned.Store(true)
	awaitGoroutines()
	if s.task.Role == wire.Target && s.input.Next() {
		check(errors.New("the script returned before it had read all rows of step.Input(); to leave some out, call its Close"))
	}
	outcome := s.output.finish()
	s.mu.Lock()
	outcome.UsedSQL, outcome.Variables = s.usedSQL, s.variables
	s.call("Done", outcome, nil)
}

// invoke calls function. An error that it returns is placed at the return statement.
func (s *step) invoke(function interpreter.Function, args []reflect.Value) []reflect.Value {
	results := function.Call(args)
	*s.page.Line = *function.Line
	if last := len(results) - 1; last >= 0 && function.Type().Out(last) == errorType && !results[last].IsNil() {
		*s.page.Panic = *function.Line
		die("%v", results[last].Interface())
	}
	return results
}

func limitMemory(megabytes int) {
	limit := uint64(megabytes) << 20
	debug.SetMemoryLimit(int64(limit))
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for range time.Tick(50 * time.Millisecond) {
		if metrics.Read(live); live[0].Value.Uint64() > limit {
			die("the script holds over %d MB; emit rows as they come, or raise scriptMemoryMB", megabytes)
		}
	}
}
