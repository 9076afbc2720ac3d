package mysql

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var (
	_ relational.Lander = (*conn)(nil)
	_ sql.Movable       = (*movable)(nil)
)

// JDBC implements relational.Lander, in options that MySQL's and MariaDB's drivers all take or ignore.
func (c *conn) JDBC(ctx context.Context) (offload.Database, string, error) {
	secure := c.driver.TLS
	switch {
	case c.driver.Net != "tcp":
		return nil, "the connection is by a local socket", nil
	case secure != nil && (!secure.InsecureSkipVerify || secure.VerifyConnection != nil || secure.Certificates != nil), c.driver.AllowCleartextPasswords:
		return nil, "the connection's login needs files or checks that the cluster lacks", nil
	}
	cipher, err := c.Lookup(ctx, "show session status like 'Ssl_cipher'")
	if err != nil {
		return nil, "", err
	}
	encrypts := strconv.FormatBool(len(cipher) > 0 && cipher[0][1] != "")
	d := offload.Database{}
	d.Set("url", "jdbc:mysql://"+c.driver.Addr+"/?permitMysqlScheme")
	d.Set("user", c.driver.User)
	d.Set("password", c.driver.Passwd)
	d.Set("useSSL", encrypts)
	d.Set("requireSSL", encrypts)
	for _, flag := range []string{"trustServerCertificate", "allowPublicKeyRetrieval", "rewriteBatchedStatements"} {
		d.Set(flag, "true")
	}
	d.Set("characterEncoding", "UTF-8")
	return d, "", nil
}

// movable is a source's rows.
type movable struct {
	rows.Stream
	*source
	env   *datasource.Env
	conn  *conn
	query string
	// table is set where the query reads all of one.
	table   *relational.Name
	started bool
}

func (m *movable) Next() (arrow.RecordBatch, error) {
	m.started = true
	return m.Stream.Next()
}

// MoveTo implements sql.Movable.
func (m *movable) MoveTo(ctx context.Context, cluster sql.Cluster) (rows.Stream, error) {
	if on, err := offload.UsesJDBC(m.env); !on || m.started || !offload.Readable(m.env, m.Schema()) {
		return nil, err
	}
	// Our own connection is busy with the result.
	c, err := connect(ctx, m.env, m.ServerKeys, "")
	if err != nil {
		return nil, err
	}
	defer c.Close()
	database, obstacle, err := c.JDBC(ctx)
	if obstacle == "" {
		obstacle = m.obstacle()
	}
	if obstacle != "" {
		offload.Decline(m.env, "%s", obstacle)
	}
	if obstacle != "" || err != nil {
		return nil, err
	}
	conditions, err := m.conditions(ctx, c)
	if err != nil {
		return nil, err
	}
	if name := c.driver.DBName; name != "" {
		database.Set("url", strings.Replace(database["url"].Reveal(), "/?", "/"+name+"?", 1))
	}
	database.Set("useCursorFetch", "true")
	read := offload.Read{Database: database, Schema: m.Schema(), Setup: fmt.Sprintf(sessionSettings, m.conn.sessionZone, c.sqlMode)}
	aliases, items := m.textList()
	for _, condition := range conditions {
		read.Parts = append(read.Parts, fmt.Sprintf("with q (%s) as (\n%s\n) select %s from q where %s", aliases, m.query, items, condition))
	}
	moved, err := read.Run(ctx, m.env, cluster)
	if moved != nil {
		err = m.Close() // Its locks would keep the step's write waiting.
	}
	return moved, err
}

// obstacle returns why the cluster's reading might differ from ours, if it might.
func (m *movable) obstacle() string {
	code := codeOf(m.query)
	switch {
	case !code.at(0).Is("select") && !code.at(0).Is("with"), len(m.conn.driver.Params) > 0, strings.ContainsAny(m.conn.driver.DBName, "/?&%# "):
		return "the query or its connection cannot be passed to JDBC"
	case code.has("order", "group", "distinct"):
		return "the server has already sorted or grouped them"
	case code.has("group_concat", "json_arrayagg", "json_objectagg"):
		return "JDBC would overlook that the server cuts a value"
	}
	for _, column := range m.Schema() {
		if slices.Contains(m.conn.rounded, column.Name) || column.Type.Kind == rows.Uint64 && column.Native.Type == "" ||
			column.Type.Kind == rows.TimestampTZ && m.conn.sessionZone != m.conn.offset.String() {
			return fmt.Sprintf("JDBC would change the values of column %q", column.Name)
		}
	}
	return ""
}

// textList selects the columns as offload.Read takes them.
func (m *movable) textList() (aliases, items string) {
	var names, values []string
	for i, column := range m.Schema() {
		name, value := "c"+strconv.Itoa(i), "cast(%[1]s as char)"
		switch kind := column.Type.Kind; kind {
		case rows.Text, rows.JSON, rows.UUID:
			value = "%[1]s"
		case rows.Binary: // A result longer than max_allowed_packet is NULL.
			value = "if(%[1]s is null, null, coalesce(hex(%[1]s), '?'))"
		case rows.Float32: // Its own text has six digits.
			value = "cast(%[1]s + 0e0 as char)"
		case rows.Date, rows.Timestamp, rows.TimestampTZ:
			text := value
			if kind == rows.TimestampTZ {
				value = "cast(convert_tz(%[1]s, @@time_zone, '+00:00') as char)"
			}
			zero := "'zero'"
			if m.conn.zeroDatesAreNull {
				zero = "null"
			}
			value = "if(instr(" + text + ", '-00'), " + zero + ", " + value + ")"
		}
		names, values = append(names, name), append(values, fmt.Sprintf(value+" as %[1]s", name))
	}
	return strings.Join(names, ", "), strings.Join(values, ", ")
}

// maxReaders keeps one step from using up the server's connections.
const maxReaders = 16

// conditions returns filters of which each row passes one. Connections cannot share
// a snapshot, so only a table's key will do: a change to any other column could move a row.
func (m *movable) conditions(ctx context.Context, c *conn) ([]string, error) {
	at, count := m.Schema().Index(m.PartitionColumn), min(m.NumPartitions, maxReaders)
	if at < 0 || count < 2 {
		return []string{"true"}, nil
	}
	var key []string
	var err error
	if m.table != nil {
		key, err = c.keyColumns(ctx, *m.table, "PRIMARY")
	}
	column := m.Schema()[at]
	if len(key) == 0 || key[0] != column.Name || !column.Type.Kind.IsInteger() {
		m.env.Log.Warn("reading on one connection in spite of partitionColumn, because it is not the integer that starts the primary key of tableName")
		return []string{"true"}, err
	}
	bounds, err := c.Lookup(ctx, fmt.Sprintf("select coalesce(min(%s), 0), coalesce(max(%[1]s), 0) from %s", sql.MySQL.QuoteName(column.Name), m.table.Quote(sql.MySQL)))
	if err != nil {
		return nil, err
	}
	low, _ := new(big.Int).SetString(bounds[0][0], 10)
	high, _ := new(big.Int).SetString(bounds[0][1], 10)
	var conditions []string
	above := "true"
	for i := 1; i < count; i++ {
		cut := new(big.Int).Sub(high, low)
		cut.Mul(cut, big.NewInt(int64(i))).Div(cut, big.NewInt(int64(count))).Add(cut, low)
		conditions, above = append(conditions, fmt.Sprintf("%s and c%d < %s", above, at, cut)), fmt.Sprintf("c%d >= %s", at, cut)
	}
	return append(conditions, above), nil
}

// CreateLanding implements relational.Lander.
func (c *conn) CreateLanding() string { return "create table" }

// TryHold implements relational.Lander.
func (c *conn) TryHold(ctx context.Context, key relational.LockKey) (bool, error) {
	c.leftovers = append(c.leftovers, "do "+eachLock("release_lock(%s)", key))
	granted, err := c.Lookup(ctx, "select "+eachLock("get_lock(%s, 0)", key))
	return err == nil && granted[0][0] == "1", err
}

// Carry implements relational.Lander.
func (c *conn) Carry(column rows.Column) (relational.Carrier, bool) {
	declared := relational.ParseDeclaration(column.Native.Type)
	carrier := relational.Carrier{Type: "varchar(32)", Value: "%[1]s"}
	switch declared.Name {
	case "boolean", "tinyint", "smallint", "mediumint", "int", "bigint":
		carrier.Type = "bigint"
	case "decimal":
		carrier.Type = column.Type.String()
		return carrier, column.Type.Kind == rows.Decimal
	case "float", "double":
		carrier.Type, carrier.Doubts = "double", []string{"isnan(%[1]s) or abs(%[1]s) > 1.7976931348623157e308"}
		return carrier, !declared.Sized
	case "varchar", "char", "mediumtext", "longtext", "text":
		// The server drops spaces at the end of a char, and those past the length of any other.
		carrier.Type = "longtext" + c.exactCollation()
		switch declared.Name {
		case "varchar":
			carrier.Doubts = []string{"length(%[1]s) > " + strconv.Itoa(declared.Size)}
		case "char":
			carrier.Doubts = []string{"endswith(%[1]s, ' ')"}
		default:
			carrier.Doubts = []string{"endswith(%[1]s, ' ') and length(%[1]s) > 16383"}
		}
		return carrier, strings.Contains(column.Native.Type, "utf8mb4")
	case "varbinary", "blob", "mediumblob", "longblob":
		carrier.Type = "longblob"
	case "date", "datetime":
	case "timestamp":
		carrier.Value = "convert_tz(cast(%[1]s as datetime(6)), '+00:00', @@time_zone)"
		carrier.Doubts = []string{"%[1]s not between '1970-01-03' and '2038-01-17'"}
		return carrier, c.sessionZone == c.offset.String()
	default:
		return carrier, false
	}
	return carrier, true
}

// LoadFrom implements relational.Lander.
func (c *conn) LoadFrom(ctx context.Context, into *relational.Table, query string, overwrites bool) error {
	all, err := c.columns(ctx, into.Name)
	if err != nil {
		return err
	}
	loaded := slices.DeleteFunc(all, func(c column) bool { return into.Columns.Index(c.Name) < 0 })
	// The server would put the next number or the time in the place of a NULL.
	for _, column := range loaded {
		if column.takesNull || column.mayNeedValue && column.declared.Name != "timestamp" {
			continue
		}
		found, err := c.Lookup(ctx, fmt.Sprintf("select 1 from (%s) as fresh where %s is null limit 1", query, sql.MySQL.QuoteName(column.Name)))
		if err != nil {
			return err
		} else if len(found) > 0 {
			return fmt.Errorf("column %q: %w", column.Name, errNull)
		}
	}
	if overwrites {
		if err := c.Clear(ctx, relational.Superseded{Table: into.Name}); err != nil {
			return err
		}
	}
	_, err = c.Exec(ctx, fmt.Sprintf("insert into %s (%s) %s", into.Name.Quote(sql.MySQL), sql.MySQL.QuoteNames(into.Columns.Names()), query))
	return err
}
