package duckdb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

var errLocked = errors.New("another process has the file open")

// file is a database that the steps of this process share while any has it open.
// The first decides whether it can be written, or other processes can read it too.
type file struct {
	path     string
	writable bool
	users    int
	// spill outlives the run that made it, if another still uses the file.
	spill string
	// closed is closed when the last user has left.
	closed chan struct{}
	// turn is held by the one writer. DuckDB would fail the second, not have it wait.
	turn chan struct{}
	// unused says that the file is new and nothing has been written to it.
	unused atomic.Bool
	// spare is the user that keeps the file open between steps, unless altered says that one may have changed its settings.
	spare   *handle
	altered atomic.Bool
}

var files = struct {
	sync.Mutex
	byPath map[string]*file
}{byPath: map[string]*file{}}

// handle is one step's session with a file.
type handle struct {
	*embedded.Engine
	file    *file
	leave   sync.Once
	lingers bool
	// expiry is set for a spare.
	expiry *time.Timer
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

// acquire opens a session. One that writes first waits for the steps that have the
// file open read-only, so a step opens its target before its source.
func acquire(ctx context.Context, env *datasource.Env, path string, write bool) (*handle, error) {
	files.Lock()
	for f := files.byPath[path]; write && f != nil && !f.writable; f = files.byPath[path] {
		f.altered.Store(true) // Nobody is to keep us waiting.
		_ = f.dropSpare()
		files.Unlock()
		select {
		case <-f.closed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		files.Lock()
	}
	h, err := join(env, path, write)
	files.Unlock()
	// Another job may have opened it in another zone.
	if err == nil && env.Zone != time.Local {
		if _, err = h.Exec(ctx, "set session TimeZone = "+sql.DuckDB.QuoteString(env.Zone.String())); err != nil {
			err = errors.Join(err, h.Close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}

func join(env *datasource.Env, path string, write bool) (_ *handle, err error) {
	f := files.byPath[path]
	if f == nil {
		f = &file{path: path, writable: write, closed: make(chan struct{}), turn: make(chan struct{}, 1)}
		if write {
			f.unused.Store(missing(path))
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return nil, err
			}
		}
		scratch, err := env.Scratch()
		if err != nil {
			return nil, err
		}
		if f.spill, err = os.MkdirTemp(filepath.Dir(scratch), filepath.Base(scratch)+"-"+system); err != nil {
			return nil, err
		}
	}
	engine, err := embedded.Open(embedded.Config{Path: path, ReadOnly: !write, Zone: env.Zone, TempDir: f.spill, MemoryLimit: env.MemoryLimit})
	if err != nil {
		if f.users == 0 {
			_ = os.Remove(f.spill) // It is empty.
		}
		// DuckDB's C API gives no code for a failure to open.
		if strings.Contains(err.Error(), "Could not set lock on file") {
			err = fmt.Errorf("%w: %w", errLocked, err)
		}
		return nil, err
	}
	f.users++
	files.byPath[path] = f
	return &handle{Engine: engine, file: f, lingers: env.KeepsFiles}, f.dropSpare()
}

// Close ends the session.
func (h *handle) Close() (err error) {
	h.leave.Do(func() {
		files.Lock()
		defer files.Unlock()
		if f := h.file; h.lingers && f.users == 1 && !f.unused.Load() && !f.altered.Load() {
			f.linger()
		}
		err = h.depart()
	})
	return err
}

// depart needs the lock of files. The last to leave removes a new file that nobody has written to.
func (h *handle) depart() error {
	f, err := h.file, h.Engine.Close()
	if f.users--; f.users > 0 {
		return err
	}
	delete(files.byPath, f.path)
	close(f.closed)
	if err = errors.Join(err, os.RemoveAll(f.spill)); f.unused.Load() {
		err = errors.Join(err, os.Remove(f.path))
	}
	return err
}

// note is told of the user's SQL before it runs.
func (h *handle) note(script string) {
	if !leavesNoSetting(script) {
		h.file.altered.Store(true)
	}
}

// inTurn runs write when no other is running.
func (f *file) inTurn(ctx context.Context, write func() (int64, error)) (int64, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	count, err := write()
	if err == nil {
		f.unused.Store(false)
	}
	return count, err
}
