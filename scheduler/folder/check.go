package folder

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/vet"
	"github.com/etl-run/etl/parser"
)

// Check finds the mistakes in files, and between them and the other jobs of their projects. It
// calls check for each job that can be understood, concurrently. It also returns the number of jobs.
func Check(files []File, connectors []*datasource.Connector, connect bool, check func(*vet.Checker, *parser.Job) (vet.Findings, *jobs.Project)) (vet.Findings, int) {
	set := Load(files, connectors)
	all := slices.Concat(set.Jobs, set.Endless)
	neighbours := map[string]func() []*Job{}
	changes := map[string]func() []vet.Change{}
	for _, job := range all {
		if dir := job.Project; neighbours[dir] == nil {
			neighbours[dir] = sync.OnceValue(func() []*Job { return projectJobs(dir, all, connectors) })
			changes[dir] = sync.OnceValue(func() []vet.Change { return changesIn(dir, neighbours[dir]()) })
		}
	}
	found := make([]vet.Findings, len(all))
	inParallel(len(all), func(next func() (int, bool)) {
		checker := &vet.Checker{Ahead: true, Connect: connect}
		defer checker.Close()
		for i, ok := next(); ok; i, ok = next() {
			job := all[i]
			checker.Elsewhere = changes[job.Project]
			parsed := job.checkAlone(&found[i], set, connectors)
			if parsed == nil {
				continue
			}
			own, project := check(checker, parsed)
			for _, finding := range own {
				if finding.Pos.Line == 0 {
					finding.Pos = parser.Pos{File: job.Path, Line: max(parsed.Pos.Line, 1), Column: 1}
				}
				found[i] = append(found[i], finding)
			}
			if project != nil {
				checkNames(&found[i], parsed, project, all, neighbours[job.Project])
			}
		}
	})
	return slices.Concat(found...), len(all)
}

// checkAlone adds what loading has found, and returns as much of the job as there is.
func (j *Job) checkAlone(found *vet.Findings, set *Set, connectors []*datasource.Connector) *parser.Job {
	for _, warning := range j.Warnings {
		*found = append(*found, vet.Finding{Diagnostic: warning, Warning: true})
	}
	at := parser.Pos{File: j.Path, Line: 1, Column: 1}
	if j.Parsed == nil {
		found.Add(at, j.Err)
		return parser.Salvage(j.Path, connectors)
	}
	if slices.Contains(set.Conflicts, j.Err) { // The faults of its flows are found again.
		keys := "job|workflow"
		if errors.Is(j.Err, errCycle) {
			keys = "dependsOn|upstream"
		}
		found.Fail(vet.KeyPlace(j.Parsed, keys, ""), "%v", j.Err)
	}
	return j.Parsed
}

// projectJobs returns the jobs of a project, parsing only those that are not loaded yet.
func projectJobs(dir string, loaded []*Job, connectors []*datasource.Connector) []*Job {
	files, _ := Find([]string{dir}) // Then only the loaded jobs are known.
	known := map[string]bool{}
	for _, job := range loaded {
		known[job.Files[0].place] = true
	}
	others := Load(slices.DeleteFunc(files, func(file File) bool { return known[file.place] }), connectors)
	return slices.Concat(loaded, others.Jobs, others.Endless)
}

func changesIn(project string, all []*Job) (changes []vet.Change) {
	for _, job := range all {
		if job.Project == project && job.Parsed != nil {
			changes = append(changes, vet.Changes(job.Parsed.Steps)...)
		}
	}
	return changes
}

// checkNames looks for the jobs that job waits for.
func checkNames(found *vet.Findings, job *parser.Job, project *jobs.Project, loaded []*Job, neighbours func() []*Job) {
	names := jobs.Awaited(job)
	if job.LogDrivenType == parser.Upstream && job.Upstream != "" {
		names = append(names, job.Upstream)
	}
	for _, name := range names {
		isNamed := func(other *Job) bool { return other.Name == name }
		if strings.Contains(name, "${") || slices.ContainsFunc(loaded, isNamed) || slices.ContainsFunc(neighbours(), isNamed) {
			continue
		}
		var known []string
		for _, other := range neighbours() {
			known = append(known, other.Name)
		}
		report := found.Fail
		if project.Config.Names("etl.runlog.url") != nil || os.Getenv("ETL_HOME") != "" || job.JavaValues { // Other projects may share the run log.
			report = found.Warn
		}
		report(vet.KeyPlace(job, "dependsOn|upstream|dependencies", name), "the project has no job named %s, so this one would wait for ever%s",
			name, cmp.Or(suggest.Hint(name, known), `; a job has the name in its line "-- job=NAME", or else that of its file`))
	}
}
