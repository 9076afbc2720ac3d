package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// eachLock writes a list of calls, in which %s is the name of a lock.
func eachLock(call string, keys ...relational.LockKey) string {
	calls := make([]string, len(keys))
	for i, key := range keys {
		calls[i] = fmt.Sprintf(call, fmt.Sprintf("'etl_%016x'", uint64(key)))
	}
	return strings.Join(calls, ", ")
}

// Lock holds the keys until Close, so they outlast a statement that commits.
func (c *conn) Lock(ctx context.Context, keys ...relational.LockKey) error {
	c.leftovers = append(c.leftovers, "do "+eachLock("release_lock(%s)", keys...))
	granted, err := c.Lookup(ctx, "select "+eachLock("get_lock(%s, 31536000)", keys...))
	if err == nil && slices.ContainsFunc(granted[0], func(answer string) bool { return answer != "1" }) {
		return cmp.Or(context.Cause(ctx), errLockWait)
	}
	return err
}

var errLockWait = errors.New("the server ended the wait for another write to finish")

func (c *conn) Abandoned(ctx context.Context, schema string) (tables []relational.Name, err error) {
	if schema = cmp.Or(schema, c.driver.DBName); schema == "" {
		return nil, nil
	}
	found, err := c.Lookup(ctx, "show tables from "+sql.MySQL.QuoteName(schema)+" like "+sql.MySQL.QuoteString(strings.ReplaceAll(relational.HiddenPrefix, "_", `\_`)+"%"))
	for _, row := range found {
		table := relational.Name{Schema: schema, Table: row[0]}
		free, err := c.Lookup(ctx, "select "+eachLock("is_free_lock(%s)", relational.HiddenLock(table)))
		if err != nil {
			return nil, err
		}
		if free[0][0] == "1" && relational.IsHidden(table.Table) {
			tables = append(tables, table)
		}
	}
	return tables, err
}

func (c *conn) Clear(ctx context.Context, old relational.Superseded) error {
	if err := c.Lock(ctx, old.Locks()...); err != nil {
		return err
	}
	table := old.Table.Quote(sql.MySQL)
	if old.Condition != "" && !c.logsStatements {
		// Unlike a delete, this does not wait for the rows of other windows.
		if found, err := c.Lookup(ctx, "select 1 from "+table+" where "+old.Condition+" limit 1"); err != nil || len(found) == 0 {
			return err
		}
	}
	// Writes that delete and insert again deadlock over unique indexes, so they take turns.
	if err := c.Lock(ctx, relational.LockOn("delete", old.Table.Schema, old.Table.Table)); err != nil {
		return err
	}
	if err := c.refuseCascade(ctx, old); err != nil {
		return err
	}
	_, err := c.exec(ctx, old.Delete(table), altersValue)
	return err
}

func (c *conn) refuseCascade(ctx context.Context, old relational.Superseded) error {
	schema, table := sql.MySQL.QuoteString(old.Table.Schema), sql.MySQL.QuoteString(old.Table.Table)
	found, err := c.Lookup(ctx, fmt.Sprintf(`select table_name from information_schema.referential_constraints
		where unique_constraint_schema = %s and referenced_table_name = %s and delete_rule in ('CASCADE', 'SET NULL')
		and (%t or (constraint_schema, table_name) <> (%[1]s, %[2]s))`, schema, table, old.Condition != ""))
	if len(found) > 0 {
		return relational.CascadeError(found[0][0])
	}
	return err
}
