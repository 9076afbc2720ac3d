package folder

import (
	"slices"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
)

// inspectFlows checks a parsed job's flow files, and learns from them whether it ends.
func (j *Job) inspectFlows(own File) {
	j.Files = []File{own}
	if j.Err != nil {
		return
	}
	flows, err := jobs.Request{Job: j.Parsed}.InspectFlows(j.Project)
	j.NeverEnds, j.Err = flows.NeverEnds, err
	for _, path := range flows.Files {
		j.Files = append(j.Files, describe(path))
	}
}

// withoutParts leaves out the flow files that a job file runs, which are no jobs of their own.
func withoutParts(all []*Job) []*Job {
	parts := map[string]bool{}
	for _, job := range all {
		for _, file := range job.Files {
			parts[file.place] = parts[file.place] || !parser.HasFlowExtension(job.Path)
		}
	}
	return slices.DeleteFunc(all, func(job *Job) bool { return parser.HasFlowExtension(job.Path) && parts[job.Files[0].place] })
}

// setEndlessApart also frees the jobs that would wait for those for ever.
func (s *Set) setEndlessApart() {
	isEndless := func(job *Job) bool { return job.NeverEnds && job.Err == nil }
	for _, job := range s.Jobs {
		if job.Needs = slices.DeleteFunc(job.Needs, isEndless); isEndless(job) {
			s.Endless = append(s.Endless, job)
		}
	}
	s.Jobs = slices.DeleteFunc(s.Jobs, isEndless)
}
