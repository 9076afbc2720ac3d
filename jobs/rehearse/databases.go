package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

// connection is a database as the job names it.
type connection struct {
	name      string
	connector *datasource.Connector // its stand-in
	dialect   sql.Dialect
	// defaults are the schemas that a table's name may leave out, and schemas the others that the job's SQL names.
	defaults, schemas []string
}

// database is the DuckDB file that stands in for a connection. Sessions share the
// engine's instance of it while that is open, and so cannot leave the sandbox.
type database struct {
	path   string
	engine *embedded.Engine
	given  []relational.Name
}

// connectionName takes a database file for a connection that is named after it.
func connectionName(value string, isFile bool) string {
	if isFile {
		value = strings.TrimSuffix(filepath.Base(value), filepath.Ext(value))
	}
	return strings.ToLower(value)
}

func (b *Sandbox) connectionOf(endpoint parser.Endpoint) *connection {
	file, dbName := endpoint.Value("filePath"), strings.ToLower(endpoint.Value("dbName"))
	name := connectionName(cmp.Or(file, endpoint.Value("connectionName"), dbName), file != "")
	c := b.known[name]
	if c == nil {
		standIn := *duckdb.Connector
		standIn.Name = endpoint.Connector.Name
		c = &connection{name: name, connector: &standIn, dialect: endpoint.Connector.Dialect, defaults: []string{"main", "public"}}
		b.known[name] = c
	}
	if c.dialect == sql.MySQL {
		c.defaults = append(c.defaults, name, dbName)
	}
	return c
}

// standIn has endpoint use the connection's file. RunsSQL says that the step's SQL is for it.
func (b *Sandbox) standIn(step *parser.Step, endpoint *parser.Endpoint, runsSQL bool) {
	c, file := b.connectionOf(*endpoint), endpoint.Value("filePath")
	written := cmp.Or(file, endpoint.Value("connectionName"), endpoint.Value("dbName"))
	if runsSQL {
		c.translate(step)
	}
	var config any = c.connector.NewSource()
	if endpoint == &step.Target {
		config = c.connector.NewTarget()
	}
	drop(endpoint, "filePath", "connectionName", "dbName")
	*endpoint = retype(*endpoint, c.connector, config)
	var db *database // Each expansion finds it before it comes to the table.
	for i, setting := range endpoint.Settings {
		if setting.Key.Name == "tableName" {
			endpoint.Settings[i].Redirect = func(table string) (string, error) {
				name, err := c.table(table)
				if err != nil {
					return "", err
				}
				return name.Quote(sql.DuckDB), db.addSchema(name.Schema)
			}
		}
	}
	key, _ := keys.Find(keys.Of(config), "filePath")
	endpoint.Settings = slices.Insert(endpoint.Settings, 0, parser.KeySetting{Key: key, Value: written, Pos: endpoint.Pos, Redirect: func(value string) (_ string, err error) {
		if db, err = b.database(connectionName(value, file != ""), c); err != nil {
			return "", err
		}
		return db.path, nil
	}})
}

func (c *connection) table(written string) (relational.Name, error) {
	name, err := relational.ParseName(written, "")
	if slices.Contains(c.defaults, strings.ToLower(name.Schema)) {
		name.Schema = ""
	}
	return name, err
}

var mySQLEscapes = strings.NewReplacer(`\\`, `\`, `\'`, `'`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t")

// translate respells the step's SQL for DuckDB: its quotes, its comments and its default schema.
func (c *connection) translate(step *parser.Step) {
	qualified := map[int]bool{}
	for _, use := range step.SQLDialect.Tables(step.SQL) {
		if len(use.Name) == 2 && slices.Contains(c.defaults, strings.ToLower(use.Name[0])) {
			qualified[use.Offset] = true
		} else if len(use.Name) == 2 {
			c.schemas = append(c.schemas, use.Name[0])
		}
	}
	tokens, _ := step.SQLDialect.Lex(step.SQL) // The parser has reported what does not lex.
	var out strings.Builder
	for _, token := range tokens {
		switch text := token.Text; {
		case qualified[token.Offset]:
			out.WriteString("main")
		case token.Kind == sql.QuotedName && token.Open != `"`:
			out.WriteString(sql.DuckDB.QuoteName(strings.ReplaceAll(token.Body(), token.Close+token.Close, token.Close)))
		case token.Kind == sql.String && step.SQLDialect == sql.MySQL && len(token.Open) == 1:
			out.WriteString(sql.DuckDB.QuoteString(mySQLEscapes.Replace(strings.ReplaceAll(token.Body(), token.Close+token.Close, `\`+token.Close))))
		case token.Kind == sql.LineComment && text[0] == '#':
			out.WriteString("--" + text[1:])
		default:
			out.WriteString(text)
		}
	}
	step.SQL, step.SQLDialect = out.String(), sql.DuckDB
}

// likeServer are the settings by which DuckDB divides and names columns as the real system does.
var likeServer = map[sql.Dialect]string{
	sql.Postgres: "set global integer_division = true; set global preserve_identifier_case = false;",
	sql.SQLite:   "set global integer_division = true; set global default_null_order = 'nulls_first_on_asc_last_on_desc';",
	sql.MySQL:    "set global default_null_order = 'nulls_first_on_asc_last_on_desc';",
}

func (b *Sandbox) openFile(path string) (*embedded.Engine, error) {
	return embedded.Open(embedded.Config{Path: path, Zone: b.Job.Zone, TempDir: path + ".spill", Threads: 1, Confine: b.root})
}

func (b *Sandbox) database(name string, like *connection) (*database, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if db := b.open[name]; db != nil {
		return db, nil
	}
	path := filepath.Join(b.root, "stand_in_"+strconv.Itoa(len(b.open))+".duckdb")
	engine, err := b.openFile(path)
	if err != nil {
		return nil, err
	}
	db := &database{path: path, engine: engine}
	b.open[name] = db
	_, err = engine.Exec(context.Background(), likeServer[like.dialect]+"pragma disable_checkpoint_on_shutdown")
	for _, schema := range like.schemas {
		err = errors.Join(err, db.addSchema(schema))
	}
	return db, err
}

func (db *database) addSchema(name string) (err error) {
	if name != "" && name != "information_schema" && name != "pg_catalog" {
		_, err = db.engine.Exec(context.Background(), "create schema if not exists "+sql.DuckDB.QuoteName(name))
	}
	return err
}

// Database implements datasource.Sandbox.
func (b *Sandbox) Database(name string, dialect sql.Dialect) (sql.Engine, error) {
	db, err := b.database(strings.ToLower(name), cmp.Or(b.known[strings.ToLower(name)], &connection{dialect: dialect}))
	if err != nil {
		return nil, err
	}
	return b.openFile(db.path)
}

// choosesConnections reports whether a step may use connections that its keys do not name.
func choosesConnections(step parser.Step) bool {
	return scripts.has(step.Source) || scripts.has(step.Target) || jobs.IsFlow(&step)
}

// locate finds the table CONNECTION.[SCHEMA.]TABLE.
func (b *Sandbox) locate(written string) (*database, relational.Name, error) {
	name, table, _ := strings.Cut(written, ".")
	name = strings.ToLower(name)
	names := slices.Sorted(maps.Keys(b.known))
	var c *connection
	if i := slices.IndexFunc(names, func(known string) bool { return mayBe(known, name) }); i >= 0 {
		c = cmp.Or(b.known[name], b.known[names[i]])
	} else if slices.ContainsFunc(b.written, choosesConnections) {
		c = &connection{dialect: sql.Postgres, defaults: []string{"public"}}
	}
	switch {
	case c == nil && len(names) == 0:
		return nil, relational.Name{}, errors.New("the job uses no database; a table of hive or delta_lake goes under warehouse")
	case table == "":
		return nil, relational.Name{}, fmt.Errorf("a table's name starts with its connection, as in %s.%s", append(names, "shop")[0], written)
	case c == nil:
		return nil, relational.Name{}, fmt.Errorf("the job has no connection %q%s", name, cmp.Or(suggest.Hint(name, names), "; it has "+strings.Join(names, ", ")))
	}
	located, err := c.table(table)
	if err != nil {
		return nil, located, err
	}
	db, err := b.database(name, c)
	return db, located, err
}

// AddTable makes the table CONNECTION.[SCHEMA.]TABLE.
func (b *Sandbox) AddTable(ctx context.Context, name string, in rows.Stream, primaryKey []string) error {
	db, table, err := b.locate(name)
	if err != nil {
		return err
	}
	db.given = append(db.given, table)
	var columns []string
	for _, column := range in.Schema() {
		if column.Type.Kind == rows.Numeric {
			column.Type = rows.DecimalOf(rows.MaxPrecision, 9)
		}
		columns = append(columns, sql.DuckDB.QuoteName(column.Name)+" "+column.Type.String())
	}
	if len(primaryKey) > 0 {
		columns = append(columns, "primary key ("+sql.DuckDB.QuoteNames(primaryKey)+")")
	}
	if err := db.addSchema(table.Schema); err != nil {
		return err
	}
	if _, err := db.engine.Exec(ctx, "create table "+table.Quote(sql.DuckDB)+" ("+strings.Join(columns, ", ")+")"); err != nil {
		return err
	}
	_, err = db.engine.Consume(ctx, in, &rows.Meter{}, func(relation string) string {
		return "insert into " + table.Quote(sql.DuckDB) + " select * from " + relation
	})
	return err
}

// Table returns the rows of CONNECTION.[SCHEMA.]TABLE. A target that the job has not come to has none.
func (b *Sandbox) Table(ctx context.Context, name string) (result Result, err error) {
	db, table, err := b.locate(name)
	if err != nil {
		return result, err
	}
	in, err := db.engine.Query(ctx, "from "+table.Quote(sql.DuckDB))
	if err != nil {
		return result, b.requireTarget(databases, "tableName", table.Table, lastPart)
	}
	defer in.Close()
	_, err = b.collect(&result, in)
	return result, err
}

// Advice says what a test can do about the failure of a run, or nothing.
func (b *Sandbox) Advice(run *runlog.Run) string {
	i := slices.IndexFunc(run.Steps, func(step *runlog.Step) bool { return step.Status == runlog.Failure })
	if i < 0 {
		return ""
	}
	step, message := b.written[run.Steps[i].Position-1], run.Steps[i].Error
	endpoint, instead := step.Source, "give the step's result under given.steps instead"
	if step.Mode == datasource.Execute {
		endpoint, instead = step.Target, fmt.Sprintf("leave the step out with %q: skip under given.steps", step.ID)
	}
	says := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(message, text) })
	}
	switch {
	case says("file system operations are disabled"):
		return "A test's SQL reaches only the files of its sandbox."
	case strings.Contains(message, "/outside/") && says("does not exist", "no such file"):
		return "A test sees no file outside the project. Add this one under given.files."
	case endpoint.Connector.Dialect == 0:
	case says("Table with name"):
		return fmt.Sprintf("A test starts with empty databases. Add the table under given.tables as %s.TABLE, or %s.", b.connectionOf(endpoint).name, instead)
	case says("Parser Error", "Catalog Error", "Binder Error") && endpoint.Connector.Dialect != sql.DuckDB:
		return fmt.Sprintf("In a test this SQL runs on the embedded engine. If it is right for %s, %s.", endpoint.Connector.Name, instead)
	}
	return ""
}
