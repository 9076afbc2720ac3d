package jobs

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// leastInferredDigits is the precision of the narrowest inferred decimal, and so of what is computed from one.
const leastInferredDigits = 18

// decimals remembers where the decimals in a run's local engine came from, which the engine does not.
type decimals struct {
	mu sync.Mutex
	// inferred says that the places of some were chosen from their values.
	inferred bool
	// stated holds the types of the others, by their column's name in lower case.
	stated map[string]rows.Type
}

// admit notes the columns of rows that enter the engine.
func (d *decimals) admit(columns rows.Schema) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.stated == nil {
		d.stated = map[string]rows.Type{}
	}
	for _, column := range columns {
		switch name := strings.ToLower(column.Name); {
		case column.Inferred || column.Type.Contains(rows.Numeric):
			d.inferred, d.stated[name] = true, rows.Type{}
		case column.Type.HasFraction():
			if _, known := d.stated[name]; !known {
				d.stated[name] = column.Type
			}
		}
	}
}

var decimalInSQL = lazy.Regexp(`(?i)\b(decimal|numeric)\s*\(\s*\d+\s*,\s*\d+\s*\)`)

// mayBeInferred judges a column of the engine's result. A type that the job's SQL spells out is meant.
func (d *decimals) mayBeInferred(job *parser.Job, column rows.Column) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	t := column.Type
	if !d.inferred || !t.HasFraction() || t.Kind == rows.Decimal && t.Precision < leastInferredDigits || t.Equal(d.stated[strings.ToLower(column.Name)]) {
		return false
	}
	return !slices.ContainsFunc(job.Steps, func(step *parser.Step) bool {
		return slices.ContainsFunc(decimalInSQL().FindAllString(step.SQL, -1), func(spelled string) bool {
			meant, err := rows.ParseType(spelled)
			return err == nil && meant.Equal(t)
		})
	})
}

// traceInferred keeps Column.Inferred across the local engine, for a target that creates columns.
func (s *stepRun) traceInferred(in rows.Stream, declared rows.Schema) rows.Stream {
	known, source, target := &s.parent.decimals, s.Source.Connector, s.Target.Connector
	fromEngine := s.Checks.Order.Value != "" || source.Dialect == 0 && (s.reshapes() || !isFetched(s.Step) || transforms(s.Step))
	switch {
	case target == local.Temp && !fromEngine:
		known.admit(in.Schema())
	case fromEngine && (target.Dialect != 0 || target.InCatalog):
		return rows.MarkInferred(in, func(_ int, column rows.Column) bool {
			return declared.Index(column.Name) < 0 && known.mayBeInferred(s.parent.Job, column)
		})
	}
	return in
}

// blameInference explains a 12.5 that meets a table which an earlier run may have created from a 12.
func (s *stepRun) blameInference(err error, declared rows.Schema) error {
	if declared == nil || !rows.IsFractionInInteger(err) || !slices.ContainsFunc(s.parent.Job.Steps, infersTypes) {
		return err
	}
	return fmt.Errorf("%w. If an earlier run created the table, it inferred this type from whole numbers alone: alter the column to a decimal, "+
		"and for new tables declare it at the source, as in columns=price decimal(18,2)", err)
}

// infersTypes reports whether a step's source chooses the types that its key columns leaves open.
func infersTypes(step *parser.Step) (infers bool) {
	if create := step.Source.Connector.NewSource; create != nil {
		_, infers = keys.Find(keys.Of(create()), "columns")
	}
	return infers
}
