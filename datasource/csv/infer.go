package csv

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/internal/rows"
)

// tables are the files of one source.
type tables []*table

// sharedColumn is a column name and the files that have it.
type sharedColumn struct {
	name   string
	places []place
}

type place struct{ file, field int }

// columns matches the files' columns by name, in any letter case, and gives
// each the spelling that it has first.
func (set tables) columns() []sharedColumn {
	var columns []sharedColumn
	index := map[string]int{}
	for file, t := range set {
		for field, column := range t.schema {
			key := strings.ToLower(column.Name)
			i, known := index[key]
			if !known {
				i, index[key] = len(columns), len(columns)
				columns = append(columns, sharedColumn{name: column.Name})
			}
			t.schema[field].Name = columns[i].name
			columns[i].places = append(columns[i].places, place{file, field})
		}
	}
	return columns
}

// haveColumns fails if the key columns names one that no file has.
func (set tables) haveColumns(named rows.Schema) error {
	first := slices.IndexFunc(set, func(t *table) bool { return len(t.schema) > 0 })
	for _, column := range named {
		if first >= 0 && !slices.ContainsFunc(set, func(t *table) bool { return t.schema.Index(column.Name) >= 0 }) {
			return fmt.Errorf("%s: the key columns names %q, but the header has only %s", set[first].file.Name, column.Name, strings.Join(set[first].schema.Names(), ", "))
		}
	}
	return nil
}

func (set tables) setType(column sharedColumn, t rows.Type) {
	for _, p := range column.places {
		set[p.file].schema[p.field].Type = t
	}
}

func (c sharedColumn) evidence(surveys []*cells.Survey) []*cells.Evidence {
	evidence := make([]*cells.Evidence, len(c.places))
	for i, p := range c.places {
		evidence[i] = surveys[p.file].Column(p.field)
	}
	return evidence
}

func (set tables) infer(column sharedColumn, surveys []*cells.Survey, log *slog.Logger) error {
	evidence := column.evidence(surveys)
	inferred, failed, err := cells.Unite(evidence)
	if err != nil {
		p := column.places[failed]
		return set[p.file].valueError(0, p.field, err)
	}
	set.setType(column, inferred)
	for i, e := range evidence {
		if text, line, found := e.Stray(); found {
			log.Warn("a column is read as text because of values such as this one; set nullValue if it means NULL, or else convert the column in SQL",
				"file", set[column.places[i].file].file.Name, "line", line, "column", column.name, "value", text)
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
