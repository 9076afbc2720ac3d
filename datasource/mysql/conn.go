package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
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
	*login
	zones
	// mode is empty for a source.
	mode datasource.WriteMode
	// rounded are the columns of the last result whose values the server stores otherwise than it shows them.
	rounded []string

	idle    *datasource.Idle
	idleKey string
	// spoilt says that the connection is not to be used again.
	spoilt, closed bool
	// leftBehind says that a rollback has met changes that it could not undo.
	leftBehind bool
	// leftovers are the statements that remove the session's locks and temporary tables.
	leftovers []string
}

// dial applies the timeout to the handshake too, which the driver does not.
func dial(ctx context.Context, settings *mysql.Config, over *socket) (link, error) {
	settings = settings.Clone()
	settings.DialFunc = over.dial
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	limited := ctx
	if settings.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, settings.Timeout)
		defer cancel()
	}
	opened, err := connector.Connect(limited)
	switch {
	case err == nil:
		return opened.(link), nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case limited.Err() != nil:
		return nil, fmt.Errorf("%w: %s did not answer within %s; connectTimeout sets that limit", relational.ErrUnreachable, settings.Addr, settings.Timeout)
	case lost(err):
		return nil, fmt.Errorf("%w: %w", relational.ErrUnreachable, err)
	}
	return nil, err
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
	killer, err := dial(ctx, c.driver, &socket{})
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
		c.spoilt = true
		return context.Cause(ctx)
	}
	forDriver, release := c.watch(ctx)
	err := work(forDriver)
	if transient(err) && !lost(err) { // After a deadlock the server has rolled back by itself, and says so only now.
		c.noteLeftBehind(forDriver)
	}
	release()
	// A missing table is an answer, not a failure.
	if ctx.Err() != nil || err != nil && !hasCode(err, codeUnknownTable) {
		c.spoilt = true
	}
	return c.explain(ctx, err)
}

// explain replaces the errors that only say that a statement was cut short.
func (c *conn) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case lost(err):
		return fmt.Errorf("%w: %w", relational.ErrLost, c.socket.watch.Explain(err))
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

func (c *conn) Lookup(ctx context.Context, query string) (table [][]string, err error) {
	err = c.do(ctx, func(ctx context.Context) (err error) {
		table, err = relational.Lookup(ctx, c.link, query)
		return err
	})
	return table, err
}

func (c *conn) Exec(ctx context.Context, statement string) (int64, error) {
	switch statement {
	case "commit":
		return 0, c.run(ctx, statement)
	case "rollback":
		c.spoilt = true
		return 0, c.rollBack(ctx, statement)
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
