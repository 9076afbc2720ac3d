package jobs

import (
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// What steps do to the tables of hive and delta_lake, going by their text before variables are written in.

// changesCatalog reports whether step's local SQL may change such a table. DuckDB's SQL only reads them.
func changesCatalog(step *parser.Step) bool {
	if step.SQLDialect != sql.Spark || step.Source.Connector.TakesSQL {
		return false
	}
	// A variable may be any statement, but for one whose rows are wanted.
	unknownChanges := step.Mode == datasource.Execute || step.Target.Connector == local.Nothing
	statements, _ := sql.Spark.Split(step.SQL) // The parser has reported what does not lex.
	return slices.ContainsFunc(statements, func(statement sql.Statement) bool {
		tokens, _ := sql.Spark.Lex(statement.Text)
		var words strings.Builder
		for _, token := range tokens {
			if token.Kind == sql.Word {
				words.WriteString(strings.ToLower(token.Text) + " ")
			}
		}
		return changing().MatchString(words.String()) && !sessionOnly().MatchString(words.String()) || unknownChanges && strings.ContainsAny(statement.Text[:1], "$#")
	})
}

var (
	changing    = lazy.Regexp(`^(create|replace|drop|alter|truncate|msck|insert|update|delete|merge|load) |^(with|from) (.* )?(insert (into|overwrite)|merge into) `)
	sessionOnly = lazy.Regexp(`^(create|drop) (or replace )?(global )?temp(orary)? |^drop view `)
)

// readsCatalog is Reads for a writer to such a table.
func readsCatalog(step, writer *parser.Step) bool {
	source := step.Source.Connector
	if source.InCatalog && step.SQL == "" || source.Dialect == 0 && source.TakesSQL || step.Source.Value("targetHiveTableName") != "" {
		return mentions(step.SQL+" "+step.Source.Value("tableName")+" "+step.Source.Value("targetHiveTableName"), targetName(writer))
	}
	// Outside the default database, a bare name is taken for a temp table's.
	database := writer.Target.Value("dbName")
	qualified := database != "" && database != datasource.DefaultDatabase || strings.Contains(writer.Target.Value("tableName"), ".")
	return source.Dialect == 0 && selectsFrom(step.SQLDialect, step.SQL, targetName(writer), qualified)
}

// sameSystem reports whether a name means the same table to both types.
func sameSystem(a, b *datasource.Connector) bool { return a == b || a.InCatalog && b.InCatalog }
