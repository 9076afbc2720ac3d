package relational

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

// identity is the columns in which no two rows may be alike. A history takes a row for each key and start.
func (l *layout) identity() []string {
	if l.history != nil && l.history.timed() {
		return append(l.keyNames(), startColumn)
	}
	return l.keyNames()
}

// onePerKey returns a FROM item with one staged row for each key. The database
// finds the duplicates, because only it knows which keys its collation equates.
func (s *Sink) onePerKey(ctx context.Context, l *layout, in *staged) (string, error) {
	stage := in.table
	if len(l.key) == 0 || s.mode == datasource.Delete {
		return stage, nil
	}
	dialect := s.dialect.SQL
	key := dialect.QuoteNames(l.identity())
	const repeated = "select %s from %s group by %[1]s having count(*) > 1 limit 1"
	duplicate, err := s.firstRow(ctx, fmt.Sprintf(repeated, dialect.QuoteNames(l.keyNames()), stage))
	if in.repeatsKey = duplicate != nil; err == nil && in.repeatsKey && len(l.identity()) > len(l.key) {
		duplicate, err = s.firstRow(ctx, fmt.Sprintf(repeated, key, stage))
	}
	if err == nil && l.sort >= 0 && (in.repeatsKey || l.history != nil) {
		err = s.refuseUnsortable(ctx, stage, append(l.keyColumns(), l.columns[l.sort].column))
	}
	switch {
	case err != nil || duplicate == nil:
		return stage, err
	case l.sort < 0 && l.history != nil:
		return "", fmt.Errorf("duplicate key: more than one row has %s; remove the duplicates, or set sortColumn to the column that says when each version starts", describeKey(l, duplicate))
	case l.sort < 0:
		return "", fmt.Errorf("duplicate key: more than one row has %s; remove the duplicates, or set sortColumn to keep the row with its greatest value", describeKey(l, duplicate))
	}

	sort := dialect.QuoteName(l.columns[l.sort].column.Name)
	if s.dialect.Order != nil {
		sort = s.dialect.Order(l.columns[l.sort].column)
	}
	ranked := func(function string) string {
		return fmt.Sprintf("(select * from (select s.*, %s() over (partition by %s order by %s is null, %s desc) as _etl_rank from %s as s) as r where _etl_rank = 1)",
			function, key, sort, sort, stage)
	}
	return ranked("row_number"), s.refuseTies(ctx, l, ranked("rank"))
}

// refuseUnsortable fails where a window function could take two values for one.
func (s *Sink) refuseUnsortable(ctx context.Context, stage string, columns rows.Schema) error {
	if s.dialect.Unsortable == nil {
		return nil
	}
	for _, column := range columns {
		if condition := s.dialect.Unsortable(column); condition != "" {
			found, err := s.conn.Lookup(ctx, "select 1 from "+stage+" where "+condition+" limit 1")
			if len(found) > 0 {
				err = fmt.Errorf("column %q has a value too long for the server to sort, which sortColumn needs; use a hash of it as the key, or remove the duplicates in the query", column.Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// refuseTies fails if rows that share the first rank for their key differ.
func (s *Sink) refuseTies(ctx context.Context, l *layout, leaders string) error {
	dialect := s.dialect.SQL
	key, compared := dialect.QuoteNames(l.identity()), l.stored()
	if l.history != nil {
		compared = append(l.keyColumns(), l.history.tracked...)
	}
	query := fmt.Sprintf("select _etl_group, %s, %s from (select l.*, dense_rank() over (order by %s) as _etl_group, count(*) over (partition by %s) as _etl_count from %s as l) as c where _etl_count > 1 order by _etl_group",
		key, dialect.QuoteNames(compared.Names()), key, key, leaders)
	var previous []rows.TextCell
	return EachRow(ctx, s.conn, s.env.Zone, query, func(row []rows.TextCell) error {
		if previous != nil && previous[0] == row[0] && !slices.Equal(previous, row) {
			return fmt.Errorf("duplicate key: different rows have %s and the same %s, so sortColumn cannot pick one", describeKey(l, row[1:]), s.keys.SortColumn)
		}
		previous = row
		return nil
	})
}

func describeKey(l *layout, row []rows.TextCell) string {
	parts := l.keyNames()
	for i := range parts {
		parts[i] += "=" + row[i].Text
	}
	return strings.Join(parts, ", ")
}
