package vet

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// shape is what is known of some rows. A column whose type is not known is Untyped.
type shape struct {
	columns rows.Schema
	// complete says that there are no other columns.
	complete bool
}

func named(names []string) shape {
	s := shape{complete: names != nil}
	for _, name := range names {
		s = s.with(name)
	}
	return s
}

func (s shape) has(name string) bool {
	return slices.ContainsFunc(s.columns, func(c rows.Column) bool { return strings.EqualFold(c.Name, name) })
}

func (s shape) with(name string) shape {
	if !s.has(name) {
		s.columns = append(slices.Clip(s.columns), rows.Column{Name: name, Untyped: true})
	}
	return s
}

func tempKey(name string) string { return strings.ToLower(local.TempName(name)) }

// readWhole follows a step that reads a temp or warehouse table without SQL.
func (w *walk) readWhole(step *parser.Step, vars *scope) shape {
	i := slices.IndexFunc(step.Source.Settings, func(s parser.KeySetting) bool { return s.Key.Name == "tableName" })
	if i < 0 {
		return shape{}
	}
	setting := step.Source.Settings[i]
	name, ok := vars.exactly(setting.Value)
	if !ok || step.Source.Connector != local.Temp {
		return shape{}
	}
	return w.lookUp(step, []string{tempKey(name)}, func() parser.Pos { return setting.Pos })
}

// lookUp returns the shape of a table that local SQL reads, and reports one that cannot exist by then.
func (w *walk) lookUp(step *parser.Step, name []string, at func() parser.Pos) shape {
	table := name[len(name)-1]
	if w.opaque || len(name) > 2 {
		return shape{}
	} else if found, ok := w.temp[table]; ok && len(name) == 1 {
		return found
	}
	stored := datasource.TableName{Database: datasource.DefaultDatabase, Table: table}
	if len(name) == 2 {
		stored.Database = name[0]
	}
	catalog, err := w.env.Catalog()
	if err != nil {
		return shape{}
	}
	found, err := catalog.Describe(w.ctx, stored)
	if err == nil && len(found.Columns) > 0 && !w.mayChange(table, true) {
		return shape{found.Columns, true}
	} else if errors.Is(err, datasource.ErrNoTable) && len(name) == 1 && !step.Source.Connector.InCatalog && !builtIn().MatchString(table) && !w.mayChange(table, false) {
		w.reportMissing(step, table, at)
	}
	return shape{}
}

// builtIn matches the views that DuckDB brings along, and the files that it reads as tables.
var builtIn = lazy.Regexp(`^(duckdb|pg|sqlite|pragma)_|[./]`)

// mayChange reports whether a warehouse table may be made, or given other columns, before the present step reads it.
func (w *walk) mayChange(table string, exists bool) bool {
	changes := func(change Change) bool {
		return (change.reshapes || !exists) && (change.text == "" || strings.Contains(change.text, table))
	}
	if slices.ContainsFunc(Changes(w.earlier), changes) {
		return true
	} else if w.Elsewhere != nil {
		return slices.ContainsFunc(w.Elsewhere(), func(change Change) bool { return change.file != w.Job.Steps[0].Pos.File && changes(change) })
	}
	return len(jobs.Awaited(w.Job)) > 0 || w.Job.Upstream != ""
}

// Change is a step's means of making warehouse tables.
type Change struct {
	file string
	// text has the names of the tables, in lower case. It is empty if they may be any.
	text string
	// reshapes says that it may also change the columns of one that exists.
	reshapes bool
}

var defines = lazy.Regexp(`(?i)\b(create|alter|replace)\b`)

// Changes returns what steps may do to the warehouse's tables.
func Changes(steps []*parser.Step) (changes []Change) {
	for _, step := range steps {
		file, table := step.Pos.File, strings.ToLower(step.Target.Value("tableName"))
		if step.Target.Connector.Name == "" || strings.EqualFold(step.Source.Value("dbType"), "hive") {
			changes = append(changes, Change{file, "", true})
			continue
		}
		if step.Target.Connector.InCatalog && step.Mode != datasource.Execute {
			if strings.Contains(table, "${") {
				table = ""
			}
			changes = append(changes, Change{file, table, strings.EqualFold(step.Target.Value("onNewColumn"), "add")})
		}
		if step.SQLDialect == sql.Spark && defines().MatchString(step.SQL) && !sql.Spark.IsQuery(step.SQL) {
			changes = append(changes, Change{file, strings.ToLower(step.SQL), true})
		}
	}
	return changes
}

func (w *walk) reportMissing(step *parser.Step, table string, at func() parser.Pos) {
	known := slices.Sorted(maps.Keys(w.temp))
	i := slices.IndexFunc(w.Job.Steps, func(other *parser.Step) bool {
		return other.Target.Connector == local.Temp && tempKey(other.Target.Value("tableName")) == table
	})
	hint := suggest.Hint(table, known)
	switch source := step.Source.Connector; {
	case i >= 0 && i < len(w.earlier):
		w.Fail(at(), "the temp table %s is made by step %s, which is left out; run that step too", table, w.Job.Steps[i].ID)
	case i > len(w.earlier):
		w.Fail(at(), "the temp table %s is used before step %s makes it; move that step up", table, w.Job.Steps[i].ID)
	case source != local.Temp && source.Dialect == 0 && !source.HasEffect && step.SQL != "" && step.LoopOver == "":
		w.Fail(at(), `there is no table %s; the rows of source=%s are the table input%s`, table, source.Name, cmp.Or(hint, `, so write "from input"`))
	case table == inputTable:
		w.Fail(at(), `there is no table input, as the step has no source that gives rows; add one such as "-- source=csv", or read a temp table`)
	case hint == "" && w.Ahead && w.Job.JavaValues: // A workflow's tables may have yet to be moved here.
		return
	default:
		if hint == "" && len(known) > 0 {
			hint = " (there are " + strings.Join(known, ", ") + ")"
		}
		if !strings.HasSuffix(hint, "?") {
			hint += `; make it in an earlier step with target=temp, or name the database that has it, as in "-- source=postgres"`
		}
		w.Fail(at(), "there is no temp table %s%s", table, hint)
	}
	w.temp[table] = shape{}
}
