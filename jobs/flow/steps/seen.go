package steps

import (
	"fmt"
	"time"
)

// seen is the keys that have passed within a period.
type seen struct {
	period time.Duration
	keys   map[string]struct{}
	order  []sighting // oldest first
	size   int
}

type sighting struct {
	Key string
	At  int64 // microseconds since 1970
}

// sightingSize is about what a key takes besides its text.
const sightingSize = 64

func (s *seen) has(key []byte) bool {
	_, ok := s.keys[string(key)]
	return ok
}

func (s *seen) checkRoom() error {
	if s.size > maxState {
		return fmt.Errorf("%w; shorten deduplicator.duration or the key", errStateFull)
	}
	return nil
}

func (s *seen) add(key sighting) {
	s.keys[key.Key], s.order, s.size = struct{}{}, append(s.order, key), s.size+len(key.Key)+sightingSize
}

func (s *seen) expire(now time.Time) {
	for limit := now.Add(-s.period).UnixMicro(); len(s.order) > 0 && s.order[0].At <= limit; s.order = s.order[1:] {
		delete(s.keys, s.order[0].Key)
		s.size -= len(s.order[0].Key) + sightingSize
		s.order[0] = sighting{}
	}
}
