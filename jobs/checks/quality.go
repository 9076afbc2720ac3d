package checks

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/etl-run/etl/internal/bounded"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// RulesFile is where a project defines quality rules.
const RulesFile = "quality-check.yaml"

const maxRulesMiB = 4

// Rule is one of SharpETL's quality rules.
type Rule struct {
	Name string `yaml:"dataCheckType"`
	// Bad is a condition in Spark's dialect, in which $column is the column.
	Bad   string `yaml:"rule"`
	Level string `yaml:"errorType"`
}

// Rules holds rules by their names.
type Rules map[string]Rule

const repeated = "$column in (select $column from " + inputTable + " group by 1 having count(*) > 1)"

var builtInRules = []Rule{
	{"null check", "$column is null", "error"},
	{"power null check", "powerNullCheck($column)", "error"},
	{"duplicated check", repeated, "warn"},
	{"mismatch dim check", "$column = '-1'", "warn"},
}

var levels = map[string]parser.OnFail{"error": parser.Reject, "warn": parser.Warn}

// LoadRules returns the built-in rules and those of the project in dir, which win.
func LoadRules(dir string) (Rules, error) {
	path := filepath.Join(dir, RulesFile)
	var own []Rule
	text, err := bounded.ReadFile(path, maxRulesMiB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := yaml.Unmarshal(text, &own); len(text) > 0 && err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	rules := Rules{}
	for i, rule := range slices.Concat(builtInRules, own) {
		if rule.Level = strings.ToLower(rule.Level); rule.Name == "" || rule.Bad == "" || levels[rule.Level] == "" {
			return nil, fmt.Errorf("%s: entry %d needs dataCheckType, rule, and an errorType of error or warn", path, i+1-len(builtInRules))
		}
		rules[rule.Name] = rule
	}
	return rules, nil
}

// Apply turns a step's quality rules into checks. Rows go to rejectFile unless the step names another.
func (r Rules) Apply(stated *parser.Checks, rejectFile string) (err error) {
	quality := stated.Quality
	named := func(name string) parser.Setting { return parser.Setting{Name: "name", Value: name} }
	common := parser.Check{IDColumns: quality.IDColumns, MaxIDs: quality.TopN, Dialect: sql.Spark}
	checks := []parser.Check{common}
	checks[0].Kind, checks[0].Rule, checks[0].Name = parser.Unique, quality.IDColumns, named("Duplicated PK check")
	checks[0].Rule.Name, checks[0].OnFail, checks[0].Reduces = string(parser.Unique), parser.Reject, true
	for _, use := range quality.Uses {
		rule, ok := r[use.Value]
		switch {
		case !ok:
			hint := suggest.Hint(use.Value, slices.Sorted(maps.Keys(r)))
			err = errors.Join(err, parser.Diagnostic{Pos: use.Pos, Message: fmt.Sprintf("%s defines no rule %q%s", RulesFile, use.Value, hint)})
		case strings.HasSuffix(rule.Bad, ".DuplicatedCheck"):
			rule.Bad = repeated
		case strings.HasPrefix(rule.Bad, "UDR."):
			err = errors.Join(err, parser.Diagnostic{Pos: use.Pos, Message: fmt.Sprintf("the rule %q is JVM code, which cannot run here; "+
				"write it in %s as SQL, which may have subqueries over the rows as the table input", use.Value, RulesFile)})
		}
		column, check := sql.Spark.QuoteName(use.Name), common
		bad := strings.NewReplacer("`$column`", column, "$column", column).Replace(strings.TrimSpace(rule.Bad))
		check.Kind, check.Name, check.OnFail = parser.Condition, named(use.Value), levels[rule.Level]
		check.Rule = parser.Setting{Name: string(parser.Condition), Value: "(" + bad + ") is not true", Pos: use.Pos}
		checks = append(checks, check)
	}
	if !stated.Rejects() {
		// In SharpETL, bad rows never fail a step.
		stated.RejectFile, stated.MaxRejects = parser.Setting{Name: "rejectFile", Value: rejectFile}, parser.Setting{Name: "maxRejects", Value: "100%"}
	}
	stated.Rules, stated.Quality = append(checks, stated.Rules...), nil
	return err
}
