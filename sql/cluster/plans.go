package cluster

import (
	"strconv"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
)

func table(name string) *wire.Relation {
	return &wire.Relation{Read: &wire.Relation_Read{Table: &wire.Relation_Table{Name: sql.Spark.QuoteName(name)}}}
}

func renamed(plan *wire.Relation, names []string) *wire.Relation {
	return &wire.Relation{Rename: &wire.Relation_Rename{Input: plan, Names: names}}
}

// positions returns names for n columns whose own may repeat or need quoting.
func positions(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	return names
}

func expressions(texts ...string) []*wire.Expression {
	list := make([]*wire.Expression, len(texts))
	for i, text := range texts {
		list[i] = &wire.Expression{Text: &wire.Expression_Text{Sql: text}}
	}
	return list
}

func project(plan *wire.Relation, items ...string) *wire.Relation {
	return &wire.Relation{Project: &wire.Relation_Project{Input: plan, Expressions: expressions(items...)}}
}

// union keeps the order of parts. Its tree is balanced, as Spark limits a plan's depth.
func union(parts []*wire.Relation) *wire.Relation {
	if len(parts) == 1 {
		return parts[0]
	}
	half := len(parts) / 2
	return &wire.Relation{SetOperation: &wire.Relation_SetOperation{
		Left: union(parts[:half]), Right: union(parts[half:]), Kind: wire.Relation_SetOperation_UNION, All: true,
	}}
}
