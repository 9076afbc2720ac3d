package relational

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/sql"
)

// Modes are the write modes of every database.
var Modes = []datasource.WriteMode{
	datasource.Append, datasource.Overwrite, datasource.Upsert,
	datasource.Delete, datasource.Replace, datasource.SCD2, datasource.Execute,
}

// ServerKeys choose the connection to a database server.
type ServerKeys struct {
	ConnectionName string       `key:"connectionName" help:"The connection to use."`
	DBName         string       `key:"dbName" help:"The connection to use when connectionName is absent. On MySQL, also the database of tableName."`
	Options        keys.Options `key:"options" help:"Further parameters for the connection URL."`
}

// Check fails if no connection is named.
func (k ServerKeys) Check() error {
	if k.ConnectionName == "" && k.DBName == "" {
		return errors.New("connectionName is missing")
	}
	return nil
}

// Connection looks up the named connection.
func (k ServerKeys) Connection(env *datasource.Env, system string) (config.Connection, error) {
	return env.Connection(cmp.Or(k.ConnectionName, k.DBName), system)
}

// IdleKey is the key in env.Idle of the sessions that these keys, connection and
// env configure for some use. It is a hash, because the settings hold secrets.
func (k ServerKeys) IdleKey(env *datasource.Env, connection config.Connection, use string) string {
	settings := []string{connection.URL.Reveal(), connection.User, connection.Password.Reveal(), env.Dir, env.Zone.String()}
	for _, option := range k.Options {
		settings = append(settings, option.Name, option.Value)
	}
	return fmt.Sprintf("%s %x", use, sha256.Sum256(fmt.Appendf(nil, "%q", settings)))
}

// ReadKeys are the keys of every database source.
type ReadKeys struct {
	TableName string `key:"tableName" help:"The table to read whole when the step has no SQL."`
}

// Query returns the step's one query, or else one that reads the table. A table
// name without a schema is given defaultSchema, which may be empty.
func (k ReadKeys) Query(read datasource.Read, dialect sql.Dialect, defaultSchema string) (string, error) {
	query, err := k.query(read.SQL, dialect, defaultSchema)
	if err == nil && read.NoRows && dialect == sql.SQLite { // It starts a query to describe it.
		query = "select * from (" + query + "\n) as described limit 0"
	}
	return query, err
}

func (k ReadKeys) query(script string, dialect sql.Dialect, defaultSchema string) (string, error) {
	statements, err := dialect.Split(script)
	switch {
	case err != nil:
		return "", err
	case len(statements) > 1:
		return "", fmt.Errorf("a database source runs one query, and this step has %d statements; run the others in a step with writeMode=execute", len(statements))
	case len(statements) == 1 && changesData(dialect, statements[0].Text):
		return "", ErrChangesData
	case len(statements) == 1:
		return statements[0].Text, nil
	case k.TableName == "":
		return "", errors.New("the step has neither SQL nor a tableName to read")
	}
	name, err := ParseName(k.TableName, defaultSchema)
	if err != nil {
		return "", err
	}
	return "select * from " + name.Quote(dialect), nil
}

// ErrChangesData refuses a source's statement that is no query.
var ErrChangesData = errors.New("a source only reads, and this statement may change the database; run it in a step that has the database as its target, with writeMode=execute")

// changesData is for the advice. What keeps a source from writing is its read-only transaction.
func changesData(dialect sql.Dialect, statement string) bool {
	writes := []string{"insert", "update", "delete", "merge", "replace", "create", "alter", "drop", "truncate", "rename", "grant", "revoke", "load", "copy", "vacuum"}
	if !Starts(dialect, statement, "with") {
		return Starts(dialect, statement, writes...)
	}
	tokens, _ := dialect.Lex(statement) // Split has lexed it.
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	depth := 0
	for i, token := range tokens {
		switch {
		case token.Text == "(":
			depth++
		case token.Text == ")":
			depth--
		case depth == 0 && i > 0 && tokens[i-1].Text == ")" && token.Text != "," && !token.Is("as"):
			return slices.ContainsFunc(writes, token.Is) // the statement after the last definition
		}
	}
	return false
}

// PartitionKeys split a read among several connections.
type PartitionKeys struct {
	PartitionColumn string `key:"partitionColumn" help:"A number, date or timestamp column by which to split the read. It filters nothing."`
	NumPartitions   int    `key:"numPartitions" help:"How many connections read at once. By default, one for each core."`
	LowerBound      string `key:"lowerBound" help:"Where the split starts. By default, the column's least value."`
	UpperBound      string `key:"upperBound" help:"Where the split ends. By default, the column's greatest value."`
}

// WriteKeys are the keys of every database target.
type WriteKeys struct {
	TableName    string   `key:"tableName" help:"The table, as name or schema.name."`
	PrimaryKeys  []string `key:"primaryKeys" help:"The key, where the table has none yet. For scd2, what all versions of a row share."`
	SortColumn   string   `key:"sortColumn" help:"Among rows with one key, the row with the greatest value here wins. For scd2, the moment at which a row's version starts."`
	WindowColumn string   `key:"windowColumn" help:"The date or timestamp column by which replace deletes the window."`
	CreateTable  bool     `key:"createTable" default:"true" help:"Create the table if it is missing."`
	OnNewColumn  string   `key:"onNewColumn" default:"fail" oneof:"add,ignore,fail" help:"What to do with a result column that the table lacks."`
	HistoryKeys

	BatchSize     string `key:"batchSize" inert:"true"`
	NumPartitions string `key:"numPartitions" inert:"true"`
	Transaction   string `key:"transaction" inert:"true"`
}

// Check fails if a key that mode needs is missing.
func (k WriteKeys) Check(mode datasource.WriteMode) error {
	switch {
	case mode != datasource.Execute && k.TableName == "":
		return errors.New("tableName is missing")
	case mode == datasource.Replace && k.WindowColumn == "":
		return errors.New("writeMode=replace needs windowColumn, the column by which the window's old rows are deleted")
	}
	return k.check(mode)
}
