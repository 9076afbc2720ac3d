package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/cluster/wire"
)

const (
	// An upload goes in parts of about partSize bytes, each of which moves on from the driver to the executors.
	partSize     = 4 << 20
	partsAtOnce  = 2
	rowsPerSlice = 8192
	// A last part under inlineSize bytes stays in the plan, which saves a job.
	inlineSize = 64 << 10
)

// upload sends the rows of in to the cluster.
func (e *Engine) upload(ctx context.Context, in rows.Stream) (f frame, err error) {
	measured, decimals := rows.MeasureNumerics(in)
	sendable, err := e.sendable(measured)
	if err != nil {
		return frame{}, err
	}
	sending, ctx := errgroup.WithContext(ctx)
	sending.SetLimit(partsAtOnce)
	var parts []*wire.Relation
	f.count, err = encodeParts(sendable, func(encoded []byte) error {
		part := &wire.Relation{Local: &wire.Relation_Local{Arrow: encoded}}
		if parts = append(parts, part); len(encoded) >= inlineSize {
			sending.Go(func() (err error) {
				part.Cached, err = e.checkpoint(ctx, part)
				part.Local = nil
				return err
			})
		}
		return context.Cause(ctx)
	})
	if sendErr := sending.Wait(); err == nil {
		err = sendErr
	}
	for _, part := range parts {
		if part.GetCached() != nil {
			f.checkpoints = append(f.checkpoints, part.GetCached())
		}
	}
	if err != nil {
		e.discard(f)
		return frame{}, err
	}
	f.plan, f.schema, f.fixed = renamed(union(parts), in.Schema().Names()), sendable.Schema(), true
	exact := decimals()
	return f.cast(func(i int, _ rows.Type) rows.Type { return onCluster(exact[i].Type) }), nil
}

// sendable converts the types that Spark lacks.
func (e *Engine) sendable(in rows.Stream) (rows.Stream, error) {
	schema, types := slices.Clone(in.Schema()), make([]rows.Type, len(in.Schema()))
	for i, column := range schema {
		schema[i].Type = mapLeaves(column.Type, func(leaf rows.Type) rows.Type {
			if leaf.Kind == rows.TimestampNS {
				return rows.Of(rows.Timestamp)
			}
			return leaf
		})
		types[i] = onCluster(column.Type)
	}
	if layout := schema.Arrow(); !schema.Equal(in.Schema()) {
		in = rows.Transform(in, schema, func(batch arrow.RecordBatch, _ int64) (arrow.RecordBatch, error) {
			columns := make([]arrow.Array, len(schema))
			for i := range columns {
				columns[i] = array.MakeFromData(toMicroseconds(batch.Column(i).Data(), layout.Field(i).Type))
			}
			return array.NewRecordBatch(layout, columns, batch.NumRows()), nil
		})
	}
	return rows.Convert(in, types, e.config.Zone)
}

// toMicroseconds cuts timestamps to what Spark holds, as the dialect does on the embedded engine.
func toMicroseconds(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	if arrow.TypeEqual(data.DataType(), to) {
		return data
	}
	buffers, children := slices.Clone(data.Buffers()), slices.Clone(data.Children())
	for i, child := range children {
		children[i] = toMicroseconds(child, to.(arrow.NestedType).Fields()[i].Type)
	}
	if to.ID() == arrow.TIMESTAMP && data.Len() > 0 {
		values := slices.Clone(arrow.GetData[int64](buffers[1].Bytes()))
		for i, nanos := range values {
			if max(nanos, -nanos) != rows.InfiniteTimestamp {
				values[i] = nanos / 1000
			}
		}
		buffers[1] = memory.NewBufferBytes(arrow.GetBytes(values))
	}
	return array.NewData(to, data.Len(), buffers, children, data.NullN(), data.Offset())
}

// encodeParts cuts in into one or more Arrow streams, with columns named by position, and counts its rows.
func encodeParts(in rows.Stream, send func(encoded []byte) error) (count int64, err error) {
	schema, fields := in.Schema(), in.Schema().Arrow().Fields()
	for i, name := range positions(len(fields)) {
		if fields[i].Name = name; schema[i].Untyped {
			fields[i].Type = arrow.Null
		}
	}
	layout, part := arrow.NewSchema(fields, nil), &bytes.Buffer{}
	writer := ipc.NewWriter(part, ipc.WithSchema(layout))
	finish := func() error {
		if err := writer.Close(); err != nil {
			return err
		}
		encoded := part.Bytes()
		part = bytes.NewBuffer(make([]byte, 0, len(encoded)+len(encoded)/8))
		writer = ipc.NewWriter(part, ipc.WithSchema(layout))
		return send(encoded)
	}
	for batch, err := range rows.Batches(in) {
		if err != nil {
			return count, err
		}
		columns := slices.Clone(batch.Columns())
		for i, column := range schema {
			if !column.Untyped {
				continue
			}
			if columns[i].NullN() < columns[i].Len() {
				return count, fmt.Errorf("column %q had no values when it was inspected, and has one now", column.Name)
			}
			columns[i] = array.NewNull(columns[i].Len())
		}
		batch = array.NewRecordBatch(layout, columns, batch.NumRows())
		for start := int64(0); start < batch.NumRows() && err == nil; start += rowsPerSlice {
			if part.Len() >= partSize {
				if err := finish(); err != nil {
					return count, err
				}
			}
			err = writer.Write(batch.NewSlice(start, min(start+rowsPerSlice, batch.NumRows())))
		}
		if count += batch.NumRows(); err != nil {
			return count, err
		}
	}
	return count, finish()
}
