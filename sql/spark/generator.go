package spark

import (
	"fmt"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// generation is a generator's rows for each row of its input.
type generation struct {
	// rows is an array of structs, and row the name of one of them.
	rows, row string
	outer     bool
	columns   []*column
}

func (t *translator) generate(call *syntax.Call, outer bool, alias syntax.Alias, s scope) *generation {
	function := t.function(call, call.Name)
	if function.Class != expr.Generator {
		t.fail(call, "%s makes no rows; LATERAL VIEW needs a generator such as explode", call.Name)
	}
	rows := t.plainCall(call, function, s)
	g := &generation{rows: rows.SQL, row: t.Fresh(), outer: outer || strings.HasSuffix(call.Name, "_outer")}
	row := computed("", expr.Value{SQL: g.row, Type: rows.Type.Element()})
	g.columns = t.rename(call, mapped(row.value.Type.Fields, func(f expr.Field) *column { return t.field(call, row, f.Name) }), alias)
	return g
}

// applyTo adds the generator's rows to from. A nil generation adds none.
func (g *generation) applyTo(from string) string {
	switch {
	case g == nil:
		return from
	case g.outer:
		all := g.row + "_"
		return extend(extend(from, g.rows+" as "+all), fmt.Sprintf("unnest(case when len(%s) > 0 then %[1]s else [null] end) as %s", all, g.row))
	default:
		return extend(from, "unnest("+g.rows+") as "+g.row)
	}
}
