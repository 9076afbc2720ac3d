package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/etl-run/etl/internal/durable"
)

// Save makes content the file at path, as a target would: whole, or not at all. It returns the size.
func Save(ctx context.Context, path string, content io.Reader, log *slog.Logger) (int64, error) {
	return save(ctx, path, content, 0, log)
}

// save gives a new file the permissions, unless they are zero.
func save(ctx context.Context, path string, content io.Reader, permissions fs.FileMode, log *slog.Logger) (int64, error) {
	s, err := newStage(ctx, filePlace(path), log)
	if err != nil {
		return 0, err
	}
	defer s.close()
	size, err := s.put(filepath.Base(path), content, permissions)
	if err == nil {
		err = s.takeTurn(ctx)
	}
	if err != nil {
		return 0, err
	}
	return size, s.publish(ctx, nil, nil)
}

// saveCopies is save for local files that keep their names. They share a stage and
// the folder's sync, since each stage starts by searching the folder.
func saveCopies(ctx context.Context, from []string, folder string, permissions fs.FileMode, log *slog.Logger) error {
	if len(from) == 0 {
		return nil
	}
	s, err := newStage(ctx, place{folder: folder}, log)
	if err != nil {
		return err
	}
	defer s.close()
	for _, path := range from {
		content, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = s.put(filepath.Base(path), content, permissions)
		if err := errors.Join(err, content.Close(), context.Cause(ctx)); err != nil {
			return err
		}
	}
	if err := s.syncs.Wait(); err != nil {
		return err
	}
	for number := 0; number < len(s.staged) && err == nil; number++ {
		err = s.publishAlone(ctx, number)
	}
	return errors.Join(err, durable.SyncFolder(folder))
}

func (s *stage) put(name string, content io.Reader, permissions fs.FileMode) (int64, error) {
	return s.fill(name, func(file *os.File) (int64, error) {
		if permissions != 0 {
			if err := file.Chmod(permissions); err != nil {
				return 0, err
			}
		}
		return io.Copy(file, content)
	})
}

// publishAlone moves a synced file into place, in turn with the other writers of that file.
func (s *stage) publishAlone(ctx context.Context, number int) error {
	staged, path := stagedPath(s.dir, number), filepath.Join(s.target.folder, s.staged[number])
	unlock, err := filePlace(path).lock(ctx, s.log)
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(prepare(staged, path), context.Cause(ctx)); err != nil {
		return err
	}
	atCrashPoint()
	return os.Rename(staged, path)
}
