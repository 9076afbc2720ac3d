package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Mount returns the embedded engine with the warehouse's tables: before a script
// runs, each that it names becomes a view of its rows at that moment.
func (w *Warehouse) Mount(embedded sql.Engine) sql.Engine {
	return &mounted{Engine: embedded, warehouse: w}
}

type mounted struct {
	sql.Engine
	warehouse *Warehouse
}

func (m *mounted) Query(ctx context.Context, script string, inputs ...sql.Input) (rows.Stream, error) {
	script, err := m.mount(ctx, script)
	if err != nil {
		for _, input := range inputs {
			_ = input.Rows.Close() // It has not been read.
		}
		return nil, err
	}
	return m.Engine.Query(ctx, script, inputs...)
}

func (m *mounted) Exec(ctx context.Context, script string) (int64, error) {
	script, err := m.mount(ctx, script)
	if err != nil {
		return 0, err
	}
	return m.Engine.Exec(ctx, script)
}

// mount returns the script to run. Temp tables come first in its search path, so they hide those of the default database.
func (m *mounted) mount(ctx context.Context, script string) (string, error) {
	w := m.warehouse
	if !exists(w.config.Root) && !strings.Contains(script, scratchPrefix) {
		return script, nil
	}
	prelude := ""
	for _, mention := range mentions(script) {
		name := mention
		if name.Database == "" {
			name.Database = datasource.DefaultDatabase
		}
		if !strings.HasPrefix(name.Table, scratchPrefix) && !exists(w.homeOf(name)) {
			continue
		}
		schema, view := sql.DuckDB.QuoteName(name.Database), sql.DuckDB.QuoteName(name.Table)
		statement := "drop view if exists memory." + schema + "." + view
		if relation, _, err := w.Relation(ctx, name.Database, name.Table); err == nil {
			statement = "create or replace view memory." + schema + "." + view + " as from " + relation
		} else if !errors.Is(err, datasource.ErrNoTable) {
			return "", err
		}
		if _, err := m.Engine.Exec(ctx, "create schema if not exists memory."+schema+"; "+statement); err != nil {
			return "", fmt.Errorf("reading %s: %w", name, err)
		}
		if mention.Database == "" {
			prelude = `set search_path = 'main,"` + datasource.DefaultDatabase + `"'; `
		}
	}
	return prelude + script, nil
}

// mentions returns what may be the name of a table in script. Database is empty where it stands alone.
func mentions(script string) (names []datasource.TableName) {
	tokens, _ := sql.DuckDB.Lex(script) // The engine reports what does not lex.
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	nameAt := func(i int) string {
		switch {
		case i >= len(tokens):
		case tokens[i].Kind == sql.Word:
			return strings.ToLower(tokens[i].Text)
		case tokens[i].Kind == sql.QuotedName:
			return strings.ToLower(strings.ReplaceAll(tokens[i].Body(), `""`, `"`))
		}
		return ""
	}
	// inFrom says, for each open bracket, whether a comma there leads to a table.
	inFrom := []bool{false}
	for i, token := range tokens {
		depth := len(inFrom) - 1
		switch {
		case token.Is("("):
			inFrom = append(inFrom, inFrom[depth])
		case token.Is(")") && depth > 0:
			inFrom = inFrom[:depth]
		case token.Is("from"):
			inFrom[depth] = true
		case slices.ContainsFunc([]string{"select", "where", "by", ";"}, token.Is):
			inFrom[depth] = false
		}
		name := datasource.TableName{Table: nameAt(i + 1)}
		leads := slices.ContainsFunc(tableWords, token.Is) || inFrom[len(inFrom)-1] && (token.Is(",") || token.Is("("))
		if i+2 < len(tokens) && tokens[i+2].Is(".") {
			name, leads = datasource.TableName{Database: name.Table, Table: nameAt(i + 3)}, name.Table != ""
		}
		if leads && name.Table != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// tableWords may stand before a table's name.
var tableWords = []string{"from", "join", "table", "using", "describe", "summarize", "pivot", "unpivot", "copy", "into", "update"}
