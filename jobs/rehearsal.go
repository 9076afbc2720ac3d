package jobs

import (
	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
)

// Rehearsal is how a Runner differs for a test or a preview. It sends no mail.
type Rehearsal struct {
	datasource.Rehearsal
	// Tap, if set, stands between each step's rows and its target.
	Tap func(*parser.Step, rows.Stream) (rows.Stream, error)
	// LoadFlow, if set, reads the flow files that a step names.
	LoadFlow func(file, defaults string) (*flowfile.Flow, error)
	// Loaded, if set, is the log that knows which files earlier runs have loaded.
	Loaded *runlog.Log
}

func (r *Rehearsal) forConnectors() *datasource.Rehearsal {
	if r == nil {
		return nil
	}
	return &r.Rehearsal
}

// WithTempDir returns the project with another folder for what its runs set aside.
func (p *Project) WithTempDir(dir string) *Project {
	moved := *p
	moved.tempDir = dir
	return &moved
}
