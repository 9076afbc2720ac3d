package checks

import (
	"fmt"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/mattn/go-runewidth"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/table"
)

const (
	maxSamples = 5
	maxIDs     = 1000
	cellWidth  = 60
)

// Outcome is what one check has found.
type Outcome struct {
	Check
	// Count is the rows that break it, or by how many a bound is missed.
	Count int64
	// IDs identify the first of those rows.
	IDs []string
	// samples are a header and the first few of them.
	samples [][]string
}

// Report is what the checks of a step have found.
type Report struct {
	Outcomes       []*Outcome
	Read, Rejected int64
	// Complete says that every row was judged.
	Complete bool
}

func (c Check) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("check %s on line %d: %w", c, c.Pos.Line, err)
}

// describe says what a check that is not met has found, with samples.
func (r *Report) describe(o *Outcome) string {
	var text strings.Builder
	fmt.Fprintf(&text, "check %s on line %d failed: ", o.Check, o.Pos.Line)
	if o.Kind.CountsRows() {
		fmt.Fprintf(&text, "the rows to write number %d", r.Read-r.Rejected)
		return text.String()
	}
	fmt.Fprintf(&text, "%d of %d rows", o.Count, r.Read)
	if o.Count > maxSamples {
		fmt.Fprintf(&text, ", of which the first %d are", maxSamples)
	}
	text.WriteString("\n")
	_ = table.Table{Header: o.samples[:1], Body: o.samples[1:]}.Write(&text) // A builder never fails.
	return strings.ReplaceAll(strings.TrimSuffix(text.String(), "\n"), "\n", "\n    ")
}

func cell(t rows.Type, values arrow.Array, row int, zone *time.Location) string {
	text, null := rows.Cell(t, values, row, zone)
	if null {
		return "NULL"
	}
	return runewidth.Truncate(text, cellWidth, "…")
}
