package relational

import (
	"context"
	"errors"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// EachRow visits the rows of a small query as text.
func EachRow(ctx context.Context, conn Conn, zone *time.Location, query string, visit func([]rows.TextCell) error) (err error) {
	result, err := conn.Query(ctx, query)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	for row, err := range rows.TextRows(result, zone) {
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// firstRow returns the row of a query that has at most one, or nil.
func (s *Sink) firstRow(ctx context.Context, query string) (first []rows.TextCell, err error) {
	err = EachRow(ctx, s.conn, s.env.Zone, query, func(row []rows.TextCell) error {
		first = row
		return nil
	})
	return first, err
}
