package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// errPresent ends an insert "if not exists" that finds its partition.
var errPresent = errors.New("the partition exists")

func (s session) insert(ctx context.Context, t *table, st *syntax.Insert) error {
	static, err := t.specOf(st.Partition, true)
	if err != nil {
		return err
	}
	staticAt := func(name string) int {
		return slices.IndexFunc(static, func(v datasource.PartitionValue) bool { return v.Column == name })
	}
	schema := t.schema()
	given := slices.DeleteFunc(t.schema(), func(c rows.Column) bool { return staticAt(c.Name) >= 0 })
	if st.Columns != nil {
		if given, err = columnsNamed(given, st.Columns); err != nil {
			return err
		}
	}
	in, err := s.selectAs(ctx, st.Query, given)
	if err != nil {
		return err
	}
	defer in.Close()
	origins := make([]origin, len(schema))
	for i, c := range schema {
		origins[i].position = given.Index(c.Name)
		if at := staticAt(c.Name); at >= 0 && !static[at].Null {
			origins[i].text = &static[at].Text
		}
	}
	w := write{keepsEmpty: st.Overwrite}
	if w.rows, err = arrange(in, origins, schema, s.config.Zone); err != nil {
		return err
	}
	switch whole := len(static) == len(t.PartitionBy); {
	case st.IfNotExists && !whole:
		return errors.New("if not exists needs a value for each partition column")
	case st.IfNotExists:
		w.obsolete = func(now listing, _ map[string]bool) ([]string, error) {
			if len(now.attached().matching(static)) > 0 {
				return nil, errPresent
			}
			return now.matching(static).everything(), nil
		}
	case st.Overwrite && whole:
		w.obsolete = t.overwrite(files.PartitionFolder(static))
	case st.Overwrite && s.overwritesStatically():
		return errors.New("partitionOverwriteMode=static is not supported; truncate the partitions first, or name one in full")
	case st.Overwrite:
		w.obsolete = t.overwrite()
	}
	if _, err = t.commit(ctx, w); errors.Is(err, errPresent) {
		return nil
	}
	return err
}

func (s session) overwritesStatically() bool {
	settings, ok := s.queries.(interface{ Setting(key string) string })
	return ok && strings.EqualFold(settings.Setting("spark.sql.sources.partitionOverwriteMode"), "static")
}

func columnsNamed(all rows.Schema, names []string) (rows.Schema, error) {
	named := make(rows.Schema, len(names))
	for i, name := range names {
		at := all.Index(name)
		if at < 0 {
			return nil, fmt.Errorf("%q is none of the columns that take values here, which are %q", name, all.Names())
		}
		named[i] = all[at]
	}
	return named, named.Distinct()
}

// selectAs returns the rows of query as these columns, by position.
func (s session) selectAs(ctx context.Context, query *syntax.Query, columns rows.Schema) (rows.Stream, error) {
	in, err := s.queries.Select(ctx, query, nil)
	if err != nil {
		return nil, err
	}
	origins, err := byPosition(in.Schema(), columns)
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	casts, casting := make([]expr.Type, len(columns)), false
	for i, c := range in.Schema() {
		from := expr.FromRows(c.Type)
		casts[i] = storeCast(from, expr.FromRows(columns[i].Type))
		casting = casting || !casts[i].Equal(from)
	}
	if casting {
		_ = in.Close() // It has not been read.
		if in, err = s.queries.Select(ctx, query, casts); err != nil {
			return nil, err
		}
	}
	arranged, err := arrange(in, origins, columns, s.config.Zone)
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return arranged, nil
}

// storeCast returns the type that Spark's cast is to give a value on its way into a column.
// An insert rounds as that cast does, but fails where the cast would wrap or give NULL.
// So the cast goes only to the widest such type, and an exact conversion does the rest.
func storeCast(from, to expr.Type) expr.Type {
	isMoment := func(t expr.Type) bool { return t.Kind == expr.Date || t.Kind == expr.Timestamp }
	switch {
	case from.Equal(to):
		return from
	case from.Kind == to.Kind && len(from.Fields) == len(to.Fields) && len(to.Fields) > 0:
		to.Fields = slices.Clone(to.Fields)
		for i, field := range to.Fields {
			to.Fields[i].Type = storeCast(from.Fields[i].Type, field.Type)
		}
		return to
	case from.IsNumeric() && !from.IsIntegral() && to.Kind == expr.Decimal && (from.Kind != expr.Decimal || from.Scale > to.Scale):
		return expr.DecimalOf(rows.MaxPrecision, to.Scale)
	case from.IsNumeric() && !from.IsIntegral() && to.IsIntegral():
		return expr.Long.Type()
	case from.IsNumeric() && (to.Kind == expr.Float || to.Kind == expr.Double), isMoment(from) && isMoment(to), to.Kind == expr.String:
		return to
	default:
		return from
	}
}
