package jobs

import (
	"regexp"
	"slices"

	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// mayStayView reports whether the rows of a temp table can be left where they are until they
// are read: the job's SQL names it once at most, and no step may change what has been read before.
func mayStayView(job *parser.Job, table string) bool {
	at := slices.IndexFunc(job.Steps, func(step *parser.Step) bool {
		return step.Target.Connector == local.Temp && local.TempName(step.Target.Value("tableName")) == table
	})
	if at < 0 {
		return false
	}
	earlier := job.Steps[:at+1]
	if slices.ContainsFunc(earlier, func(step *parser.Step) bool { return step.Source.Value("deleteSource") != "" }) {
		return false
	}
	name, reads := regexp.MustCompile(`(?i)(^|\W)`+regexp.QuoteMeta(table)+`($|[^\w.])`), 0
	for _, later := range job.Steps[at+1:] {
		mentions := len(name.FindAllString(later.SQL, -1))
		if reads += mentions; reads > 1 || mentions > 0 && later.LoopOver != "" || Executes(later) {
			return false
		}
		// Names can be compared only if no variable stands for one. Any table of the catalogue may lie behind a view or a path.
		unknown := later.Target.Connector.InCatalog || len(variables.Names(targetName(later))) > 0
		last := later == job.Steps[len(job.Steps)-1]
		if Writes(later) && (unknown && !last || slices.ContainsFunc(earlier, func(step *parser.Step) bool { return Reads(step, later) })) {
			return false
		}
	}
	return true
}
