package relational

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// undoTimeout bounds the clean-up after a failure, which outlives cancellation.
const undoTimeout = 10 * time.Second

type sink struct {
	env     *datasource.Env
	conn    Conn
	dialect *Dialect
	keys    WriteKeys
	mode    datasource.WriteMode
	name    Name
	table   *Table // nil until it exists
	// undo reverses, last first, the statements that a rollback cannot.
	undo []string
}

// OpenSink returns the sink for any write mode. It owns conn from here on, and
// closes it on an error too. A table without a schema is given defaultSchema.
func OpenSink(ctx context.Context, env *datasource.Env, conn Conn, dialect *Dialect, keys WriteKeys, defaultSchema string, mode datasource.WriteMode) (datasource.Sink, error) {
	s := &sink{env: env, conn: conn, dialect: dialect, keys: keys, mode: mode}
	if mode == datasource.Execute {
		return s, nil
	}
	if err := s.findTable(ctx, defaultSchema); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return s, nil
}

func (s *sink) findTable(ctx context.Context, defaultSchema string) (err error) {
	if s.name, err = ParseName(s.keys.TableName, defaultSchema); err != nil {
		return err
	}
	if s.table, err = s.conn.Describe(ctx, s.name); err != nil {
		return fmt.Errorf("table %s: %w", s.name, err)
	}
	switch {
	case s.table != nil:
		return nil
	case s.mode == datasource.Delete:
		return fmt.Errorf("table %s does not exist, so there is nothing to delete from", s.name)
	case !s.keys.CreateTable:
		return fmt.Errorf("table %s does not exist; create it, or set createTable=true", s.name)
	}
	return nil
}

func (s *sink) Declared() rows.Schema {
	if s.table == nil {
		return nil
	}
	return s.table.Columns
}

func (s *sink) Close() error { return s.conn.Close() }

func (s *sink) Write(ctx context.Context, in rows.Stream) (count int64, err error) {
	layout, err := s.match(in.Schema())
	if err == nil {
		count, err = s.write(ctx, layout, rows.Select(in, layout.sources()))
	}
	if err != nil {
		return 0, fmt.Errorf("table %s: %w", s.name, err)
	}
	return count, nil
}

// Execute runs the statements of script in one transaction. A lone statement
// is atomic by itself, and may be one that refuses to run inside another.
func (s *sink) Execute(ctx context.Context, script string) (changed int64, err error) {
	statements, err := s.dialect.SQL.Split(script)
	if err != nil {
		return 0, err
	}
	if len(statements) == 1 && !s.dialect.CommitsDDL {
		return s.conn.Exec(ctx, statements[0].Text)
	}
	err = s.transact(ctx, func() error {
		for i, statement := range statements {
			count, err := s.conn.Exec(ctx, statement.Text)
			if err != nil {
				return fmt.Errorf("statement %d: %w", i+1, err)
			}
			changed += count
		}
		return nil
	})
	return changed, err
}

// transact commits what work does, or leaves the database as it was.
func (s *sink) transact(ctx context.Context, work func() error) error {
	if err := s.exec(ctx, s.dialect.Begin); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		// Interrupting a commit would leave its outcome unknown.
		err = s.exec(context.WithoutCancel(ctx), "commit")
	}
	if err != nil {
		s.rollBack(ctx)
	}
	return err
}

func (s *sink) rollBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	// A connection too broken to roll back has lost its transaction anyway.
	_ = s.exec(ctx, "rollback")
	for i := len(s.undo) - 1; i >= 0; i-- {
		if err := s.exec(ctx, s.undo[i]); err != nil {
			s.env.Log.Warn("could not clean up; run this by hand", "statement", s.undo[i], "error", err)
		}
	}
}

func (s *sink) exec(ctx context.Context, statement string) error {
	_, err := s.conn.Exec(ctx, statement)
	return err
}

// define runs a statement that defines a table. Where that commits, it records
// undo and opens the transaction again, so it has to precede any write of rows.
func (s *sink) define(ctx context.Context, statement, undo string) error {
	if err := s.exec(ctx, statement); err != nil || !s.dialect.CommitsDDL {
		return err
	}
	if undo != "" {
		s.undo = append(s.undo, undo)
	}
	return s.exec(ctx, s.dialect.Begin)
}
