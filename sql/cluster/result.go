package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

// frame is rows that the cluster can compute.
type frame struct {
	plan   *wire.Relation
	schema rows.Schema
	// views and checkpoints are what the session keeps only for this plan.
	views       []string
	checkpoints []*wire.Relation_Cached
	// fixed says that the plan gives the same rows each time, and cheaply: count of them.
	fixed bool
	count int64
}

// result is a frame as a stream.
type result struct {
	rows.Stream
	frame
	engine *Engine
	// started is set once it has been read, closed or handed back.
	started bool
}

func (e *Engine) stream(ctx context.Context, f frame) *result {
	r := &result{frame: f, engine: e}
	r.Stream = rows.Generate(ctx, f.schema, func(ctx context.Context, emit rows.Emit) error { return e.fetch(ctx, f, emit) }, nil)
	return r
}

func (r *result) Next() (arrow.RecordBatch, error) {
	r.started = true
	return r.Stream.Next()
}

func (r *result) Close() error {
	err := r.Stream.Close()
	r.engine.discard(r.frame)
	r.started, r.frame = true, frame{}
	return err
}

// Holds implements sql.Cluster.
func (e *Engine) Holds(in rows.Stream) bool {
	r, ok := in.(*result)
	return ok && r.engine == e && !r.started
}

// adopt returns the rows of in as a frame, which the caller discards.
func (e *Engine) adopt(ctx context.Context, in rows.Stream, meter *rows.Meter) (frame, error) {
	if len(in.Schema()) == 0 {
		return frame{}, errors.New("the result has no columns")
	}
	if movable, ok := in.(sql.Movable); ok {
		moved, err := movable.MoveTo(ctx, e)
		if err != nil {
			return frame{}, err
		} else if moved != nil {
			in = moved
		}
	}
	if !e.Holds(in) {
		return e.upload(ctx, meter.Watch(in))
	}
	r := in.(*result)
	f := r.frame
	r.frame = frame{}
	return f, r.Close()
}

func (e *Engine) fetch(ctx context.Context, f frame, emit rows.Emit) error {
	if len(f.schema) == 0 {
		return nil
	}
	layout := f.schema.Arrow()
	return e.session.execute(ctx, &wire.Plan{Root: f.plan}, func(response *wire.ExecuteResponse) error {
		if response.GetBatch().GetRows() == 0 {
			return nil
		}
		reader, err := ipc.NewReader(bytes.NewReader(response.GetBatch().GetArrow()))
		if err != nil {
			return err
		}
		for reader.Next() {
			batch, columns := reader.RecordBatch(), make([]arrow.Array, len(f.schema))
			if int(batch.NumCols()) != len(columns) {
				return errChanged
			}
			for i, column := range f.schema {
				data, err := received(batch.Column(i).Data(), layout.Field(i).Type)
				if err != nil {
					return fmt.Errorf("column %q: %w", column.Name, err)
				}
				columns[i] = array.MakeFromData(data)
			}
			if err := emit(array.NewRecordBatch(layout, columns, batch.NumRows())); err != nil {
				return err
			}
		}
		return reader.Err()
	})
}

var errChanged = errors.New("a table's columns changed while the query started")

// received gives an array of Spark's the layout to, copying only what differs in more than a name.
func received(data arrow.ArrayData, to arrow.DataType) (arrow.ArrayData, error) {
	switch from := data.DataType().ID(); {
	case from == arrow.NULL || data.Len() == 0: // Spark sends no offsets for no values.
		return array.MakeArrayOfNull(memory.DefaultAllocator, to, data.Len()).Data(), nil
	case from == arrow.INTERVAL_MONTHS || from == arrow.DURATION:
		return intervals(array.MakeFromData(data)), nil
	case from != to.ID() || from == arrow.DECIMAL128 && !arrow.TypeEqual(data.DataType(), to):
		return nil, errChanged
	case from == arrow.STRING:
		texts := array.NewStringData(data)
		if !isASCII(texts.ValueBytes()) {
			for i := range texts.Len() {
				if !utf8.ValidString(texts.Value(i)) {
					return nil, fmt.Errorf("%s is not UTF-8; cast it to binary, or decode it", rows.Quote(texts.Value(i)))
				}
			}
		}
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		var err error
		if children[i], err = received(child, to.(arrow.NestedType).Fields()[i].Type); err != nil {
			return nil, err
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

func isASCII(text []byte) bool {
	var all byte
	for _, b := range text {
		all |= b
	}
	return all < utf8.RuneSelf
}

// intervals converts Spark's intervals of months and of microseconds.
func intervals(values arrow.Array) arrow.ArrayData {
	const day = int64(24 * time.Hour / time.Microsecond)
	b := rows.NewBuilder(rows.Of(rows.Interval))
	months, inMonths := values.(*array.MonthInterval)
	for i := range values.Len() {
		switch {
		case values.IsNull(i):
			b.Null()
		case inMonths:
			b.Interval(arrow.MonthDayNanoInterval{Months: int32(months.Value(i))})
		default:
			micros, days := int64(values.(*array.Duration).Value(i)), int64(0)
			if max(micros, -micros) > math.MaxInt64/1000 {
				days, micros = micros/day, micros%day
			}
			b.Interval(arrow.MonthDayNanoInterval{Days: int32(days), Nanoseconds: micros * 1000})
		}
	}
	return b.Finish().Data()
}
