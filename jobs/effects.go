package jobs

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// Writes reports whether step changes something that outlasts the run.
func Writes(step *parser.Step) bool {
	if step.Target.Connector.InCatalog && step.Mode == datasource.Execute {
		return changesCatalog(step) // A retry must not skip a SET or a USE.
	}
	return len(step.Target.Connector.Modes) > 0
}

// Appends reports whether running step twice would double rows.
func Appends(step *parser.Step) bool { return Writes(step) && step.Mode == datasource.Append }

// Executes reports whether step has an effect of which only its author knows.
func Executes(step *parser.Step) bool { return step.Mode == datasource.Execute || transforms(step) }

// transforms reports whether a transformer or the local SQL of step changes something outside the run.
func transforms(step *parser.Step) bool {
	source := step.Source.Connector
	looksUp := source.Dialect != 0 && feedsLaterSteps(step) && step.SQLDialect.OnlyReads(step.SQL)
	byKeys := source.EffectIf != nil && source.EffectIf(step.Source.Value)
	return step.Target.Connector.HasEffect || step.Target.Connector.TargetHasEffect || source.HasEffect && !looksUp || byKeys || changesCatalog(step)
}

// feedsLaterSteps reports whether step's result stays in the run.
func feedsLaterSteps(step *parser.Step) bool {
	return step.Target.Connector == local.Temp || step.Target.Connector == local.Variables
}

// IsOrdered reports whether what step leaves behind depends on the order in which the job's windows write.
func IsOrdered(job *parser.Job, step *parser.Step) bool {
	switch {
	case !Writes(step), Appends(step), step.Mode == datasource.Execute, step.Mode == datasource.Replace:
		return false
	case step.Mode == datasource.Overwrite, step.Mode == datasource.MergeWrite:
		return !hasTargetPerWindow(job, step)
	default:
		return true
	}
}

// needsReceipt reports whether step's write may commit a receipt.
func needsReceipt(job *parser.Job, step *parser.Step) bool {
	return alwaysNeedsReceipt(job, step) || mayAppend(step)
}

// alwaysNeedsReceipt is true of an append, and of every write before one: an
// overwrite or a delete that ran again would remove what the append, being
// skipped, would not bring back.
// It is also true of a write that rejects rows: run again, it might replace its reject file with a shorter one.
// And of one whose target the job reads first: run again, it would build on its own result.
// And of a mergewrite, which would double the rows that its condition does not choose.
func alwaysNeedsReceipt(job *parser.Job, step *parser.Step) bool {
	comesBeforeAppend := slices.ContainsFunc(job.Steps[slices.Index(job.Steps, step):], func(later *parser.Step) bool {
		return Appends(later) || later != step && mayAppend(later) && SameTarget(step, later)
	})
	return Writes(step) && (step.Mode == datasource.MergeWrite || step.Checks.Rejects() || comesBeforeAppend || len(seeing(job, step)) > 0)
}

// mayAppend reports whether step is an upsert that only inserts if its table turns out to have no key.
func mayAppend(step *parser.Step) bool {
	return step.Mode == datasource.Upsert && step.Target.Value("allowNoKey") != "" && step.Target.Value("primaryKeys") == ""
}

func namesTarget(setting parser.KeySetting) bool {
	return setting.Key.Path || setting.Key.Name == "tableName"
}

// targetVariables returns the variables in the name of step's table or file.
func targetVariables(step *parser.Step) (names []string) {
	for _, setting := range step.Target.Settings {
		if namesTarget(setting) {
			names = append(names, variables.Names(setting.Value)...)
		}
	}
	return names
}

// hasTargetPerWindow reports whether no two windows write to one table, file or partition.
func hasTargetPerWindow(job *parser.Job, step *parser.Step) bool {
	if step.Target.Value("partitionBy") != "" && !step.Target.Connector.InCatalog {
		return true // The file target refuses a partition that windows would share.
	}
	names := targetVariables(step)
	has := func(name string) bool { return slices.Contains(names, name) }
	if slices.ContainsFunc([]string{"DATA_RANGE_START", "DATA_RANGE_END", "DATA_RANGE_START_ISO", "DATA_RANGE_END_ISO", "dt", "JOB_NAME", "JOB_ID"}, has) {
		return true
	}
	needed := []string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE"}
	switch period := job.Period; {
	case period.IsZero():
		return slices.ContainsFunc(needed, has)
	case period.Months >= 12:
		needed = needed[:1]
	case period.Months > 0:
		needed = needed[:2]
	case period.Days > 0 || period.Fixed > 24*time.Hour:
		needed = needed[:3]
	case period.Fixed >= time.Hour:
		needed = needed[:4]
	}
	return !slices.ContainsFunc(needed, func(name string) bool { return !has(name) })
}

// Reads reports whether step may read the table or file that writer writes, going by their names.
func Reads(step, writer *parser.Step) bool {
	if !Writes(writer) || writer.Mode == datasource.Execute {
		return false
	}
	if writer.Target.Connector.InCatalog {
		return readsCatalog(step, writer)
	}
	if writer.Target.Connector.Dialect == 0 {
		return mayAddFiles(writer, step)
	}
	database := func(e parser.Endpoint) string {
		return e.Connector.Name + " " + cmp.Or(e.Value("filePath"), e.Value("connectionName"), e.Value("dbName"))
	}
	if database(step.Source) != database(writer.Target) {
		return false
	}
	return selectsFrom(step.SQLDialect, cmp.Or(step.SQL, "from "+step.Source.Value("tableName")), targetName(writer), false)
}

// selectsFrom reports whether query names the table: after a database's name, if qualified is set.
func selectsFrom(dialect sql.Dialect, query, name string, qualified bool) bool {
	// A variable stands for the same word in both.
	asWord := func(text string) string {
		return variableReference().ReplaceAllStringFunc(text, func(reference string) string { return "v" + digest.Of(strings.ToLower(reference)) })
	}
	return slices.ContainsFunc(dialect.Tables(asWord(query)), func(use sql.TableUse) bool {
		return (!qualified || len(use.Name) > 1) && strings.EqualFold(use.Name[len(use.Name)-1], asWord(name))
	})
}

// HasFixedTarget reports whether step writes to the same table or file in every run.
func HasFixedTarget(step *parser.Step) bool { return len(targetVariables(step)) == 0 }

// SameTarget reports whether two steps may write to one table or file.
func SameTarget(a, b *parser.Step) bool {
	return sameSystem(a.Target.Connector, b.Target.Connector) && targetName(a) == targetName(b)
}

// targetName returns the last part of the name of step's table, or else of its file, in lower case.
func targetName(step *parser.Step) string {
	table := step.Target.Value("tableName")
	table = strings.Trim(table[strings.LastIndex(table, ".")+1:], "\"`")
	return strings.ToLower(cmp.Or(table, path.Base(step.Target.Value("filePath"))))
}

// mayAddFiles reports whether writer's file may be among those that reader chooses.
func mayAddFiles(writer, reader *parser.Step) bool {
	written := writer.Target.Value("filePath")
	if written == "" {
		return false
	}
	written = variableReference().ReplaceAllString(path.Clean(written), "0")
	for _, setting := range reader.Source.Settings {
		if !setting.Key.Path {
			continue
		}
		for read := range strings.SplitSeq(setting.Value, ",") {
			pattern := variableReference().ReplaceAllString(path.Clean(strings.TrimSpace(read)), "*")
			// The pattern may name a folder above the file, or files below a partitioned folder.
			if matched, _ := doublestar.Match(path.Join(pattern, "**"), written); matched || strings.HasPrefix(pattern, written+"/") {
				return true
			}
		}
	}
	return false
}

var variableReference = lazy.Regexp(`\$\{[^}]*\}`)
