package jobs

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"
)

// advise says what to do about a step's error that comes from etl's own folders.
func (p *Project) advise(err error) error {
	// The engine calls a full disk a lack of memory, has no code for it, and names settings that a job cannot change.
	if before, _, found := strings.Cut(err.Error(), "Out of Memory Error: failed to offload data block"); found {
		return &rewordedError{err, before + "the disk of " + p.tempDir + " is too full for the data that does not fit in memory; " +
			"make room, point etl.tempDir at a larger disk, or raise etl.memoryLimit"}
	}
	file, ok := errors.AsType[*fs.PathError](err)
	if ok && (errors.Is(file, fs.ErrPermission) || errors.Is(file, syscall.EROFS)) && strings.HasPrefix(file.Path+"/", p.Config.StateDir()+"/") {
		return fmt.Errorf("%w; make the folder writable, or set ETL_HOME to one that is", err)
	}
	return err
}
