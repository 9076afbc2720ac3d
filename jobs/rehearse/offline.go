package rehearse

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/http"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/transfer"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/plugins/host"
	"github.com/etl-run/etl/sql"
)

// The types that run as they are, once their paths lead into the sandbox.
var (
	offlineSources = slices.Concat(ownFiles, byServices, group{http.File.Name, transfer.Tar.Name, "FileClean", "ZipFiles"})
	offlineTargets = slices.Concat(ownFiles, byServices, withinRun, group{local.Console.Name})
	scripts        = group{"Script", "class", "object"}
)

func (b *Sandbox) rewrite(project *jobs.Project) error {
	job := b.Job
	isolate(job)
	if job.LogDrivenType == parser.Upstream || job.LogDrivenType == parser.KafkaOffset {
		job.LogDrivenType = parser.TimeWindow
	}
	for _, step := range job.Steps { // Cases may share a table that one of them has no use for.
		for _, endpoint := range []parser.Endpoint{step.Source, step.Target} {
			if databases.has(endpoint) {
				b.connectionOf(endpoint)
			}
		}
	}
	job.Steps = slices.DeleteFunc(job.Steps, func(step *parser.Step) bool {
		open, given := b.given.Steps[step.ID]
		return given && open == nil
	})
	for _, id := range b.given.Watched {
		b.results[id] = &Result{}
	}
	for _, step := range job.Steps {
		b.written = append(b.written, *step)
	}
	for _, step := range job.Steps {
		if err := b.rewriteSource(step); err != nil {
			return err
		}
		b.rewriteTarget(step)
		if step.SQLDialect == sql.DuckDB {
			step.SQL = b.placeInSQL(step.SQL)
		}
		for _, endpoint := range []parser.Endpoint{step.Source, step.Target} {
			if err := b.borrowScript(project, endpoint); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Sandbox) rewriteSource(step *parser.Step) error {
	source := step.Source.Connector
	switch open := b.given.Steps[step.ID]; {
	case open != nil && (step.Mode == datasource.Execute || source.NoRows):
		return parser.Diagnostic{Pos: step.Pos, Message: fmt.Sprintf("step %s reads no rows, so the test cannot give it any; to leave it out, write skip", step.ID)}
	case open != nil:
		step.Source, step.LoopOver = parser.Endpoint{Connector: fixedSource(source.Name, open), Pos: step.Source.Pos}, ""
		if source.Dialect != 0 || source.TakesSQL || source.InCatalog || source == local.Temp {
			step.SQL, step.SQLDialect, step.Source.Connector.Dialect = "", sql.DuckDB, sql.DuckDB
		}
	case databases.has(step.Source):
		b.standIn(step, &step.Source, step.Mode != datasource.Execute)
	case topics.has(step.Source):
		given := kafka.Given(source.Name, b.given.Messages)
		step.Source = retype(step.Source, given, given.NewSource())
	case source.Name == "JdbcResultSet":
		b.connectionOf(step.Source).translate(step)
	case offlineSources.has(step.Source):
		b.placePaths(&step.Source, !b.readsOwnOutput(step))
	case source != local.Flow:
		return parser.Diagnostic{Pos: step.Source.Pos, Message: fmt.Sprintf(
			"%s cannot run offline; under given.steps, give step %s its rows, or leave it out with %[2]q: skip", source.Name, step.ID)}
	}
	return nil
}

// readsOwnOutput tells the files that real runs have left in the project, which a test must not depend on.
func (b *Sandbox) readsOwnOutput(step *parser.Step) bool {
	return slices.ContainsFunc(b.written, func(writer parser.Step) bool { return jobs.Reads(step, &writer) })
}

func (b *Sandbox) rewriteTarget(step *parser.Step) {
	drop(&step.Target, "createTable") // A table that the test does not give is taken to be empty.
	switch target := step.Target.Connector; {
	case databases.has(step.Target):
		b.standIn(step, &step.Target, step.Mode == datasource.Execute)
	case offlineTargets.has(step.Target):
		b.placePaths(&step.Target, false)
	default:
		discard := &datasource.Connector{Name: target.Name, NewTarget: local.Nothing.NewTarget, Modes: target.Modes}
		step.Target = parser.Endpoint{Connector: discard, Pos: step.Target.Pos}
	}
}

// borrowScript copies a script to where the run will look for it.
func (b *Sandbox) borrowScript(project *jobs.Project, endpoint parser.Endpoint) error {
	if !scripts.has(endpoint) {
		return nil
	}
	className := endpoint.Value("className")
	if strings.Contains(className, "${") {
		return b.borrow("**/*.go")
	}
	file, err := host.Find(&datasource.Env{Dir: project.Dir, Settings: project.Config}, className)
	if err != nil {
		return parser.Diagnostic{Pos: endpoint.Pos, Message: err.Error()}
	}
	if !filepath.IsLocal(file.Name) {
		file.Name = filepath.Base(file.Name)
	}
	return b.CopyFile(file.Name, file.Path)
}
