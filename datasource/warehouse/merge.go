package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// An update and a delete are a merge without a source. Each of a merge's
// clauses becomes one query, for the rows that it changes.

func (s session) update(ctx context.Context, t *table, st *syntax.Update) error {
	clause := syntax.MergeClause{At: st.At, Action: syntax.MergeUpdate, Condition: st.Where, Assignments: st.Assignments}
	return s.merge(ctx, t, &syntax.Merge{At: st.At, Table: st.Table, Clauses: []syntax.MergeClause{clause}})
}

func (s session) delete(ctx context.Context, t *table, st *syntax.Delete) error {
	clause := syntax.MergeClause{At: st.At, Action: syntax.MergeDelete, Condition: st.Where}
	return s.merge(ctx, t, &syntax.Merge{At: st.At, Table: st.Table, Clauses: []syntax.MergeClause{clause}})
}

// merging is one attempt at a merge.
type merging struct {
	*syntax.Merge
	session session
	edit    *edit
	// target and source are the two sides, under the names that the statement knows them by.
	target, source *syntax.Table
}

func (s session) merge(ctx context.Context, t *table, st *syntax.Merge) error {
	return t.edit(ctx, listing.attached, func(e *edit) error {
		m := &merging{Merge: st, session: s, edit: e, target: scratchTable(st.At, e.old, aliasOf(st.Table))}
		if err := m.storeSource(ctx); err != nil {
			return err
		}
		for i := range st.Clauses {
			if err := m.apply(ctx, i); err != nil {
				return err
			}
		}
		return nil
	})
}

func scratchTable(at syntax.At, name, alias string) *syntax.Table {
	return &syntax.Table{TableName: syntax.TableName{At: at, Database: datasource.DefaultDatabase, Name: name}, Alias: syntax.Alias{Name: alias}}
}

func aliasOf(relation syntax.Relation) string {
	name := ""
	switch r := relation.(type) {
	case *syntax.Table:
		name = cmp.Or(r.Alias.Name, r.Name)
	case *syntax.Derived:
		name = r.Alias.Name
	case *syntax.Values:
		name = r.Alias.Name
	case *syntax.TableFunction:
		name = r.Alias.Name
	}
	return cmp.Or(name, "etl_source")
}

func (m *merging) query(items []syntax.Item, from syntax.Relation, where syntax.Expr) *syntax.Query {
	return &syntax.Query{At: m.At, With: m.With, Body: &syntax.Select{At: m.At, Items: items, From: from, Where: where}}
}

// storeSource makes all clauses see the same source rows.
func (m *merging) storeSource(ctx context.Context) error {
	if m.Source == nil {
		return nil
	}
	in, err := m.session.queries.Select(ctx, m.query([]syntax.Item{{At: m.At, Expr: &syntax.Star{At: m.At}}}, m.Source, nil), nil)
	if err != nil {
		return err
	}
	stored, _, err := m.edit.store(ctx, in, nil)
	m.source = scratchTable(m.At, m.edit.offer(relation{"(from " + stored + ")", in.Schema()}), aliasOf(m.Source))
	return err
}

// apply stores what the clause at this position does.
func (m *merging) apply(ctx context.Context, position int) error {
	clause, e := m.Clauses[position], m.edit
	changed, items, err := m.values(clause)
	if err != nil {
		return err
	}
	var from syntax.Relation = m.target
	columns := changed
	if clause.Action == syntax.MergeInsert {
		from = &syntax.Join{At: m.At, Kind: syntax.Anti, Left: m.source, Right: m.target, On: m.On}
	} else {
		if m.source != nil {
			from = &syntax.Join{At: m.At, Kind: syntax.Inner, Left: m.target, Right: m.source, On: m.On}
		}
		for _, number := range rowNumbers {
			items = append(items, syntax.Item{At: m.At, Expr: &syntax.Name{At: m.At, Parts: []string{m.target.Alias.Name, number.Name}}})
		}
		columns = slices.Concat(changed, rowNumbers)
	}
	for i := range items {
		items[i].Alias = columns[i].Name
	}
	in, err := m.session.selectAs(ctx, m.query(items, from, m.condition(position)), columns)
	if err != nil {
		return err
	}
	stored, _, err := e.store(ctx, in, nil)
	switch clause.Action {
	case syntax.MergeUpdate:
		e.updated = append(e.updated, update{stored, changed})
	case syntax.MergeDelete:
		e.deleted = append(e.deleted, stored)
	case syntax.MergeInsert:
		e.inserted = append(e.inserted, stored)
	}
	return err
}

// condition is the clause's own, for the rows that no earlier clause takes.
func (m *merging) condition(position int) syntax.Expr {
	clause := m.Clauses[position]
	always := &syntax.Literal{At: clause.At, Kind: syntax.Boolean, Text: "true"}
	condition := cmp.Or[syntax.Expr](clause.Condition, always)
	for _, earlier := range m.Clauses[:position] {
		if (earlier.Action == syntax.MergeInsert) == (clause.Action == syntax.MergeInsert) {
			taken := &syntax.Is{At: earlier.At, Value: cmp.Or[syntax.Expr](earlier.Condition, always), What: "true"}
			condition = &syntax.Operation{At: clause.At, Op: "and", Left: condition, Right: &syntax.Unary{At: earlier.At, Op: "not", Operand: taken}}
		}
	}
	return condition
}

// values returns the columns that a clause sets, and their values. An insert sets them all.
func (m *merging) values(clause syntax.MergeClause) (columns rows.Schema, items []syntax.Item, err error) {
	schema := m.edit.table.schema()
	values := make([]syntax.Expr, len(schema))
	for _, assignment := range clause.Assignments {
		parts := assignment.Column.Parts
		if len(parts) > 1 && strings.EqualFold(parts[0], m.target.Alias.Name) {
			parts = parts[1:]
		}
		switch at := schema.Index(parts[0]); {
		case at < 0:
			return nil, nil, fmt.Errorf("it has no column %q (it has %s)", parts[0], strings.Join(schema.Names(), ", "))
		case len(parts) > 1:
			return nil, nil, fmt.Errorf("setting a field of %q is not supported; set the whole column with named_struct", parts[0])
		case values[at] != nil:
			return nil, nil, fmt.Errorf("the column %q is set twice", parts[0])
		default:
			values[at] = assignment.Value
		}
	}
	for i, c := range schema {
		switch {
		case clause.Action != syntax.MergeDelete && len(clause.Assignments) == 0:
			values[i] = &syntax.Name{At: clause.At, Parts: []string{m.source.Alias.Name, c.Name}}
		case clause.Action == syntax.MergeInsert && values[i] == nil:
			values[i] = &syntax.Literal{At: clause.At, Kind: syntax.Null}
		}
		if values[i] != nil {
			columns, items = append(columns, c), append(items, syntax.Item{At: clause.At, Expr: values[i]})
		}
	}
	return columns, items, nil
}
