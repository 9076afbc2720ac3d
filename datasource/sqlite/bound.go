package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/mattn/go-sqlite3"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// maxValueBytes is SQLite's SQLITE_MAX_LENGTH.
const maxValueBytes = 1_000_000_000

type boundConn struct {
	*conn
	script relational.DriverScript
}

// ConnectBound opens, or creates, a file for statements with parameters.
func ConnectBound(ctx context.Context, env *datasource.Env, path string) (relational.BoundConn, error) {
	c := &boundConn{conn: &conn{env: env, path: path, mode: datasource.Execute}}
	c.script = relational.DriverScript{Prepare: c.prepare, Execute: c.execute, MaxBytes: maxValueBytes}
	// The cache is small, in kB, because many files may be open.
	if _, err := c.conn.Exec(ctx, "pragma cache_size = -4096"); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// evaluationError is one that a valid statement met in its values, such as malformed JSON.
type evaluationError struct{ error }

func (c *boundConn) AboutRecord(err error) bool {
	failure, _ := errors.AsType[sqlite3.Error](err)
	return failure.Code == sqlite3.ErrConstraint || failure.Code == sqlite3.ErrMismatch || failure.Code == sqlite3.ErrTooBig ||
		errors.As(err, new(evaluationError))
}

func (c *boundConn) Exec(ctx context.Context, statement string) (int64, error) {
	if strings.HasPrefix(statement, "rollback to") && c.db.AutoCommit() {
		return 0, relational.ErrEndsTransaction
	}
	db := c.db
	changed, err := c.conn.Exec(ctx, statement)
	if c.db != db {
		return 0, fmt.Errorf("%w: %s was moved or removed", relational.ErrLost, c.path)
	}
	return changed, err
}

func (c *boundConn) Close() error {
	c.script.Reset()
	return c.conn.Close()
}

func (c *boundConn) Prepare(ctx context.Context, statements []*relational.BoundStatement) (relational.BoundScript, error) {
	c.script.Reset()
	for _, s := range statements {
		var columns rows.Schema
		if s.Table.Table != "" {
			if table, err := c.Describe(ctx, s.Table); err != nil {
				return nil, err
			} else if table != nil {
				columns = table.Columns
			}
		}
		bindings := make([]relational.Binding, len(s.Parameters))
		for i, p := range s.Parameters {
			to := boundColumn(p, columns)
			bindings[i] = relational.Binding{Type: to.Type, Spelling: "?", Values: func(values arrow.Array) func(int) (driver.Value, error) {
				return newBinder(to, values)
			}}
		}
		if err := c.script.Add(ctx, s, bindings); err != nil {
			return nil, err
		}
	}
	return &c.script, nil
}

// boundColumn keeps the value's own type, since SQLite does, but for what the column's affinity changes.
func boundColumn(p relational.Parameter, columns rows.Schema) rows.Column {
	to := rows.Column{Type: p.Type, Native: rows.Native{Type: "text"}}
	if at := p.In(columns); at >= 0 && affinityOf(columns[at].Native.Type) != blobAffinity {
		to.Native = columns[at].Native
	} else if p.Type.Kind == rows.Numeric {
		to.Native.Type = "numeric"
	}
	if p.Type.Kind.IsInteger() {
		if to.Type = rows.Of(rows.Int64); affinityOf(to.Native.Type) == realAffinity {
			to.Type = rows.Of(rows.Float64)
		}
	}
	return to
}

func (c *boundConn) prepare(ctx context.Context, text string) (prepared driver.Stmt, err error) {
	err = c.patiently(ctx, func() (err error) {
		prepared, err = c.db.Prepare(text)
		return err
	})
	return prepared, err
}

func (c *boundConn) execute(ctx context.Context, text string, statement driver.Stmt, arguments []driver.NamedValue) error {
	// Query binds all values and takes the first step, which makes every change, in one call to C.
	result, err := statement.(driver.StmtQueryContext).QueryContext(ctx, arguments)
	if err == nil {
		err = result.Close()
	}
	if failure, _ := errors.AsType[sqlite3.Error](err); failure.Code == sqlite3.ErrError {
		// A table that has been dropped has the same code.
		if again, invalid := c.prepare(ctx, text); invalid == nil {
			return errors.Join(evaluationError{err}, again.Close())
		}
	}
	return err
}
