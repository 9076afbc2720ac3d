package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// serverStart tells apart the servers behind one address.
const serverStart = "extract(epoch from pg_catalog.pg_postmaster_start_time())::text"

// whoAmI ends the first greeting of a connection.
const whoAmI = "select pg_catalog.pg_backend_pid()::text, " + serverStart

// isStuck finds a session that is gone, has finished, or waits for the network.
const isStuck = `select pid is null or state like 'idle%' or wait_event in ('ClientRead', 'ClientWrite')
	from (select) here left join pg_catalog.pg_stat_activity on pid = $1::int where ` + serverStart + " = $2"

// greet starts the first session of a connection, and learns how to ask after it.
// An older server, or one on Windows, refuses the greeting. Any other fault shows in the statement that follows.
func (l *link) greet(ctx context.Context, config *pgconn.Config) {
	results, err := l.pg.Exec(ctx, l.greeting+whoAmI).ReadAll()
	if err != nil {
		l.greeting = ";"
	}
	var identity [][]byte
	// A pooler makes up the number that the driver has, and may move us to another process.
	if last := len(results) - 1; err == nil && last >= 0 && len(results[last].Rows) == 1 && string(results[last].Rows[0][0]) == fmt.Sprint(l.pg.PID()) {
		identity = slices.Clone(results[last].Rows[0])
	}
	l.watch.Ask(func(ctx context.Context) bool { return probe(ctx, config, identity) })
}

// probe only sees whether the server answers if identity is nil.
func probe(ctx context.Context, config *pgconn.Config, identity [][]byte) (working bool) {
	config = config.Copy()
	config.ConnectTimeout = 0
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return ctx.Err() == nil // A server that is full or draining refuses newcomers.
	}
	defer pg.Close(ctx)
	if identity == nil {
		return true
	}
	found := pg.ExecParams(ctx, isStuck, identity, nil, nil, nil).Read()
	return len(found.Rows) == 0 || string(found.Rows[0][0]) != "t"
}
