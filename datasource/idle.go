package datasource

import (
	"errors"
	"io"
	"sync"
)

// Idle keeps connections between the steps and windows of one invocation,
// where logging in again would take longer than the work. A nil Idle keeps none.
type Idle struct {
	mu    sync.Mutex
	byKey map[string][]io.Closer
}

// Take returns a connection that was put under key, or nil. It may have broken since.
func (i *Idle) Take(key string) io.Closer {
	if i == nil {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	kept := i.byKey[key]
	if len(kept) == 0 {
		return nil
	}
	i.byKey[key] = kept[:len(kept)-1]
	return kept[len(kept)-1]
}

// Put keeps a connection, which must be as good as new, for the next Take of key.
func (i *Idle) Put(key string, conn io.Closer) error {
	if i == nil {
		return conn.Close()
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.byKey == nil {
		i.byKey = map[string][]io.Closer{}
	}
	i.byKey[key] = append(i.byKey[key], conn)
	return nil
}

// Close closes all that is kept.
func (i *Idle) Close() (err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, kept := range i.byKey {
		for _, conn := range kept {
			err = errors.Join(err, conn.Close())
		}
	}
	i.byKey = nil
	return err
}
