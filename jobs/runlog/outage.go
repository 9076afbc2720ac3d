package runlog

import (
	"database/sql/driver"
	"errors"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/relational"
)

// ErrOutage marks a failure of the log's server that may pass, such as a restart.
var ErrOutage = errors.New("the run log is unavailable")

type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

func (outage) Is(target error) bool { return target == ErrOutage }

func markOutage(err error) error {
	if relational.NetworkFault(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, mysqldriver.ErrInvalidConn) ||
		errors.Is(err, pgconn.ErrConnClosed) || postgres.Connector.Transient(err) || mysql.Connector.Transient(err) {
		return outage{err}
	}
	return err
}
