// Package checks judges a step's rows on their way to its target. A check that
// fails ends their stream with an error, on which every target rolls back.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// Check is one rule, with its variables written in.
type Check struct {
	Kind parser.CheckKind
	// Name is the user's, if any, and Rule is the check as messages show it.
	Name, Rule string
	Pos        parser.Pos
	OnFail     parser.OnFail
	// Columns are those of a key, or the one that must not be NULL.
	Columns   []string
	Condition string
	// Dialect is that of Condition, and stated leads back from it to the user's text.
	Dialect sql.Dialect
	stated  variables.Expanded
	// Bound is the number of minRows or maxRows.
	Bound int64
	// IDColumns identify a row. Without them, its number does.
	IDColumns []string
	// MaxIDs and Reduces are as in parser.Check.
	MaxIDs  int
	Reduces bool
}

// String names the check in messages and in the reject file.
func (c Check) String() string {
	if c.Name == "" {
		return c.Rule
	}
	return c.Name + " (" + c.Rule + ")"
}

// Plan is the checks of one step.
type Plan struct {
	Checks     []Check
	RejectFile string
	// MaxRejects is nil where a step may reject any rows but all.
	MaxRejects *parser.Threshold
}

// NewPlan writes the variables into what a step states.
func NewPlan(stated parser.Checks, vars *variables.Set) (plan Plan, err error) {
	if stated.Quality != nil {
		return plan, errors.New("the job's quality rules have not been looked up")
	}
	for _, rule := range stated.Rules {
		checks, err := expand(rule, vars)
		if err != nil {
			return plan, err
		}
		plan.Checks = append(plan.Checks, checks...)
	}
	if file := stated.RejectFile; stated.Rejects() {
		if plan.RejectFile, err = vars.Path(file.Value, file.Pos); err != nil {
			return plan, err
		}
		if _, _, err := parser.RejectFormat(plan.RejectFile); err != nil {
			return plan, fault(file, err)
		}
	}
	if stated.MaxRejects.Value != "" {
		plan.MaxRejects = new(parser.Threshold)
		*plan.MaxRejects, err = parse(stated.MaxRejects, vars, parser.ParseThreshold)
	}
	return plan, err
}

// expand returns one check, or for notNull one for each column.
func expand(rule parser.Check, vars *variables.Set) (checks []Check, err error) {
	c := Check{Kind: rule.Kind, Pos: rule.Rule.Pos, OnFail: rule.OnFail, MaxIDs: rule.MaxIDs, Reduces: rule.Reduces}
	name, err := vars.Text(rule.Name.Value, rule.Name.Pos)
	if err == nil && rule.IDColumns.Value != "" {
		c.IDColumns, err = parse(rule.IDColumns, vars, parser.ParseColumns)
	}
	if err != nil {
		return nil, err
	}
	c.Name = vars.Scrub(name)
	var condition variables.Expanded
	switch {
	case c.Kind == parser.Condition:
		condition, err = vars.SQL(rule.Rule.Value, c.Pos, rule.Dialect)
		c.Condition, c.Dialect, c.stated = condition.Text, rule.Dialect, condition
	case c.Kind.CountsRows():
		c.Bound, err = parse(rule.Rule, vars, parser.ParseRowCount)
	default:
		c.Columns, err = parse(rule.Rule, vars, parser.ParseColumns)
	}
	if c.Kind != parser.NotNull {
		value := cmp.Or(strings.Join(strings.Fields(condition.Shown), " "), strings.Join(c.Columns, ","), fmt.Sprint(c.Bound))
		c.Rule = string(c.Kind) + "=" + value
		return []Check{c}, err
	}
	for _, column := range c.Columns {
		c.Columns, c.Rule = []string{column}, string(c.Kind)+"="+column
		checks = append(checks, c)
	}
	return checks, err
}

func parse[T any](setting parser.Setting, vars *variables.Set, read func(string) (T, error)) (value T, err error) {
	text, err := vars.Text(setting.Value, setting.Pos)
	if err != nil {
		return value, err
	}
	if value, err = read(text); err != nil {
		return value, fault(setting, err)
	}
	return value, nil
}

func fault(setting parser.Setting, err error) error {
	return parser.Diagnostic{Pos: setting.Pos, Message: setting.Name + ": " + err.Error()}
}
