package lines

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/internal/keys"
)

// syncEvery is how many bytes are written between two syncs in the background, which leave a checkpoint little to wait for.
const syncEvery = 16 << 20

// sink writes hidden files, and gives them their names once a checkpoint has them.
type sink struct {
	parts
	folder  string
	rolling *Rolling

	closed []part
	// file is the open part, or nil.
	file            *os.File
	size, unsynced  int64
	opened, written time.Time
	text            []byte
	syncs           errgroup.Group
	// unprepared says that something has been written since the last checkpoint.
	unprepared bool
}

// OpenSink implements event.SinkConfig.
func (c *SinkConfig) OpenSink(_ context.Context, env *datasource.Env, state []byte) (event.Sink, error) {
	if err := Settle(env, state); err != nil {
		return nil, err
	}
	if c.Stdout {
		return &printer{out: env.Stdout, prefix: c.Prefix}, nil
	}
	if strings.ContainsRune(c.Prefix+c.Suffix, filepath.Separator) || strings.HasPrefix(c.Prefix, ".") {
		return nil, errors.New("partPrefix and partSuffix are parts of a file's name, which holds no / and does not start with a dot")
	}
	last := parts{Owner: randomName()}
	if err := decodeState(state, &last); err != nil {
		return nil, err
	}
	s := &sink{folder: env.Resolve(c.Path), rolling: c.Rolling}
	s.parts = parts{Version: stateVersion, Owner: last.Owner, Folder: keys.Path(s.folder), Prefix: c.Prefix, Suffix: c.Suffix}
	if inside, err := filepath.Rel(env.Dir, s.folder); err == nil && filepath.IsLocal(inside) {
		s.Folder = keys.Path(inside) // The project may be moved.
	}
	s.syncs.SetLimit(1)
	if err := durable.MakeFolder(s.folder, 0o777); err != nil {
		return nil, err
	}
	_, err := s.survey(s.folder)
	return s, err
}

func randomName() string { return strings.ToLower(rand.Text()[:12]) }

func (s *sink) Write(_ context.Context, events []event.Event) (failures []event.Failure, err error) {
	if err := s.rollIfDue(); err != nil {
		return nil, err
	}
	for i := range events {
		if s.text, err = appendLine(s.text, events[i].Body); err != nil {
			failures = append(failures, event.Failure{Index: i, Err: err})
		}
		if r := s.rolling; r != nil && r.MaxSize > 0 && s.size+int64(len(s.text)) >= r.MaxSize {
			if err := errors.Join(s.flush(), s.roll()); err != nil {
				return nil, err
			}
		}
	}
	return failures, s.flush()
}

func (s *sink) flush() (err error) {
	if len(s.text) == 0 {
		return nil
	}
	if s.written, s.unprepared = time.Now(), true; s.file == nil {
		if s.file, err = os.OpenFile(filepath.Join(s.folder, s.hiddenPrefix()+randomName()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		s.opened = s.written
	}
	n, err := s.file.Write(s.text)
	s.text, s.size, s.unsynced = s.text[:0], s.size+int64(n), s.unsynced+int64(n)
	if s.unsynced >= syncEvery && s.syncs.TryGo(s.file.Sync) {
		s.unsynced = 0
	}
	return err
}

func (s *sink) rollIfDue() error {
	over := func(limit time.Duration, since time.Time) bool { return limit > 0 && time.Since(since) >= limit }
	if r := s.rolling; r != nil && (over(r.Interval, s.opened) || over(r.Inactivity, s.written)) {
		return s.roll()
	}
	return nil
}

// roll closes the open part.
func (s *sink) roll() error {
	if s.file == nil {
		return nil
	}
	s.closed = append(s.closed, s.openPart())
	err := errors.Join(s.sync(), s.file.Close())
	s.file, s.size = nil, 0
	return err
}

func (s *sink) openPart() part { return part{filepath.Base(s.file.Name()), s.size} }

func (s *sink) sync() error {
	s.unsynced = 0
	if _, err := os.Stat(s.file.Name()); err != nil {
		return fmt.Errorf("the open file has been taken away: %w", err)
	}
	return errors.Join(s.syncs.Wait(), s.file.Sync())
}

// Prepare implements event.Staging.
func (s *sink) Prepare(_ context.Context, final bool) (state []byte, err error) {
	if final || s.rolling == nil {
		err = s.roll()
	} else {
		err = s.rollIfDue()
	}
	if s.Hidden = slices.Clone(s.closed); s.file != nil {
		s.Hidden = append(s.Hidden, s.openPart())
		if s.unprepared {
			err = errors.Join(err, s.sync())
		}
	}
	if s.unprepared {
		err = errors.Join(err, durable.SyncFolder(s.folder))
	}
	if s.unprepared = false; err != nil {
		return nil, err
	}
	return json.Marshal(s.parts)
}

// Publish implements event.Staging.
func (s *sink) Publish(context.Context) error {
	closed := s.closed
	s.closed = nil
	return s.publish(s.folder, closed)
}

// Close leaves the hidden files to the next start, which knows whether their checkpoint was stored.
func (s *sink) Close() error {
	if s.file == nil {
		return nil
	}
	return errors.Join(s.syncs.Wait(), s.file.Close())
}
