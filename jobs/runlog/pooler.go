package runlog

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"

	"github.com/etl-run/etl/datasource/postgres"
)

// postgresSettings does nothing behind a pooler, which makes up the process ID
// that the driver has, and would hand the session on to other clients.
const postgresSettings = `select set_config(name, wanted, false) from (values
	('idle_session_timeout', '60s'), ('idle_in_transaction_session_timeout', '60s'), ('tcp_user_timeout', '60s'),
	('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '10'), ('tcp_keepalives_count', '3'),
	('default_transaction_isolation', 'read committed')) settings (name, wanted)
	where current_setting(name, true) is not null and pg_backend_pid() = %d`

// pooledSettings start each transaction behind a pooler instead.
const pooledSettings = `set transaction isolation level read committed; set local idle_in_transaction_session_timeout = '60s';
	select set_config('transaction_timeout', '0', true) where current_setting('transaction_timeout', true) is not null`

func greetPostgres(ctx context.Context, conn driver.Conn) (pooled bool, err error) {
	own := conn.(*stdlib.Conn).Conn()
	set, err := own.Exec(ctx, fmt.Sprintf(postgresSettings, own.PgConn().PID()))
	if err != nil || set.RowsAffected() > 0 {
		return false, err
	}
	return true, postgres.CheckPooled(ctx, own.PgConn(), &own.Config().Config)
}

// transactionLatch holds its lock in an open transaction, which is the one thing
// that keeps a pooler from lending the server's session, lock and all, to another runner.
type transactionLatch struct{ serverLatch }

func pooledLatch(conn *sqlx.Conn, key string) latch {
	statements := postgresSQL
	statements.take, statements.releaseAll = "select pg_try_advisory_xact_lock(%s)", "rollback"
	return transactionLatch{serverLatch{conn, statements, key}}
}

func (t transactionLatch) try(ctx context.Context) (taken bool, err error) {
	if _, err := t.conn.ExecContext(ctx, "begin; "+pooledSettings); err != nil {
		return false, err
	}
	if taken, err = t.serverLatch.try(ctx); err != nil {
		return false, err
	}
	if taken {
		err = t.check(ctx)
		return err == nil, err
	}
	_, err = t.conn.ExecContext(ctx, "rollback") // The holder may need this session of the pool.
	return false, err
}

// check fails once the transaction has ended. It takes no snapshot, and drops that of the last
// query, which would hold back vacuum and have CREATE INDEX CONCURRENTLY wait for the run's end.
func (t transactionLatch) check(ctx context.Context) error {
	_, err := t.conn.ExecContext(ctx, "savepoint held; release held")
	return err
}
