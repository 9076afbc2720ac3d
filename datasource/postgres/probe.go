package postgres

import (
	"context"
	"fmt"
	"strings"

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
func (l *link) greet(ctx context.Context, config *pgconn.Config) error {
	var settings []string
	for _, setting := range deathWatch {
		if _, given := config.RuntimeParams[setting[0]]; !given {
			settings = append(settings, fmt.Sprintf("pg_catalog.set_config('%s', '%s', false)", setting[0], setting[1]))
		}
	}
	// A pooler makes up the number that the driver has.
	l.greeting = fmt.Sprintf("select %s where pg_catalog.pg_backend_pid() = %d;", strings.Join(settings, ", "), l.pg.PID())
	results, err := l.pg.Exec(ctx, l.greeting+whoAmI).ReadAll()
	if err != nil && !l.pg.IsClosed() { // An older server, or one on Windows, refuses a setting.
		l.greeting = ";"
		results, err = l.pg.Exec(ctx, "select pg_catalog.pg_backend_pid()::text").ReadAll()
	}
	if err != nil {
		return err
	}
	identity := results[len(results)-1].Rows[0]
	if l.pooled = string(identity[0]) != fmt.Sprint(l.pg.PID()); l.pooled {
		err = CheckPooled(ctx, l.pg, config)
	}
	if l.pooled || len(identity) == 1 {
		identity = nil
	}
	l.watch.Ask(func(ctx context.Context) bool { return probe(ctx, config, identity) })
	return err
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
