package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

type partition struct {
	topic  string
	number int32
}

func eachPartition(byTopic map[string][]int32) iter.Seq[partition] {
	return func(yield func(partition) bool) {
		for topic, numbers := range byTopic {
			for _, number := range numbers {
				if !yield(partition{topic, number}) {
					return
				}
			}
		}
	}
}

// claim is a partition from one assignment to its end. One that comes back is
// another claim, so what was read under the first can never be committed.
type claim struct {
	partition
	// next is what follows all that Read has returned. It is -1 until the claim is placed.
	next           kgo.EpochOffset
	committed, end int64
}

type progress struct {
	claim *claim
	next  kgo.EpochOffset
}

type position struct {
	claims []progress
	state  []byte
}

// State implements event.Position. The cluster keeps the offsets.
func (p position) State() []byte { return p.state }

// state is kept only with auto.offset.reset=latest. A broker drops a group's offsets
// with their topic, and the flow would then pass over what a new topic already holds.
type state struct {
	IDs datasource.TopicIDs `json:"topicIds"`
	// Partitions counts each topic's. All that a further one holds is newer than "latest" was.
	Partitions map[string]int `json:"partitions,omitempty"`
}

// idLabel comes before the topic's ID in the metadata of a committed offset.
const idLabel = "etl topic-id "

// betweenPolls runs change when no records are on their way from the client to Read.
func (s *source) betweenPolls(change func()) {
	changing := make(chan struct{})
	defer close(changing)
	s.mu.Lock()
	s.changing = changing
	s.interrupt()
	s.mu.Unlock()

	s.polling.Lock()
	defer s.polling.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changing = nil
}

func (s *source) assigned(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	s.betweenPolls(func() {
		for p := range eachPartition(partitions) {
			s.claims[p] = &claim{partition: p, next: kgo.EpochOffset{Offset: -1}, committed: -1}
		}
	})
}

// fetched refuses the offsets of an earlier topic. A broker drops them with
// the topic, but takes a member's late commit as one for the new topic of that name.
func (s *source) fetched(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if partition.Metadata == nil || partition.Offset <= 0 {
				continue
			}
			if id, ours := strings.CutPrefix(*partition.Metadata, idLabel); ours && s.ids.Differs(topic.Topic, id) {
				err := datasource.MadeAnew(topic.Topic, s.resetGroup())
				s.end(err)
				return err
			}
		}
	}
	return nil
}

// label notes with each offset which topic it is in.
func (s *source) label(request *kmsg.OffsetCommitRequest) error {
	for _, topic := range request.Topics {
		if id := s.ids[topic.Topic]; id != "" {
			for i := range topic.Partitions {
				topic.Partitions[i].Metadata = kmsg.StringPtr(idLabel + id)
			}
		}
	}
	return nil
}

// place decides where new claims start, given the group's offsets. Left to itself,
// the client may move an offset that is out of range to the nearest that is not.
func (s *source) place(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.alive, cancel)()
	now, err := s.bounds(ctx)
	if err != nil {
		return nil, err
	}
	starts, ends := now.From, now.To
	var fixed []progress
	for topic, partitions := range offsets {
		for number, offset := range partitions {
			p, at := partition{topic, number}, offset.EpochOffset()
			committed := at.Offset
			switch {
			case committed >= starts[topic][number]:
			case committed >= 0:
				err = s.gone(p, fmt.Sprint("offset ", committed))
			case s.reader.Reset == "none":
				err = partitionError(topic, number, errors.New("the group has no offset here, and auto.offset.reset is none"))
			case s.before.IDs.Differs(topic, s.ids[topic]):
				err = datasource.MadeAnew(topic, "to read it from its start, set auto.offset.reset=earliest; to pass over what it holds, run etl forget")
			case s.reader.Reset == "latest" && int(number) < cmp.Or(s.before.Partitions[topic], s.partitions[topic]):
				at = kgo.EpochOffset{Epoch: -1, Offset: ends[topic][number]}
				partitions[number] = offset.At(at.Offset)
			default:
				at = kgo.EpochOffset{Epoch: -1, Offset: starts[topic][number]}
			}
			if err != nil {
				s.end(err)
				return nil, err
			}
			s.mu.Lock()
			if claim := s.claims[p]; claim != nil {
				claim.next, claim.committed, claim.end = at, committed, ends[topic][number]
				if committed < 0 && s.reader.Reset == "latest" {
					fixed = append(fixed, progress{claim, at})
				}
			}
			s.mu.Unlock()
		}
	}
	// "Latest" would mean a later offset after a crash, and skip what had arrived meanwhile.
	<-s.opened
	return offsets, s.Commit(ctx, position{claims: fixed})
}

// revoked has what was read committed before another member takes over. If the
// sinks are blocked for too long, that member reads it again.
func (s *source) revoked(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	if s.hasUncommitted(partitions) && s.checkpoint != nil && s.alive.Err() == nil {
		limited, cancel := context.WithTimeout(s.alive, s.reader.RebalanceTimeout*3/4)
		defer cancel()
		if err := s.checkpoint(limited); err != nil && s.alive.Err() == nil {
			s.reader.log.Warn("partitions go to another consumer before a checkpoint, so it repeats some events", "error", err)
		}
	}
	s.release(partitions)
}

// lost is for partitions whose offsets can no longer be committed, as when the coordinator is away.
func (s *source) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	if s.hasUncommitted(partitions) && s.alive.Err() == nil {
		s.reader.log.Warn("the group's session ended before a checkpoint, so the events since the last one are read again")
	}
	s.release(partitions)
}

func (s *source) hasUncommitted(partitions map[string][]int32) (found bool) {
	s.betweenPolls(func() {
		for p := range eachPartition(partitions) {
			claim := s.claims[p]
			found = found || claim != nil && claim.next.Offset != claim.committed
		}
	})
	return found
}

func (s *source) release(partitions map[string][]int32) {
	s.committing.Lock()
	defer s.committing.Unlock()
	s.betweenPolls(func() {
		for p := range eachPartition(partitions) {
			delete(s.claims, p)
		}
	})
}

// Commit implements event.Source. It passes over the partitions that have been given up.
func (s *source) Commit(ctx context.Context, at event.Position) error {
	all, _ := at.(position)
	err := persist(ctx, s.reader.log, 0, func(ctx context.Context) error { return s.commit(ctx, all.claims) })
	if err != nil {
		return fmt.Errorf("committing the offsets of the group %s: %w", s.reader.Group, err)
	}
	return nil
}

func (s *source) commit(ctx context.Context, at []progress) (err error) {
	s.committing.Lock()
	defer s.committing.Unlock()
	offsets := map[string]map[int32]kgo.EpochOffset{}
	s.mu.Lock()
	for _, p := range at {
		if claim := p.claim; s.claims[claim.partition] == claim && p.next.Offset >= 0 && p.next.Offset != claim.committed {
			if offsets[claim.topic] == nil {
				offsets[claim.topic] = map[int32]kgo.EpochOffset{}
			}
			offsets[claim.topic][claim.number] = p.next
		}
	}
	s.mu.Unlock()
	if len(offsets) == 0 {
		return nil
	}
	s.client.CommitOffsetsSync(kgo.PreCommitFnContext(ctx, s.label), offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	if errors.Is(err, context.Canceled) { // The client does that when its session ends.
		return event.Retryable(err)
	} else if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range at {
		if p.next.Offset >= 0 {
			p.claim.committed = p.next.Offset
		}
	}
	return nil
}
