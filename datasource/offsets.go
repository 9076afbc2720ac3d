package datasource

import (
	"context"
	"encoding/json"
	"errors"
	"time"
)

// LogSource is a Source that reads a log by offsets: Env.Offsets if that is set, and else all of it.
type LogSource interface {
	// Bounds returns where each partition starts, and up to where it can be read now.
	Bounds(ctx context.Context, env *Env) (starts, ends Offsets, err error)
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
}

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
