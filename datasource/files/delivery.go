package files

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/etl-run/etl/datasource/remote"
	"github.com/etl-run/etl/internal/durable"
	"github.com/etl-run/etl/internal/keys"
)

// Delivery is files on their way into one folder. None is seen there before Finish, and then each whole or not at all.
type Delivery struct {
	stage       *stage
	store       remote.Store // nil for a local folder
	folder      string
	permissions fs.FileMode
}

// Deliver starts a Delivery, which the caller closes.
func (s *Stores) Deliver(ctx context.Context, folder keys.Path) (_ *Delivery, err error) {
	d := &Delivery{permissions: s.Permissions}
	if d.store, d.folder, err = s.locate(ctx, folder); err != nil {
		return nil, err
	}
	waiting := d.folder
	if d.store != nil {
		if waiting, err = TempFolder(s.Env); err != nil {
			return nil, err
		}
	}
	if d.stage, err = newStage(ctx, place{folder: waiting}, s.Env.Log); err != nil {
		return nil, err
	}
	d.stage.unsynced = d.store != nil
	return d, nil
}

// Add stages a file under a name that no other has, and returns its size.
func (d *Delivery) Add(name string, content io.Reader) (int64, error) {
	return d.stage.put(name, content, d.permissions)
}

func (d *Delivery) addCopy(path string) error {
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = d.Add(filepath.Base(path), content)
	return errors.Join(err, content.Close())
}

// Finish returns where the files are, in the order that they were added.
func (d *Delivery) Finish(ctx context.Context) ([]string, error) {
	s := d.stage
	staged, paths := make([]string, len(s.staged)), make([]string, len(s.staged))
	for number, name := range s.staged {
		staged[number], paths[number] = stagedPath(s.dir, number), filepath.Join(d.folder, name)
	}
	if d.store != nil {
		return upload(ctx, d.store, staged, paths)
	}
	err := s.prepare(ctx)
	for number := 0; number < len(paths) && err == nil; number++ {
		err = s.moveInTurn(ctx, staged[number], paths[number])
	}
	return paths, errors.Join(err, durable.SyncFolder(d.folder))
}

// Close removes what was not delivered.
func (d *Delivery) Close() { d.stage.close() }

// moveInTurn waits for a run that is writing path. One that starts later finds
// the new file, or notices that the old one has been replaced.
func (s *stage) moveInTurn(ctx context.Context, staged, path string) error {
	if target := filePlace(path); !isMissing(target.path(lockSuffix)) {
		unlock, err := target.lock(ctx, s.log)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	atCrashPoint()
	return os.Rename(staged, path)
}
