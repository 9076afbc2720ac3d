package parser

import (
	"cmp"
	"strings"

	"github.com/etl-run/etl/sql"
)

// Quality is a step's use of SharpETL's quality rules, which the project has yet to look up.
type Quality struct {
	// Uses have a column as their Name, and the name of a rule as their Value.
	Uses      []Setting
	IDColumns Setting
	// TopN is how many IDs of a rule's bad rows are recorded.
	TopN int
}

// qualityConfig declares the options that go with the rules.
type qualityConfig struct {
	IDColumn   string `key:"idColumn" help:"The columns of which only one row passes."`
	SortColumn string `key:"sortColumn" help:"The columns by which that row is the first."`
	Descending bool   `key:"desc" help:"Whether the last of them sorts from the greatest down."`
	TopN       int    `key:"topN" help:"How many IDs the run log keeps for each rule."`
}

const ruleSuffix = ".qualitycheckrules"

func isQualityRule(d directive) bool { return strings.HasSuffix(strings.ToLower(d.name), ruleSuffix) }

func isQualityOption(d directive) bool { return d.is("idColumn", "sortColumn", "desc", "topN") }

func (p *parser) parseQuality(s *draft) {
	config := qualityConfig{Descending: true, TopN: 1000}
	options, quality := newKeySet(&config), &Quality{}
	for _, d := range s.quality {
		if isQualityOption(d) {
			p.set(options, d)
			continue
		}
		prefix, column, _ := strings.Cut(d.name[:len(d.name)-len(ruleSuffix)], ".")
		if !strings.EqualFold(prefix, "column") || column == "" {
			p.fail(d.nameAt, "write the key as column.NAME.qualityCheckRules")
		}
		at := d.valueAt
		for name := range strings.SplitSeq(d.value, ",") {
			if rule := trim(name); rule != "" {
				quality.Uses = append(quality.Uses, Setting{Name: column, Value: rule, Pos: p.pos(at + strings.Index(name, rule))})
			}
			at += len(name) + 1
		}
	}
	if len(quality.Uses) == 0 {
		for _, d := range options.given {
			p.lenient(d.nameAt, "%s has no effect without qualityCheckRules; remove it", d.name)
		}
		return
	}
	quality.IDColumns = cmp.Or(p.setting(options.given["idColumn"]), Setting{Name: "idColumn", Value: "id", Pos: quality.Uses[0].Pos})
	quality.TopN, s.Checks.Quality = config.TopN, quality
	if order := p.setting(options.given["sortColumn"]); order.Value != "" {
		if err := checkCondition(sql.Spark, order.Value); err != nil {
			p.fail(options.given["sortColumn"].valueAt, "sortColumn: %v", err)
		}
		if s.Checks.Order = order; config.Descending {
			s.Checks.Order.Value += " desc"
		}
	}
}
