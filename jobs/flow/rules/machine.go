// Package rules compiles the .tr language to closures, and runs them on events.
//
// For each event a step calls Reset, decodes the body with the Arena, calls
// AddInput, and then Run and Outputs, or Test or Evaluate. If the event fails
// later, as in encoding, the step calls Rollback.
package rules

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
)

// Host is what rules can reach outside their event.
type Host interface {
	// Query binds args to the ? of sql, and returns the rows as an array of objects made with arena.
	// Ctx ends at the rules' deadline. Args are good only during the call.
	Query(ctx context.Context, arena *value.Arena, sql string, args []*value.Value) (*value.Value, error)
	// Lookup returns the value under key, made with arena, or absent.
	Lookup(ctx context.Context, arena *value.Arena, key []byte) (*value.Value, error)
	// Logger takes what trace, debug, info, warn and error write.
	Logger() *slog.Logger
	// Now is the time of now(). Deadlines go by the real clock.
	Now() time.Time
}

// Options configure a Machine.
type Options struct {
	Host Host
	// Variables is the JSON object that Environment starts as, or nil. Its field "cache" is the first Environment.cache.
	Variables []byte
	// Timeout limits each Run, Evaluate and Test. Zero is no limit.
	Timeout time.Duration
	// CacheLimit is the most memory that Environment.cache takes, in bytes. Zero is 256 MiB.
	CacheLimit int
}

// memoryLimit is the most that one run may allocate.
const memoryLimit = 256 << 20

// Causes of an Error that a step may want to tell apart.
var (
	ErrTimeout   = errors.New("the rules ran past their timeout")
	ErrCacheFull = errors.New("the cache is full")
)

// Error is a failure of running rules. It quotes nothing of the event. Err may be the Host's, or the context's.
type Error struct {
	Pos parser.Pos
	Err error
}

func (e *Error) Error() string { return e.Pos.String() + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Machine holds the state on which programs and expressions run. One goroutine uses it.
type Machine struct {
	options Options
	arena   value.Arena
	cache   *value.Store
	// variables is what environment starts as, in an arena of its own.
	variables, environment *value.Value

	in      *value.Value
	inputs  []message
	group   *group // in the place of inputs
	outputs []message
	results []Output
	slots   []*value.Value
	stack   []*value.Value // operands of calls
	keys    []key
	kept    []byte            // where the keys and headers of outputs are carved from
	names   map[string]string // of topics, branches and headers

	// Of the current run:
	ctx      context.Context
	deadline time.Time // counted from the first loop or look-up, since nothing else takes long
	maxSize  int
	ticks    int
	repeats  bool // an output may hold the same parts many times
}

// NewMachine returns a machine without inputs.
func NewMachine(options Options) (*Machine, error) {
	if options.CacheLimit == 0 {
		options.CacheLimit = 256 << 20
	}
	if options.Variables == nil {
		options.Variables = []byte("{}")
	}
	arena := new(value.Arena)
	variables, err := arena.DecodeJSON(options.Variables)
	if err != nil {
		return nil, fmt.Errorf("environmentVariables: %w", err)
	}
	if variables.Kind() != value.Object {
		return nil, fmt.Errorf("environmentVariables: the JSON is %s, not an object", variables.Kind())
	}
	m := &Machine{options: options, cache: value.NewStore(), names: map[string]string{}, variables: arena.Editable(variables)}
	m.cache.Root().Set(cacheName, m.cacheRoot(m.cache.Arena().Clone(variables.Get(cacheName))))
	m.variables.Set(cacheName, nil)
	m.variables.Share()
	m.Reset()
	return m, nil
}

// Reset starts the next event. It keeps the last one's changes to the cache, and ends the life of all values.
func (m *Machine) Reset() {
	m.cache.Commit()
	m.arena.Reset()
	m.in, m.group, m.inputs, m.outputs, m.environment = nil, nil, m.inputs[:0], m.outputs[:0], m.variables
}

// Arena returns what to make the bodies of inputs with.
func (m *Machine) Arena() *value.Arena { return &m.arena }

// Rollback undoes the changes to the cache since Reset. A run that fails does so itself.
func (m *Machine) Rollback() { m.cache.Rollback() }

// SaveCache returns Environment.cache in a versioned form. Call it between events.
func (m *Machine) SaveCache() []byte { return m.cache.Snapshot() }

// RestoreCache sets Environment.cache to what SaveCache returned.
func (m *Machine) RestoreCache(saved []byte) error { return m.cache.Restore(saved) }

// Run runs p on the inputs, with no outputs and a fresh Environment. An error is an *Error.
func (m *Machine) Run(ctx context.Context, p *Program) (err error) {
	defer m.end(&err)
	m.begin(ctx)
	m.outputs, m.environment = m.outputs[:0], m.variables
	m.slots = append(m.slots[:0], make([]*value.Value, p.variables)...)
	p.run(m)
	if m.repeats || m.ticks > 0 {
		m.measureOutputs(&p.pos)
	}
	m.collectOutputs(&p.pos)
	return nil
}

// Evaluate returns the value of e, which lasts until Reset. An error is an *Error.
func (m *Machine) Evaluate(ctx context.Context, e *Expression) (v *value.Value, err error) {
	defer m.end(&err)
	m.begin(ctx)
	return e.evaluate(m), nil
}

// Test returns whether the condition e holds. A value that is not a boolean is an *Error.
func (m *Machine) Test(ctx context.Context, e *Expression) (holds bool, err error) {
	defer m.end(&err)
	m.begin(ctx)
	return truth(&e.pos, e.evaluate(m)), nil
}

func (m *Machine) begin(ctx context.Context) {
	m.ctx, m.deadline, m.ticks, m.repeats = ctx, time.Time{}, 0, false
	m.maxSize, m.stack = m.arena.Size()+memoryLimit, m.stack[:0]
}

// end recovers the panic by which compiled code fails, which spares each closure an error result.
func (m *Machine) end(err *error) {
	caught := recover()
	if caught == nil {
		return
	}
	failure, ok := caught.(*Error)
	if !ok {
		panic(caught)
	}
	m.Rollback()
	m.outputs, m.results, *err = m.outputs[:0], m.results[:0], failure
}

func failf(at *parser.Pos, format string, args ...any) { check(at, fmt.Errorf(format, args...)) }

func check(at *parser.Pos, err error) {
	if err != nil {
		panic(&Error{*at, err})
	}
}

var errMemory = fmt.Errorf("the rules need more than %d MiB for one event; look for a loop that does not end", memoryLimit>>20)

func (m *Machine) checkMemory(at *parser.Pos) {
	if m.arena.Size() > m.maxSize {
		check(at, errMemory)
	}
}

// tick counts a pass of a loop. Short loops never read the clock.
func (m *Machine) tick(at *parser.Pos) {
	m.checkMemory(at)
	if m.ticks++; m.ticks%16 == 0 {
		m.checkTime(at)
	}
}

func (m *Machine) checkTime(at *parser.Pos) {
	check(at, m.ctx.Err())
	switch {
	case m.options.Timeout == 0:
	case m.deadline.IsZero():
		m.deadline = time.Now().Add(m.options.Timeout)
	case time.Until(m.deadline) <= 0:
		failf(at, "%w of %s", ErrTimeout, m.options.Timeout)
	}
}

// ask calls the host within the deadline.
func (m *Machine) ask(at *parser.Pos, call func(context.Context) (*value.Value, error)) *value.Value {
	m.checkTime(at)
	ctx := m.ctx
	if !m.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, m.deadline)
		defer cancel()
	}
	v, err := call(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("%w of %s: %w", ErrTimeout, m.options.Timeout, err)
	}
	check(at, err)
	v.Share()
	return v
}
