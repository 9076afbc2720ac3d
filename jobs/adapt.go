package jobs

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/jobs/checks"
	"github.com/etl-run/etl/parser"
)

// Adapt completes a parsed job with what its project defines. A job has to go through it before it runs.
func (p *Project) Adapt(job *parser.Job) error {
	name, _, err := p.Config.Get("etl.default.partition.column")
	if name.IsSet() && job.StampVariable != "" {
		job.StampVariable = name.Reveal()
	}
	for _, step := range job.Steps {
		if step.Checks.Quality == nil {
			continue
		}
		rules, loadErr := checks.LoadRules(p.Dir)
		if loadErr != nil {
			return errors.Join(err, loadErr)
		}
		file := filepath.Join(p.Config.StateDir(), "rejects", asFileName(job.Name), asFileName(step.ID)+".csv")
		err = errors.Join(err, rules.Apply(&step.Checks, strings.ReplaceAll(file, "${", "${$}{")))
	}
	return err
}
