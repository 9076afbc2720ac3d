package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/sql"
)

// readOnly is set for each transaction, because a pooler would hand a session's settings to other clients.
const readOnly = "select set_config('transaction_read_only', 'on', true), set_config('extra_float_digits', '3', true)"

func postgresSystem(env *datasource.Env, connection config.Connection) (system, error) {
	settings, err := postgres.Config(connection, nil, env.Dir, time.UTC)
	return system{dialect: sql.Postgres, transient: postgres.Connector.Transient, connect: func(ctx context.Context) (conn, error) {
		pg, err := pgconn.ConnectConfig(ctx, &settings.Config)
		if err != nil {
			return nil, err
		}
		pg.Frontend().SetMaxBodyLen(value.MaxBytes)
		c := &postgresConn{pg: pg, statements: map[string]*pgconn.StatementDescription{}}
		if c.pooled, err = postgres.IsPooled(ctx, pg, &settings.Config); err != nil {
			return nil, errors.Join(err, c.Close())
		}
		return c, nil
	}}, err
}

type postgresConn struct {
	pg         *pgconn.PgConn
	statements map[string]*pgconn.StatementDescription
	text       []byte
	// pooled leaves statements unnamed: in the next session that a pooler lends, a name may be another client's.
	pooled bool
}

func (c *postgresConn) prepared() int { return len(c.statements) }

func (c *postgresConn) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return c.pg.Close(ctx)
}

// prepare has the server write each row as JSON, which it does exactly for every type, its users' own included.
func (c *postgresConn) prepare(ctx context.Context, pieces []string) (*pgconn.StatementDescription, error) {
	c.text = join(c.text[:0], pieces, func(dst []byte, i int) []byte {
		return append(strconv.AppendInt(append(dst, " $"...), int64(i+1), 10), ' ')
	})
	if known := c.statements[string(c.text)]; known != nil {
		return known, nil
	}
	plain, err := c.pg.Prepare(ctx, "", string(c.text), nil)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, field := range plain.Fields {
		names = append(names, field.Name)
	}
	if err := checkColumns(names); err != nil {
		return nil, err
	}
	wrapped := fmt.Sprintf("select to_json(etl_row.*) from (%s\n) etl_row limit %d", c.text, maxRows+1)
	name := ""
	if !c.pooled {
		name = fmt.Sprint("etl_lookup_", len(c.statements))
	}
	statement, err := c.pg.Prepare(ctx, name, wrapped, plain.ParamOIDs)
	if err == nil {
		c.statements[string(c.text)] = statement
	}
	return statement, err
}

func (c *postgresConn) query(ctx context.Context, arena *value.Arena, pieces []string, args []*value.Value) (*value.Value, error) {
	statement, err := c.prepare(ctx, pieces)
	if err != nil {
		return nil, c.explain(err, false)
	}
	parameters := make([][]byte, len(args))
	for i, arg := range args {
		if parameters[i], err = postgresText(arg, statement.ParamOIDs[i]); err != nil {
			return nil, eventFault{err}
		}
	}
	var batch pgconn.Batch
	batch.ExecParams(readOnly, nil, nil, nil, nil)
	if c.pooled {
		batch.ExecParams(statement.SQL, parameters, statement.ParamOIDs, nil, nil)
	} else {
		batch.ExecPrepared(statement.Name, parameters, nil, nil)
	}
	results := c.pg.ExecBatch(ctx, &batch)
	rows, size := arena.Array(), 0
	for first := true; results.NextResult(); first = false {
		for result := results.ResultReader(); result.NextRow(); {
			if first {
				continue
			}
			text := result.Values()[0]
			if size += len(text); rows.Len() == maxRows || size > value.MaxBytes {
				return nil, errTooManyRows // The pool closes the connection.
			}
			row, decodeErr := arena.DecodeJSON(arena.Copy(text))
			if rows.Append(row); decodeErr != nil {
				err = eventFault{decodeErr}
			}
		}
	}
	if closeErr := results.Close(); closeErr != nil {
		return nil, c.explain(closeErr, true)
	}
	return rows, err
}

// explain marks a lost connection and, once values are bound, what they can cause:
// a wrong count of rows, a data exception, a domain's check, a limit, a routine's own error and a statement timeout.
func (c *postgresConn) explain(err error, bound bool) error {
	if _, tooLong := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); tooLong {
		return errTooManyRows
	}
	if c.pg.IsClosed() {
		return fmt.Errorf("%w: %w", relational.ErrLost, err)
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok && bound &&
		(slices.Contains([]string{"21", "22", "23", "54", "P0"}, cause.Code[:2]) || cause.Code == "57014") {
		return eventFault{err}
	}
	return err
}

// postgresText returns v as text that the server reads as the type of its parameter, and nil for NULL.
func postgresText(v *value.Value, oid uint32) ([]byte, error) {
	switch {
	case v.IsEmpty():
		return nil, nil
	case oid == pgtype.Int2OID, oid == pgtype.Int4OID, oid == pgtype.Int8OID:
		if n, whole := v.Int64(); whole {
			return strconv.AppendInt(nil, n, 10), nil
		}
	case v.Kind() == value.Array && !slices.Contains([]uint32{pgtype.JSONOID, pgtype.JSONBOID, pgtype.TextOID}, oid):
		return postgresArray(v)
	}
	return v.AppendText([]byte{})
}

func postgresArray(array *value.Value) ([]byte, error) {
	if err := new(value.Meter).Add(array); err != nil {
		return nil, err
	}
	out := []byte{'{'}
	for i := range array.Len() {
		if i > 0 {
			out = append(out, ',')
		}
		if array.Index(i).IsEmpty() {
			out = append(out, "NULL"...)
			continue
		}
		text, err := array.Index(i).AppendText(nil)
		if err != nil {
			return nil, err
		}
		out = append(out, '"')
		for _, c := range text {
			if c == '"' || c == '\\' {
				out = append(out, '\\')
			}
			out = append(out, c)
		}
		out = append(out, '"')
	}
	return append(out, '}'), nil
}
