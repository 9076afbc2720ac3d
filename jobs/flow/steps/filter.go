package steps

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/format"
	"github.com/etl-run/etl/jobs/flow/rules"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// filter routes events by conditions.
type filter struct {
	env  *datasource.Env
	node *flowfile.Node
	spec *flowfile.Filter

	machine  *rules.Machine
	inputs   []format.Codec
	blocks   []*block
	fallback *block
	bodies   bodies

	// These are reused from event to event.
	envelope event.Event
	matched  []*block
	made     []routed
}

type block struct {
	flowfile.Block
	condition *rules.Expression
	log       [4]*rules.Expression
	output    format.Codec
	// keepsBytes says, for each input format, that the block's output is the same.
	keepsBytes []bool
}

func newFilter(env *datasource.Env, node *flowfile.Node, spec *flowfile.Filter) (*filter, error) {
	f := &filter{env: env, node: node, spec: spec}
	var err error
	f.machine, err = rules.NewMachine(rules.Options{Host: host{log: env.Log}})
	for _, input := range spec.Inputs {
		codec, codecErr := format.New(input)
		f.inputs, err = append(f.inputs, codec), errors.Join(err, codecErr)
	}
	for _, described := range append(slices.Clone(spec.Blocks), spec.Default) {
		b, blockErr := newBlock(described, spec.Inputs)
		f.blocks, err = append(f.blocks, b), errors.Join(err, blockErr)
	}
	f.blocks, f.fallback = f.blocks[:len(spec.Blocks)], f.blocks[len(spec.Blocks)]
	return f, err
}

func newBlock(spec flowfile.Block, inputs []flowfile.Format) (*block, error) {
	b := &block{Block: spec}
	var errs [6]error
	b.condition, errs[4] = compileExpression(spec.Condition)
	if spec.Output != nil {
		b.output, errs[5] = format.New(*spec.Output)
	}
	if spec.Log != nil {
		for i, code := range []flowfile.Code{spec.Log.Message, spec.Log.EventID, spec.Log.Input, spec.Log.Output} {
			b.log[i], errs[i] = compileExpression(code)
		}
	}
	for _, input := range inputs {
		b.keepsBytes = append(b.keepsBytes, spec.Output == nil || reflect.DeepEqual(*spec.Output, input))
	}
	return b, errors.Join(errs[:]...)
}

// Fork implements stage.Parallel.
func (f *filter) Fork() stage.Stage {
	fork, _ := newFilter(f.env, f.node, f.spec) // It succeeded for f.
	return fork
}

func (*filter) Close() error { return nil }

// Process implements stage.Stage.
func (f *filter) Process(ctx context.Context, events []event.Event, out *stage.Output) error {
	for i := range events {
		switch err := f.route(ctx, &events[i]); {
		case err == nil:
			deliver(f.made, out)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		default:
			out.Rejected = append(out.Rejected, stage.Rejection{Event: events[i], Err: err})
		}
	}
	return nil
}

// route evaluates first and delivers nothing, so that a decline or an error also cancels the earlier matches.
func (f *filter) route(ctx context.Context, e *event.Event) error {
	f.made = f.made[:0]
	body, input, err := f.load(e)
	if err == nil {
		err = f.match(ctx)
	}
	if err != nil {
		return err
	}
	for _, b := range f.matched {
		if b.Log != nil {
			if err := f.machine.Log(ctx, b.Log.Level, b.log[0], b.log[1], b.log[2], b.log[3]); err != nil {
				return err
			}
		}
		if b.Next == flowfile.Decline {
			continue
		}
		if b.keepsBytes[input] {
			f.made = append(f.made, routed{event: *e, next: b.Next})
			continue
		}
		f.made = append(f.made, routed{event: f.envelope, next: b.Next})
		if err := f.bodies.encode(b.output, body, &f.made[len(f.made)-1].event, e); err != nil {
			return fmt.Errorf("writing the body as %s: %w", b.Output.Type, err)
		}
	}
	return nil
}

// load decodes e in the first format that takes it, and returns which that was.
func (f *filter) load(e *event.Event) (body *value.Value, input int, err error) {
	for i, codec := range f.inputs {
		f.machine.Reset()
		f.envelope = *e
		body, decodeErr := codec.Decode(f.machine.Arena(), &f.envelope)
		if decodeErr == nil {
			f.machine.AddInput(body, &f.envelope)
			return body, i, nil
		}
		err = errors.Join(err, fmt.Errorf("reading the body as %s: %w", f.spec.Inputs[i].Type, decodeErr))
	}
	return nil, 0, err
}

func (f *filter) match(ctx context.Context) error {
	f.matched = f.matched[:0]
	for _, b := range f.blocks {
		holds, err := f.holds(ctx, b)
		switch {
		case err != nil:
			return err
		case !holds:
		case b.Next == flowfile.Decline:
			f.matched = append(f.matched[:0], b)
			return nil
		default:
			if f.matched = append(f.matched, b); !f.spec.All {
				return nil
			}
		}
	}
	if len(f.matched) > 0 {
		return nil
	}
	holds, err := f.holds(ctx, f.fallback)
	if holds {
		f.matched = append(f.matched, f.fallback)
	}
	return err
}

func (f *filter) holds(ctx context.Context, b *block) (bool, error) {
	if b.condition == nil {
		return true, nil
	}
	return f.machine.Test(ctx, b.condition)
}
