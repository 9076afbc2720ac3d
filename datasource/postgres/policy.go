package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// policyQuery writes the condition under which row-level security lets this role run a command on a row.
const policyQuery = `select '(' || coalesce(pg_catalog.string_agg(test, ' or ') filter (where polpermissive), 'false') || ') and '
		|| coalesce(pg_catalog.string_agg(test, ' and ') filter (where not polpermissive), 'true')
	from pg_catalog.pg_policy, lateral (select '(' || pg_catalog.pg_get_expr(polqual, polrelid) || ')') as tests (test)
	where polrelid = %s and polcmd in ('*', '%s')
	and exists (select from pg_catalog.unnest(polroles) as r where case r when 0 then true else pg_catalog.pg_has_role(r, 'usage') end)`

var policyCommands = map[string]string{"update": "w", "delete": "d"}

// RefuseProtected implements relational.Protector.
func (s *session) RefuseProtected(ctx context.Context, table relational.Name, verb, condition string) error {
	if !s.secured[table] {
		return nil
	}
	allowed, err := s.ask(ctx, fmt.Sprintf(policyQuery, tableOID(table), policyCommands[verb]))
	if err != nil {
		return err
	}
	found, err := s.ask(ctx, fmt.Sprintf("select from %s where (%s) and (%s) is not true limit 1", table.Quote(sql.Postgres), cmp.Or(condition, "true"), allowed[0][0]))
	if len(found) > 0 {
		return fmt.Errorf("row-level security lets this role see a row that the write has to %s, and not %[1]s it; give the role a policy FOR %s that covers the row", verb, strings.ToUpper(verb))
	}
	return err
}
