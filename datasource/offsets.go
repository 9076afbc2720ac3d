package datasource

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// LogSource is a Source that reads a log by offsets: Env.Offsets if that is set, and else all of it.
type LogSource interface {
	// Bounds returns the range from where each partition starts up to where it can be read now.
	Bounds(ctx context.Context, env *Env) (OffsetRange, error)
}

// StreamSource is a LogSource whose step, with those after it, is repeated until the job is stopped.
type StreamSource interface {
	LogSource
	// Pace returns the time from one micro-batch to the next, and the most messages in one.
	Pace() (interval time.Duration, messages int64)
}

// OffsetRange is the messages from From up to, and not including, To.
type OffsetRange struct {
	From Offsets `json:"from"`
	To   Offsets `json:"to"`
	// IDs say which topics of those names the offsets are in.
	IDs TopicIDs `json:"ids,omitempty"`
}

// Replaced returns a topic that has been made anew since r was cut, given the IDs now. The new one
// may have grown past r's offsets, so no read would fail. Offsets that are all 0 fit any topic.
func (r OffsetRange) Replaced(now TopicIDs) (topic string, found bool) {
	for _, topic := range slices.Sorted(maps.Keys(r.To)) {
		if r.IDs.Differs(topic, now[topic]) && (Offsets{topic: r.To[topic]}).Beyond(nil) > 0 {
			return topic, true
		}
	}
	return "", false
}

// TopicIDs tell a topic from an earlier one of its name. Brokers before Kafka 2.8 give none.
type TopicIDs map[string]string

// Differs reports whether id and the topic's own are both known, and not the same.
func (t TopicIDs) Differs(topic, id string) bool { return t[topic] != "" && id != "" && t[topic] != id }

// With returns the IDs of both, and newer's where they differ.
func (t TopicIDs) With(newer TopicIDs) TopicIDs {
	merged := TopicIDs{}
	maps.Copy(merged, t)
	maps.Copy(merged, newer)
	return merged
}

// MadeAnew is the error for offsets in a topic that has been replaced.
func MadeAnew(topic, wayOut string) error {
	return fmt.Errorf("the topic %q has been deleted and made anew, so the offsets of the old one no longer apply; %s", topic, wayOut)
}

// ForgetOffsets is a job's way out of MadeAnew.
const ForgetOffsets = "run etl forget, after which the job starts over in all its topics, at defaultStart or --from"

// Offsets are places in a log, by topic and partition: each is that of the next message to read.
type Offsets map[string]map[int32]int64

// ParseOffsets reads what String writes.
func ParseOffsets(text string) (Offsets, error) {
	var offsets Offsets
	if text == "earliest" {
		return offsets, nil
	}
	valid := json.Unmarshal([]byte(text), &offsets) == nil && len(offsets) > 0
	for _, partitions := range offsets {
		for partition, offset := range partitions {
			valid = valid && partition >= 0 && offset >= 0
		}
	}
	if !valid {
		return nil, errors.New(`write earliest, or offsets by topic and partition, as in {"orders":{"0":42,"1":7}}`)
	}
	return offsets, nil
}

// String writes JSON, or "earliest" where there are none.
func (o Offsets) String() string {
	if len(o) == 0 {
		return "earliest"
	}
	text, _ := json.Marshal(o) // Numbers always marshal.
	return string(text)
}

// Set stores one offset.
func (o Offsets) Set(topic string, partition int32, offset int64) {
	if o[topic] == nil {
		o[topic] = map[int32]int64{}
	}
	o[topic][partition] = offset
}

// Advanced returns the partitions of both, each at the later of its offsets.
func (o Offsets) Advanced(to Offsets) Offsets {
	merged := Offsets{}
	for _, offsets := range []Offsets{o, to} {
		for topic, partitions := range offsets {
			for partition, offset := range partitions {
				merged.Set(topic, partition, max(offset, merged[topic][partition]))
			}
		}
	}
	return merged
}

// Beyond counts the offsets by which o is ahead of other.
func (o Offsets) Beyond(other Offsets) (count int64) {
	for topic, partitions := range o {
		for partition, offset := range partitions {
			count += max(0, offset-other[topic][partition])
		}
	}
	return count
}
