package csv

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

// tables are the files of one source.
type tables []*table

func evidenceOf(column cells.Shared, surveys []*cells.Survey) []*cells.Evidence {
	evidence := make([]*cells.Evidence, len(column.Places))
	for i, p := range column.Places {
		evidence[i] = surveys[p.File].Column(p.Field)
	}
	return evidence
}

func (set tables) infer(column cells.Shared, surveys []*cells.Survey, log *slog.Logger) error {
	evidence := evidenceOf(column, surveys)
	inferred, failed, err := cells.Unite(evidence)
	if err != nil {
		p := column.Places[failed]
		return set[p.File].valueError(0, p.Field, err)
	}
	column.Infer(inferred, evidence)
	for i, e := range evidence {
		if warning := e.SparkWarning(inferred); warning != "" {
			log.Warn(warning, "file", set[column.Places[i].File].file.Name, "column", column.Name)
			break
		}
		if text, line, found := e.Stray(); found {
			log.Warn("a column is read as text because of values such as this one; set nullValue if it means NULL, or else convert the column in SQL",
				"file", set[column.Places[i].File].file.Name, "line", line, "column", column.Name, "value", text)
			break
		}
	}
	return nil
}

// survey reads every file for the evidence of its columns.
func (set tables) survey(ctx context.Context) ([]*cells.Survey, error) {
	surveys := make([]*cells.Survey, len(set))
	for i, t := range set {
		var err error
		if surveys[i], err = t.survey(ctx); err != nil {
			return nil, err
		}
	}
	return surveys, nil
}

func (t *table) survey(ctx context.Context) (*cells.Survey, error) {
	whole := t.style.NewSurvey(len(t.schema))
	isText := make([]atomic.Bool, len(t.schema))
	_, err := t.scan(ctx, func() worker {
		return func(r *records) (func() error, error) {
			part := t.style.NewSurvey(len(t.schema))
			for from := 0; from < len(r.lines); from += tileRows {
				for field := range t.schema {
					// A column that was declared another type needs all its evidence, whatever else it holds.
					if evidence := part.Column(field); t.schema[field].Type.Kind != rows.Text || !evidence.IsText() && !isText[field].Load() {
						r.survey(field, from, evidence)
					}
				}
			}
			return func() error {
				whole.Merge(part)
				for field := range isText {
					isText[field].Store(whole.Column(field).IsText())
				}
				return nil
			}, nil
		}
	})
	return whole, err
}
