package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/sql"
)

const (
	maxConnections = 16
	maxRows        = 10_000
	// maxStatements bounds what a connection keeps, where rules put their SQL together.
	maxStatements = 256
)

var errTooManyRows = eventFault{fmt.Errorf("the query returns more than %d rows or %d MiB; narrow it", maxRows, value.MaxBytes>>20)}

// eventFault is an error that comes from the values of one event.
type eventFault struct{ error }

func (f eventFault) Unwrap() error { return f.error }

// system is what differs between the kinds of database.
type system struct {
	dialect   sql.Dialect
	connect   func(context.Context) (conn, error)
	transient func(error) bool
}

// conn is one read-only connection.
type conn interface {
	// query is given the SQL around each parameter.
	query(ctx context.Context, arena *value.Arena, pieces []string, args []*value.Value) (*value.Value, error)
	// prepared returns how many statements it holds.
	prepared() int
	Close() error
}

// session is a place in the pool, with or without a connection.
type session struct {
	conn   conn
	pieces map[string][]string
}

func (s *session) drop() {
	if s.conn != nil {
		_ = s.conn.Close() // It has written nothing.
	}
	*s = session{}
}

// pool is a SQL database.
type pool struct {
	system
	sessions chan *session
}

func openPool(ctx context.Context, env *datasource.Env, database *flowfile.Database, users int) (_ Database, err error) {
	connection := config.Connection{Name: cmp.Or(database.Name, "database"), URL: database.URL, User: database.User, Password: database.Password}
	p := &pool{sessions: make(chan *session, min(max(users, 1), maxConnections))}
	switch scheme, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(database.URL.Reveal()), "jdbc:"), ":"); scheme {
	case "postgres", "postgresql":
		p.system, err = postgresSystem(env, connection)
	case "mysql", "mariadb":
		p.system, err = mysqlSystem(env, connection)
	case "sqlite":
		p.system, err = sqliteSystem(env, connection)
	default:
		err = errors.New("its URL is not one of PostgreSQL, MySQL or SQLite")
	}
	first := &session{}
	if err == nil {
		// A wrong password shows now, and an outage is left for the first query to report.
		if err = p.open(ctx, first); err != nil && p.passes(err) {
			err = nil
		}
	}
	if err != nil {
		return nil, unusable(err)
	}
	p.sessions <- first
	for range cap(p.sessions) - 1 {
		p.sessions <- &session{}
	}
	return p, nil
}

func (p *pool) open(ctx context.Context, s *session) error {
	opened, err := p.connect(ctx)
	if err == nil {
		*s = session{conn: opened, pieces: map[string][]string{}}
	}
	return err
}

func (p *pool) passes(err error) bool { return p.transient(err) || relational.NetworkFault(err) }

func (*pool) Lookup(context.Context, *value.Arena, []byte) (*value.Value, error) {
	return nil, unusable(errors.New("it is no topic, so use query and not lookup"))
}

func (p *pool) Query(ctx context.Context, arena *value.Arena, text string, args []*value.Value) (*value.Value, error) {
	var s *session
	select {
	case s = <-p.sessions:
	case <-ctx.Done():
		return nil, event.Retryable(fmt.Errorf("every connection was busy: %w", context.Cause(ctx)))
	}
	defer func() { p.sessions <- s }()
	if s.conn != nil && max(len(s.pieces), s.conn.prepared()) >= maxStatements {
		s.drop()
	}
	kept := s.conn != nil
	rows, err := p.try(ctx, s, arena, text, args)
	if err != nil && kept && s.conn == nil && ctx.Err() == nil && !errors.Is(err, errTooManyRows) {
		// The server may have closed an idle connection, or a table may have changed under a statement.
		return p.try(ctx, s, arena, text, args)
	}
	return rows, err
}

func (p *pool) try(ctx context.Context, s *session, arena *value.Arena, text string, args []*value.Value) (_ *value.Value, err error) {
	if s.conn == nil {
		if err := p.open(ctx, s); err != nil && (ctx.Err() != nil || p.passes(err)) {
			return nil, event.Retryable(err)
		} else if err != nil {
			return nil, unusable(err)
		}
	}
	pieces, known := s.pieces[text]
	if !known {
		if pieces, err = cutAtParameters(p.dialect, text); err != nil {
			return nil, unusable(err)
		}
		s.pieces[text] = pieces
	}
	if len(pieces)-1 != len(args) {
		return nil, unusable(fmt.Errorf("the SQL takes %d values, and query is given %d", len(pieces)-1, len(args)))
	}
	rows, err := s.conn.query(ctx, arena, pieces, args)
	ofEvent := errors.As(err, &eventFault{})
	if err == nil || ofEvent && ctx.Err() == nil && !errors.Is(err, errTooManyRows) {
		return rows, err
	}
	s.drop()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case ofEvent:
		return nil, err
	case p.passes(err):
		return nil, event.Retryable(err)
	default:
		return nil, unusable(err)
	}
}

// cutAtParameters returns the text around each ? of one statement that reads.
func cutAtParameters(dialect sql.Dialect, text string) (pieces []string, err error) {
	statements, err := dialect.Split(text)
	if err != nil {
		return nil, err
	}
	errNoRead := errors.New("query only reads, and takes one SELECT")
	if len(statements) != 1 {
		return nil, errNoRead
	}
	tokens, err := dialect.Lex(statements[0].Text)
	first := slices.IndexFunc(tokens, func(token sql.Token) bool { return !token.IsBlank() })
	if first < 0 || !slices.ContainsFunc([]string{"select", "with", "values", "table", "("}, tokens[first].Is) {
		return nil, errNoRead
	}
	var piece strings.Builder
	for i := 0; i < len(tokens); i++ {
		switch token := tokens[i]; {
		case token.Is("into"):
			return nil, errNoRead
		case !token.Is("?"):
			piece.WriteString(token.Text)
		case dialect == sql.Postgres && i+1 < len(tokens) && tokens[i+1].Is("?"): // JDBC's way to write the operator.
			piece.WriteByte('?')
			i++
		default:
			pieces = append(pieces, piece.String())
			piece.Reset()
		}
	}
	return append(pieces, piece.String()), err
}

// join puts a parameter between each two pieces.
func join(dst []byte, pieces []string, parameter func(dst []byte, i int) []byte) []byte {
	for i, piece := range pieces[:len(pieces)-1] {
		dst = parameter(append(dst, piece...), i)
	}
	return append(dst, pieces[len(pieces)-1]...)
}

func checkColumns(names []string) error {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return fmt.Errorf("the query has two columns named %q; rename one with AS", name)
		}
	}
	return nil
}

func (p *pool) Close() error {
	for range len(p.sessions) {
		(<-p.sessions).drop()
	}
	return nil
}
