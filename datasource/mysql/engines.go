package mysql

import (
	"context"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// refuseUnsafe fails if a write to the table, or to the one under a view, could not be undone.
func (c *conn) refuseUnsafe(ctx context.Context, name relational.Name) error {
	where := fmt.Sprintf(" where table_schema = %s and table_name = %s", sql.MySQL.QuoteString(name.Schema), sql.MySQL.QuoteString(name.Table))
	found, err := c.Lookup(ctx, "select table_type, engine, transactions from information_schema.tables left join information_schema.engines using (engine)"+where)
	switch {
	case err != nil || len(found) == 0:
		return err
	case found[0][2] == "NO":
		return fmt.Errorf("its engine %s cannot roll back, so a failed write would leave part of the rows; run: alter table %s engine=InnoDB", found[0][1], name.Quote(sql.MySQL))
	case found[0][0] != "VIEW":
		return nil
	}
	// The definition is empty without the privilege SHOW VIEW.
	if found, err = c.Lookup(ctx, "select view_definition from information_schema.views"+where); err != nil || len(found) == 0 {
		return err
	}
	// The server spells a lone table as from `schema`.`table`, and puts a join in brackets.
	code := codeOf(found[0][0])
	for i, depth := 0, 0; i < len(code.tokens); i++ {
		switch {
		case code.is(i, "("):
			depth++
		case code.is(i, ")"):
			depth--
		case depth == 0 && code.is(i, "from") && code.is(i+2, ".") && i+3 < len(code.tokens):
			return c.refuseUnsafe(ctx, relational.Name{Schema: nameOf(code.tokens[i+1]), Table: nameOf(code.tokens[i+3])})
		}
	}
	return nil
}

// rollBack runs a rollback, and reports the changes to tables that refuseUnsafe cannot see.
func (c *conn) rollBack(ctx context.Context, statement string) error {
	err := c.do(ctx, func(ctx context.Context) error {
		_, err := c.link.ExecContext(ctx, statement, nil)
		if err == nil {
			c.noteLeftBehind(ctx)
		}
		return err
	})
	if c.leftBehind {
		return fmt.Errorf("%w in a table that cannot roll back, such as a MyISAM table under a view or written by a trigger; "+
			"remove them before the job runs again, and give that table ENGINE=InnoDB", datasource.ErrLeftBehind)
	}
	return err
}

func (c *conn) noteLeftBehind(forDriver context.Context) {
	c.leftBehind = c.leftBehind || hasCode(c.checkWarnings(forDriver, notRolledBack), codeNotRolledBack)
}
