package ui

import (
	"slices"
	"time"

	"github.com/etl-run/etl/jobs/lineage"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler/folder"
)

// catalog is the project's jobs, as their files were at one time.
type catalog struct {
	files  []folder.File
	byName map[string]*folder.Job
	graph  *lineage.Graph
}

// Load reads the jobs now, which the first page would otherwise have to.
func (s *Server) Load() error {
	_, err := s.jobs()
	return err
}

// jobs parses the files again only if one has changed.
func (s *Server) jobs() (*catalog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	files, err := folder.Find(s.Paths)
	if err != nil || s.catalog != nil && slices.Equal(files, s.catalog.files) {
		return s.catalog, err
	}
	s.catalog = &catalog{files: files, byName: map[string]*folder.Job{}}
	var traced []lineage.Job
	set := folder.Load(files, s.Connectors)
	for _, job := range slices.Concat(set.Jobs, set.Endless) {
		if job.Project != "" && job.Project != s.Project.Dir {
			continue // Another project has a run log of its own.
		}
		if s.catalog.byName[job.Name] = job; job.Parsed != nil {
			traced = append(traced, s.Project.Lineage(job.Parsed, nil))
		}
	}
	s.catalog.graph = lineage.NewGraph(traced)
	return s.catalog, nil
}

// job stands in an empty job for one that is known only from the run log, or does not parse.
func (c *catalog) job(name string) (job *parser.Job, problem error) {
	file := c.byName[name]
	if file != nil {
		job, problem = file.Parsed, file.Err
	}
	if job == nil {
		job = &parser.Job{Name: name, Zone: time.UTC}
	}
	return job, problem
}
