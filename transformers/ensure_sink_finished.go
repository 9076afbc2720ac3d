package transformers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/kafkaclient"
	"github.com/etl-run/etl/internal/rows"
)

var ensureSinkFinished = &datasource.Connector{
	Name:      "EnsureSinkConnectorFinished",
	Summary:   "Waits until a consumer group has committed every message that its topics held when the step began.",
	NewSource: func() datasource.Source { return &lagSource{} },
}

type lagSource struct {
	Group   string   `key:"group" required:"true" help:"The consumer group. That of a sink connector is connect-NAME."`
	Topics  []string `key:"kafkaTopic" help:"The topics to check. By default, all of the group's."`
	Prefix  string   `key:"propertyPrefix" default:"kafka.producer" help:"The client's settings are this, then .kafka., then the Java property."`
	Timeout int      `key:"timeoutSeconds" default:"300" help:"How long to wait before the step fails."`
}

func (s *lagSource) Open(ctx context.Context, env *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	options, err := kafkaclient.Options(env.Settings, strings.TrimSuffix(s.Prefix, ".")+".kafka.")
	if err != nil {
		return nil, err
	}
	admin, err := kadm.NewOptClient(options...)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	watch := &lagWatch{admin: admin, options: options, group: s.Group, topics: s.Topics}
	var reported string
	err = keepTrying(ctx, time.Duration(s.Timeout)*time.Second, func() (bool, error) {
		lag, err := watch.lag(ctx)
		if err != nil || lag == "" {
			return false, err
		}
		if lag != reported {
			env.Log.Info("waiting, because the group " + lag)
			reported = lag
		}
		return true, fmt.Errorf("after %d seconds, it %s; see to its consumer, or raise timeoutSeconds", s.Timeout, lag)
	})
	if err != nil {
		return nil, fmt.Errorf("consumer group %s: %w", s.Group, err)
	}
	return noResult(nil)
}

// lagWatch follows a group on its way to the offsets at which its topics ended at first.
// The ends of a topic that is still written to might never be reached.
type lagWatch struct {
	admin   *kadm.Client
	options []kgo.Opt
	group   string
	topics  []string
	ends    kadm.ListedOffsets
}

// lag says how the group is behind, or nothing.
func (w *lagWatch) lag(ctx context.Context) (string, error) {
	committed, err := w.admin.FetchOffsets(ctx, w.group)
	if err = cmp.Or(err, committed.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return "", err
	}
	if w.ends == nil {
		if err := w.findEnds(ctx, committed); err != nil || w.ends == nil {
			return "has no topic yet", err
		}
	}
	starts, err := w.admin.ListStartOffsets(ctx, w.topics...)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return "", err
	}
	var behind []string
	for _, topic := range w.topics {
		var count int64
		for partition, end := range w.ends[topic] {
			position := max(starts[topic][partition].Offset, committed[topic][partition].At)
			// One partition that is behind is reason enough to wait.
			if position < end.Offset && (count > 0 || behind != nil || !w.onlyMarkers(ctx, position, end)) {
				count += end.Offset - position
			}
		}
		if count > 0 {
			behind = append(behind, fmt.Sprintf("%d of %s", count, topic))
		}
	}
	if behind == nil {
		return "", nil
	}
	return "has messages left to commit: " + strings.Join(behind, ", "), nil
}

func (w *lagWatch) findEnds(ctx context.Context, committed kadm.OffsetResponses) error {
	described, err := w.admin.DescribeGroups(ctx, w.group)
	if err != nil {
		return err
	}
	if len(committed) == 0 && len(described[w.group].Members) == 0 {
		return errors.New("it has neither members nor committed offsets; check its name, and that its consumer runs")
	}
	if len(w.topics) == 0 {
		topics := slices.AppendSeq(described.AssignedPartitions().Topics(), maps.Keys(committed))
		if w.topics = slices.Compact(slices.Sorted(slices.Values(topics))); len(w.topics) == 0 {
			return nil
		}
	}
	if w.ends, err = w.admin.ListEndOffsets(ctx, w.topics...); err != nil {
		return err
	}
	w.ends.Each(func(end kadm.ListedOffset) {
		if end.Err != nil {
			err = fmt.Errorf("topic %s: %w", end.Topic, end.Err)
		}
	})
	return err
}

const (
	// longestTail is the most offsets that are read to see whether they hold a message.
	longestTail = 10_000
	tailTimeout = 5 * time.Second
)

// onlyMarkers reports whether nothing from position to end is for a consumer.
// A transaction ends in a marker, past which a sink connector never commits.
func (w *lagWatch) onlyMarkers(ctx context.Context, position int64, end kadm.ListedOffset) bool {
	if end.Offset-position > longestTail {
		return false
	}
	reader, err := kgo.NewClient(append(slices.Clip(w.options), kgo.KeepControlRecords(), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{end.Topic: {end.Partition: kgo.NewOffset().At(position)}}))...)
	if err != nil {
		return false
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(ctx, tailTimeout)
	defer cancel()
	for {
		fetches := reader.PollFetches(ctx)
		if fetches.Err() != nil { // A login that may not read the topic has to go by the offsets.
			return false
		}
		for record := range fetches.RecordsAll() {
			if record.Offset < end.Offset && !record.Attrs.IsControl() {
				return false
			} else if record.Offset >= end.Offset-1 {
				return true
			}
		}
	}
}
