package lines

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
)

const (
	maxLine = 16 << 20
	// One Read takes a chunk, unless a line is longer, and no more than maxEvents of its lines.
	chunkSize = 256 << 10
	maxEvents = 4096
	// A followed folder is looked at as often as takes a twentieth of the time, within these bounds.
	shortestPoll, longestPoll = 50 * time.Millisecond, time.Second
	// stallWarning is how long a line may lack its end before the log says so.
	stallWarning = 10 * time.Second
)

var byteOrderMark = []byte("\uFEFF")

type source struct {
	path    string
	follow  bool
	maxLine int64
	log     *slog.Logger
	// folder holds the files, and only is the name of the one to read, if path is a file.
	folder string
	only   name

	// A pass moves each file from after, through current, to before.
	before, after []mark
	current       mark
	open          *os.File
	// rescan says that the pass has met a file that changed, and missing that the path's absence has been logged.
	rescan, missing bool
	pause           time.Duration
	lag             atomic.Int64
}

// OpenSource implements event.SourceConfig.
func (c *SourceConfig) OpenSource(_ context.Context, env *datasource.Env, start event.Start) (event.Source, error) {
	var state sourceState
	if err := decodeState(start.State, &state); err != nil {
		return nil, err
	}
	s := &source{path: env.Resolve(c.Path), follow: c.Follow, maxLine: int64(cmp.Or(c.MaxLine, maxLine)), log: env.Log, before: state.Files}
	return s, s.scan()
}

// scan starts a pass.
func (s *source) scan() error {
	started := time.Now()
	defer func() { s.pause = min(max(20*time.Since(started), shortestPoll), longestPoll) }()
	files, err := s.list()
	if s.follow && errors.Is(err, fs.ErrNotExist) {
		if !s.missing {
			s.log.Warn("waiting for a path that does not exist", "path", s.path)
		}
		s.missing = true
		return nil
	} else if err != nil {
		return err
	}
	marks, err := s.match(s.before, files)
	if s.rescan = errors.Is(err, errMoved); s.rescan {
		return nil
	} else if err != nil {
		return err
	}
	var unread int64
	for _, m := range marks {
		unread += m.Size - m.Offset
	}
	s.before, s.after, s.missing = nil, marks, false
	s.lag.Store(unread)
	return nil
}

func (s *source) Read(ctx context.Context) ([]event.Event, event.Position, error) {
	for ctx.Err() == nil {
		var err error
		switch {
		case s.open != nil:
			var events []event.Event
			if events, err = s.readLines(); len(events) > 0 {
				return events, position{s.before, s.current, s.after}, nil
			}
			if moved := errors.Is(err, errMoved); moved || errors.Is(err, io.EOF) {
				s.rescan = s.rescan || moved
				err = s.Close()
				s.before = append(s.before, s.current)
			}
		case s.rescan:
			// The other files wait, since this one's sequel may be among them.
			s.before, s.after = slices.Concat(s.before, s.after), nil
			err = s.scan()
		case len(s.after) > 0:
			err = s.openNext()
		case !s.follow:
			err = io.EOF
		default:
			select {
			case <-time.After(s.pause):
				err = s.scan()
			case <-ctx.Done():
			}
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return nil, nil, context.Cause(ctx)
}

func (s *source) openNext() error {
	m := s.after[0]
	if m.stalled && !m.warned && time.Since(time.Unix(0, m.Changed)) > stallWarning {
		s.log.Warn("waiting for the line break that ends a file's last line", "file", s.pathOf(m.file), "line", m.Line+1)
		m.warned = true
	}
	if m.Offset == m.Size || m.stalled {
		s.before, s.after = append(s.before, m), s.after[1:]
		return nil
	}
	in, err := os.Open(s.pathOf(m.file))
	if s.rescan = errors.Is(err, fs.ErrNotExist); s.rescan {
		return nil
	} else if err != nil {
		return err
	}
	info, err := in.Stat()
	if s.rescan = err != nil || describe(m.Name, info).Inode != m.Inode; s.rescan {
		return errors.Join(err, in.Close())
	}
	s.open, s.current, s.after = in, m, s.after[1:]
	return nil
}

// readLines returns the next lines of the open file, up to the size that it had when the pass began.
func (s *source) readLines() ([]event.Event, error) {
	m := &s.current
	if m.Offset == m.Size {
		return nil, io.EOF
	}
	// What was read last is read again, which shows a file that was truncated and has grown back.
	known := min(m.Offset, max(tailSize, m.Unended))
	for size := int64(chunkSize); ; size *= 4 {
		size = min(size, m.Size-m.Offset, s.maxLine+int64(len("\r\n")))
		buffer := make([]byte, known+size)
		if _, err := s.open.ReadAt(buffer, m.Offset-known); errors.Is(err, io.EOF) {
			return nil, errMoved
		} else if err != nil {
			return nil, err
		}
		if tailSum(buffer[:known]) != m.Tail {
			m.Changed = 0 // Or a clock that is too coarse would vouch for the file.
			return nil, errMoved
		}
		end, atEnd := known+int64(bytes.LastIndexByte(buffer[known:], '\n')+1), m.Offset+size == m.Size
		switch {
		case end > known:
		case size > s.maxLine:
			return nil, fmt.Errorf("%s:%d: the line is longer than %d MiB; an event is one line, so split or remove it", s.pathOf(m.file), m.Line+1, s.maxLine>>20)
		case !atEnd:
			continue
		case s.follow:
			m.stalled = true
			return nil, io.EOF
		default:
			end = known + size
		}
		events, left := s.split(buffer[known-m.Unended : end])
		end -= int64(left)
		m.Sum, m.Tail = crc32.Update(m.Sum, castagnoli, buffer[known:end]), tailSum(buffer[:end])
		m.Offset += end - known
		s.lag.Add(known - end)
		return events, nil
	}
}

func tailSum(read []byte) uint32 {
	return crc32.Checksum(read[max(0, len(read)-tailSize):], castagnoli)
}

// split makes events of the lines of text, and says how many bytes it has left for later.
func (s *source) split(text []byte) (events []event.Event, left int) {
	m := &s.current
	events = make([]event.Event, min(bytes.Count(text, []byte{'\n'})+1, maxEvents))
	n := 0
	for len(text) > 0 && n < len(events) {
		line, taken := text, int(m.Unended)
		if i := bytes.IndexByte(text, '\n'); i >= 0 {
			line, text, m.Unended = text[:i], text[i+1:], 0
		} else {
			text, m.Unended = nil, int64(len(line))
		}
		if last := len(line) - 1; last >= 0 && line[last] == '\r' {
			line = line[:last]
		}
		switch {
		case taken == 0:
			m.Line++
		case len(line) <= taken:
			continue // Only its line break is new.
		default:
			s.log.Warn("a file's last line has grown since it was read, so it is read again", "file", s.pathOf(m.file), "line", m.Line)
		}
		if m.Line == 1 {
			line = bytes.TrimPrefix(line, byteOrderMark)
		}
		if len(line) == 0 || line[0] == ' ' && len(bytes.TrimLeft(line, " ")) == 0 {
			continue
		}
		e := &events[n]
		e.Body, e.Topic, e.Offset = slices.Clip(line), string(m.Name), m.Line
		n++
	}
	return events[:n], len(text)
}

// Commit has nothing to do, as the checkpoint holds the position.
func (s *source) Commit(context.Context, event.Position) error { return nil }

func (s *source) Lag() int64 { return s.lag.Load() }

func (s *source) Close() (err error) {
	if s.open != nil {
		err = s.open.Close()
	}
	s.open = nil
	return err
}
