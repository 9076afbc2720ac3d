package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// login is a logged-in connection, which may serve one session after another.
type login struct {
	link   link
	socket *socket
	id     string
	// system is "mysql" or "mariadb", whose column types and collations differ.
	system      string
	maxPacket   int
	sqlMode     string
	localInfile bool
	// logsStatements says that the binary log rules out READ COMMITTED.
	logsStatements bool
	// keepsFewWarnings says that max_error_count has to be raised, for which MySQL wants a privilege.
	keepsFewWarnings bool
	// requiresKeys says that even a temporary table needs a primary key.
	requiresKeys bool
	// functions are the lower-case names of the stored functions, once asked for.
	functions []string
}

// keptModes are those of the server's sql_mode that change neither quoting nor values.
var keptModes = []string{
	"ONLY_FULL_GROUP_BY", "NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ERROR_FOR_DIVISION_BY_ZERO",
	"PIPES_AS_CONCAT", "IGNORE_SPACE", "HIGH_NOT_PRECEDENCE", "NO_UNSIGNED_SUBTRACTION", "NO_AUTO_CREATE_USER",
}

// The timeouts are a year, the most that servers take: the other end of a step sets the pace.
const sessionSettings = `set autocommit = 1, completion_type = 0, sql_notes = 1, sql_safe_updates = 0,
	sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824,
	net_write_timeout = 31536000, wait_timeout = 31536000, time_zone = '%s', sql_mode = '%s'`

// grace is how long a kept connection has to answer. A firewall may have dropped it.
const grace = 2 * time.Second

// connect starts a session that writes in mode, or that reads if mode is empty.
func connect(ctx context.Context, env *datasource.Env, server relational.ServerKeys, mode datasource.WriteMode) (*conn, error) {
	connection, err := server.Connection(env, "mysql")
	if err != nil {
		return nil, err
	}
	// The driver cannot reset a session, and a script may do anything to it.
	c := &conn{zones: newZones(env.Zone), mode: mode, spoilt: mode == datasource.Execute}
	c.idle, c.idleKey = env.Idle, server.IdleKey(env, connection, "mysql "+string(mode))
	if c.settings, err = parseSettings(connection, server.Options, env.Dir); err != nil {
		return nil, err
	}
	if !c.resume(ctx) {
		if err := c.logIn(ctx); err != nil {
			return nil, fmt.Errorf("connection %q: %w", connection.Name, err)
		}
	}
	c.noLoadData = c.noLoadData || !c.localInfile
	return c, nil
}

// resume takes a kept connection that still answers, if there is one.
func (c *conn) resume(ctx context.Context) bool {
	for {
		var kept bool
		if c.login, kept = c.idle.Take(c.idleKey).(*login); !kept {
			return false
		}
		if c.briefly(ctx, c.setUp()) == nil {
			return true
		}
		_ = c.login.Close()
	}
}

func (c *conn) logIn(ctx context.Context) (err error) {
	c.login = &login{system: "mysql", socket: &socket{}}
	if c.link, err = dial(ctx, c.driver, c.socket); err != nil {
		return err
	}
	c.socket.watch.Start(c.socket)
	if err := c.learnServer(ctx); err != nil {
		return errors.Join(c.explain(ctx, err), c.login.Close())
	}
	statements := []string{c.setUp()}
	if c.writesRows() && !c.logsStatements {
		// It takes no locks on the gaps between rows, over which writers deadlock.
		statements = append(statements, "set session transaction isolation level read committed")
	}
	if err := c.run(ctx, statements...); err != nil {
		return errors.Join(err, c.login.Close())
	}
	return nil
}

func (c *conn) learnServer(ctx context.Context) error {
	found, err := relational.Lookup(ctx, c.link, `select connection_id(), version(), @@sql_mode, @@max_allowed_packet, @@local_infile,
		@@log_bin and @@binlog_format = 'STATEMENT', `+serverName+`, @@max_error_count, /*!80023 @@sql_require_primary_key + */ 0 limit 1`)
	if err != nil {
		return err
	}
	server := found[0]
	c.id, c.localInfile, c.logsStatements = server[0], server[4] != "0", server[5] == "1"
	c.requiresKeys = server[8] != "0"
	c.socket.watch.Ask(c.probe(c.id, server[6], c.id == c.socket.announcedID()))
	if strings.Contains(server[1], "MariaDB") {
		c.system = "mariadb"
	}
	// Older servers come with 64, which shows a statement's first warnings well enough.
	warnings, _ := strconv.Atoi(server[7])
	c.keepsFewWarnings = warnings < 64 || c.system == "mariadb"
	modes := slices.DeleteFunc(strings.Split(server[2], ","), func(mode string) bool { return !slices.Contains(keptModes, mode) })
	c.sqlMode = strings.Join(append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION"), ",")
	c.maxPacket, err = strconv.Atoi(server[3])
	return err
}

func (c *conn) writesRows() bool { return c.mode != "" && c.mode != datasource.Execute }

// setUp returns the statement that starts each session.
func (c *conn) setUp() string {
	statement := fmt.Sprintf(sessionSettings, c.sessionZone, c.sqlMode)
	if c.keepsFewWarnings {
		statement += ", max_error_count = 1024"
	}
	if c.writesRows() {
		// Otherwise a new TIMESTAMP column takes the time of each update, and of each NULL.
		statement += ", default_storage_engine = InnoDB, default_tmp_storage_engine = InnoDB, explicit_defaults_for_timestamp = on"
		// The buffer has to hold several rows whose keys are of that length.
		statement += fmt.Sprint(", sort_buffer_size = cast(greatest(@@sort_buffer_size, 2097152) as unsigned), max_sort_length = ", sortBytes)
	}
	if c.mode == datasource.Replace {
		// A delete without an index waits for the rows of every other window that is being written.
		statement += ", innodb_lock_wait_timeout = 31536000"
	}
	return statement
}

// judgeQuery spoils the connection if a source's query could leave anything in the session.
func (c *conn) judgeQuery(ctx context.Context, query string) {
	code := codeOf(query)
	if c.idle == nil || !code.is(0, "select", "with", "table", "(") || code.has("get_lock", "last_insert_id") ||
		strings.Contains(query, "/*!") || strings.Contains(query, "/*M!") ||
		slices.ContainsFunc(code.tokens, func(t sql.Token) bool { return t.Kind != sql.String && strings.Contains(t.Text, "@") }) {
		c.spoilt = true
		return
	}
	if c.functions == nil {
		found, err := c.Lookup(ctx, "select distinct lower(routine_name) from information_schema.routines where routine_type = 'FUNCTION' and routine_schema <> 'sys'")
		c.spoilt = c.spoilt || err != nil // The query may work all the same.
		c.functions = append([]string{}, slices.Concat(found...)...)
	}
	for i := range code.tokens {
		c.spoilt = c.spoilt || code.is(i+1, "(") && slices.Contains(c.functions, code.name(i))
	}
}

func (l *login) briefly(ctx context.Context, statements ...string) error {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	for _, statement := range statements {
		if _, err := l.link.ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	return nil
}

// Close hangs up. It can fail only to say goodbye, and the server rolls back either way.
func (l *login) Close() error {
	_ = l.link.Close()
	l.socket.watch.Stop()
	return nil
}

// Close keeps the connection if it can be made as good as new.
func (c *conn) Close() error {
	if c.closed {
		return nil
	}
	c.closed = true
	if c.idle == nil || c.spoilt || c.briefly(context.Background(), c.leftovers...) != nil {
		return c.login.Close()
	}
	return c.idle.Put(c.idleKey, c.login)
}
