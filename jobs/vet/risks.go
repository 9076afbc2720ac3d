package vet

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// warnOfRisks finds what runs, but probably not as its author meant.
func (w *walk) warnOfRisks() {
	job := w.Job
	byTime := w.Slot.Marks == nil && w.Slot.Offsets == nil && job.Upstream == ""
	periodic := byTime && !job.Period.IsZero() && job.LogDrivenType != parser.Diff
	windowUsed := false
	for i, step := range job.Steps {
		windowUsed = windowUsed || w.followsWindow(step)
		switch later := job.Steps[i+1:]; {
		case periodic && !windowUsed && jobs.Appends(step) && jobs.HasFixedTarget(step):
			w.Warn(step.Target.Pos, "the job has a period and this step appends, but nothing up to here uses the window, so each window adds the same rows again; "+
				"filter by ${DATA_RANGE_START} and ${DATA_RANGE_END}, or use writeMode=overwrite or upsert")
		case byTime && !windowUsed && step.Mode == datasource.Replace:
			w.Warn(step.Target.Pos, "writeMode=replace fails on a row outside the window, and nothing up to here uses the window; "+
				"filter by %s >= '${DATA_RANGE_START}' and %[1]s < '${DATA_RANGE_END}'", step.Target.Value("windowColumn"))
		case periodic && step.Mode == datasource.Overwrite && step.Target.Connector.Dialect != 0 && jobs.HasFixedTarget(step) && len(later) == 0 &&
			slices.ContainsFunc(job.Steps, func(s *parser.Step) bool { return strings.Contains(s.SQL, "${DATA_RANGE_START") }) && !job.JavaValues:
			w.Warn(step.Target.Pos, "each window overwrites the whole table, which so keeps only the last one; to keep them all, use writeMode=replace with windowColumn")
		case step.Target.Connector == local.Temp:
			w.warnIfUnread(step, later)
		}
		w.warnOfPlaceholders(step)
		w.warnOfComparisons(step, byTime)
		for _, setting := range slices.Concat(step.Source.Settings, step.Target.Settings) {
			if holdsSecret(setting) {
				w.Warn(setting.Pos, "%s has a password or token in plain text, for all to read who see the job; "+
					"keep it in a connection in application.properties, or pass it as a variable", setting.Key.Name)
			}
		}
	}
}

// followsWindow reports whether step may give other rows in each window.
func (w *walk) followsWindow(step *parser.Step) bool {
	source := step.Source
	_, isLog := source.Connector.NewSource().(datasource.LogSource)
	onlyNew := strings.EqualFold(source.Value("onlyOneName"), "false") || source.Value("deleteSource") != "" || source.Value("skipLoadedFiles") != ""
	return isLog || onlyNew || source.Connector.HasEffect || source.Connector.SetsVariables ||
		slices.ContainsFunc(jobs.VariablesOf(step), func(name string) bool { return variables.IsWindow(name) || name == w.Job.StampVariable })
}

var notInName = lazy.Regexp(`[^\pL\pN_]+`)

func (w *walk) warnIfUnread(step *parser.Step, later []*parser.Step) {
	name := tempKey(step.Target.Value("tableName"))
	if notInName().MatchString(name) || jobs.Executes(step) || step.Source.Connector.SetsVariables || step.FailWhenEmpty || step.SkipFollowingWhenEmpty || len(step.Checks.Rules) > 0 {
		return
	}
	mentions := func(text string) bool { return slices.Contains(notInName().Split(strings.ToLower(text), -1), name) }
	var mistaken *parser.Step
	for _, other := range later {
		text := keyText(other.Source) + other.LoopOver
		for _, rule := range other.Checks.Rules {
			text += " " + rule.Rule.Value
		}
		if remote := other.Source.Connector.Dialect != 0 || other.Mode == datasource.Execute && other.Target.Connector.Dialect != 0; !remote {
			text += " " + other.SQL
		} else if mistaken == nil && mentions(other.SQL) {
			mistaken = other
		}
		if mentions(text) || runsScript(other) || computedTable().MatchString(other.SQL) || other.Source.Connector == local.Temp && strings.Contains(keyText(other.Source), "${") {
			return
		}
	}
	if mistaken != nil {
		w.Warn(mistaken.SQLPos, "this SQL runs in the database, where %s is not the temp table of step %s; read that in a step without a source", name, step.ID)
	} else if !slices.ContainsFunc(w.Findings, func(f Finding) bool { return !f.Warning && strings.Contains(f.Message, name) }) {
		w.Warn(step.Target.Pos, "no later step reads the temp table %s, which is gone when the run ends; read it, or write the rows to a target that lasts", name)
	}
}

// computedTable finds a table whose name has a variable.
var computedTable = lazy.Regexp("(?i)\\b(from|join)\\s+[`\"]?\\w*\\$\\{")

// placeholder finds a variable as shells, Python and Airflow write one. Here that is plain text.
var placeholder = lazy.Regexp(`(?:^|[^$#{}])((?:\$|\{\{? *)([A-Z_]+|ds)\b *\}*)`)

func (w *walk) warnOfPlaceholders(step *parser.Step) {
	look := func(text string, at parser.Pos) {
		for _, found := range placeholder().FindAllStringSubmatch(text, -1) {
			if name := found[2]; name == "ds" && strings.HasPrefix(found[1], "{{") {
				w.Warn(at, "%s is no variable here, and stays as it is; write ${YEAR}-${MONTH}-${DAY}", found[1])
			} else if variables.IsWindow(name) {
				w.Warn(at, "%s is no variable here, and stays as it is; write ${%s}", strings.TrimSpace(found[1]), name)
			}
		}
	}
	for _, token := range step.SQLDialect.Code(step.SQL) {
		if token.Kind == sql.String && placeholder().MatchString(token.Text) {
			look(token.Text, step.SQLPos.After(step.SQL[:token.Offset]))
		}
	}
	for _, setting := range slices.Concat(step.Source.Settings, step.Target.Settings) {
		look(setting.Value, setting.Pos)
	}
}

func (w *walk) warnOfComparisons(step *parser.Step, byTime bool) {
	tokens := step.SQLDialect.Code(step.SQL)
	var start, end sql.Token // the operators before the window's bounds
	between := -1
	for i, token := range tokens {
		switch {
		case token.Is("between"):
			between = i
		case token.Is("null") && i > 0 && slices.ContainsFunc([]string{"=", "<>", "!="}, tokens[i-1].Is) && step.SQLDialect.OnlyReads(step.SQL):
			w.Warn(step.SQLPos.After(step.SQL[:tokens[i-1].Offset]), "a comparison with NULL is never true; write IS NULL or IS NOT NULL")
		case token.Kind == sql.String && strings.Contains(token.Text, "${DATA_RANGE_"):
			operator := operatorBefore(tokens, i)
			if operator.Is("and") && between >= 0 && i-between < 16 {
				operator = tokens[between]
			}
			if strings.Contains(token.Text, "${DATA_RANGE_START") {
				start = operator
			} else {
				end = operator
			}
		}
	}
	at := func(token sql.Token) parser.Pos { return step.SQLPos.After(step.SQL[:token.Offset]) }
	const advice = "; write >= '${DATA_RANGE_START}' and < '${DATA_RANGE_END}'"
	switch {
	case !byTime:
	case end.Is("between") && start.Is("between"), end.Is("<=") && start.Is(">="):
		w.Warn(at(end), "%s includes the window's end, which is the next window's start, so a row at that moment is in both%s", strings.ToUpper(end.Text), advice)
	case end.Is("<") && start.Is(">"):
		w.Warn(at(start), "> leaves out the window's start, which is not in the window before either, so a row at that moment is lost%s", advice)
	}
}

// operatorBefore returns the token before the string at i, past a type's name or the start of a cast.
func operatorBefore(tokens []sql.Token, i int) sql.Token {
	for i--; i >= 0; i-- {
		if !slices.ContainsFunc([]string{"(", "cast", "timestamp", "timestamptz", "date", "to_timestamp", "to_date"}, tokens[i].Is) {
			return tokens[i]
		}
	}
	return sql.Token{}
}

var (
	secretName  = lazy.Regexp(`(?i)^[\w.-]*(password|passwd|pwd|secret|token|authorization|api[_-]?key)(=|$)`)
	secretInURL = lazy.Regexp(`(?i)://[^/\s:]*:[^/\s@$]+@|[?&](password|api_?key|access_token|token|secret)=[^$&]`)
)

func holdsSecret(setting parser.KeySetting) bool {
	name := setting.Key.Name
	if name == "options" {
		name = setting.Value
	}
	return secretInURL().MatchString(setting.Value) || secretName().MatchString(name) && !strings.Contains(setting.Value, "${") && !strings.HasSuffix(setting.Value, "=")
}
