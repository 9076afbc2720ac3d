package runlog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"

	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/stall"
)

// serverSQL is what Postgres and MySQL say differently.
type serverSQL struct {
	driver  string
	dialect goose.Dialect
	// greet has the server drop a connection that is silent for a minute, and
	// with it the locks and the transaction of a host that has vanished.
	greet func(context.Context, driver.Conn) (pooled bool, err error)
	// jobKey and schemaKey make a lock's key from a hash, scoped to this log.
	jobKey, schemaKey string
	// These take a key. A replica does not see its primary's locks, so none is free there.
	take, isOurs, isFree string
	releaseAll           string
}

var postgresSQL = serverSQL{
	driver: "pgx", dialect: goose.DialectPostgres,
	greet:     greetPostgres,
	jobKey:    "(%d # 'job_log'::regclass::oid::bigint)",
	schemaKey: "%d",
	take:      "select pg_try_advisory_lock(%s)",
	isOurs: `select count(*) > 0 from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()
		and (classid::bigint << 32 | objid::bigint) = %s`,
	isFree:     "select pg_try_advisory_xact_lock_shared(%s) and not pg_is_in_recovery()",
	releaseAll: "select pg_advisory_unlock_all()",
}

// mysqlKey includes the database because MySQL's locks belong to the whole server.
const mysqlKey = "concat('etl:', left(sha2(concat(database(), ':%d'), 256), 48))"

var mysqlSQL = serverSQL{
	driver: "mysql", dialect: goose.DialectMySQL,
	greet:  greetMySQL,
	jobKey: mysqlKey, schemaKey: mysqlKey,
	take:       "select get_lock(%s, 0)",
	isOurs:     "select is_used_lock(%s) <=> connection_id()",
	isFree:     "select is_free_lock(%s) and concat(@@read_only) in ('0', 'OFF')",
	releaseAll: "do release_all_locks()",
}

func greetMySQL(ctx context.Context, conn driver.Conn) (pooled bool, err error) {
	for _, statement := range []string{
		"set wait_timeout = 60, autocommit = 1, completion_type = 0, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'",
		// The default locks gaps between rows, over which unrelated jobs would deadlock.
		"set session transaction isolation level read committed",
	} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return false, err
		}
	}
	return false, nil
}

// serverStore is a log in Postgres or MySQL. Each lock has a connection to itself.
type serverStore struct {
	db *sqlx.DB
	serverSQL
	// pooled says that a connection has been found to go through a pooler.
	pooled *atomic.Bool
}

func openServer(at Location) (*Log, error) {
	connection := config.Connection{Name: "etl.runlog.url", URL: at.URL}
	switch config.SystemOf(at.URL) {
	case "postgres":
		settings, err := postgres.Config(connection, nil, at.ProjectDir, time.UTC)
		if err != nil {
			return nil, err
		}
		settings.DefaultQueryExecMode = pgx.QueryExecModeExec // one round trip, and a plan for the values at hand
		settings.DialFunc = guarded(settings.DialFunc)
		address := net.JoinHostPort(settings.Host, strconv.Itoa(int(settings.Port)))
		return postgresSQL.open(stdlib.GetConnector(*settings), address+"/"+settings.Database), nil
	case "mysql":
		settings, err := mysql.Config(connection, nil, at.ProjectDir)
		if err != nil {
			return nil, err
		}
		if settings.DBName == "" {
			return nil, errors.New("etl.runlog.url names no database; write it as mysql://user:password@host:port/database")
		}
		settings.InterpolateParams = true // one round trip
		settings.DialFunc = guarded(new(net.Dialer).DialContext)
		connector, err := mysqldriver.NewConnector(settings)
		if err != nil {
			return nil, fmt.Errorf("etl.runlog.url: %w", err)
		}
		return mysqlSQL.open(promptConnector{connector, settings.Timeout}, settings.Addr+"/"+settings.DBName), nil
	}
	return nil, errors.New("etl.runlog.url has to start with postgres://, mysql:// or mariadb://, or be a JDBC URL for one of them; remove it to keep the run log in SQLite")
}

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// guarded gives up on a silent server, as none of the log's statements takes long.
func guarded(dial dialer) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return stall.Guard(conn), nil
	}
}

func (s serverSQL) open(connector driver.Connector, address string) *Log {
	pooled := new(atomic.Bool)
	db := sqlx.NewDb(sql.OpenDB(sessionConnector{connector, s.greet, pooled}), s.driver)
	db.SetMaxIdleConns(8)
	db.SetConnMaxIdleTime(20 * time.Second) // before the server drops it
	return &Log{db: db, name: string(s.dialect) + "://" + address, dialect: s.dialect, store: serverStore{db, s, pooled}}
}

// promptConnector applies connectTimeout to MySQL's handshake, which the driver does not.
type promptConnector struct {
	driver.Connector
	timeout time.Duration
}

func (c promptConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.timeout == 0 {
		return c.Connector.Connect(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("the server did not answer within %s; connectTimeout sets that limit: %w", c.timeout, err)
	}
	return conn, err
}

// sessionConnector greets each new connection.
type sessionConnector struct {
	driver.Connector
	greet  func(context.Context, driver.Conn) (pooled bool, err error)
	pooled *atomic.Bool
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	pooled, err := c.greet(ctx, conn)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if pooled {
		c.pooled.Store(true)
	}
	return conn, nil
}

func (serverStore) setUp(context.Context) error { return nil }

func (s serverStore) durably(ctx context.Context, work func(*sqlx.Tx) error) error {
	tx, err := s.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	if s.pooled.Load() {
		if _, err := tx.ExecContext(ctx, pooledSettings); err != nil {
			return errors.Join(err, tx.Rollback())
		}
	}
	return inTransaction(tx, work)
}

func (s serverStore) key(job string) string {
	hash, _ := strconv.ParseInt(digest.Of("etl lock", job)[:15], 16, 64) // 15 hex digits fit.
	if job == "" {
		return fmt.Sprintf(s.schemaKey, hash)
	}
	return fmt.Sprintf(s.jobKey, hash)
}

func (s serverStore) latch(ctx context.Context, job string) (latch, error) {
	conn, err := s.db.Connx(ctx)
	if s.pooled.Load() {
		return pooledLatch(conn, s.key(job)), err
	}
	return serverLatch{conn, s.serverSQL, s.key(job)}, err
}

func (s serverStore) abandoned(ctx context.Context, job string) (free bool, err error) {
	err = s.db.GetContext(ctx, &free, fmt.Sprintf(s.isFree, s.key(job)))
	return free, err
}

type serverLatch struct {
	conn *sqlx.Conn
	serverSQL
	key string
}

func (s serverLatch) try(ctx context.Context) (taken bool, err error) {
	err = s.conn.GetContext(ctx, &taken, fmt.Sprintf(s.take, s.key))
	return taken, err
}

func (s serverLatch) check(ctx context.Context) error {
	var ours bool
	if err := s.conn.GetContext(ctx, &ours, fmt.Sprintf(s.isOurs, s.key)); err != nil || ours {
		return err
	}
	return errors.New("the session has changed; connect directly, or through a proxy that keeps each client in one session")
}

func (s serverLatch) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if _, err := s.conn.ExecContext(ctx, s.releaseAll); err != nil {
		// This ends the session, which must not return to the pool with a lock.
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = s.conn.Close()
}

// MySQL's error numbers.
const (
	columnExists = 1060
	indexExists  = 1061
	noSuchTable  = 1146
	lockDeadlock = 1213
)

func isMySQLError(err error, number uint16) bool {
	cause, ok := errors.AsType[*mysqldriver.MySQLError](err)
	return ok && cause.Number == number
}

func isMissingTable(err error) bool {
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code == "42P01"
	}
	if cause, ok := errors.AsType[sqlite3.Error](err); ok {
		return strings.HasPrefix(cause.Error(), "no such table") // It has no code of its own.
	}
	return isMySQLError(err, noSuchTable)
}
