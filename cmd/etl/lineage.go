package main

import (
	"errors"
	"io"
	"slices"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/lineage"
	"github.com/etl-run/etl/scheduler/folder"
	"github.com/etl-run/etl/transformers"
)

// printGraph writes the lineage of the jobs below paths for Mermaid.
func (v *invocation) printGraph(out *console, paths []string) error {
	vars, err := parseVars(v.vars)
	files, findErr := folder.Find(paths)
	if err := errors.Join(err, findErr); err != nil {
		return err
	}
	graph, err := v.graphOf(folder.Load(files, transformers.Connectors), vars)
	if err == nil {
		_, err = io.WriteString(out.stdout(), graph.Mermaid())
	}
	return err
}

// graphOf also returns, with the error of an invalid job, the graph of the others.
func (f *projectFlags) graphOf(set *folder.Set, vars []jobs.Var) (_ *lineage.Graph, err error) {
	var traced []lineage.Job
	projects := map[string]*jobs.Project{}
	for _, job := range slices.Concat(set.Jobs, set.Endless) {
		jobErr := job.Err
		if job.Parsed != nil && projects[job.Project] == nil {
			projects[job.Project], jobErr = f.open(job.Path)
		}
		if project := projects[job.Project]; project != nil && job.Parsed != nil {
			traced = append(traced, project.Lineage(job.Parsed, vars))
		} else {
			err = errors.Join(err, jobErr)
		}
	}
	return lineage.NewGraph(traced), err
}
