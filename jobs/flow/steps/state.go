package steps

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"

	"github.com/etl-run/etl/datasource/event"
)

// maxState is the most bytes of keys or gathered events that one step holds.
const maxState = 512 << 20

// errStateFull stops the flow, because forgetting anything would change its results.
var errStateFull = fmt.Errorf("the step holds more than %d MiB of state", maxState>>20)

const stateVersion = 1

// state is what a step keeps in a checkpoint, as a gob.
type state struct {
	Version int
	Cache   []byte
	Seen    []sighting
	Groups  []storedGroup
}

type storedGroup struct {
	Key    string
	Events []storedEvent
}

// storedEvent spells out what a gob would lose: an empty key is not the same as none.
type storedEvent struct {
	Key, Body     []byte
	HasKey        bool
	Headers       []event.Header
	Topic, Target string
	Partition     int32
	Offset        int64
}

func (w *worker) snapshot(s state) ([]byte, error) {
	if w.KeepsState && w.usesCache {
		s.Cache = w.machine.SaveCache()
	}
	if len(s.Cache)+len(s.Seen)+len(s.Groups) == 0 {
		return nil, nil
	}
	s.Version = stateVersion
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(s)
	return encoded.Bytes(), err
}

func (w *worker) restore(encoded []byte) (s state, err error) {
	if len(encoded) == 0 {
		return s, nil
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&s); err != nil {
		return s, fmt.Errorf("the step's state is damaged: %w", err)
	}
	switch {
	case s.Version > stateVersion:
		return s, errors.New("the step's state was saved by a newer etl; upgrade etl")
	case s.Cache != nil && w.KeepsState:
		return s, w.machine.RestoreCache(s.Cache)
	case s.Cache != nil:
		w.host.log.Warn("the saved Environment.cache is dropped, because stateFull is off")
	}
	return s, nil
}
