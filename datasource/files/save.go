package files

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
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

func (s *stage) put(name string, content io.Reader, permissions fs.FileMode) (int64, error) {
	return s.create(s.add(name), func(file *os.File) (int64, error) {
		if permissions != 0 {
			if err := file.Chmod(permissions); err != nil {
				return 0, err
			}
		}
		return io.Copy(file, content)
	})
}
