package folder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/parser"
)

// Job is one job file of a set.
type Job struct {
	Path, Name string
	// Project is the project's folder.
	Project string
	// Parsed may be nil if there is an Err, which says why the job cannot run.
	Parsed *parser.Job
	Err    error
	// Warnings are the parser's.
	Warnings []parser.Diagnostic
	// Needs are its dependencies, as far as they are in the set.
	Needs []*Job
	// Files are its own file, and then those of its flows.
	Files     []File
	NeverEnds bool
}

// Set is the jobs of some files.
type Set struct {
	// Jobs come after those that they need, and otherwise in the order of the files.
	Jobs []*Job
	// Endless are the valid jobs that never end, which are not among Jobs.
	Endless []*Job
	// NoSteps are the files that are not jobs.
	NoSteps []string
	// Conflicts are the cycles and the names used twice. Each is also the Err of the jobs in it.
	Conflicts []error
}

// Load parses files and works out what depends on what.
func Load(files []File, connectors []*datasource.Connector) *Set {
	set := &Set{}
	var jobs []*Job
	loaded := make([]*Job, len(files))
	inParallel(len(files), func(next func() (int, bool)) {
		for i, ok := next(); ok; i, ok = next() {
			loaded[i] = load(files[i], connectors)
		}
	})
	for _, job := range loaded {
		if errors.Is(job.Err, parser.ErrNoSteps) {
			set.NoSteps = append(set.NoSteps, job.Path)
		} else {
			jobs = append(jobs, job)
		}
	}
	jobs = withoutParts(jobs)
	set.link(jobs)
	set.order(jobs)
	set.setEndlessApart()
	return set
}

// inParallel starts a worker for each core. Between them, next gives each number below count once.
func inParallel(count int, worker func(next func() (int, bool))) {
	var taken atomic.Int64
	var workers sync.WaitGroup
	for range min(count, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			worker(func() (int, bool) {
				i := int(taken.Add(1)) - 1
				return i, i < count
			})
		})
	}
	workers.Wait()
}

func load(file File, connectors []*datasource.Connector) *Job {
	job := &Job{Path: file.Path}
	if file.problem != "" {
		job.Err = errors.New(file.problem)
	} else if job.Project, job.Err = config.ProjectDir(file.Path); job.Err == nil {
		job.Parsed, job.Warnings, job.Err = parser.ParseFile(file.Path, connectors)
	}
	if job.inspectFlows(file); job.Parsed != nil {
		job.Name = job.Parsed.Name
	} else {
		job.Name = parser.NameOf(file.Path, connectors)
	}
	return job
}

func (s *Set) link(jobs []*Job) {
	named := map[string][]*Job{}
	for _, job := range jobs {
		for _, other := range named[job.Name] {
			if shareRunLog(job, other) {
				s.conflict(fmt.Errorf("%s and %s are both named %s, and share a run log; give one another name with a line \"-- job=NAME\"",
					other.Path, job.Path, job.Name), job, other)
				break
			}
		}
		named[job.Name] = append(named[job.Name], job)
	}
	for _, job := range jobs {
		if job.Parsed == nil {
			continue
		}
		names := job.Parsed.DependsOn
		if job.Parsed.LogDrivenType == parser.Upstream {
			names = append([]string{job.Parsed.Upstream}, names...)
		}
		for _, name := range names {
			candidates := named[name]
			// One in another project counts only for want of a nearer one: they may share etl.runlog.url.
			if i := slices.IndexFunc(candidates, func(other *Job) bool { return shareRunLog(job, other) }); i >= 0 {
				candidates = candidates[i : i+1]
			}
			job.Needs = append(job.Needs, candidates...)
		}
	}
}

func shareRunLog(a, b *Job) bool {
	return a.Project == b.Project || filepath.IsAbs(os.Getenv("ETL_HOME"))
}

func (s *Set) conflict(err error, jobs ...*Job) {
	s.Conflicts = append(s.Conflicts, err)
	for _, job := range jobs {
		if job.Err == nil {
			job.Err = err
		}
	}
}

// order fills s.Jobs. It cuts each cycle that it finds, so that Needs can always be followed.
func (s *Set) order(jobs []*Job) {
	var (
		path  []*Job
		done  = map[*Job]bool{}
		visit func(*Job) (cyclic bool)
	)
	visit = func(job *Job) bool {
		if done[job] {
			return false
		}
		if i := slices.Index(path, job); i >= 0 {
			s.conflict(cycleError(path[i:]), path[i:]...)
			return true
		}
		path = append(path, job)
		job.Needs = slices.DeleteFunc(job.Needs, visit)
		path = path[:len(path)-1]
		done[job], s.Jobs = true, append(s.Jobs, job)
		return false
	}
	for _, job := range jobs {
		visit(job)
	}
}

var errCycle = errors.New("jobs depend on each other in a cycle")

func cycleError(cycle []*Job) error {
	var text strings.Builder
	for _, job := range cycle {
		fmt.Fprintf(&text, "%s (%s) -> ", job.Name, job.Path)
	}
	return fmt.Errorf("%w: %s%s; remove one dependsOn or upstream", errCycle, text.String(), cycle[0].Name)
}
