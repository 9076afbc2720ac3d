package steps

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/rules"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

// aggregation gathers events by key, and runs its rules on a group when that fires.
type aggregation struct {
	*worker
	spec    *flowfile.Aggregation
	trigger *rules.Program
	groups  map[string]*group
	quiet   list.List // of *group, the longest without an event first
	size    int
}

type group struct {
	key    string
	events []event.Event
	size   int
	last   time.Time
	place  *list.Element
}

// eventSize is about what a gathered event takes besides its bytes.
const eventSize = 200

func newAggregation(ctx context.Context, env *datasource.Env, node *flowfile.Node, spec *flowfile.Aggregation) (stage.Stage, error) {
	p, err := compile(ctx, env, node, &spec.Rules, 1)
	if err != nil {
		return nil, err
	}
	trigger, triggerErr := p.compileRules(spec.Trigger)
	w, workerErr := p.newWorker()
	if err := errors.Join(triggerErr, workerErr); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return &aggregation{worker: w, spec: spec, trigger: trigger, groups: map[string]*group{}}, nil
}

// Process implements stage.Stage.
func (a *aggregation) Process(ctx context.Context, events []event.Event, out *stage.Output) error {
	now := time.Now()
	for i := range events {
		var due *group
		gather := func() (err error) {
			due, err = a.gather(ctx, events[i:i+1], now)
			return err
		}
		err := a.settle(ctx, gather(), events[i:i+1], out, gather)
		if err == nil && due != nil {
			err = a.fire(ctx, due, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather adds an event to its group, unless it fails, and returns the group if that is to fire now.
func (a *aggregation) gather(ctx context.Context, one []event.Event, now time.Time) (due *group, err error) {
	if a.size > maxState {
		return nil, fmt.Errorf("%w; let groups fire sooner, as with trigger.timeout", errStateFull)
	}
	if err := a.load(one); err != nil {
		return nil, err
	}
	text, _, err := a.key(ctx) // Events without a key are one group.
	if err != nil {
		return nil, err
	}
	key := string(text)
	var gathered []event.Event
	if g := a.groups[key]; g != nil {
		gathered = g.events
	}
	fires := a.spec.Count > 0 && len(gathered)+1 >= a.spec.Count
	if !fires && a.trigger != nil {
		a.offer(append(gathered, one[0]))
		if err := a.machine.Run(ctx, a.trigger); err != nil {
			return nil, err
		}
		fires = a.machine.Out().Bool()
	}
	if g := a.add(key, detached(one[0]), now); fires {
		return g, nil
	}
	return nil, nil
}

// detached copies an event, whose bytes would otherwise keep a whole batch in memory.
func detached(e event.Event) event.Event {
	headers := make([]event.Header, len(e.Headers))
	for i, header := range e.Headers {
		headers[i] = event.Header{Name: header.Name, Value: bytes.Clone(header.Value)}
	}
	e.Key, e.Body, e.Headers = bytes.Clone(e.Key), bytes.Clone(e.Body), headers
	return e
}

func (a *aggregation) add(key string, e event.Event, now time.Time) *group {
	g := a.groups[key]
	if g == nil {
		g = &group{key: key}
		a.groups[key], g.place = g, a.quiet.PushBack(g)
	}
	size := eventSize + len(key) + len(e.Key) + len(e.Body)
	for _, header := range e.Headers {
		size += len(header.Name) + len(header.Value)
	}
	g.events, g.size, g.last, a.size = append(g.events, e), g.size+size, now, a.size+size
	a.quiet.MoveToBack(g.place)
	return g
}

func (a *aggregation) loadGroup(events []event.Event) error {
	err := a.load(events)
	if err == nil {
		a.machine.Gather()
	}
	return err
}

// offer is loadGroup for the trigger, which runs for each event and mostly reads few of the others.
func (a *aggregation) offer(events []event.Event) {
	a.machine.Reset()
	a.machine.Offer(len(events), func(i int) (*value.Value, *event.Event, error) {
		envelope := events[i]
		body, err := a.decode(&envelope)
		return body, &envelope, err
	})
}

// fire runs the rules on a group and ends it. If they fail, each of its events is rejected.
func (a *aggregation) fire(ctx context.Context, g *group, out *stage.Output) error {
	try := func() error {
		if err := a.loadGroup(g.events); err != nil {
			return err
		}
		return a.run(ctx, &g.events[0], out)
	}
	if err := a.settle(ctx, try(), g.events, out, try); err != nil {
		return err
	}
	delete(a.groups, g.key)
	a.quiet.Remove(g.place)
	a.size -= g.size
	return nil
}

// Tick implements stage.Timed.
func (a *aggregation) Tick(ctx context.Context, now time.Time, ended bool, out *stage.Output) error {
	for a.quiet.Len() > 0 {
		g := a.quiet.Front().Value.(*group)
		if !ended && (a.spec.Idle == 0 || now.Sub(g.last) < a.spec.Idle) {
			break
		}
		if err := a.fire(ctx, g, out); err != nil {
			return err
		}
	}
	return nil
}

// Snapshot implements stage.Stateful.
func (a *aggregation) Snapshot() ([]byte, error) {
	var s state
	for place := a.quiet.Front(); place != nil; place = place.Next() {
		g := place.Value.(*group)
		stored := storedGroup{Key: g.key}
		for _, e := range g.events {
			stored.Events = append(stored.Events, storedEvent{
				Key: e.Key, HasKey: e.Key != nil, Body: e.Body, Headers: e.Headers, Topic: e.Topic, Target: e.Target, Partition: e.Partition, Offset: e.Offset,
			})
		}
		s.Groups = append(s.Groups, stored)
	}
	return a.snapshot(s)
}

// Restore implements stage.Stateful. Timeouts start again, as the events that came meanwhile are still to be read.
func (a *aggregation) Restore(encoded []byte) error {
	s, err := a.restore(encoded)
	for _, g := range s.Groups {
		for _, e := range g.Events {
			if e.HasKey && e.Key == nil {
				e.Key = []byte{}
			}
			a.add(g.Key, event.Event{Key: e.Key, Body: e.Body, Headers: e.Headers, Topic: e.Topic, Target: e.Target, Partition: e.Partition, Offset: e.Offset}, time.Now())
		}
	}
	return err
}
