package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
)

const (
	maxTableBytes = 1 << 30
	entryOverhead = 64
	followEvery   = 250 * time.Millisecond
)

// Table holds the last value of each key of a compacted topic. It is safe for concurrent use.
type Table struct {
	reader *reader
	// held is the range that has been read.
	held datasource.OffsetRange
	stop context.CancelFunc
	done sync.WaitGroup

	mu     sync.RWMutex
	values map[string][]byte
	size   int
	fault  error
}

// OpenTable reads the topics to their end, and then follows them. It joins no group.
func (c *SourceConfig) OpenTable(ctx context.Context, env *datasource.Env) (*Table, error) {
	if c.given != nil {
		return c.given, nil
	}
	reader, err := newReader(propertiesOf(c.Properties, env), c.Topics, env.Log)
	if err != nil {
		return nil, err
	}
	reader.Patience = 0
	t := &Table{reader: reader, values: map[string][]byte{}}
	if err := t.catchUp(ctx); err != nil {
		reader.cluster.Close()
		return nil, err
	}
	ctx, t.stop = context.WithCancel(context.WithoutCancel(ctx))
	t.done.Go(func() {
		var err error
		for err == nil {
			if err = sleep(ctx, followEvery); err == nil {
				err = t.catchUp(ctx)
			}
		}
		if ctx.Err() == nil {
			env.Log.Error("the look-up table no longer follows its topic", "error", err)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.fault = err
	})
	return t, nil
}

func (t *Table) catchUp(ctx context.Context) error {
	for {
		now, err := t.reader.bounds(ctx)
		if err != nil {
			return err
		} else if topic, replaced := t.held.Replaced(now.IDs); replaced {
			return datasource.MadeAnew(topic, restartFlow)
		}
		now.From = t.held.To.Advanced(now.From)
		t.held = datasource.OffsetRange{To: now.From, IDs: now.IDs} // The map moves along with the read.
		// The start may move again while it is read.
		if err := t.reader.read(ctx, now, restartFlow, t.store); !errors.Is(err, errGone) {
			return err
		}
	}
}

func (t *Table) store(record *kgo.Record) error {
	if record.Key == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if old, known := t.values[string(record.Key)]; known {
		t.size -= len(record.Key) + len(old) + entryOverhead
	}
	if record.Value == nil {
		delete(t.values, string(record.Key))
		return nil
	}
	if t.size += len(record.Key) + len(record.Value) + entryOverhead; t.size > maxTableBytes {
		return fmt.Errorf("the topic %s holds more than the %d MB that a look-up table may; look the values up in a database", record.Topic, maxTableBytes>>20)
	}
	t.values[string(record.Key)] = bytes.Clone(record.Value) // It would keep its whole fetch alive.
	return nil
}

// Lookup returns the value of key, which the caller must not change.
func (t *Table) Lookup(key []byte) ([]byte, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	value, found := t.values[string(key)]
	return value, found
}

// Err returns why the table no longer follows its topic, or nil. An outage is waited out.
func (t *Table) Err() error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.fault
}

// Close stops following.
func (t *Table) Close() error {
	if t.reader == nil {
		return nil
	}
	t.stop()
	t.done.Wait()
	t.reader.cluster.Close()
	return nil
}
