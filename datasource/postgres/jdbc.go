package postgres

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

var (
	_ relational.Lander = (*session)(nil)
	_ sql.Movable       = (*stream)(nil)
)

var optionEscapes = strings.NewReplacer(`\`, `\\`, " ", `\ `)

// JDBC implements relational.Lander.
func (s *session) JDBC(context.Context) (offload.Database, string, error) {
	config, err := s.server.config()
	if err != nil {
		return nil, "", err
	}
	mode, plain := "disable", config.TLSConfig == nil
	for _, other := range config.Fallbacks {
		if plain = plain || other.TLSConfig == nil; other.Host != config.Host || other.Port != config.Port {
			return nil, "the connection names several hosts", nil
		}
	}
	switch secure := config.TLSConfig; {
	case strings.HasPrefix(config.Host, "/"):
		return nil, "the connection is by a local socket", nil
	case secure == nil && len(config.Fallbacks) > 0:
		mode = "allow"
	case secure == nil:
	case secure.RootCAs != nil || secure.Certificates != nil || secure.VerifyPeerCertificate != nil || config.ChannelBinding == "require" || config.RequireAuth != "":
		return nil, "the connection's login needs files or checks that the cluster lacks", nil
	case !secure.InsecureSkipVerify:
		mode = "verify-full"
	case plain:
		mode = "prefer"
	default:
		mode = "require"
	}
	options := []string{config.RuntimeParams["options"]}
	for name, value := range config.RuntimeParams {
		if !slices.Contains([]string{"options", "timezone", "datestyle", "client_encoding", "application_name", "standard_conforming_strings"}, name) {
			options = append(options, "-c "+optionEscapes.Replace(name+"="+value))
		}
	}
	d := offload.Database{}
	d.Set("url", "jdbc:postgresql://"+net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))+"/"+url.QueryEscape(config.Database))
	d.Set("user", config.User)
	d.Set("password", config.Password)
	d.Set("sslmode", mode)
	if mode == "verify-full" {
		d.Set("sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory") // which trusts the system's authorities
	}
	d.Set("options", strings.TrimSpace(strings.Join(options, " ")))
	d.Set("ApplicationName", config.RuntimeParams["application_name"])
	d.Set("reWriteBatchedInserts", "true")
	return d, "", nil
}

// MoveTo implements sql.Movable. The cluster's connections join the stream's snapshot.
func (s *stream) MoveTo(ctx context.Context, cluster sql.Cluster) (rows.Stream, error) {
	r := s.reader
	if on, err := offload.UsesJDBC(r.env); !on || s.started || !offload.Readable(r.env, s.Schema()) {
		return nil, err
	}
	database, obstacle, err := r.session.JDBC(ctx)
	tokens, _ := sql.Postgres.Lex(r.query) // The server has read it.
	if slices.ContainsFunc(tokens, func(t sql.Token) bool { return t.Kind == sql.Symbol && strings.Contains(t.Text, "?") }) {
		obstacle = "JDBC takes the operator ? for a parameter"
	}
	if obstacle != "" {
		offload.Decline(r.env, "%s", obstacle)
	}
	if obstacle != "" || err != nil {
		return nil, err
	}
	conditions := []string{"true"}
	if r.split != nil {
		if conditions, err = r.split.conditions(ctx, r.session, r.subquery()); err != nil {
			return nil, err
		}
	}
	// The session only waits while the cluster reads.
	found, err := r.session.ask(ctx, "set local idle_in_transaction_session_timeout = 0; select pg_catalog.pg_export_snapshot(), pg_catalog.current_setting('timezone')")
	if err != nil {
		return nil, err
	}
	read := offload.Read{Database: database, Schema: s.Schema(), Setup: fmt.Sprintf(
		"set transaction isolation level repeatable read, read only; set transaction snapshot %s; set local timezone = %s; set local lock_timeout = '10s'; %s",
		sql.Postgres.QuoteString(found[0][0]), sql.Postgres.QuoteString(found[0][1]), transactionSettings)}
	for _, condition := range conditions {
		read.Parts = append(read.Parts, "select "+textList(s.Schema())+" from "+r.subquery()+" where "+condition)
	}
	moved, err := read.Run(ctx, r.env, cluster)
	if moved != nil {
		// Its locks would keep the step's write waiting.
		err = r.finish(ctx, nil)
	}
	return moved, err
}

// textList selects the columns as offload.Read takes them.
func textList(schema rows.Schema) string {
	items := make([]string, len(schema))
	for i, column := range schema {
		value := "%[1]s::text"
		switch column.Type.Kind {
		case rows.Text: // A cast would trim a char(n), and add /32 to an inet.
			value = "case when pg_catalog.num_nulls(%[1]s) = 0 then pg_catalog.concat(%[1]s) end"
		case rows.Binary:
			value = "pg_catalog.encode(%[1]s, 'hex')"
		case rows.TimestampTZ:
			value = "(%[1]s at time zone 'UTC')::text"
		}
		items[i] = fmt.Sprintf(value+" as %[1]s", alias(i))
	}
	return strings.Join(items, ", ")
}

// CreateLanding implements relational.Lander.
func (s *session) CreateLanding() string { return "create unlogged table" }

// TryHold implements relational.Lander.
func (s *session) TryHold(ctx context.Context, key relational.LockKey) (bool, error) {
	found, err := s.ask(ctx, fmt.Sprintf("select pg_catalog.pg_try_advisory_lock('%d'::bigint)", key))
	return err == nil && found[0][0] == "t", err
}

// Carry implements relational.Lander.
func (s *session) Carry(column rows.Column) (relational.Carrier, bool) {
	declared := relational.ParseDeclaration(strings.Replace(column.Native.Type, "character varying", "varchar", 1))
	c := relational.Carrier{Type: "text", Value: "%[1]s"}
	switch declared.Name {
	case "boolean", "smallint", "integer", "bigint", "bytea":
		c.Type = declared.Name
	case "numeric":
		// Its scale may be negative or too large for a Decimal, which has the server round.
		if c.Type = "numeric"; strings.Contains(column.Native.Type, "(") && (!declared.Sized || column.Type.Kind != rows.Decimal) {
			return c, false
		}
	case "real", "double":
		c.Type = "double precision"
	case "text", "varchar", "character":
		if c.Doubts = []string{`contains(%[1]s, '\0')`}; declared.Sized {
			c.Doubts = append(c.Doubts, "length(%[1]s) > "+strconv.Itoa(declared.Size))
		}
	case "uuid":
		c.Value, c.Doubts = "%[1]s::uuid", []string{`not %[1]s rlike '\\A\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}\\z'`}
	case "json", "jsonb":
		c.Value, c.Doubts = "%[1]s::"+declared.Name, []string{"%[1]s is not null and try_parse_json(%[1]s) is null"}
	case "date":
		c.Value = "%[1]s::date"
	case "timestamp", "timestamptz":
		if c.Value = "%[1]s::timestamp"; column.Type.Kind == rows.TimestampTZ {
			c.Value += " at time zone 'UTC'"
		}
	default:
		return c, false
	}
	return c, !column.Type.Kind.IsNested()
}

// LoadFrom implements relational.Lander. An overwrite deletes, as a TRUNCATE
// without COPY FREEZE would show older snapshots an empty table.
func (s *session) LoadFrom(ctx context.Context, into *relational.Table, query string, overwrites bool) error {
	statement := "insert into %[1]s (%[2]s) %[3]s %[4]s"
	if overwrites {
		facts, err := s.reserve(ctx, relational.Superseded{Table: into.Name})
		if err != nil {
			return err
		}
		if statement = "delete from %[1]s; " + statement; facts.referenced { // as in Overwrite
			statement = "with gone as (delete from %[1]s returning 1) insert into %[1]s (%[2]s) %[3]s select * from (%[4]s) as fresh where (select count(*) from gone) >= 0"
		}
	}
	return s.run(ctx, fmt.Sprintf(statement, into.Name.Quote(sql.Postgres), sql.Postgres.QuoteNames(into.Columns.Names()), dialect.InsertOption, query))
}
