package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const (
	// inputTable is the name by which a condition knows the step's rows.
	inputTable   = "input"
	numberColumn = "_etl_row"
)

// condition has the engine judge the columns that some SQL mentions.
type condition struct {
	engine sql.Engine
	own    rows.Schema
	// broken is the clause that finds the bad rows.
	broken string
	// hasSubquery makes it one query over all rows, not one for each block: a
	// lookup table is then hashed once, and the subquery may read the rows themselves.
	hasSubquery bool
	bad         *rowSet
	// unseen, if set, are rows that it is as if the step had never read.
	unseen *rowSet
}

func newCondition(ctx context.Context, env *datasource.Env, check Check, all, own rows.Schema, bad *rowSet) (*condition, error) {
	engine, err := env.EngineFor(check.Dialect)
	if err != nil {
		return nil, err
	}
	expression := "(" + check.Condition + "\n)"
	c := &condition{engine: engine, own: own, bad: bad, broken: " from " + inputTable + " where " + expression + " is not true"}
	tokens := significant(check)
	for i, token := range tokens {
		c.hasSubquery = c.hasSubquery || token.Is("select") || token.Is("from") && i > 0 && tokens[i-1].Is("(")
	}
	selected, before := expression, "select ("
	if check.Dialect == sql.Spark { // It takes IN with a subquery only in a filter, and checks the type there.
		selected, before = "true", "select true from "+inputTable+" where ("
	}
	if err := c.bind(ctx, selected, own); err != nil {
		// Given all columns, the engine suggests the one that was meant.
		if better := c.bind(ctx, selected, all); better != nil {
			err = better
		}
		// The rest would quote the query that is built around the condition.
		message, _, _ := strings.Cut(check.stated.Locate(err, len(before)).Error(), "\n\nLINE ")
		return nil, errors.New(strings.TrimSpace(message))
	}
	return c, nil
}

// bind finds the mistakes that do not depend on any row.
func (c *condition) bind(ctx context.Context, selected string, columns rows.Schema) error {
	if len(columns) == 0 {
		columns = rows.Schema{{Name: numberColumn}}
	}
	result, err := c.engine.Query(ctx, "select "+selected+c.broken, sql.Input{Name: inputTable, Rows: rows.FromBatches(columns)})
	if err != nil {
		return err
	}
	if t := result.Schema()[0].Type; t.Kind != rows.Bool {
		err = fmt.Errorf("it gives a %s, not true or false; compare that with something", t)
	}
	return errors.Join(err, result.Close())
}

func significant(check Check) []sql.Token {
	tokens, _ := cmp.Or(check.Dialect, sql.DuckDB).Lex(check.Condition) // The engine reports what does not lex.
	return slices.DeleteFunc(tokens, sql.Token.IsBlank)
}

// columnsOf returns the columns that a condition may use.
func columnsOf(check Check, schema rows.Schema) (columns []int) {
	names, all := map[string]bool{}, false
	tokens := append(significant(check), sql.Token{})
	for i, token := range tokens {
		name := strings.ToLower(token.Text)
		if token.Kind == sql.QuotedName {
			name = strings.ToLower(strings.ReplaceAll(token.Body(), token.Close+token.Close, token.Close))
		}
		names[name] = true
		wholeRow := name == inputTable && (!tokens[i+1].Is(".") || tokens[i+2].Is("*"))
		if wholeRow && i > 0 && tokens[i-1].Is("from") && tokens[i+1].Is("group") && !selectsAll(tokens[:i]) {
			wholeRow = false
		}
		all = all || wholeRow || token.Is("columns") || token.Is("#")
	}
	for i, column := range schema {
		if all || names[strings.ToLower(column.Name)] {
			columns = append(columns, i)
		}
	}
	return columns
}

// selectsAll reports whether the tokens, which end in FROM, may take columns without naming them.
func selectsAll(tokens []sql.Token) bool {
	return len(tokens) < 2 || tokens[len(tokens)-2].Is("(") || slices.ContainsFunc(tokens, func(t sql.Token) bool { return t.Is("*") })
}

func (c *condition) see(ctx context.Context, b block) (bool, error) {
	if c.hasSubquery {
		return false, nil
	}
	batches := make([]arrow.RecordBatch, len(b))
	for i, p := range b {
		batches[i] = p.RecordBatch
	}
	return true, c.run(ctx, b[0].first, func() rows.Stream { return rows.FromBatches(nil, batches...) })
}

func (c *condition) settle(ctx context.Context, open func() rows.Stream) error {
	return c.run(ctx, 0, open)
}

func (c *condition) close() {}

// run judges the rows that open returns, the first of which has the number first.
func (c *condition) run(ctx context.Context, first int64, open func() rows.Stream) error {
	schema := append(slices.Clone(c.own), rows.Column{Name: numberColumn, Type: rows.Of(rows.Int64)})
	layout := schema.Arrow()
	openNumbered := func() rows.Stream {
		numbers := rows.NewBuilder(rows.Of(rows.Int64))
		return rows.Transform(open(), schema, func(batch arrow.RecordBatch, position int64) (arrow.RecordBatch, error) {
			for row := range batch.NumRows() {
				numbers.Int64(first + position - 1 + row)
			}
			columns := append(slices.Clone(batch.Columns()[:len(c.own)]), numbers.Finish())
			return array.NewRecordBatch(layout, columns, batch.NumRows()), nil
		})
	}
	openSeen := func() rows.Stream { return c.withoutUnseen(ctx, openNumbered(), first) }
	result, err := c.engine.Query(ctx, "select "+numberColumn+c.broken, sql.Input{Name: inputTable, Rows: rescanner{openSeen(), openSeen}})
	if err != nil {
		return err
	}
	defer result.Close()
	for batch, err := range rows.Batches(result) {
		if err != nil {
			return err
		}
		for _, number := range rows.Fixed[int64](batch.Column(0)) {
			c.bad.add(number)
		}
	}
	return nil
}

func (c *condition) withoutUnseen(ctx context.Context, in rows.Stream, first int64) rows.Stream {
	if c.unseen == nil {
		return in
	}
	return rows.Generate(ctx, in.Schema(), func(_ context.Context, emit rows.Emit) error {
		for batch, err := range rows.Batches(in) {
			p := piece{batch, first}
			if err == nil {
				first, err = p.end(), emitWithout(in.Schema(), p, slices.Collect(c.unseen.within(p)), emit)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, in.Close)
}

// rescanner lets the engine read rows in place, where it would copy any other stream.
type rescanner struct {
	rows.Stream
	open func() rows.Stream
}

func (r rescanner) Rescan(columns []int) (rows.Stream, error) {
	return rows.Select(r.open(), columns), nil
}
