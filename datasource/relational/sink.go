package relational

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// undoTimeout bounds the clean-up after a failure, which outlives cancellation.
const undoTimeout = 10 * time.Second

// Sink is an open table, or for the mode Execute an open database.
type Sink struct {
	env     *datasource.Env
	conn    Conn
	dialect *Dialect
	keys    WriteKeys
	rules   Rules
	mode    datasource.WriteMode
	name    Name
	table   *Table // nil until it exists
	// created says that this write makes the table; under the name hidden, if that is set.
	created bool
	hidden  string
	// undo reverses, last first, the statements that a rollback cannot.
	undo []string

	// landed is set where a cluster has sent the rows to the database.
	landed *landing

	shelf   shelf
	receipt *datasource.Receipt // to issue, or nil
	// void are conditions for the receipts that the write removes.
	void []string
	// takeResult is set while Call waits for a result.
	takeResult func(rows.Stream) error
}

// OpenSink returns the sink for any write mode. It owns conn from here on, and
// closes it on an error too. A table without a schema is given defaultSchema.
func OpenSink(ctx context.Context, env *datasource.Env, conn Conn, dialect *Dialect, keys WriteKeys, defaultSchema string, mode datasource.WriteMode) (s *Sink, err error) {
	s = &Sink{env: env, conn: conn, dialect: dialect, keys: keys, mode: mode, name: Name{Schema: defaultSchema}}
	if mode == datasource.Execute {
		return s, nil
	}
	if s.name, err = ParseName(keys.TableName, defaultSchema); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if s.table, err = conn.Describe(ctx, s.name); err != nil {
		return nil, errors.Join(fmt.Errorf("table %s: %w", s.name, err), conn.Close())
	}
	return s, nil
}

// InsertIfKeyless makes an upsert that has no key to go by an insert.
func (s *Sink) InsertIfKeyless() {
	if s.mode == datasource.Upsert && s.table != nil && len(s.table.PrimaryKey)+len(s.keys.PrimaryKeys) == 0 {
		s.mode = datasource.Append
		s.env.Log.Warn("the table has no primary key, so the upsert inserts every row, and running a finished window again doubles them; set primaryKeys, or writeMode=append",
			"table", s.name.String())
	}
}

// Appends implements datasource.Keyless.
func (s *Sink) Appends() bool { return s.mode == datasource.Append }

// Declared implements datasource.Sink.
func (s *Sink) Declared() rows.Schema {
	if s.table == nil {
		return nil
	}
	return s.table.Columns
}

// Close implements datasource.Sink.
func (s *Sink) Close() error { return s.conn.Close() }

// Fit implements datasource.Fitter. Without a result, it tells only whether the table is there.
func (s *Sink) Fit(result rows.Schema) error {
	if err := s.requireTable(); err != nil || result == nil {
		return err
	}
	if _, err := s.match(result); err != nil {
		return fmt.Errorf("table %s: %w", s.name, err)
	}
	return nil
}

func (s *Sink) requireTable() error {
	switch {
	case s.table != nil:
	case s.mode == datasource.Delete:
		return fmt.Errorf("table %s does not exist, so there is nothing to delete from", s.name)
	case !s.keys.CreateTable:
		return fmt.Errorf("table %s does not exist; create it, or set createTable=true", s.name)
	}
	return nil
}

// Write implements datasource.Sink.
func (s *Sink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	if err := s.requireTable(); err != nil {
		return 0, err
	}
	if s.table == nil && slices.ContainsFunc(in.Schema(), func(c rows.Column) bool { return c.Untyped }) {
		// A table made from a header alone would keep all later numbers as text.
		whole, empty, err := rows.Peek(in)
		if in = whole; err != nil {
			return 0, err
		} else if empty {
			s.env.Log.Info("there are no rows to show the columns' types, so the table is not created yet", "table", s.name.String())
			return 0, nil
		}
	}
	count, err := s.write(ctx, in)
	if err != nil {
		return 0, fmt.Errorf("table %s: %w", s.name, err)
	}
	return count, nil
}

// transact commits what work does, or leaves the database as it was.
func (s *Sink) transact(ctx context.Context, work func() error) error {
	if err := s.exec(ctx, s.dialect.Begin); err != nil {
		return err
	}
	err := work()
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = s.commit(ctx, "commit")
	}
	if err != nil && !errors.Is(err, ErrCommitUnknown) {
		if left := s.rollBack(ctx); left != nil {
			return fmt.Errorf("%w; %w", err, left)
		}
	}
	return err
}

// rollBack returns an error only for rows that it has left behind.
func (s *Sink) rollBack(ctx context.Context) (left error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	// A connection too broken to roll back has lost its transaction anyway.
	if err := s.exec(ctx, "rollback"); errors.Is(err, datasource.ErrLeftBehind) {
		left = err
	}
	if s.hidden != "" {
		s.discard(ctx, s.hidden)
	}
	s.shelf.exists = false // The transaction may have created it.
	for i := len(s.undo) - 1; i >= 0; i-- {
		if err := s.exec(ctx, s.undo[i]); err != nil {
			s.env.Log.Warn("could not clean up; run this by hand", "statement", s.undo[i], "error", err)
		}
	}
	return left
}

func (s *Sink) exec(ctx context.Context, statement string) error {
	_, err := s.conn.Exec(ctx, statement)
	return err
}

// define runs a statement that defines a table. Where that commits, it records
// undo and opens the transaction again, so it has to precede any write of rows.
func (s *Sink) define(ctx context.Context, statement, undo string) error {
	if err := s.exec(ctx, statement); err != nil || !s.dialect.CommitsDDL {
		return err
	}
	if undo != "" {
		s.undo = append(s.undo, undo)
	}
	return s.exec(ctx, s.dialect.Begin)
}
