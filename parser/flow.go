package parser

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/lazy"
)

// HasFlowExtension reports whether path is named like a flow file.
func HasFlowExtension(path string) bool {
	return slices.Contains([]string{".conf", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
}

// IsTestFile reports whether path is named like the test of a job.
func IsTestFile(path string) bool {
	return strings.HasSuffix(path, ".test.yaml") || strings.HasSuffix(path, ".test.yml")
}

var (
	hoconFlow  = lazy.Regexp(`(?m)^[\x{FEFF}\s{]*"?flow"?\s*[{:=.]`)
	yamlFlow   = lazy.Regexp(`(?m)^\x{FEFF}?["']?flow["']? *:`)
	yamlSource = lazy.Regexp(`(?m)^\x{FEFF}?["']?source["']? *:`)
	yamlSink   = lazy.Regexp(`(?m)^\x{FEFF}?["']?sink["']? *:`)
)

// IsFlowFile tells a flow, valid or not, from the other settings that a folder may hold.
func IsFlowFile(path string) bool {
	if IsTestFile(path) {
		return false
	}
	text, err := readFile(path)
	if strings.EqualFold(filepath.Ext(path), ".conf") {
		return err == nil && hoconFlow().Match(text)
	}
	return yamlFlow().Match(text) || yamlSource().Match(text) && yamlSink().Match(text)
}

// jobOfFlow returns the job whose one step runs the flow at path.
func jobOfFlow(path string, connectors []*datasource.Connector) (*Job, []Diagnostic, error) {
	if IsTestFile(path) {
		return nil, nil, Diagnostic{Pos: Pos{File: path, Line: 1, Column: 1}, Message: "this is a test, and no job; run it with etl test"}
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	job, warnings, err := Parse(path, []byte("-- step=1\n-- source=flow\n--  filePath=flow\n"), connectors)
	if err == nil {
		step := job.Steps[0]
		step.Pos = Pos{File: path, Line: 1, Column: 1}
		step.Source.Settings[0].Value, step.Source.Settings[0].Pos = absolute, step.Pos
	}
	return job, warnings, err
}

// lacksRows reports whether the step's source has no rows, and so needs no target.
func (s *draft) lacksRows() bool { return s.source.connector != nil && s.source.connector.NoRows }

// newTarget gives a step without rows the target do_nothing.
func (p *parser) newTarget(s *draft, directives []directive) *side {
	if s.lacksRows() && !slices.ContainsFunc(directives, func(d directive) bool { return d.is(string(asTarget)) }) {
		directives = []directive{{name: string(asTarget), nameAt: s.at, value: nothingType, valueAt: s.at}}
	}
	return p.newSide(asTarget, directives, s.at)
}

const nothingType = "do_nothing"

// checkRowless refuses what would have no effect in a step without rows.
func (p *parser) checkRowless(s *draft) {
	writes := s.target.connector != nil && s.target.connector.Name != nothingType
	if s.lacksRows() && (writes || s.SQL != "" || s.checks != nil || s.config.LoopOver != "" || s.DerivedColumns != nil || s.config.SkipFollowing || s.config.FailWhenEmpty) {
		p.fail(s.source.at, "%s gives the step no rows, so it takes no target, SQL, check, loop or other key about rows; move them to a step of their own", s.source)
	}
}
