package jobs

import (
	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/lineage"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
)

// Lineage returns what job reads and writes with these variables. It reaches no server but Vault.
func (p *Project) Lineage(job *parser.Job, vars []Var) lineage.Job {
	known := variables.New()
	known.Define("WORKFLOW_NAME", job.Name, variables.Supplied)
	for _, v := range vars {
		known.Define(v.Name, v.Value, variables.Supplied)
	}
	flowOf := func(step *parser.Step) *flowfile.Flow {
		if !IsFlow(step) {
			return nil
		}
		keys, err := flowKeys(step, known)
		if err != nil {
			return nil
		}
		loaded, _, _ := loadFlow(&datasource.Env{Dir: p.Dir}, keys) // Its faults are for a check to report.
		return loaded
	}
	traced := lineage.Project{Settings: p.Config, Vars: known, Flow: flowOf}.Trace(job)
	if traced.After = Awaited(job); job.LogDrivenType == parser.Upstream && job.Upstream != "" {
		traced.After = append(traced.After, job.Upstream)
	}
	return traced
}
