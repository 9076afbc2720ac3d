package artemis

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/Azure/go-amqp"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

const (
	// Credit counts messages, so it starts low and follows their size, to keep
	// about creditBytes on their way. A Read renews it without waiting for a Commit.
	firstCredit, maxCredit, creditBytes = 8, 2048, 16 << 20
	readBytes                           = 4 << 20
	// The broker keeps in memory what is not yet accepted, so at either of these a checkpoint is asked for.
	checkpointMessages, checkpointBytes = 20000, 64 << 20
)

type source struct {
	*brokers
	queue string
	log   *slog.Logger
	// due wakes the goroutine that asks for checkpoints, and stop ends it.
	due  chan struct{}
	stop context.CancelFunc

	// These are Read's. Credit counts the messages that are asked for and not yet read.
	conn                      *amqp.Conn
	credit, largest           int
	sinceMessages, sinceBytes int

	mu       sync.Mutex
	receiver *amqp.Receiver
	// unsettled are the latest of the messages read, whose count is read.
	unsettled []*amqp.Message
	read      position
}

// position counts the messages that a source has returned.
type position int64

func (position) State() []byte { return nil }

// OpenSource attaches to the queue.
func (c *SourceConfig) OpenSource(ctx context.Context, env *datasource.Env, start event.Start) (event.Source, error) {
	brokers, err := c.open(env)
	if err != nil {
		return nil, err
	}
	s := &source{brokers: brokers, queue: c.Topic, log: env.Log, due: make(chan struct{}, 1)}
	if err := s.attach(ctx); err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case <-s.due:
				_ = start.Checkpoint(ctx) // The flow reports its own failure.
			case <-ctx.Done():
				return
			}
		}
	}()
	return s, nil
}

func (s *source) attach(ctx context.Context) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	limited, cancel := s.limit(ctx)
	defer cancel()
	var receiver *amqp.Receiver
	session, err := conn.NewSession(limited, nil)
	if err == nil {
		receiver, err = session.NewReceiver(limited, s.queue, &amqp.ReceiverOptions{
			Credit: -1, SourceCapabilities: anycast, RequestedSenderSettleMode: amqp.SenderSettleModeUnsettled.Ptr(),
		})
	}
	if err != nil {
		_ = conn.Close()
		return s.failed(ctx, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn, s.receiver, s.unsettled, s.credit = conn, receiver, nil, 0
	return nil
}

func (s *source) failed(ctx context.Context, err error) error {
	return s.classify(ctx, fmt.Errorf("read the queue %q: %w", s.queue, err))
}

func (s *source) Read(ctx context.Context) ([]event.Event, event.Position, error) {
	for {
		err := s.grant()
		var first *amqp.Message
		if err == nil {
			first, err = s.receiver.Receive(ctx, nil)
		}
		if err == nil {
			events, at := s.gather(first)
			return events, at, nil
		}
		err = s.failed(ctx, err)
		for attempt := 0; event.IsRetryable(err) && ctx.Err() == nil; attempt++ {
			s.log.Warn("no connection to the broker, which will deliver again what is not committed", "wait", s.wait(attempt), "error", err)
			_ = s.conn.Close()
			if err = s.pause(ctx, attempt); err == nil {
				err = s.attach(ctx)
			}
		}
		if err != nil {
			return nil, nil, err
		}
	}
}

func (s *source) grant() error {
	wanted := firstCredit
	if s.largest > 0 {
		wanted = min(max(creditBytes/s.largest, 1), maxCredit)
	}
	if s.credit > wanted/2 {
		return nil
	}
	more := wanted - s.credit
	s.credit = wanted
	return s.receiver.IssueCredit(uint32(more))
}

// gather returns first and the messages that have arrived behind it.
func (s *source) gather(first *amqp.Message) (events []event.Event, _ position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size := 0
	s.largest -= s.largest / 8 // One large message does not slow the source for good.
	for m := first; m != nil; m = s.receiver.Prefetched() {
		e := take(m)
		e.Topic, e.Offset = s.queue, int64(s.read)
		events, s.unsettled, s.read = append(events, e), append(s.unsettled, m), s.read+1
		s.largest = max(s.largest, len(e.Body), 1)
		if size += len(e.Body); size >= readBytes {
			break
		}
	}
	s.credit -= len(events)
	s.sinceMessages, s.sinceBytes = s.sinceMessages+len(events), s.sinceBytes+size
	if s.sinceMessages >= checkpointMessages || s.sinceBytes >= checkpointBytes {
		s.sinceMessages, s.sinceBytes = 0, 0
		select {
		case s.due <- struct{}{}:
		default:
		}
	}
	return events, s.read
}

// Commit accepts messages, which removes them from the queue.
func (s *source) Commit(ctx context.Context, upTo event.Position) error {
	s.mu.Lock()
	n := max(0, len(s.unsettled)-int(s.read-upTo.(position)))
	receiver, done := s.receiver, s.unsettled[:n]
	s.unsettled = s.unsettled[n:]
	s.mu.Unlock()
	defer clear(done)
	for i, m := range done {
		if err := receiver.AcceptMessage(ctx, m); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			// Only the connection that delivered a message can accept it. Read deals with the cause.
			s.log.Warn("the broker will deliver some messages again", "messages", n-i, "error", err)
			break
		}
	}
	return nil
}

func (*source) Lag() int64 { return -1 }

// Close detaches first: the broker's answer shows that it has seen all that was accepted.
func (s *source) Close() error {
	s.stop()
	ctx, cancel := s.limit(context.Background())
	defer cancel()
	_ = s.receiver.Close(ctx) // At worst, messages are delivered again.
	_ = s.conn.Close()
	return nil
}
