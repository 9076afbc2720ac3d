package jobs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/jobs/flow"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/flowfile"
)

const (
	// drainTime is less than the 30 s after which Kubernetes and our own daemon kill a process.
	drainTime = 20 * time.Second
	// noteLimit bounds how long a run log that does not answer holds up a stream.
	noteLimit = 2 * time.Second
)

// IsFlow reports whether step runs a flow.
func IsFlow(step *parser.Step) bool { return step.Source.Connector == local.Flow }

// flowKeys fails if a variable is not defined.
func flowKeys(step *parser.Step, vars *variables.Set) (*local.FlowSource, error) {
	source, err := newSource(step, vars)
	keys, _ := source.(*local.FlowSource)
	return keys, err
}

// loadFlow leaves references to secrets as they are, unless env has Settings.
func loadFlow(env *datasource.Env, keys *local.FlowSource) (*flowfile.Flow, []parser.Diagnostic, error) {
	options := flowfile.Options{Environ: os.Environ()}
	if keys.Defaults != "" {
		options.DefaultsFile = env.Resolve(keys.Defaults)
	}
	if env.Settings != nil {
		options.Resolve = func(text string) (secret.Value, error) { return env.Settings.ExpandURL(secret.New(text)) }
	}
	loaded, warnings, err := flowfile.Load(env.Resolve(keys.File), options)
	if err == nil {
		err = flow.Check(loaded)
	}
	return loaded, warnings, err
}

// Flows is what can be told of a job's flows without running it.
type Flows struct {
	// Files are the flow files and their defaults.
	Files []string
	// NeverEnds says that the job, by a flow or another source, runs until it is stopped.
	NeverEnds bool
	Warnings  []parser.Diagnostic
}

// InspectFlows checks the flows of a request, for a job of the project in dir, and reaches no server.
func (r Request) InspectFlows(dir string) (found Flows, err error) {
	env := &datasource.Env{Dir: dir}
	for _, step := range r.Steps() {
		if found.NeverEnds = found.NeverEnds || step.Source.Connector.NeverEnds; !IsFlow(step) {
			continue
		}
		keys, keysErr := flowKeys(step, r.variables(""))
		if keysErr != nil { // Only a run can tell which flow it is. A job that is given times to run at is meant to end.
			found.NeverEnds = found.NeverEnds || r.Job.Schedule == "" && r.Job.Period.IsZero()
			continue
		}
		if found.Files = append(found.Files, env.Resolve(keys.File)); keys.Defaults != "" {
			found.Files = append(found.Files, env.Resolve(keys.Defaults))
		}
		loaded, warnings, loadErr := loadFlow(env, keys)
		if errors.Is(loadErr, fs.ErrNotExist) {
			loadErr = parser.Diagnostic{Pos: step.Source.Pos, Message: loadErr.Error() + "; a relative path starts at the project's folder"}
		}
		found.Warnings, err = append(found.Warnings, warnings...), errors.Join(err, loadErr)
		found.NeverEnds = found.NeverEnds || loadErr == nil && flow.NeverEnds(loaded)
	}
	return found, err
}

var plainName = lazy.Regexp(`^\w[\w.@-]{0,99}$`)

func asFileName(name string) string {
	if plainName().MatchString(name) {
		return name
	}
	return digest.Of(name)[:shortDigest]
}

// flowDir returns the state folder of a step's flow.
func (p *Project) flowDir(series runlog.Series, step *parser.Step) string {
	path := []string{p.Config.StateDir(), "flows"}
	for _, name := range slices.DeleteFunc([]string{series.Job, series.Env, step.ID, series.Vars}, func(name string) bool { return name == "" }) {
		path = append(path, asFileName(name))
	}
	return filepath.Join(path...)
}

// ForgetFlows clears the state of the request's flows. The caller holds the job's lock.
func (r *Runner) ForgetFlows(request Request) (err error) {
	for _, step := range request.Job.Steps {
		if IsFlow(step) {
			err = errors.Join(err, flow.Forget(&datasource.Env{Dir: r.Project.Dir, Log: r.Log}, r.Project.flowDir(request.Series, step)))
		}
	}
	return err
}

func (s *stepRun) loadFlow(keys *local.FlowSource) (*flowfile.Flow, []parser.Diagnostic, error) {
	if rehearsal := s.parent.Rehearsal; rehearsal != nil && rehearsal.LoadFlow != nil {
		loaded, err := rehearsal.LoadFlow(string(keys.File), string(keys.Defaults))
		return loaded, nil, err
	}
	return loadFlow(s.env, keys)
}

// runFlow returns the events written.
func (s *stepRun) runFlow(ctx context.Context) (int64, error) {
	r := s.parent
	keys, err := flowKeys(s.Step, r.vars)
	if err != nil {
		return 0, err
	}
	loaded, warnings, err := s.loadFlow(keys)
	for _, warning := range warnings {
		s.env.Log.Warn(warning.String())
	}
	if err != nil {
		return 0, err
	}
	counts, err := flow.Run(ctx, s.env, loaded, flow.Options{
		Dir: r.Project.flowDir(r.Series, s.Step), Interval: keys.Interval.Duration, Drain: drainTime, Replay: r.Replay,
		Report: func(counts flow.Counts) { s.noteStream(ctx, runlog.Stream(counts)) },
	})
	s.record.Read, s.record.Rejected = counts.Read, counts.Rejected
	if cause := context.Cause(ctx); err == nil && cause != nil && !errors.Is(cause, context.Canceled) {
		err = cause // It was a timeout, or the loss of the lock, that stopped it.
	}
	if err == nil {
		level := slog.LevelInfo
		if counts.Rejected > 0 {
			level = slog.LevelWarn
		}
		s.env.Log.Log(ctx, level, "flow ended", "read", counts.Read, "written", counts.Written, "dropped", counts.Dropped, "rejected", counts.Rejected)
	}
	return counts.Written, err
}

// noteStream shows and records the counts of a checkpoint. The events are safe without that, so it only warns.
func (s *stepRun) noteStream(ctx context.Context, counts runlog.Stream) {
	note := fmt.Sprintf("read %d, dropped %d, rejected %d", counts.Read, counts.Dropped, counts.Rejected)
	if counts.Lag >= 0 {
		note += fmt.Sprintf(", lag %d", counts.Lag)
	}
	s.env.Meter.SetNote(note)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteLimit)
	defer cancel()
	s.record.Stream = &counts
	if err := s.parent.RunLog.NoteStream(ctx, s.parent.record, s.record); err != nil {
		s.env.Log.Warn("could not record the counts", "error", err)
	}
}
