package artemis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/Azure/go-amqp"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

const (
	maxUnconfirmed = 2048
	maxLinks       = 250
	maxAddress     = 1024
)

var (
	errWrongAddress = errors.New("the address is wrong")
	errNotTaken     = event.Retryable(errors.New("the broker did not take the message; the queue may be full or gone"))
)

type sink struct {
	*brokers
	config *SinkConfig
	// conn is nil after an outage.
	conn    *amqp.Conn
	session *amqp.Session
	links   map[string]*amqp.Sender
	// window is how many messages may be unconfirmed. After trouble it grows back
	// from one, so that each try at a full queue does not repeat the messages behind it.
	window int
}

// OpenSink connects. An address is attached when it is first written to, so that Artemis creates none that is not used.
func (c *SinkConfig) OpenSink(ctx context.Context, env *datasource.Env, _ []byte) (event.Sink, error) {
	brokers, err := c.open(env)
	if err != nil {
		return nil, err
	}
	s := &sink{brokers: brokers, config: c, links: map[string]*amqp.Sender{}, window: maxUnconfirmed}
	if s.conn, err = s.dial(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sink) reconnect(ctx context.Context) (err error) {
	for attempt := 0; ; attempt++ {
		if s.conn, err = s.dial(ctx); !event.IsRetryable(err) || attempt == s.ReconnectAttempts {
			return err
		}
		if err := s.pause(ctx, attempt); err != nil {
			return err
		}
	}
}

func (s *sink) Write(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	if s.conn == nil {
		if err := s.reconnect(ctx); err != nil {
			return nil, err
		}
	}
	w := write{sink: s, wrong: map[string]error{}}
	err := s.classify(ctx, w.all(ctx, events))
	if !event.IsRetryable(err) {
		return w.failures, err
	}
	_ = s.Close()
	s.window = 1
	// Later events may have been accepted, but are sent again so that they follow the one that was not.
	for i := w.settled; i < len(events); i++ {
		w.failures = append(w.failures, event.Failure{Index: i, Err: err})
	}
	return w.failures, nil
}

func (s *sink) Close() error {
	if s.conn != nil {
		_ = s.conn.Close() // All that was written has been accepted.
	}
	s.conn, s.session = nil, nil
	clear(s.links)
	return nil
}

// write is the state of one Write.
type write struct {
	*sink
	// wrong has the addresses that the broker refused.
	wrong map[string]error
	// The first settled events are stored or among the failures, and unconfirmed are those that follow.
	settled     int
	failures    []event.Failure
	unconfirmed []delivery
	bytes       int
}

// delivery is a message on its way, or the fault for which it was not sent.
type delivery struct {
	address string
	receipt amqp.SendReceipt
	bytes   int
	fault   error
}

func (w *write) all(ctx context.Context, events []event.Event) error {
	for i := range events {
		sent, err := w.send(ctx, &events[i])
		if err != nil {
			return cmp.Or(w.drain(ctx), err) // What the broker has accepted is not sent again.
		}
		w.unconfirmed, w.bytes = append(w.unconfirmed, sent), w.bytes+sent.bytes
		for len(w.unconfirmed) > 0 && (w.isFull() || i == len(events)-1) {
			if err := w.confirm(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *write) isFull() bool {
	maxBytes := w.config.ConfirmationWindowSize
	return w.config.BlockOnSend || len(w.unconfirmed) >= w.window || maxBytes > 0 && w.bytes >= maxBytes
}

func (w *write) drain(ctx context.Context) (err error) {
	for err == nil && len(w.unconfirmed) > 0 {
		err = w.confirm(ctx)
	}
	return err
}

func (w *write) send(ctx context.Context, e *event.Event) (delivery, error) {
	d := delivery{address: cmp.Or(e.Target, w.config.Topic), bytes: len(e.Body)}
	sender, err := w.sender(ctx, d.address)
	if errors.Is(err, errWrongAddress) {
		if w.config.DeadLetterTopic == "" {
			return d, fmt.Errorf("%w; create it, or set deadLetterTopic", err)
		}
		e = &event.Event{Body: e.Body, Headers: append(slices.Clip(e.Headers), event.Header{Name: "error.message", Value: []byte(err.Error())})}
		d.address = w.config.DeadLetterTopic
		sender, err = w.sender(ctx, d.address)
	}
	if err != nil {
		return d, err
	}
	var message *amqp.Message
	if message, d.fault = w.config.message(e, time.Now()); d.fault != nil {
		return d, nil
	}
	limited, cancel := w.limit(ctx)
	defer cancel()
	d.receipt, err = sender.SendWithReceipt(limited, message, nil)
	// Bare, this error is the library's own check, and the link is still good.
	if own, ok := err.(*amqp.Error); ok && own.Condition == amqp.ErrCondMessageSizeExceeded { //nolint:errorlint // See above.
		d.fault, err = fmt.Errorf("the message is larger than the %d bytes that the broker takes", sender.MaxMessageSize()), nil
	}
	return d, d.wrap(err)
}

func (d *delivery) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("send to %q: %w", d.address, err)
}

// confirm waits for the outcome of the oldest delivery.
func (w *write) confirm(ctx context.Context) error {
	d := &w.unconfirmed[0]
	if d.fault != nil {
		w.failures = append(w.failures, event.Failure{Index: w.settled, Err: d.wrap(d.fault)})
	} else if err := w.outcome(ctx, d); err != nil {
		return d.wrap(err)
	}
	w.unconfirmed, w.bytes, w.settled = w.unconfirmed[1:], w.bytes-d.bytes, w.settled+1
	w.window = min(w.window+1, maxUnconfirmed)
	return nil
}

func (w *write) outcome(ctx context.Context, d *delivery) error {
	limited, cancel := w.limit(ctx)
	defer cancel()
	state, err := d.receipt.Wait(limited)
	switch state := state.(type) {
	case *amqp.StateAccepted:
		return nil
	case *amqp.StateRejected:
		if state.Error != nil {
			return state.Error
		}
	}
	return cmp.Or(err, errNotTaken)
}

func (w *write) sender(ctx context.Context, address string) (*amqp.Sender, error) {
	if sender, err := w.links[address], w.wrong[address]; sender != nil || err != nil {
		return sender, err
	} else if len(address) > maxAddress || !utf8.ValidString(address) {
		return nil, fmt.Errorf("send to %.80q: %w: it has to be UTF-8, of at most %d bytes", address, errWrongAddress, maxAddress)
	}
	// Attaching may end the session, and with it the news of what is on its way.
	if err := w.drain(ctx); err != nil {
		return nil, err
	}
	sender, err := w.attach(ctx, address)
	if cause := condition(err); cause == amqp.ErrCondNotFound || cause == amqp.ErrCondInvalidField {
		w.wrong[address] = fmt.Errorf("send to %q: %w: %w", address, errWrongAddress, err)
		return nil, w.wrong[address]
	} else if err != nil {
		return nil, fmt.Errorf("send to %q: %w", address, err)
	}
	return sender, nil
}

func (s *sink) attach(ctx context.Context, address string) (_ *amqp.Sender, err error) {
	ctx, cancel := s.limit(ctx)
	defer cancel()
	endSession := func() {
		_ = s.session.Close(ctx) // A lost connection shows at the next use.
		s.session = nil
		clear(s.links)
	}
	if len(s.links) >= maxLinks {
		endSession()
	}
	if s.session == nil {
		if s.session, err = s.conn.NewSession(ctx, nil); err != nil {
			return nil, err
		}
	}
	sender, err := s.session.NewSender(ctx, address, &amqp.SenderOptions{TargetCapabilities: anycast, SettlementMode: amqp.SenderSettleModeUnsettled.Ptr()})
	if err != nil {
		endSession() // Some brokers end it when they refuse a link.
		return nil, err
	}
	s.links[address] = sender
	return sender, nil
}
