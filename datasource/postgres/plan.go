package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
)

// A source whose query uses a foreign table or the user's functions holds this
// shared advisory lock. Either may turn to a table at any row, and would wait
// forever for an overwrite that had locked it and was waiting for that row.
const (
	hiddenReadsClass = 0x65746c // "etl"
	hiddenReadsID    = 1
)

var markHiddenReads = fmt.Sprintf("pg_catalog.pg_try_advisory_xact_lock_shared(%d, %d)", hiddenReadsClass, hiddenReadsID)

// plan is what the server's plan says about a query, with its views expanded.
type plan struct {
	// unrepeatable says why two sessions might get different rows from one snapshot.
	unrepeatable string
}

var (
	planNode = lazy.Regexp(`"Node Type": "([^"]+)"`)
	// A quoted name has its quotes escaped, since the plan is JSON.
	planCall = lazy.Regexp(`\\"([^"\\]+)\\"\(|([\w$]+)\(`)
	// sessionValue finds what is fixed within a transaction but differs between two.
	sessionValue = lazy.Regexp(`\b(?:now|age|(?:transaction|statement)_timestamp|(?:pg|txid|inet_client)_\w+)\(|\b(?:CURRENT_(?:DATE|TIME)|LOCALTIME)`)
	// A literal such as 'now' is already a constant in the plan.
	clockLiteral = lazy.Regexp(`(?i)'\s*(?:now|today|tomorrow|yesterday)\b`)
)

// repeatableNodes give the same rows in whatever order their input arrives.
var repeatableNodes = []string{
	"Seq Scan", "Index Scan", "Index Only Scan", "Bitmap Heap Scan", "Bitmap Index Scan", "BitmapAnd", "BitmapOr",
	"Tid Scan", "Tid Range Scan", "Subquery Scan", "CTE Scan", "Append", "Merge Append", "Result", "ProjectSet", "Gather",
	"Gather Merge", "Hash", "Hash Join", "Merge Join", "Nested Loop", "Materialize", "Memoize", "Sort", "Incremental Sort",
}

// plan plans query, which also locks every partition that it will read.
func (s *session) plan(ctx context.Context, query string) (plan, error) {
	explained, err := s.ask(ctx, "explain (verbose, costs off, format json)\n"+query)
	if err != nil {
		return plan{}, err
	}
	text := explained[0][0]
	var p plan
	for _, node := range planNode().FindAllStringSubmatch(text, -1) {
		if node[1] == "ModifyTable" {
			return p, relational.ErrChangesData
		}
		if !slices.Contains(repeatableNodes, node[1]) {
			p.unrepeatable = "its plan has the step " + node[1]
		}
	}
	if sessionValue().MatchString(text) || clockLiteral().MatchString(query) {
		p.unrepeatable = "it depends on the clock or the session"
	}
	if strings.Contains(text, `"Foreign Scan"`) {
		if err := s.run(ctx, "select "+markHiddenReads); err != nil {
			return p, err
		}
	}
	var names []string
	for _, call := range planCall().FindAllStringSubmatch(text, -1) {
		names = append(names, sql.Postgres.QuoteString(call[1]+call[2]))
	}
	if names == nil {
		return p, nil
	}
	slices.Sort(names)
	varying, err := s.ask(ctx, fmt.Sprintf(`select proname, case when oid >= %[1]d then %s end
		from pg_catalog.pg_proc where proname in (%s) and (provolatile = 'v' or provolatile = 's' and oid >= %[1]d)`,
		firstUserOID, markHiddenReads, strings.Join(slices.Compact(names), ", ")))
	if len(varying) > 0 {
		p.unrepeatable = "it calls " + varying[0][0]
	}
	return p, err
}
