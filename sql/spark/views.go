package spark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// view is a temp view. Its query is translated anew by each statement that reads it.
type view struct {
	query        *syntax.Query
	database     string
	regexColumns bool
	// selected are the query's columns when the view was made, and names what the view calls them.
	selected, names []string
}

func viewKey(name syntax.TableName) string {
	return strings.ToLower(name.Database + "\x00" + name.Name)
}

func (e *Engine) setView(key string, v *view) {
	e.change(func(now *state) { now.views = with(now.views, key, v) })
}

func tempTable(name string) string { return "memory.main." + sql.DuckDB.QuoteName(name) }

// tempSchema returns the columns of a temp table, or nil if there is none.
func (e *Engine) tempSchema(ctx context.Context, name syntax.TableName) (rows.Schema, error) {
	if name.Database != "" {
		return nil, nil
	}
	unread, err := e.embedded.Query(ctx, sql.Generated+"from "+tempTable(name.Name))
	if err != nil {
		if strings.HasPrefix(err.Error(), "Catalog Error") {
			return nil, nil
		}
		return nil, err
	}
	defer unread.Close()
	return unread.Schema(), nil
}

func (e *Engine) isTemp(ctx context.Context, name syntax.TableName) (bool, error) {
	if e.snapshot().views[viewKey(name)] != nil {
		return true, nil
	}
	schema, err := e.tempSchema(ctx, name)
	return schema != nil, err
}

// dropTemp drops a temp view or table, and reports whether there was one.
func (e *Engine) dropTemp(ctx context.Context, name syntax.TableName) (bool, error) {
	exists, err := e.isTemp(ctx, name)
	if exists && name.Database == "" {
		_, err = e.embedded.Exec(ctx, "drop table if exists "+tempTable(name.Name))
	}
	if exists && err == nil {
		e.setView(viewKey(name), nil)
	}
	return exists, err
}

func (s *script) createView(ctx context.Context, create *syntax.CreateView) error {
	exists, err := s.engine.isTemp(ctx, create.Name)
	if err != nil {
		return err
	}
	if exists && !create.Replace {
		return fmt.Errorf("there is a temp view or table named %s already; write CREATE OR REPLACE", create.Name)
	}
	v := &view{query: create.Query, names: create.Columns}
	err = s.translate(ctx, create, func(t *translator) {
		t.openViews = []string{viewKey(create.Name)}
		v.database, v.regexColumns = t.database, t.regexColumns
		columns := t.query(create.Query, scope{}).columns
		v.selected = namesOf(columns)
		v.names = namesOf(t.rename(create, columns, syntax.Alias{Name: create.Name.Name, Columns: create.Columns}))
		for i, name := range v.names {
			if slices.ContainsFunc(v.names[:i], named(name)) {
				t.fail(create, "the view has two columns named %s; rename one", name)
			}
		}
	})
	if err == nil && exists {
		_, err = s.engine.dropTemp(ctx, create.Name)
	}
	if err == nil {
		s.engine.setView(viewKey(create.Name), v)
	}
	return err
}

// view translates v, once in a statement, as a CTE of the outermost query.
func (t *translator) view(name syntax.TableName, v *view) *cte {
	key := viewKey(name)
	if slices.Contains(t.openViews, key) {
		t.fail(name, "the view %s would read itself; give the new one another name", name)
	}
	if known := t.viewCTEs[key]; known != nil {
		return known
	}
	database, regexColumns, open := t.database, t.regexColumns, t.openViews
	t.database, t.regexColumns, t.openViews = v.database, v.regexColumns, append(t.openViews, key)
	var body relation
	if err := attempt(func() { body = t.query(v.query, scope{}) }); err != nil {
		// Its own place is in another script.
		t.fail(name, "in the view %s: %v", name, err)
	}
	t.database, t.regexColumns, t.openViews = database, regexColumns, open

	// The view keeps its columns when a table that it reads gains some.
	left, kept := slices.Clone(body.columns), make([]*column, len(v.selected))
	for i, selected := range v.selected {
		at := slices.IndexFunc(left, func(c *column) bool { return strings.EqualFold(c.name, selected) })
		if at < 0 {
			t.fail(name, "the view %s has lost its column %s; create it again", name, selected)
		}
		kept[i] = new(*left[at])
		kept[i].name, left = v.names[i], slices.Delete(left, at, at+1)
	}
	defined := &cte{id: t.Fresh(), columns: kept}
	t.viewCTEs[key] = defined
	t.viewSQL = append(t.viewSQL, defined.id+" as ("+body.sql+")")
	return defined
}
