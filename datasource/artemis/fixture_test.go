package artemis

import (
	"context"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a new queue, and a plain client to look at it with.
type fixture struct {
	Connection
	t     testing.TB
	ctx   context.Context
	env   *datasource.Env
	queue string
	conn  *amqp.Conn
}

func setUp(t testing.TB) *fixture {
	broker := testserver.AMQP(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{
		t: t, ctx: ctx, queue: broker.Queue(), env: &datasource.Env{Dir: t.TempDir(), Log: slog.New(slog.DiscardHandler)},
		Connection: Connection{Brokers: []string{broker.Address}, User: broker.User, Password: secret.New(broker.Password), FirstBrokerFirst: true},
		conn:       must(amqp.Dial(ctx, "amqp://"+broker.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypePlain(broker.User, broker.Password)})),
	}
	t.Cleanup(func() { _ = f.conn.Close() })
	return f
}

func (f *fixture) needRabbitMQ() {
	if f.conn.Properties()["product"] != "RabbitMQ" {
		f.t.Skip("this needs the limits and addresses of the test broker")
	}
}

func (f *fixture) sink(config SinkConfig) event.Sink {
	config.Connection, config.Topic = f.Connection, f.queue
	s := must(config.OpenSink(f.ctx, f.env, nil))
	f.t.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fixture) source(checkpoint func(context.Context) error) event.Source {
	s := must((&SourceConfig{f.Connection, f.queue}).OpenSource(f.ctx, f.env, event.Start{Checkpoint: checkpoint}))
	f.t.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fixture) write(s event.Sink, events ...event.Event) {
	f.t.Helper()
	if failures, err := s.Write(f.ctx, events); err != nil || failures != nil {
		f.t.Fatal(failures, err)
	}
}

// read reads until it has n events.
func (f *fixture) read(s event.Source, n int) (all []event.Event, at event.Position) {
	f.t.Helper()
	for len(all) < n {
		events, position, err := s.Read(f.ctx)
		if err != nil {
			f.t.Fatalf("after %d events: %v", len(all), err)
		}
		all, at = append(all, events...), position
	}
	return all, at
}

func (f *fixture) commit(s event.Source, at event.Position) {
	f.t.Helper()
	if err := s.Commit(f.ctx, at); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) receive(queue string) *amqp.Message {
	receiver := must(must(f.conn.NewSession(f.ctx, nil)).NewReceiver(f.ctx, queue, &amqp.ReceiverOptions{SourceCapabilities: anycast}))
	return must(receiver.Receive(f.ctx, nil))
}

// numbered returns events whose bodies count from first.
func numbered(first, n int) []event.Event {
	events := make([]event.Event, n)
	for i := range events {
		events[i].Body = []byte(strconv.Itoa(first + i))
	}
	return events
}

func (f *fixture) wantNumbers(events []event.Event, first int) {
	f.t.Helper()
	for i, e := range events {
		if string(e.Body) != strconv.Itoa(first+i) {
			f.t.Fatalf("event %d is %s, want %d", i, e.Body, first+i)
		}
	}
}
