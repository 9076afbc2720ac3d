package jobs

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/etl-run/etl/internal/config"
)

// Project is a project folder with its settings.
type Project struct {
	Dir    string
	Config *config.Config

	memoryLimit string
	threads     int
	tempDir     string
}

var sizePattern = regexp.MustCompile(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

// OpenProject loads the project that jobFile belongs to. Overrides are key=value.
func OpenProject(jobFile string, overrides, environ []string) (*Project, error) {
	dir, err := config.ProjectDir(jobFile)
	if err != nil {
		return nil, err
	}
	settings, err := config.Load(dir, overrides, environ)
	if err != nil {
		return nil, err
	}
	memoryLimit, _, limitErr := settings.Get("etl.memoryLimit")
	threads, _, threadsErr := settings.Get("etl.threads")
	tempDir, _, tempErr := settings.Get("etl.tempDir")
	if err := errors.Join(limitErr, threadsErr, tempErr); err != nil {
		return nil, err
	}

	p := &Project{Dir: dir, Config: settings, memoryLimit: memoryLimit.Reveal(), tempDir: tempDir.Reveal()}
	if memoryLimit.IsSet() && !sizePattern.MatchString(p.memoryLimit) {
		return nil, fmt.Errorf("etl.memoryLimit is %q, and has to be a size such as 500MB or 4GB", p.memoryLimit)
	}
	if threads.IsSet() {
		if p.threads, err = strconv.Atoi(threads.Reveal()); err != nil || p.threads < 1 {
			return nil, fmt.Errorf("etl.threads is %q, and has to be a whole number of 1 or more", threads.Reveal())
		}
	}
	switch {
	case p.tempDir == "":
		// Not the system's, which is often in memory and would defeat spilling.
		p.tempDir = filepath.Join(settings.StateDir(), "tmp")
	case !filepath.IsAbs(p.tempDir):
		p.tempDir = filepath.Join(dir, p.tempDir)
	}
	return p, nil
}
