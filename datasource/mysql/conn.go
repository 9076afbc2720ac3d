package mysql

import (
	"bufio"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
)

// link is the driver's connection, used without database/sql, which would copy every value.
type link interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
}

// conn is one session.
type conn struct {
	*settings
	link link
	id   string
	// system is "mysql" or "mariadb", whose column types and collations differ.
	system    string
	maxPacket int
	zones
	mode datasource.WriteMode
	// loaded are the columns of the table last loaded.
	loaded []column
}

// keptModes are those of the server's sql_mode that change neither quoting nor values.
var keptModes = []string{
	"ONLY_FULL_GROUP_BY", "NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ERROR_FOR_DIVISION_BY_ZERO",
	"PIPES_AS_CONCAT", "IGNORE_SPACE", "HIGH_NOT_PRECEDENCE", "NO_UNSIGNED_SUBTRACTION", "NO_AUTO_CREATE_USER",
}

// The timeouts are a year, the most that servers take: the other end of a step sets the pace.
const sessionSettings = `set autocommit = 1, sql_notes = 1, max_error_count = 1024, sql_safe_updates = 0,
	sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824,
	net_write_timeout = 31536000, wait_timeout = 31536000, time_zone = '%s', sql_mode = '%s'`

func connect(ctx context.Context, env *datasource.Env, server relational.ServerKeys) (*conn, error) {
	connection, err := server.Connection(env, "mysql")
	if err != nil {
		return nil, err
	}
	c := &conn{zones: newZones(env.Zone), system: "mysql"}
	if c.settings, err = parseSettings(connection, server.Options, env.Dir); err != nil {
		return nil, err
	}
	c.driver.DialFunc = dialBuffered
	if c.link, err = c.dial(ctx); err != nil {
		return nil, fmt.Errorf("connection %q: %w", connection.Name, err)
	}
	if err := c.startSession(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connection %q: %w", connection.Name, err), c.Close())
	}
	return c, nil
}

func (c *conn) startSession(ctx context.Context) error {
	found, err := relational.Lookup(ctx, c.link, "select connection_id(), version(), @@sql_mode, @@max_allowed_packet, @@local_infile limit 1")
	if err != nil {
		return err
	}
	server := found[0]
	c.id = server[0]
	if strings.Contains(server[1], "MariaDB") {
		c.system = "mariadb"
	}
	if c.maxPacket, err = strconv.Atoi(server[3]); err != nil {
		return err
	}
	c.noLoadData = c.noLoadData || server[4] == "0"
	modes := slices.DeleteFunc(strings.Split(server[2], ","), func(mode string) bool { return !slices.Contains(keptModes, mode) })
	modes = append(modes, "STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO", "NO_ENGINE_SUBSTITUTION")
	return c.run(ctx, fmt.Sprintf(sessionSettings, c.sessionZone, strings.Join(modes, ",")))
}

// dial applies the timeout to the handshake too, which the driver does not.
func (c *conn) dial(ctx context.Context) (link, error) {
	connector, err := mysql.NewConnector(c.driver)
	if err != nil {
		return nil, err
	}
	limited := ctx
	if c.driver.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, c.driver.Timeout)
		defer cancel()
	}
	opened, err := connector.Connect(limited)
	switch {
	case err == nil:
		return opened.(link), nil
	case limited.Err() != nil && ctx.Err() == nil:
		return nil, fmt.Errorf("%s did not answer within %s; connectTimeout sets that limit", c.driver.Addr, c.driver.Timeout)
	}
	return nil, err
}

// bufferedConn spares the system call that the driver makes for every 4 kB.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.reader.Read(p) }

func dialBuffered(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return bufferedConn{socket, bufio.NewReaderSize(socket, 256<<10)}, nil
}

// killGrace is how long a cancelled statement has to stop before its connection is cut.
const killGrace = 5 * time.Second

// watch kills the running statement once ctx is cancelled, until release is
// called. Given ctx itself, the driver would only cut the connection: the
// statement would run on, and nothing could be cleaned up. It gets forDriver.
func (c *conn) watch(ctx context.Context) (forDriver context.Context, release func()) {
	forDriver, cut := context.WithCancel(context.WithoutCancel(ctx))
	released, killed := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(killed)
		if !c.kill(forDriver, released) {
			cut()
		}
	})
	return forDriver, func() {
		close(released)
		if !stop() {
			<-killed // so that it cannot hit the next statement
		}
	}
}

// kill reports whether the statement stopped. It tries repeatedly, because a
// kill that arrives before the statement does nothing.
func (c *conn) kill(ctx context.Context, stopped <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(ctx, killGrace)
	defer cancel()
	killer, err := c.dial(ctx)
	if err != nil {
		return false
	}
	defer killer.Close()
	for {
		if _, err := killer.ExecContext(ctx, "kill query "+c.id, nil); err != nil {
			return false
		}
		select {
		case <-stopped:
			return true
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// do runs work, which talks to the server, under watch.
func (c *conn) do(ctx context.Context, work func(forDriver context.Context) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	forDriver, release := c.watch(ctx)
	defer release()
	return explain(ctx, work(forDriver))
}

// explain replaces the errors that only say that a statement was cut short.
func explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, mysql.ErrInvalidConn), errors.Is(err, driver.ErrBadConn):
		return fmt.Errorf("the connection to the server was lost: %w", err)
	}
	return err
}

// run executes statements whose warnings do not matter.
func (c *conn) run(ctx context.Context, statements ...string) error {
	return c.do(ctx, func(ctx context.Context) error {
		for _, statement := range statements {
			if _, err := c.link.ExecContext(ctx, statement, nil); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *conn) lookup(ctx context.Context, query string) (table [][]string, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		table, err = relational.Lookup(ctx, c.link, query)
		return err
	})
	return table, err
}

func (c *conn) Exec(ctx context.Context, statement string) (int64, error) {
	if statement == "commit" || statement == "rollback" {
		return 0, c.run(ctx, statement)
	}
	if c.mode == datasource.Execute {
		var err error
		if statement, err = c.enterZone(ctx, statement); err != nil {
			return 0, err
		}
	}
	return c.exec(ctx, statement, altersValue)
}

// exec runs statement, and fails on the first of its warnings that matters.
func (c *conn) exec(ctx context.Context, statement string, matters func(*mysql.MySQLError) bool) (changed int64, err error) {
	err = c.do(ctx, func(ctx context.Context) error {
		result, err := c.link.ExecContext(ctx, statement, nil)
		if err != nil {
			return err
		}
		if changed, err = result.RowsAffected(); err != nil {
			return err
		}
		return c.checkWarnings(ctx, matters)
	})
	return changed, err
}

func (c *conn) Close() error {
	// It can fail only to say goodbye, and the server rolls back either way.
	_ = c.link.Close()
	return nil
}
