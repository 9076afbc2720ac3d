package parser

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

// stepConfig declares the keys of a step.
type stepConfig struct {
	WriteMode      string `key:"writeMode" help:"What the write does to the rows that the target already has."`
	SkipFollowing  bool   `key:"skipFollowStepWhenEmpty" help:"With no rows, skip this write and all later steps; the run succeeds."`
	FailWhenEmpty  bool   `key:"throwExceptionIfEmpty" help:"With no rows, fail the run."`
	DerivedColumns string `key:"derivedColumns" help:"Constant text columns to add to the source's rows, as name:value;name:value."`
	LoopOver       string `key:"loopOver" help:"A temp table. The read is repeated for each of its rows, whose columns are variables."`

	Comment           string `key:"comment" inert:"true"`
	Persist           string `key:"persist" inert:"true"`
	CheckPoint        string `key:"checkPoint" inert:"true"`
	DateRangeInterval string `key:"dateRangeInterval" inert:"true"`
	IncrementalType   string `key:"incrementalType" inert:"true"`
	Repartition       string `key:"repartition" inert:"true"`
	Coalesce          string `key:"coalesce" inert:"true"`
	IsUseTargetSchema string `key:"isUseTargetSchema" inert:"true"`
}

var stepKeys = keys.Of(&stepConfig{})

// draft is a step whose directives are being sorted.
type draft struct {
	Step
	at             int
	config         stepConfig
	keys           keySet
	source, target *side
	conf           map[string]directive
	checks         []*checkBlock
	// quality are the directives of SharpETL's quality rules.
	quality []directive
}

func (p *parser) parseStep(directives []directive) *Step {
	s := &draft{at: p.offset, conf: map[string]directive{}}
	s.keys = newKeySet(&s.config)
	if len(directives) > 0 {
		s.at = directives[0].nameAt
	}
	s.Pos = p.pos(min(s.at, len(p.text)))
	if len(directives) > 0 && directives[0].is("step") {
		p.parseID(s, directives[0])
		directives = directives[1:]
	} else {
		p.fail(s.at, `a step starts with its ID; add "-- step=1" above this line`)
	}
	s.source = p.newSide(asSource, directives, s.at)
	s.target = p.newTarget(s, directives)
	p.sortDirectives(s, directives)

	s.SkipFollowingWhenEmpty, s.FailWhenEmpty, s.LoopOver = s.config.SkipFollowing, s.config.FailWhenEmpty, s.config.LoopOver
	if d, ok := s.keys.given["loopOver"]; ok && (d.value == "" || hasVariable(d.value)) {
		p.fail(d.valueAt, "loopOver needs the plain name of a temp table")
	}
	p.parseDerivedColumns(s)
	modeIsValid := p.parseMode(s)
	p.finishChecks(s)
	p.parseQuality(s)
	p.parseSQL(s)
	p.checkRowless(s)
	s.Source = p.finishSide(s, s.source, s.Mode != datasource.Execute)
	s.Target = p.finishSide(s, s.target, modeIsValid)
	return &s.Step
}

func (p *parser) parseID(s *draft, d directive) {
	s.ID = d.value
	p.checkName(d, "ID")
	if line, taken := p.stepLines[s.ID]; taken {
		p.fail(d.valueAt, "the step on line %d has the ID %q too; give each step its own", line, s.ID)
	}
	p.stepLines[s.ID] = s.Pos.Line
}

// sortDirectives gives each directive to the step, its source, its target or a block.
func (p *parser) sortDirectives(s *draft, directives []directive) {
	var (
		under  *side
		within block
		strays []stray
	)
	for _, d := range directives {
		within.advance(d)
		switch {
		case d.is("source"):
			under, within = s.source, block{}
		case d.is("target"):
			under, within = s.target, block{}
		case d.opensBlock() && !d.is("notify"):
			if within = openBlock(d); within.name == checkBlockName {
				s.openCheck(d)
			}
		case d.is("isUseTargetSchema") && s.target.declares(d): // SharpETL has it among the step's keys.
			p.assign(s.target, d)
		case p.set(s.keys, d):
		case within.name == checkBlockName && p.sortCheck(s, d):
		case within.name == "conf" && (within.indented || !s.source.declares(d) && !s.target.declares(d)):
			p.note(s.conf, strings.ToLower(d.name), d)
			s.Conf = append(s.Conf, Setting{Name: d.name, Value: d.value, Pos: p.pos(d.valueAt)})
		case isQualityRule(d), within.name == "options" && isQualityOption(d) && (under != s.target || !under.declares(d)):
			s.quality = append(s.quality, d)
		case under != nil && under.connector == nil: // its type has been reported, and its keys are unknown
		case d.is("selectExpr") && (d.value == "*" || s.source.readsFiles()):
			p.parseSelectExpr(s, d)
		case under != nil && under.declares(d):
			p.assign(under, d)
		case under != nil && isKey(under.family.declared, d.name): // It has chosen the connector.
		case under != nil && under.connector.AnyKeys && p.assignOption(under, d):
		case within.name == "options" && under != nil && p.assignOption(under, d):
		default:
			strays = append(strays, stray{d, under})
		}
	}
	for _, stray := range strays {
		p.placeStray(s, stray)
	}
}

// stray is a directive that the side it stands under, if any, does not declare.
type stray struct {
	directive
	under *side
}

// placeStray gives d to the only side that can take it, or reports it.
func (p *parser) placeStray(s *draft, d stray) {
	takers := slices.DeleteFunc([]*side{s.target, s.source}, func(e *side) bool { return !e.declares(d.directive) })
	switch {
	case len(takers) == 2 && s.source.stated:
		p.fail(d.nameAt, "both the source and the target have the key %s; move it below the one it is for", d.name)
	case len(takers) > 0 && (d.under == nil || !p.kind.forgiving && !takers[0].sets(d.directive)):
		p.assign(takers[0], d.directive)
	case d.is(checkVocabulary()...):
		p.fail(d.nameAt, `%s is a key of a check; put it below a line "-- check"`, d.name)
	case len(takers) > 0:
		p.lenient(d.nameAt, "%s has no key %s; remove it, or move it below %s", d.under, d.name, takers[0])
	case d.is("job", "workflow"):
		p.fail(d.nameAt, "%s belongs above the first step, and a file holds one job", d.name)
	case isKey(headerKeys, d.name) || isKey(notifyKeys, d.name) || d.is("notify"):
		p.lenient(d.nameAt, "%s is a key of the header; move it above the first step", d.name)
	case d.is(blockNames...):
		p.fail(d.nameAt, `%s is a block; write it alone on its line, with "name=value" lines below it`, d.name)
	default:
		owner, known := "a step", slices.Concat(blockNames, keyNames(stepKeys), s.source.keyNames(), s.target.keyNames())
		if len(d.name) <= len("source")+1 { // sourceDir is no misspelling of it
			known = append(known, structureNames...)
		}
		advice := keepAsComment
		if d.under != nil {
			owner, known = d.under.String(), append(d.under.keyNames(), known...)
			if names := d.under.keyNames(); len(names) > 0 {
				advice = "; its keys are " + strings.Join(names, ", ")
			}
		}
		if !strings.EqualFold(d.value, "true") && !strings.EqualFold(d.value, "false") {
			p.unknownValue = d.valueAt // It may be a token.
		}
		p.lenient(d.nameAt, "%s has no key %s%s", owner, d.name, cmp.Or(suggest.Hint(d.name, known), advice))
		for _, e := range []*side{s.source, s.target} {
			e.faulty = e.faulty || !p.kind.forgiving && suggest.Closest(d.name, e.keyNames()) != ""
		}
	}
}

func (p *parser) parseDerivedColumns(s *draft) {
	d := s.keys.given["derivedColumns"]
	at, seen := p.pos(d.valueAt), map[string]bool{}
	for item := range strings.SplitSeq(d.value, ";") {
		written, value, ok := strings.Cut(item, ":")
		switch name := trim(written); {
		case trim(item) == "":
		case !ok || name == "":
			p.fail(d.valueAt, "derivedColumns: %q is not name:value; write it like region:north;origin:shop", trim(item))
		case seen[strings.ToLower(name)]:
			p.fail(d.valueAt, "derivedColumns: %s is named twice", name)
		default:
			seen[strings.ToLower(name)] = true
			s.DerivedColumns = append(s.DerivedColumns, Setting{Name: name, Value: trim(value), Pos: at.After(item[:len(item)-len(trimLeft(value))])})
		}
		at = at.After(item + ";")
	}
}

var allModes = []datasource.WriteMode{
	datasource.Append, datasource.Overwrite, datasource.Upsert, datasource.Delete,
	datasource.Replace, datasource.SCD2, datasource.Execute, datasource.MergeWrite,
}

func modeNames(modes []datasource.WriteMode) []string {
	names := make([]string, len(modes))
	for i, mode := range modes {
		names[i] = string(mode)
	}
	return names
}

// parseMode decides the write mode, and reports whether it is valid.
func (p *parser) parseMode(s *draft) bool {
	d, stated := s.keys.given["writeMode"]
	mode, target := datasource.WriteMode(strings.ToLower(d.value)), s.target.connector
	var offered []datasource.WriteMode
	if target != nil {
		offered = target.Modes
	}
	choices := strings.Join(modeNames(offered), ", ")
	switch {
	case stated && d.separator == "": // reported as malformed
	case stated && !slices.Contains(allModes, mode):
		if offered == nil {
			choices = strings.Join(modeNames(allModes), ", ")
		}
		p.fail(d.valueAt, "%q is not a write mode%s", d.value, cmp.Or(suggest.Hint(cmp.Or(otherModeNames[string(mode)], d.value), modeNames(allModes)), "; choose from "+choices))
	case offered == nil:
		if stated && mode != datasource.Overwrite && !p.kind.forgiving && target != nil && target.Name == tempType {
			p.warn(d.nameAt, "writeMode has no effect on %s, which always replaces its table", s.target)
		}
		return true
	case !stated && target.InCatalog && !s.target.keys.has("tableName"): // a step of DDL
		s.Mode = datasource.Execute
		return true
	case !stated && target.DefaultMode == "":
		p.fail(s.target.at, `%s needs a write mode; add "-- writeMode=…" with one of %s`, s.target, choices)
	case stated && (!slices.Contains(offered, mode) || mode == datasource.Execute && target.Dialect == 0 && !target.InCatalog):
		p.fail(d.valueAt, "%s cannot %s; choose from %s", s.target, mode, choices)
	default:
		s.Mode, s.ModeStated = cmp.Or(mode, target.DefaultMode), stated
		return true
	}
	return false
}

// parseSQL reads the step's SQL in the dialect of whoever runs it.
func (p *parser) parseSQL(s *draft) {
	runner := s.source
	if s.Mode == datasource.Execute {
		runner = s.target
	}
	s.SQLDialect = p.job.Dialect
	if runner.connector != nil {
		s.SQLDialect = cmp.Or(runner.connector.Dialect, s.SQLDialect)
	}
	executesInCatalog := s.Mode == datasource.Execute && runner.connector.InCatalog
	if executesInCatalog {
		s.SQLDialect = sql.Spark
	}
	failures := p.failures
	body := p.readSQL(s.SQLDialect, slices.Concat(vocabulary(nil), s.source.keyNames(), s.target.keyNames()))
	s.SQL, s.SQLPos = body.text, p.pos(body.at)
	if p.failures == failures {
		p.checkStatements(s, body)
	}

	switch {
	case runner.connector == nil || runner.faulty:
	case executesInCatalog && !s.ModeStated && (s.SQL == "" || s.SQLDialect.OnlyReads(s.SQL)):
		p.fail(runner.at, "%s needs a tableName and a writeMode, unless its SQL defines or changes tables itself", runner)
	case s.SQL != "":
		if p.kind.forgiving && s.SQLDialect == sql.Spark && s.Mode != datasource.Execute && ignoresSQL(runner.connector, s.SQL) {
			p.warn(body.at, "as in SharpETL, %s ignores this SQL; to have it run on the source's rows, select from the table input", runner)
			s.SQL = ""
		}
	case s.Mode == datasource.Execute:
		p.fail(s.keys.given["writeMode"].valueAt, "writeMode=execute needs SQL to run; write it below the step's directives")
	case runner.connector.TakesSQL:
	case (runner.connector.Dialect != 0 || runner.connector.Name == tempType || runner.connector.InCatalog) && !runner.keys.has("tableName") && s.target.stated:
		p.fail(runner.at, "the step has nothing to read; write SQL below its directives, or give %s a tableName", runner)
	}
}

func (p *parser) checkStatements(s *draft, body body) {
	statements, err := s.SQLDialect.Split(body.text)
	for i := 0; i < len(statements) && err == nil && s.SQLDialect == sql.DuckDB; i++ {
		err = checkSize(statements[i])
	}
	if syntax, ok := errors.AsType[*sql.SyntaxError](err); ok {
		p.fail(body.at+syntax.Offset, "%s", syntax.Message)
	}
}

// otherModeNames are what people call our write modes elsewhere.
var otherModeNames = map[string]string{"insert": "append", "merge": "upsert", "update": "upsert", "truncate": "overwrite"}
