package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

func (s session) show(ctx context.Context, st *syntax.Show) (rows.Stream, error) {
	switch st.What {
	case "databases":
		names, err := s.databases()
		if err == nil {
			names, err = like(names, st.Like)
		}
		return oneColumn("namespace", names), err
	case "tables", "views":
		return s.showTables(ctx, st)
	case "columns":
		t, err := s.find(ctx, s.nameOf(st.Table))
		if err != nil {
			return nil, err
		}
		return oneColumn("col_name", t.schema().Names()), nil
	default:
		var keys []string
		err := s.on(ctx, st.Table, func(t *table) (err error) {
			keys, err = t.partitionKeys(ctx, st.Partition)
			return err
		})
		return oneColumn("partition", keys), err
	}
}

func (t *table) partitionKeys(ctx context.Context, values []syntax.PartitionValue) (keys []string, err error) {
	if len(t.PartitionBy) == 0 {
		return nil, errors.New("it has no partition columns")
	}
	spec, err := t.specOf(values, false)
	if err != nil {
		return nil, err
	}
	err = t.whileStill(ctx, func(now listing) error {
		for _, p := range now.attached().matching(spec) {
			keys = append(keys, p.folder)
		}
		return nil
	})
	slices.Sort(keys)
	return keys, err
}

func (s session) showTables(ctx context.Context, st *syntax.Show) (rows.Stream, error) {
	database := strings.ToLower(cmp.Or(st.Table.Database, s.database))
	tables, err := s.tables(ctx, database)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, t := range tables {
		if st.What == "tables" || t.View != "" {
			names = append(names, t.name.Table)
		}
	}
	names, err = like(names, st.Like)
	schema := rows.Schema{{Name: "namespace"}, {Name: strings.TrimSuffix(st.What, "s") + "Name"}, {Name: "isTemporary", Type: rows.Of(rows.Bool)}}
	batch := rows.NewBatch(schema)
	for _, name := range names {
		batch.Columns[0].Text(database)
		batch.Columns[1].Text(name)
		batch.Columns[2].Bool(false)
	}
	return finish(schema, batch, len(names)), err
}

// like filters by Spark's patterns: regular expressions apart by |, in which * is any text.
func like(names []string, pattern *string) ([]string, error) {
	if pattern == nil {
		return names, nil
	}
	matcher, err := regexp.Compile("(?i)^(" + strings.ReplaceAll(strings.TrimSpace(*pattern), "*", ".*") + ")$")
	if err != nil {
		return nil, fmt.Errorf("the pattern after like: %w", err)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !matcher.MatchString(name) }), nil
}

func (s session) describe(ctx context.Context, st *syntax.Describe) (rows.Stream, error) {
	var d definition
	switch {
	case st.Extended:
		return nil, errors.New("DESCRIBE EXTENDED and FORMATTED are not supported; leave the word out")
	case st.Query != nil:
		result, err := s.queries.Select(ctx, st.Query, nil)
		if err != nil {
			return nil, err
		}
		defer result.Close()
		d.Columns = columnsOf(result.Schema())
	default:
		t, err := s.find(ctx, s.nameOf(st.Table))
		if err != nil {
			return nil, err
		}
		d = t.definition
	}
	schema := rows.Schema{{Name: "col_name"}, {Name: "data_type"}, {Name: "comment"}}
	batch, count := rows.NewBatch(schema), 0
	add := func(name, dataType string, comment *string) {
		batch.Columns[0].Text(name)
		batch.Columns[1].Text(dataType)
		if count++; comment == nil {
			batch.Columns[2].Null()
		} else {
			batch.Columns[2].Text(*comment)
		}
	}
	addColumn := func(c column) {
		dataType, comment := expr.FromRows(c.Type.Type).String(), &c.Comment
		if c.MaxLength > 0 {
			dataType = fmt.Sprintf("varchar(%d)", c.MaxLength)
		}
		if c.Comment == "" {
			comment = nil
		}
		add(c.Name, dataType, comment)
	}
	for _, c := range d.Columns {
		addColumn(c)
	}
	if len(d.PartitionBy) > 0 {
		add("# Partition Information", "", new(""))
		add("# col_name", "data_type", new("comment"))
	}
	for _, name := range d.PartitionBy {
		addColumn(d.Columns[d.schema().Index(name)])
	}
	return finish(schema, batch, count), nil
}

func oneColumn(name string, values []string) rows.Stream {
	schema := rows.Schema{{Name: name}}
	batch := rows.NewBatch(schema)
	for _, value := range values {
		batch.Columns[0].Text(value)
	}
	return finish(schema, batch, len(values))
}

func finish(schema rows.Schema, batch *rows.Batch, count int) rows.Stream {
	if count == 0 {
		return rows.FromBatches(schema)
	}
	return rows.FromBatches(schema, batch.Finish(count))
}
