package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// openViews is the context's key for the views that are being translated.
type openViews struct{}

// viewQuery returns a view's query for the embedded engine.
func (t *table) viewQuery(ctx context.Context) (relation, error) {
	open, _ := ctx.Value(openViews{}).([]datasource.TableName)
	if slices.Contains(open, t.name) {
		return relation{}, fmt.Errorf("the view %s would read itself", t.name)
	}
	w := t.warehouse
	engine, err := w.config.Engine()
	if err != nil {
		return relation{}, err
	}
	ctx = context.WithValue(ctx, openViews{}, append(slices.Clip(open), t.name))
	query, err := spark.TranslateView(ctx, engine, spark.Config{Zone: w.config.Zone, Catalog: w}, t.View, t.ViewDatabase)
	if err != nil {
		return relation{}, fmt.Errorf("in the view %s: %w", t.name, err)
	}
	unread, err := engine.Query(ctx, query)
	if err != nil {
		return relation{}, fmt.Errorf("in the view %s: %w", t.name, err)
	}
	return relation{"(" + query + ")", unread.Schema()}, unread.Close()
}

// readView keeps the view's columns when a table that it reads gains some.
func (t *table) readView(ctx context.Context) (relation, error) {
	r, err := t.viewQuery(ctx)
	if err != nil {
		return r, err
	}
	names, schema, columns := r.schema.Names(), t.schema(), make([]string, len(t.Columns))
	for i, selected := range t.ViewSelects {
		at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, selected) })
		if at < 0 || !storable(r.schema[at].Type).Equal(schema[i].Type) {
			return r, fmt.Errorf("the view %s no longer gets its column %q as %s; create it again", t.name, selected, schema[i].Type)
		}
		names[at], columns[i] = "", fmt.Sprintf("#%d as %s", at+1, sql.DuckDB.QuoteName(schema[i].Name))
	}
	return relation{"(select " + strings.Join(columns, ", ") + " from " + r.sql + ")", schema}, nil
}

func (s session) createView(ctx context.Context, st *syntax.CreateView) error {
	t, err := s.lookUpNew(ctx, st.Name, st.IfNotExists, st.Replace)
	if t == nil {
		return err
	}
	view := *t
	view.definition = definition{View: st.Text, ViewDatabase: s.database}
	r, err := view.viewQuery(ctx)
	if err != nil {
		return err
	}
	view.Columns, view.ViewSelects = columnsOf(r.schema), r.schema.Names()
	if st.Columns != nil && len(st.Columns) != len(view.Columns) {
		return fmt.Errorf("the view %s names %d columns, but its query has %d", t.name, len(st.Columns), len(view.Columns))
	}
	for i, name := range st.Columns {
		view.Columns[i].Name = name
	}
	return t.replace(ctx, write{define: &view.definition, exclusive: true})
}
