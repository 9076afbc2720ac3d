package postgres

import (
	"context"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/internal/rows"
)

// Query implements relational.Conn.
func (s *session) Query(ctx context.Context, query string) (rows.Stream, error) {
	if err := s.admit(ctx, nil); err != nil {
		return nil, err
	}
	fields, err := s.fields(ctx, query)
	if err != nil {
		return nil, err
	}
	schema, err := s.schema(ctx, fields)
	if err != nil {
		return nil, err
	}
	// Closing the stream early must not cancel the statement, which would fail the transaction.
	return rows.Generate(ctx, schema, func(_ context.Context, emit rows.Emit) error {
		return s.fetch(ctx, query, fields, newBatcher(fields, schema, emit, new(atomic.Int64)))
	}, nil), nil
}

// fetch is copyOut for any statement that returns rows. It leaves the session usable if sink fails.
func (s *session) fetch(ctx context.Context, statement string, fields []field, sink rowSink) error {
	formats := make([]int16, len(fields))
	for i, f := range fields {
		if !f.asText {
			formats[i] = pgtype.BinaryFormatCode
		}
	}
	result := s.pg.ExecParams(ctx, statement, nil, nil, nil, formats)
	var row []byte
	var refused error
	for refused == nil && result.NextRow() {
		row = be.AppendUint16(row[:0], uint16(len(fields)))
		for _, value := range result.Values() {
			if value == nil {
				row = be.AppendUint32(row, nullLength)
			} else {
				row = appendBytes(row, value)
			}
		}
		refused = sink.add(row)
	}
	_, err := result.Close()
	if err := s.outcome(ctx, statement, err); err != nil {
		return err
	}
	if refused != nil {
		return refused
	}
	return sink.flush()
}
