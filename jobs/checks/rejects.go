package checks

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// rejects holds the rejected rows, each followed by its number and its reasons.
type rejects struct {
	spool
	layout *arrow.Schema
}

func newRejects(env *datasource.Env, schema rows.Schema) *rejects {
	schema = slices.Clone(schema)
	for _, added := range []rows.Column{{Name: "_reject_row", Type: rows.Of(rows.Int64)}, {Name: "_reject_reason"}} {
		// The rows may come from a reject file.
		for slices.ContainsFunc(schema, func(c rows.Column) bool { return strings.EqualFold(c.Name, added.Name) }) {
			added.Name = "_" + added.Name
		}
		schema = append(schema, added)
	}
	return &rejects{spool{env: env, schema: schema}, schema.Arrow()}
}

// add keeps the rows of p at the positions bad.
func (r *rejects) add(p piece, bad []int, stages []*stage) error {
	if bad == nil {
		return nil
	}
	own := int(p.NumCols())
	positions, added := make([]int32, len(bad)), rows.NewBatch(r.schema[own:])
	var reasons []byte
	for i, row := range bad {
		number := p.first + int64(row)
		reasons = reasons[:0]
		for _, s := range stages {
			if s.OnFail == parser.Reject && s.bad.has(number) {
				reasons = append(append(reasons, "; "...), s.String()...)
			}
		}
		positions[i] = int32(row)
		added.Columns[0].Int64(number + 1)
		added.Columns[1].Bytes(reasons[len("; "):])
	}
	columns := slices.Concat(rows.Take(r.schema[:own], p, positions).Columns(), added.Finish(len(bad)).Columns())
	return r.spool.add(array.NewRecordBatch(r.layout, columns, int64(len(bad))))
}
