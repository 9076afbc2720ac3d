package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/etl-run/etl/sql"
)

const (
	stageTable = "pg_temp._etl_load"
	// keptExactly names the constraint that a value survives its column's type.
	keptExactly = "_etl_kept_exactly"
	moneyOID    = 790
)

// throughStage copies the rows into a temporary table and inserts them from
// there, between the clauses before and after. That serves what COPY cannot: a
// view, a rule, row-level security, and a column whose values arrive as text.
func (l *load) throughStage(ctx context.Context, before, after string) (int64, error) {
	var spellings []string
	for _, f := range l.fields {
		spellings = append(spellings, fmt.Sprintf("array[%s, %s]", typeName(f.typeRef), typeName(typeRef{oid: f.oid, modifier: -1})))
	}
	types, err := l.session.ask(ctx, "select t[1], t[2] from (values ("+strings.Join(spellings, "), (")+")) as types (t)")
	if err != nil {
		return 0, err
	}
	var create, declarations, values, drop []string
	for i, f := range l.fields {
		name, declared, bare := sql.Postgres.QuoteName(f.name), types[i][0], types[i][1]
		value := name
		if l.needsCast(f) {
			// A domain tries the cast during the COPY, where an error has a row and a column.
			domain := fmt.Sprintf("%s_%d", stageTable, i)
			create = append(create, fmt.Sprintf("create domain %s as text constraint %s check (%s)", domain, keptExactly, keeps(f.pgType, declared, bare)))
			drop = append(drop, "drop domain "+domain)
			declared, value = domain, name+"::text::"+bare
		}
		declarations, values = append(declarations, name+" "+declared), append(values, value)
	}
	create = append(create, fmt.Sprintf("create table %s (%s)", stageTable, strings.Join(declarations, ", ")))
	if err := l.session.run(ctx, strings.Join(create, "; ")); err != nil {
		return 0, fmt.Errorf("making the temporary table that this write goes through: %w", err)
	}
	count, err := l.copyInto(ctx, stageTable, "")
	if err != nil {
		return 0, err
	}
	return count, l.session.run(ctx, fmt.Sprintf("%s insert into %s (%s) %s select %s from %s %s; drop table %[6]s; %[8]s",
		before, l.table, l.columns, dialect.InsertOption, strings.Join(values, ", "), stageTable, after, strings.Join(drop, "; ")))
}

// keeps writes the condition that the text "value" is stored unchanged as t,
// which is spelt declared with its modifier and bare without.
func keeps(t *pgType, declared, bare string) string {
	switch {
	case t.oid == moneyOID:
		// Money's reader rounds, and skips whatever its locale takes for a thousands separator.
		return `value::money::text = value or case when value ~ '^-?\$?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$'
			then value::money::numeric = pg_catalog.translate(value, '$,', '')::numeric else false end or value is null`
	case bare == `"char"`:
		return `value::"char"::text = value`
	case t.modifier >= 0:
		return fmt.Sprintf("value::%s::text = value::%s::text", declared, bare)
	default:
		return fmt.Sprintf("pg_catalog.num_nulls(value::%s) >= 0", bare)
	}
}
