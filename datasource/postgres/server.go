package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/stall"
)

// grace is how long a server has to answer a cancel request, a greeting or a goodbye.
const grace = 2 * time.Second

// resetSession is DISCARD ALL, but for the cached plans, which change no result.
const resetSession = `close all; reset session authorization; reset role; reset all; deallocate all; unlisten *;
	select pg_catalog.pg_advisory_unlock_all(); discard temp; discard sequences`

// deathWatch has the server notice that our process or host has died, and free its locks.
var deathWatch = [][2]string{
	{"client_connection_check_interval", "1000"},
	{"tcp_keepalives_idle", "60"}, {"tcp_keepalives_interval", "10"}, {"tcp_keepalives_count", "6"},
}

// server is a named connection, ready to open sessions.
type server struct {
	name   string
	config func() (*pgx.ConnConfig, error)
	idle   *datasource.Idle
	key    string
}

func findServer(env *datasource.Env, keys relational.ServerKeys) (server, error) {
	connection, err := keys.Connection(env, system)
	return server{
		name: connection.Name, idle: env.Idle, key: keys.IdleKey(env, connection, system),
		// It reads files, which a kept connection does without.
		config: sync.OnceValues(func() (*pgx.ConnConfig, error) { return Config(connection, keys.Options, env.Dir, env.Zone) }),
	}, err
}

// link is a logged-in connection, which may serve one session after another.
type link struct {
	pg    *pgconn.PgConn
	watch stall.Watch
	// greeting starts each session.
	greeting string
	// pooled says that a pooler stands between us and the server.
	pooled bool
	// cutName is the server's notice that it shortened a name in the current statement.
	cutName *pgconn.Notice
}

func (s server) connect(ctx context.Context) (*session, error) {
	for {
		l, kept := s.idle.Take(s.key).(*link)
		if !kept {
			var err error
			if l, err = s.dial(ctx); err != nil {
				return nil, err
			}
		}
		if kept && l.briefly(l.greeting) != nil && l.pg.IsClosed() {
			_ = l.Close()
			continue
		}
		return &session{link: l, server: s, types: map[typeRef]*pgType{}, secured: map[relational.Name]bool{}}, nil
	}
}

func (s server) dial(ctx context.Context) (*link, error) {
	parsed, err := s.config()
	if err != nil {
		return nil, err
	}
	l, config := &link{}, parsed.Config.Copy()
	config.DialFunc = dialBulk(config.DialFunc, &l.watch)
	// Below this the driver also reads in the background, where it awaits nothing.
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend { return pgproto3.NewFrontend(l.watch.Reader(r), w) }
	config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler { return canceller{pg} }
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == codeNameTooLong {
			l.cutName = notice
		}
	}
	if l.pg, err = pgconn.ConnectConfig(ctx, config); err == nil {
		l.watch.Start(socketOf(l.pg))
		if err = l.greet(ctx, &parsed.Config); err == nil {
			return l, nil
		}
		err = (&session{link: l}).outcome(ctx, "", err)
		return nil, errors.Join(fmt.Errorf("connection %q: %w", s.name, err), l.Close())
	}
	// The error joins those of every address tried. An answer says more than a silence.
	if _, answered := errors.AsType[*pgconn.PgError](err); !answered && ctx.Err() == nil && relational.NetworkFault(err) {
		err = fmt.Errorf("%w: %w", relational.ErrUnreachable, err)
	}
	return nil, fmt.Errorf("connection %q: %w", s.name, err)
}

// briefly runs statements that take no time, unless a firewall has dropped the connection.
func (l *link) briefly(statements string) error {
	_ = l.pg.Conn().SetDeadline(time.Now().Add(grace)) // A broken socket fails the statements too.
	defer func() { _ = l.pg.Conn().SetDeadline(time.Time{}) }()
	return l.pg.Exec(context.Background(), statements).Close()
}

// Close hangs up. By then every result is in, so a connection that cannot say goodbye is no error.
func (l *link) Close() error {
	l.watch.Stop()
	_ = l.pg.Conn().SetDeadline(time.Now().Add(grace))
	_ = l.pg.Close(context.Background())
	// The driver abandons a statement in the background, and its cancel request has to get out.
	select {
	case <-l.pg.CleanupDone():
	case <-time.After(grace):
	}
	return nil
}

// Close discards an open transaction, and keeps the connection if it can be made as good as new.
func (s *session) Close() error {
	if s.closed {
		return nil
	}
	s.closed = true
	reset := resetSession
	if s.pg.TxStatus() != 'I' {
		reset = "rollback; " + reset
	}
	// Behind a pooler, the reset would undo the pooler's own settings, perhaps in a session that we never used.
	if s.server.idle == nil || s.spoilt || s.pooled || s.briefly(reset) != nil {
		return s.link.Close()
	}
	return s.server.idle.Put(s.server.key, s.link)
}
