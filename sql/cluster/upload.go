package cluster

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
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
	types := make([]rows.Type, len(in.Schema()))
	for i, column := range in.Schema() {
		types[i] = onCluster(column.Type)
	}
	return rows.Convert(in, types, e.config.Zone)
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
