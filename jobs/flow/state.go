package flow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/parser/flowfile"
)

const (
	checkpointFile = "checkpoint"
	// checkpointHeader has the version, and the checksum of the JSON that follows.
	checkpointHeader  = "etl checkpoint %d %08x\n"
	checkpointVersion = 1
)

// kind says what a node's state means.
type kind string

const (
	sourceKind kind = "source"
	stageKind  kind = "step"
	sinkKind   kind = "sink"
)

func kindOf(node *flowfile.Node) kind {
	switch node.Work.(type) {
	case *flowfile.Source:
		return sourceKind
	case *flowfile.Sink:
		return sinkKind
	}
	return stageKind
}

// checkpoint is all that a flow remembers.
type checkpoint struct {
	// States has an entry for each node, which is nil if it has no state.
	States  map[kind]map[string][]byte `json:"states"`
	Letters staged                     `json:"letters"`
	// Orphans are the nodes that are gone, and whose state has been reported.
	Orphans []string `json:"orphans,omitempty"`
	// Replayed is how far an unfinished replay has come.
	Replayed []byte `json:"replayed,omitempty"`
}

// store holds a state folder, and its checkpoint as it will be saved next.
type store struct {
	checkpoint
	path  string
	lock  *os.File
	saved []byte
}

// lockFolder guards against a process that has lost the job's lock, and is still draining.
func lockFolder(dir string) (*os.File, error) {
	if err := durable.MakeFolder(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s; if another process runs the flow, stop it, or give each its own --instance: %w", dir, err), lock.Close())
	}
	return lock, nil
}

var errDamaged = errors.New("the checkpoint is damaged; restore it from a backup, or start over with etl forget")

// openStore returns a store to close even with an error.
func openStore(dir string) (s *store, err error) {
	s = &store{path: filepath.Join(dir, checkpointFile)}
	s.States = map[kind]map[string][]byte{sourceKind: {}, stageKind: {}, sinkKind: {}}
	if s.lock, err = lockFolder(dir); err != nil {
		return s, err
	}
	content, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	var version int
	var sum uint32
	header, body, _ := bytes.Cut(content, []byte{'\n'})
	_, err = fmt.Sscanf(string(header)+"\n", checkpointHeader, &version, &sum)
	if version > checkpointVersion {
		return s, fmt.Errorf("%s has version %d, and this etl knows version %d; upgrade etl", s.path, version, checkpointVersion)
	}
	if err != nil || sum != crc32.ChecksumIEEE(body) || json.Unmarshal(body, &s.checkpoint) != nil {
		return s, fmt.Errorf("%s: %w", s.path, errDamaged)
	}
	s.saved = body
	return s, nil
}

func (s *store) state(node *flowfile.Node) []byte      { return s.States[kindOf(node)][node.Name] }
func (s *store) set(node *flowfile.Node, state []byte) { s.States[kindOf(node)][node.Name] = state }

// save leaves the disk alone while a flow is idle.
func (s *store) save() error {
	body, err := json.Marshal(s.checkpoint)
	if err != nil || bytes.Equal(body, s.saved) {
		return err
	}
	s.saved = body
	return durable.Replace(s.path, append(fmt.Appendf(nil, checkpointHeader, checkpointVersion, crc32.ChecksumIEEE(body)), body...))
}

func (s *store) close() {
	if s.lock != nil {
		_ = s.lock.Close() // Nothing was written to it.
	}
}

// reconcile deals with the state of nodes that the flow no longer has.
func (s *store) reconcile(env *datasource.Env, flow *flowfile.Flow) error {
	for _, k := range []kind{sourceKind, stageKind, sinkKind} {
		gone, added := maps.Clone(s.States[k]), ""
		for _, node := range flow.Nodes {
			if kindOf(node) != k {
				continue
			}
			if _, known := gone[node.Name]; !known {
				added = node.Name
				s.set(node, nil)
			}
			// A sink that no longer writes files leaves them like one that is gone.
			if sink, ok := node.Work.(*flowfile.Sink); !ok || stages(sink) {
				delete(gone, node.Name)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(gone)) {
			switch state := gone[name]; {
			case state == nil:
				delete(s.States[k], name)
			case k == sinkKind:
				if err := lines.Settle(env, state); err != nil {
					return fmt.Errorf("the former sink %q: %w", name, err)
				}
				env.Log.Warn("a file sink is no longer in the flow; all its committed files are published", "node", name)
				delete(s.States[k], name)
			case added != "" && !s.isReported(k, name):
				return fmt.Errorf("%s has state of the %s %q, which the flow no longer has, and none of the new %q; "+
					"give it its old name back, or run the flow once with neither, or start over with etl forget", s.path, k, name, added)
			default:
				env.Log.Warn("the checkpoint has state of a node that the flow no longer has; it is kept until etl forget", "node", name)
				s.report(k, name)
			}
		}
	}
	return nil
}

// stages reports whether a sink may be one that keeps state.
func stages(sink *flowfile.Sink) bool {
	_, files := sink.Config.(*lines.SinkConfig)
	return files
}

func (s *store) isReported(k kind, name string) bool {
	return slices.Contains(s.Orphans, string(k)+" "+name)
}

func (s *store) report(k kind, name string) {
	if !s.isReported(k, name) {
		s.Orphans = append(s.Orphans, string(k)+" "+name)
	}
}

// Forget clears the state in a flow's folder. Files and dead letters that it has committed are published, and stay.
func Forget(env *datasource.Env, dir string) error {
	if _, err := os.Stat(filepath.Join(dir, checkpointFile)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	s, err := openStore(dir)
	defer s.close()
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	for _, state := range s.States[sinkKind] {
		if err := lines.Settle(env, state); err != nil {
			return err
		}
	}
	if _, err := openDeadLetters(dir, s.Letters); err != nil {
		return err
	}
	return errors.Join(os.Remove(s.path), durable.SyncFolder(dir))
}
