package jobs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/etl-run/etl/datasource/warehouse"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/jobs/runlog"
)

// Project is a project folder with its settings.
type Project struct {
	Dir    string
	Config *config.Config
	RunLog runlog.Location

	memoryLimit  string
	threads      int
	tempDir      string
	warehouseDir string
	diffLimit    int
	onCluster    bool

	// early holds the engine that StartEngine has begun, until a run takes it.
	early chan earlyEngine
}

const diffLimitKey = "etl.default.incrementalDiff.limit"

var sizePattern = lazy.Regexp(`(?i)^\d+(\.\d+)? ?[KMGT]i?B$`)

// NewProject returns the project that has these settings.
func NewProject(settings *config.Config) (*Project, error) {
	dir := settings.Dir()
	memoryLimit, _, limitErr := settings.Get("etl.memoryLimit")
	tempDir, _, tempErr := settings.Get("etl.tempDir")
	threads, threadsErr := count(settings, "etl.threads", 0)
	diffLimit, diffErr := count(settings, diffLimitKey, 5_000_000)
	runLogURL, urlErr := settings.RunLogURL()
	warehouseDir, warehouseErr := warehouse.Root(settings)
	onCluster, engineErr := usesCluster(settings)
	problems := []error{engineErr, warehouseErr, limitErr, tempErr, threadsErr, diffErr, urlErr}
	if err := errors.Join(slices.DeleteFunc(problems, func(err error) bool { return errors.Is(err, config.ErrSealed) })...); err != nil {
		return nil, err
	}

	p := &Project{
		Dir: dir, Config: settings, RunLog: runlog.Location{Dir: settings.StateDir(), URL: runLogURL},
		memoryLimit: memoryLimit.Reveal(), tempDir: tempDir.Reveal(), threads: threads, diffLimit: diffLimit, warehouseDir: warehouseDir,
		onCluster: onCluster,
	}
	if memoryLimit.IsSet() && !sizePattern().MatchString(p.memoryLimit) {
		return nil, errors.New("etl.memoryLimit has to be a size such as 500MB or 4GB")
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

func count(settings *config.Config, key string, fallback int) (int, error) {
	value, _, err := settings.Get(key)
	if err != nil || !value.IsSet() {
		return fallback, err
	}
	n, err := strconv.Atoi(value.Reveal())
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s has to be a whole number of 1 or more", key)
	}
	return n, nil
}
