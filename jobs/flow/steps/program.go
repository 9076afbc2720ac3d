package steps

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/format"
	"github.com/etl-run/etl/jobs/flow/lookup"
	"github.com/etl-run/etl/jobs/flow/rules"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// host is what rules reach outside their event. The flow file's checks keep them from a nil Database.
type host struct {
	lookup.Database
	log *slog.Logger
}

func (h host) Logger() *slog.Logger { return h.log }
func (host) Now() time.Time         { return time.Now() }

// program is the compiled rules of a dsl or aggregation step, which its workers share.
type program struct {
	*flowfile.Rules
	host     host
	branches []string // the names of the node's Next
	main     *rules.Program
	// At most one of these gives the key.
	keyRules      *rules.Program
	keyExpression *rules.Expression
	usesCache     bool
}

func compile(ctx context.Context, env *datasource.Env, node *flowfile.Node, spec *flowfile.Rules, users int) (p *program, err error) {
	p = &program{Rules: spec, host: host{log: env.Log}}
	for _, next := range node.Next {
		p.branches = append(p.branches, next.Name)
	}
	if p.main, err = p.compileRules(spec.Program); err != nil {
		return nil, err
	}
	if spec.KeyIsProgram {
		p.keyRules, err = p.compileRules(spec.Key)
	} else if p.keyExpression, err = compileExpression(spec.Key); p.keyExpression != nil {
		p.usesCache = p.usesCache || p.keyExpression.Uses.Cache
	}
	if err == nil && spec.Database != nil {
		p.host.Database, err = lookup.Open(ctx, env, spec.Database, users)
	}
	return p, err
}

// compileRules returns nil for no code.
func (p *program) compileRules(code flowfile.Code) (*rules.Program, error) {
	if code.IsZero() {
		return nil, nil
	}
	compiled, err := rules.CompileProgram(code.Text, code.Pos)
	p.usesCache = p.usesCache || err == nil && compiled.Uses.Cache
	return compiled, err
}

// compileExpression returns nil for no code.
func compileExpression(code flowfile.Code) (*rules.Expression, error) {
	if code.IsZero() {
		return nil, nil
	}
	return rules.CompileExpression(code.Text, code.Pos)
}

func (p *program) Close() error {
	if p.host.Database == nil {
		return nil
	}
	return p.host.Close()
}

// worker runs a program on one goroutine.
type worker struct {
	*program
	machine       *rules.Machine
	input, output format.Codec
	bodies        bodies
	// envelopes are the inputs as decoding has left them, and made is what the last run made.
	envelopes []event.Event
	made      []routed
}

// routed is an event with the index of the node that it goes to, or everyBranch.
type routed struct {
	event event.Event
	next  int
}

const everyBranch = -1

func (p *program) newWorker() (*worker, error) {
	machine, machineErr := rules.NewMachine(rules.Options{Host: p.host, Variables: p.Variables, Timeout: p.Timeout})
	input, inputErr := format.New(p.Input)
	output, outputErr := format.New(p.Output)
	return &worker{program: p, machine: machine, input: input, output: output}, errors.Join(machineErr, inputErr, outputErr)
}

// load makes events the inputs of the next run.
func (w *worker) load(events []event.Event) error {
	w.machine.Reset()
	w.envelopes = append(w.envelopes[:0], events...)
	for i := range w.envelopes {
		body, err := w.decode(&w.envelopes[i])
		if err != nil {
			return err
		}
		w.machine.AddInput(body, &w.envelopes[i])
	}
	return nil
}

func (w *worker) decode(e *event.Event) (*value.Value, error) {
	body, err := w.input.Decode(w.machine.Arena(), e)
	if err != nil {
		return nil, fmt.Errorf("reading the body as %s: %w", w.Input.Type, err)
	}
	return body, nil
}

// key returns the key of the loaded event, which lasts until the next load, and whether it has one.
func (w *worker) key(ctx context.Context) (key []byte, found bool, err error) {
	var v *value.Value
	switch {
	case w.keyRules != nil:
		err = w.machine.Run(ctx, w.keyRules)
		v = w.machine.Out()
	case w.keyExpression != nil:
		v, err = w.machine.Evaluate(ctx, w.keyExpression)
	default:
		return w.envelopes[0].Key, w.envelopes[0].Key != nil, nil
	}
	if err != nil || v.IsEmpty() {
		return nil, false, err
	}
	key, err = w.machine.Arena().Text(v)
	return key, err == nil, err
}

// run adds what the rules make of the loaded events to out; nothing if it fails. First is the first of them, as it came in.
func (w *worker) run(ctx context.Context, first *event.Event, out *stage.Output) error {
	if w.main == nil {
		return nil
	}
	if err := w.machine.Run(ctx, w.main); err != nil {
		return err
	}
	w.made = w.made[:0]
	for _, output := range w.machine.Outputs() {
		next := everyBranch
		if output.Branch != "" {
			if next = slices.Index(w.branches, output.Branch); next < 0 {
				return fmt.Errorf("OUTPUT.branch is %.60q, and the step's destinations are %q", output.Branch, w.branches)
			}
		}
		w.made = append(w.made, routed{next: next, event: event.Event{
			Key: output.Key, Headers: output.Headers, Topic: output.SourceTopic, Target: output.TargetTopic,
			Partition: first.Partition, Offset: first.Offset,
		}})
		if err := w.bodies.encode(w.output, output.Body, &w.made[len(w.made)-1].event, first); err != nil {
			return fmt.Errorf("writing the body as %s: %w", w.Output.Type, err)
		}
	}
	for i := 0; w.LogResults && i < len(w.made); i++ {
		w.host.log.Info("result of the rules", "topic", first.Topic, "offset", first.Offset, "body", string(w.made[i].event.Body))
	}
	deliver(w.made, out)
	return nil
}

func deliver(made []routed, out *stage.Output) {
	for i := range made {
		for next := range out.Next {
			if made[i].next == next || made[i].next == everyBranch {
				out.Next[next] = append(out.Next[next], made[i].event)
			}
		}
	}
}

// The wait before events whose look-up met an outage are tried again.
const (
	firstWait   = 100 * time.Millisecond
	longestWait = 10 * time.Second
)

// settle deals with the failure err of try: it waits out an outage, rejects
// events for a fault of theirs, and returns what has to stop the flow.
func (w *worker) settle(ctx context.Context, err error, events []event.Event, out *stage.Output, try func() error) error {
	for wait := firstWait; err != nil; err, wait = try(), min(2*wait, longestWait) {
		w.machine.Rollback()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, lookup.ErrUnusable), errors.Is(err, rules.ErrCacheFull), errors.Is(err, errStateFull):
			return err
		case !event.IsRetryable(err):
			for _, e := range events {
				out.Rejected = append(out.Rejected, stage.Rejection{Event: e, Err: err})
			}
			return nil
		}
		w.host.log.Warn("the step's database is unavailable, so the flow waits", "retryIn", wait, "error", err)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
