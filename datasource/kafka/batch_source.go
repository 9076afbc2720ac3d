package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

type batchSource struct{ readKeys }

type readKeys struct {
	connectionKey
	Topics         []string `key:"topics" required:"true" help:"The topics to read."`
	SchemaDDL      string   `key:"schemaDDL" uniform:"true" help:"The fields to take from each message, as in: orderId bigint, total decimal(12,2). The field orderId becomes the column order_id."`
	MessageColumns []string `key:"topicMessageColumns" uniform:"true" help:"Parts of the message to add as text columns: key, value, topic, partition, offset, timestamp, timestampType."`
	Format         string   `key:"format" inert:"true" oneof:"json" help:"Messages are JSON."`
	GroupID        string   `key:"groupId" inert:"true" help:"A job joins no group: the run log and the receipts keep its offsets."`
}

// Validate implements datasource.Validator.
func (s *readKeys) Validate(datasource.WriteMode) error {
	_, err := s.newDecoder(time.UTC)
	return err
}

// Shape implements datasource.Shaper.
func (s *readKeys) Shape() rows.Schema {
	if d, err := s.newDecoder(time.UTC); err == nil {
		return d.schema
	}
	return nil
}

// withReader keeps the reader for the next call, which a micro-batch soon makes.
func (s *batchSource) withReader(env *datasource.Env, use func(*reader) error) error {
	key := strings.Join(append([]string{"kafka", s.ConnectionName}, s.Topics...), " ")
	kept, ok := env.Idle.Take(key).(*reader)
	if !ok {
		properties, err := s.properties(env, "consumer")
		if err != nil {
			return err
		}
		if kept, err = newReader(properties, s.Topics, env.Log); err != nil {
			return err
		}
		kept.Patience = max(kept.Patience, time.Millisecond)
	}
	return errors.Join(use(kept), env.Idle.Put(key, kept))
}

// Bounds implements datasource.LogSource.
func (s *batchSource) Bounds(ctx context.Context, env *datasource.Env) (all datasource.OffsetRange, err error) {
	err = s.withReader(env, func(r *reader) (err error) {
		all, err = r.bounds(ctx)
		return err
	})
	return all, err
}

// Open implements datasource.Source.
func (s *batchSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	d, err := s.newDecoder(env.Zone)
	if err != nil {
		return nil, err
	}
	stretch := env.Offsets
	if stretch == nil {
		stretch = &datasource.OffsetRange{}
		if *stretch, err = s.Bounds(ctx, env); err != nil {
			return nil, err
		}
	}
	own := datasource.OffsetRange{From: stretch.From.Advanced(nil), To: datasource.Offsets{}, IDs: stretch.IDs}
	for _, topic := range s.Topics {
		if own.To[topic] = stretch.To[topic]; own.To[topic] == nil {
			env.Log.Info("the run's offsets do not include this topic", "topic", topic)
		}
	}
	return rows.Generate(ctx, d.schema, func(ctx context.Context, emit rows.Emit) error {
		err := s.withReader(env, func(r *reader) error {
			return r.read(ctx, own, datasource.ForgetOffsets, func(record *kgo.Record) error { return d.add(record, emit) })
		})
		if errors.Is(err, errGone) {
			return fmt.Errorf("%w; to go on without them, run the job once with --from earliest --to latest", err)
		} else if err != nil {
			return err
		}
		return d.flush(emit)
	}, nil), nil
}

type streamSource struct {
	batchSource
	Interval  interval `key:"interval" default:"1" help:"The time from one micro-batch to the next: seconds, or a duration such as 200ms."`
	MaxEvents int      `key:"maxEvents" default:"500000" help:"The most messages in one micro-batch. While more are waiting, the next starts at once."`
}

// Validate implements datasource.Validator.
func (s *streamSource) Validate(mode datasource.WriteMode) error {
	if s.MaxEvents < 1 {
		return errors.New("maxEvents has to be at least 1")
	}
	return s.batchSource.Validate(mode)
}

// Pace implements datasource.StreamSource.
func (s *streamSource) Pace() (time.Duration, int64) { return s.Interval.Duration, int64(s.MaxEvents) }

type interval struct{ time.Duration }

// UnmarshalText takes a bare number as seconds.
func (i *interval) UnmarshalText(text []byte) (err error) {
	unit := ""
	if _, err := strconv.ParseFloat(string(text), 64); err == nil {
		unit = "s"
	}
	if i.Duration, err = time.ParseDuration(string(text) + unit); err != nil || i.Duration < time.Millisecond {
		return fmt.Errorf("%q is not a time of at least 1ms; write seconds, or a duration such as 200ms or 5m", text)
	}
	return nil
}
