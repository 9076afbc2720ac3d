package runlog

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const deadlockAttempts = 20

// despiteDeadlocks repeats a transaction that the server has rolled back to end
// a deadlock. InnoDB has them even between two updates of one row, if they reach
// it through different indexes.
func despiteDeadlocks(transaction func() error) error {
	for attempt := 1; ; attempt++ {
		if err := transaction(); attempt == deadlockAttempts || !isDeadlock(err) {
			return err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 5 * time.Millisecond))
	}
}

func isDeadlock(err error) bool {
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code == "40P01"
	}
	return isMySQLError(err, lockDeadlock)
}

// execution runs a statement whose named parameters are the fields of row.
type execution func(ctx context.Context, statement string, row any) (sql.Result, error)

// exec is an execution that is a transaction by itself.
func (l *Log) exec(ctx context.Context, statement string, row any) (result sql.Result, err error) {
	err = despiteDeadlocks(func() error {
		result, err = l.db.NamedExecContext(ctx, statement, row)
		return err
	})
	return result, err
}
