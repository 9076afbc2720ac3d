package mysql

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/go-sql-driver/mysql"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

const (
	codeNoSavepoint   = 1305
	codeWrongArgument = 1411
	codeNoPartition   = 1526
	codeSignal        = 1644
	codeCheckFailed   = 3819
)

type boundConn struct {
	*conn
	script relational.DriverScript
}

// ConnectBound opens a session for statements with parameters.
func ConnectBound(ctx context.Context, env *datasource.Env, keys relational.ServerKeys) (relational.BoundConn, error) {
	c, err := connect(ctx, env, keys, datasource.Append)
	if err != nil {
		return nil, err
	}
	b := &boundConn{conn: c}
	b.script = relational.DriverScript{Prepare: b.prepare, Execute: b.execute, MaxBytes: c.maxPacket - 64}
	return b, nil
}

func (c *boundConn) AboutRecord(err error) bool {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || transient(err) || server.Number == codeNoDefault {
		return false
	}
	state := string(server.SQLState[:])
	return state == "21000" || slices.Contains([]string{"22", "23", "44", "45"}, state[:2]) || altersValue(server) ||
		hasCode(err, codeWrongArgument, codeNoPartition, codeSignal, codeCheckFailed)
}

func (c *boundConn) Exec(ctx context.Context, statement string) (changed int64, err error) {
	if strings.HasPrefix(statement, "rollback to") {
		changed, err = c.exec(ctx, statement, notRolledBack)
	} else {
		err = c.run(ctx, statement)
	}
	switch {
	case hasCode(err, codeNotRolledBack):
		err = fmt.Errorf("%w: a table has no transactions; give it ENGINE=InnoDB", relational.ErrNotUndone)
	case hasCode(err, codeNoSavepoint):
		err = relational.ErrEndsTransaction
	}
	return changed, err
}

func (c *boundConn) Prepare(ctx context.Context, statements []*relational.BoundStatement) (relational.BoundScript, error) {
	c.script.Reset()
	for _, s := range statements {
		var columns []column
		if s.Table.Table != "" {
			var err error
			if columns, err = c.columns(ctx, s.Table); err != nil {
				return nil, err
			}
		}
		schema := make(rows.Schema, len(columns))
		for i, column := range columns {
			schema[i] = column.Column
		}
		bindings := make([]relational.Binding, len(s.Parameters))
		for i, p := range s.Parameters {
			to, spelling := column{Column: rows.Column{Type: p.Type}}, "?"
			if at := p.In(schema); at >= 0 && schema[at].Type.Kind != rows.Binary {
				to = columns[at]
			} else if p.Type.Kind == rows.Numeric && p.Operand {
				// A decimal travels as a string, which an operator would read as a double.
				spelling, to.declared.Scale = "cast(? as decimal(65,30))", maxScale
			}
			bindings[i] = relational.Binding{Type: to.Type, Spelling: spelling, Values: func(values arrow.Array) func(int) (driver.Value, error) {
				return c.binder(to, values)
			}}
		}
		if err := c.script.Add(ctx, s, bindings); err != nil {
			return nil, err
		}
	}
	return &c.script, nil
}

// binder refuses what a load into the column would.
func (c *boundConn) binder(to column, values arrow.Array) func(row int) (driver.Value, error) {
	if texts, ok := values.(*array.String); ok && to.Type.Kind != rows.Numeric {
		check := textCheck(to)
		return func(row int) (_ driver.Value, err error) {
			if check != nil {
				err = check(texts.Value(row))
			}
			return texts.Value(row), err
		}
	}
	encode := (&loader{conn: c.conn}).encoder(to, values)
	var literal []byte
	return func(row int) (_ driver.Value, err error) {
		if literal, err = encode(literal[:0], row); err != nil {
			return nil, err
		}
		switch values := values.(type) {
		case *array.Boolean:
			return values.Value(row), nil
		case *array.Int32:
			return int64(values.Value(row)), nil
		case *array.Int64:
			return values.Value(row), nil
		case *array.Uint64:
			return values.Value(row), nil
		case *array.String:
			if _, fraction, _ := strings.Cut(values.Value(row), "."); to.declared.Scale > 0 && len(strings.TrimRight(fraction, "0")) > to.declared.Scale {
				return nil, fmt.Errorf("%.70s would be rounded to %d places", values.Value(row), to.declared.Scale)
			}
		}
		return string(bytes.Trim(literal, "'")), nil
	}
}

func (c *boundConn) prepare(ctx context.Context, text string) (prepared driver.Stmt, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		prepared, err = c.link.PrepareContext(ctx, text)
		return err
	})
	return prepared, err
}

func (c *boundConn) execute(ctx context.Context, _ string, statement driver.Stmt, arguments []driver.NamedValue) error {
	err := c.do(ctx, func(ctx context.Context) error {
		if _, err := statement.(driver.StmtExecContext).ExecContext(ctx, arguments); err != nil {
			return err
		}
		return c.checkWarnings(ctx, altersValue)
	})
	if server, ok := errors.AsType[*mysql.MySQLError](err); ok {
		server.Message = rowInStatement().ReplaceAllString(server.Message, "")
	}
	return err
}
