package files

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/internal/rows"
)

// A stage is started again this often when its folder vanishes.
const maxStarts = 100

// stage is a hidden folder inside the target's, where files wait to be published.
type stage struct {
	target place
	log    *slog.Logger
	dir    string
	// staged are the names to be, relative to the target's folder. In dir the files are numbered.
	staged []string
	made   []string // folders for the target, parents first
	syncs  syncQueue
	// unsynced is set where the files are only on their way to another machine.
	unsynced bool
	// disown releases the stage's own lock, and passTurn the target's.
	disown, passTurn func()
}

func newStage(ctx context.Context, target place, log *slog.Logger) (*stage, error) {
	s := &stage{target: target, log: log}
	err := s.start(ctx)
	// A writer that fails removes the folders that it made, unless they hold something by then.
	for tries := 1; errors.Is(err, fs.ErrNotExist) && tries < maxStarts; tries++ {
		err = s.start(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// start locks the stage before it exists, so one without a locked lock is abandoned.
func (s *stage) start(ctx context.Context) (err error) {
	if err := s.makeFolder(s.target.folder); err != nil {
		return err
	}
	sweep(s.target.folder, s.log)
	own := place{s.target.folder, "staging-" + rand.Text()}
	if s.disown, err = own.lock(ctx, s.log); err != nil {
		return err
	}
	s.dir = own.path(scratchSuffix)
	return os.Mkdir(s.dir, 0o700)
}

func (s *stage) makeFolder(path string) error {
	if info, err := statIfExists(path); info != nil || err != nil {
		return err
	}
	if err := s.makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err == nil {
		s.made = append(s.made, path)
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.SyncFolder(filepath.Dir(path))
}

// close removes every trace but what was published. It cannot fail the write: what stays is hidden, and swept later.
func (s *stage) close() {
	s.syncs.discard()
	if s.passTurn != nil {
		s.passTurn()
	}
	if s.disown != nil {
		atCrashPoint()
		_ = os.RemoveAll(s.dir)
		s.disown()
	}
	for _, folder := range slices.Backward(s.made) {
		_ = syscall.Rmdir(folder) // fails unless it is empty
	}
}

// takeTurn waits for the target's other writers, and keeps them waiting until close.
func (s *stage) takeTurn(ctx context.Context) (err error) {
	if s.passTurn == nil {
		s.passTurn, err = s.target.lock(ctx, s.log)
	}
	return err
}

func stagedPath(dir string, number int) string { return filepath.Join(dir, strconv.Itoa(number)) }

// write stages the file that will be name, relative to the target's folder.
func (s *stage) write(ctx context.Context, name string, out Output, in rows.Stream, write WriteFunc) (int64, error) {
	out.Path = s.add(name)
	return s.create(out.Path, func(*os.File) (int64, error) { return write(ctx, out, in) })
}

// add returns where to stage the file that will be name.
func (s *stage) add(name string) string {
	s.staged = append(s.staged, name)
	return stagedPath(s.dir, len(s.staged)-1)
}

// create makes the file at a path that add has returned, and syncs it while and after it is filled. Several may run at once.
func (s *stage) create(path string, fill func(*os.File) (int64, error)) (int64, error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	atCrashPoint()
	if s.unsynced {
		count, err := fill(file)
		return count, errors.Join(err, file.Close())
	}
	stop := keepSynced(file)
	count, err := fill(file)
	if err := cmp.Or(err, stop()); err != nil {
		return count, errors.Join(err, file.Close())
	}
	return count, s.syncs.add(file)
}

// adopt moves a file that was made inside the stage to a path that add has returned.
func (s *stage) adopt(made, path string) error {
	if err := os.Rename(made, path); err != nil || s.unsynced {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return s.syncs.add(file)
}
