package rows

import (
	"iter"
	"time"
)

// TextCell is one value in its canonical text.
type TextCell struct {
	Text string
	Null bool
}

// TextRows ranges over what is left of in, row by row. It suits the few rows
// that become variables or messages, not the data path. An error is the last item.
func TextRows(in Stream, zone *time.Location) iter.Seq2[[]TextCell, error] {
	return func(yield func([]TextCell, error) bool) {
		schema := in.Schema()
		for batch, err := range Batches(in) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range int(batch.NumRows()) {
				row := make([]TextCell, len(schema))
				for c, column := range schema {
					row[c].Text, row[c].Null = Cell(column.Type, batch.Column(c), i, zone)
				}
				if !yield(row, nil) {
					return
				}
			}
		}
	}
}
