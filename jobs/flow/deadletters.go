package flow

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/jobs/flow/stage"
	"github.com/etl-run/etl/parser/flowfile"
)

const (
	lettersFile   = "dead-letters.jsonl"
	replayFile    = "replaying.jsonl"
	pendingPrefix = "pending-"
	// maxLetter leaves room for the longest event with each of its bytes escaped.
	maxLetter = 1 << 30
)

// deadLetters gathers letters in a pending file, which a checkpoint adds to the
// dead-letter file. That one is open only then, so people can edit or move it.
type deadLetters struct {
	dir, path string

	mu      sync.Mutex
	pending *os.File
	out     *bufio.Writer
}

// staged is a pending file that a checkpoint has committed, and the size of the dead-letter file before it.
type staged struct {
	Name string `json:"name,omitempty"`
	At   int64  `json:"at,omitempty"`
}

// openDeadLetters publishes what the last checkpoint has, and discards later letters, whose events will come again.
func openDeadLetters(dir string, last staged) (*deadLetters, error) {
	d := &deadLetters{dir: dir, path: filepath.Join(dir, lettersFile)}
	if err := d.publish(last); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), pendingPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return d, err
}

func (d *deadLetters) add(from *node, rejected []stage.Rejection) (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending == nil {
		if d.pending, err = os.CreateTemp(d.dir, pendingPrefix); err != nil {
			return err
		}
		d.out = bufio.NewWriter(d.pending)
	}
	nodes := from.r.flow.Nodes
	mapping := slices.IndexFunc(nodes, func(node *flowfile.Node) bool {
		_, maps := node.Work.(*flowfile.Mapping)
		return maps && slices.Contains(node.Next, from.Node)
	})
	encoder := json.NewEncoder(d.out)
	for _, rejection := range rejected {
		// A mapped event is mapped again when it is replayed, since the mapping may be what gets corrected.
		e, entry := rejection.Event, ""
		if e.Original != nil && mapping >= 0 {
			e, entry = *e.Original, nodes[mapping].Name
		}
		l := newLetter(from.Name, e, rejection.Err)
		l.Entry = entry
		if err := encoder.Encode(l); err != nil {
			return err
		}
	}
	return nil
}

func (d *deadLetters) prepare() (staged, error) {
	if d.pending == nil {
		return staged{}, nil
	}
	s := staged{Name: filepath.Base(d.pending.Name())}
	if info, err := os.Stat(d.path); err == nil {
		s.At = info.Size()
	}
	err := errors.Join(d.out.Flush(), d.pending.Sync(), d.pending.Close(), durable.SyncFolder(d.dir))
	d.pending = nil
	return s, err
}

// publish can be repeated after a crash at any point.
func (d *deadLetters) publish(s staged) error {
	if s.Name == "" {
		return nil
	}
	pending, err := os.Open(filepath.Join(d.dir, s.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer pending.Close()
	file, err := os.OpenFile(d.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && info.Size() > s.At {
		err = file.Truncate(s.At)
	}
	if err != nil {
		return err
	}
	// An editor may have left the last line open.
	if last := []byte{'\n'}; s.At > 0 {
		if _, readErr := file.ReadAt(last, s.At-1); readErr == nil && last[0] != '\n' {
			_, err = file.WriteString("\n")
		}
	}
	_, copyErr := io.Copy(file, pending)
	if err := errors.Join(err, copyErr, file.Sync(), durable.SyncFolder(d.dir)); err != nil {
		return err
	}
	return errors.Join(os.Remove(pending.Name()), durable.SyncFolder(d.dir))
}

func (d *deadLetters) close() {
	if d != nil && d.pending != nil {
		_ = d.pending.Close() // Its letters are not committed.
	}
}

// openReplay moves the letters aside and makes them the flow's source, or goes on with a replay that was cut short.
func (r *runtime) openReplay() error {
	path := filepath.Join(r.Dir, replayFile)
	if _, err := os.Stat(path); err == nil {
		r.env.Log.Info("finishing an earlier replay; newer letters wait for the next one", "file", path)
	} else {
		r.store.Replayed = nil
		if err := r.store.save(); err != nil {
			return err
		}
		if err := os.Rename(r.letters.path, path); errors.Is(err, fs.ErrNotExist) {
			r.env.Log.Info("there are no dead letters", "file", r.letters.path)
			return nil
		} else if err := errors.Join(err, durable.SyncFolder(r.Dir)); err != nil {
			return err
		}
	}
	s, err := r.openReader(r.newNode(&flowfile.Node{Name: "replay"}), &lines.SourceConfig{Path: keys.Path(path), MaxLine: maxLetter}, r.store.Replayed)
	if err != nil {
		return err
	}
	s.keep = func(state []byte) { r.store.Replayed = state }
	s.route = func(events []event.Event) error { return r.redeliver(path, events) }
	return nil
}

// redeliver gives the event of each line back to the node that rejected it.
func (r *runtime) redeliver(path string, lines []event.Event) error {
	batches := make([][]event.Event, len(r.flow.Nodes))
	for _, line := range lines {
		l, err := parseLetter(line.Body)
		name := cmp.Or(l.Entry, l.Node)
		i := slices.IndexFunc(r.flow.Nodes, func(node *flowfile.Node) bool { return node.Name == name && kindOf(node) != sourceKind })
		if err == nil && i < 0 {
			err = fmt.Errorf("the flow has no step %q; write the name of the step that is to take the event there, or remove the line", name)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, line.Offset, err)
		}
		batches[i] = append(batches[i], l.event())
	}
	for i, events := range batches {
		if err := r.pass(r.flow.Nodes[i], events); err != nil {
			return err
		}
	}
	return nil
}

func (d *deadLetters) endReplay() error {
	return errors.Join(os.RemoveAll(filepath.Join(d.dir, replayFile)), durable.SyncFolder(d.dir))
}
