package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"github.com/etl-run/etl/sql"
)

// transactionSettings keep values exact that travel as text, and let us hear of a cut name.
const transactionSettings = "set local extra_float_digits = 3; set local intervalstyle = postgres; set local client_min_messages = notice"

// grace is how long a server has to answer a cancel request or a goodbye.
const grace = 2 * time.Second

// session is one connection. It is the relational.Conn of a target.
type session struct {
	pg    *pgconn.PgConn
	types map[typeRef]*pgType
	// cutName is the server's notice that it shortened a name in the current statement.
	cutName *pgconn.Notice
}

func (s server) connect(ctx context.Context) (*session, error) {
	opened := &session{types: map[typeRef]*pgType{}}
	config := s.config.Copy()
	config.DialFunc = dialBulk(config.DialFunc)
	config.BuildContextWatcherHandler = func(pg *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: pg, DeadlineDelay: grace}
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == codeNameTooLong {
			opened.cutName = notice
		}
	}
	var err error
	if opened.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		return nil, fmt.Errorf("connection %q: %w", s.name, err)
	}
	return opened, nil
}

// Close discards an open transaction. By then every result is in, so a
// connection that cannot say goodbye is no error.
func (s *session) Close() error {
	_ = s.pg.Conn().SetDeadline(time.Now().Add(grace))
	_ = s.pg.Close(context.Background())
	// The driver abandons a statement in the background, and its cancel request has to get out.
	select {
	case <-s.pg.CleanupDone():
	case <-time.After(grace):
	}
	return nil
}

// outcome turns the driver's error for a statement into ours. Positions are
// reported within text, which is empty unless the user wrote the statement.
func (s *session) outcome(ctx context.Context, text string, err error) error {
	cutName := s.cutName
	s.cutName = nil
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if cutName != nil {
		return fmt.Errorf("%s; use a name of at most 63 bytes", cutName.Message)
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return &serverError{cause: cause, place: placeIn(text, int(cause.Position))}
	}
	return err
}

// Exec runs a statement and drops any rows that it returns.
func (s *session) Exec(ctx context.Context, statement string) (int64, error) {
	if words := keywords(statement); len(words) > 0 && words[0] == "copy" && slices.Contains(words, "stdin") {
		return 0, errors.New("COPY FROM STDIN would wait for rows that never come; load them in a step with writeMode=append")
	}
	var changed int64
	results := s.pg.Exec(ctx, statement)
	for results.NextResult() {
		result := results.ResultReader()
		returnsRows := len(result.FieldDescriptions()) > 0
		// A failure is reported again by the Close below.
		if tag, _ := result.Close(); !returnsRows || !tag.Select() {
			changed += tag.RowsAffected()
		}
	}
	return changed, s.outcome(ctx, statement, results.Close())
}

// run runs statements of our own.
func (s *session) run(ctx context.Context, statements string) error {
	_, err := s.ask(ctx, statements)
	return err
}

// ask runs statements of our own and returns the few rows of the last, as text. NULL is empty.
func (s *session) ask(ctx context.Context, statements string) ([][]string, error) {
	results, err := s.pg.Exec(ctx, statements).ReadAll()
	if err := s.outcome(ctx, "", err); err != nil {
		return nil, err
	}
	var table [][]string
	for _, values := range results[len(results)-1].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
		}
		table = append(table, row)
	}
	return table, nil
}

// keywords returns the unquoted words of a statement, in lower case.
func keywords(statement string) []string {
	// The server reports what the lexer cannot read.
	tokens, _ := sql.Postgres.Lex(statement)
	var words []string
	for _, token := range tokens {
		if token.Kind == sql.Word {
			words = append(words, foldName(token.Text))
		}
	}
	return words
}

// foldName lowers a name as the server lowers an unquoted one: in ASCII only.
func foldName(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}
