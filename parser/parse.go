package parser

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/etl-run/etl/datasource"
)

// The limits of a job file.
const (
	maxFileSize    = 16 << 20
	maxSteps       = 10_000
	maxDirectives  = 10_000 // in one step or header
	maxNameLength  = 128    // of a job's name and a step's ID, in characters
	maxDiagnostics = 100    // errors, and warnings likewise
)

// ErrNoSteps says that a file is plain SQL or only a header, rather than a faulty job.
var ErrNoSteps = errors.New("the file has no steps")

// ParseFile reads and parses the job file at path.
func ParseFile(path string, connectors []*datasource.Connector) (*Job, []Diagnostic, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	if HasFlowExtension(path) {
		return jobOfFlow(path, connectors)
	}
	return Parse(path, text, connectors)
}

// Parse checks a job file against the connectors, and returns it with its
// warnings. The error is of type Errors, or else wraps ErrNoSteps.
func Parse(file string, text []byte, connectors []*datasource.Connector) (*Job, []Diagnostic, error) {
	p := newParser(connectors)
	if p.load(file, text) {
		p.parseJob()
		if len(p.job.Steps) == 0 && (len(p.errors) == 0 || !p.sawStructure) {
			return nil, nil, fmt.Errorf(`%s: %w; a step starts with the lines "-- step=1" and "-- target=TYPE"`, p.pos(0), ErrNoSteps)
		}
	}
	byPlace := func(a, b Diagnostic) int { return cmp.Or(a.Pos.Line-b.Pos.Line, a.Pos.Column-b.Pos.Column) }
	slices.SortStableFunc(p.errors, byPlace)
	slices.SortStableFunc(p.warnings, byPlace)
	if len(p.errors) > 0 {
		return nil, p.warnings, p.errors
	}
	return &p.job, p.warnings, nil
}

// Salvage returns what can be understood of an invalid job file, so that a check can go on
// to its other mistakes. It is nil if the header is at fault. Such a job must not run.
func Salvage(path string, connectors []*datasource.Connector) *Job {
	p := newParser(connectors)
	if text, err := readFile(path); err != nil || HasFlowExtension(path) || !p.load(path, text) {
		return nil
	}
	if p.parseJob(); len(p.job.Steps) == 0 || p.faultyHeader {
		return nil
	}
	unknown := &datasource.Connector{NewSource: func() datasource.Source { return nil }}
	for _, step := range p.job.Steps {
		step.Source.Connector, step.Target.Connector = cmp.Or(step.Source.Connector, unknown), cmp.Or(step.Target.Connector, unknown)
	}
	return &p.job
}

// IsFaulty reports whether the job comes from Salvage.
func (j *Job) IsFaulty() bool {
	return slices.ContainsFunc(j.Steps, func(step *Step) bool { return step.Faulty })
}

func newParser(connectors []*datasource.Connector) *parser {
	return &parser{connectors: connectors, vocabulary: sync.OnceValue(func() []string { return vocabulary(connectors) }), stepLines: map[string]int{}}
}

// parser reads one file from top to bottom. Where a step's SQL ends depends on
// its dialect, so each step's directives are understood before its SQL is read.
type parser struct {
	source
	connectors []*datasource.Connector
	// vocabulary returns the name of every directive. Few files need it.
	vocabulary func() []string
	// offset is the start of the text that is still to be read.
	offset int

	job  Job
	kind kind
	// stepLines holds the line of each step ID.
	stepLines map[string]int
	// sawStructure says that some line has named a job, a step, a source or a target.
	sawStructure bool
	faultyHeader bool
}

func (p *parser) parseJob() {
	p.parseHeader(p.readDirectives(true))
	if at := p.offset; !p.atEnd() && !p.atStructure() {
		if body := p.readSQL(p.job.Dialect, nil); body.text != "" && !p.atEnd() {
			p.fail(at, `this text stands before the first step; put it below a "-- step=" line, or start it with "--" if it is a comment`)
		}
	}
	p.faultyHeader = p.failures > 0
	for !p.atEnd() && len(p.errors) < maxDiagnostics {
		if len(p.job.Steps) == maxSteps {
			p.fail(p.offset, "a job has at most %d steps; split it into several", maxSteps)
			return
		}
		failures := p.failures
		step := p.parseStep(p.readDirectives(false))
		step.Faulty = p.failures > failures
		p.job.Steps = append(p.job.Steps, step)
	}
}

func (p *parser) atEnd() bool { return p.offset >= len(p.text) }

// lenient reports a problem that is an error or a warning by the file's kind.
func (p *parser) lenient(offset int, format string, args ...any) {
	if p.kind.forgiving {
		p.warn(offset, format, args...)
	} else {
		p.fail(offset, format, args...)
	}
}
