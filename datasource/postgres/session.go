package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/sql"
)

// transactionSettings keep values exact that travel as text, and let us hear of a cut name.
const transactionSettings = "set local extra_float_digits = 3; set local intervalstyle = postgres; set local client_min_messages = notice"

// durableCommit keeps a crash of the server from undoing a write that the run log has as finished.
const durableCommit = `select pg_catalog.set_config('synchronous_commit', 'local', true) where pg_catalog.current_setting('synchronous_commit') = 'off';
	commit`

// session is one connection. It is the relational.Conn of a target.
type session struct {
	*link
	server server
	types  map[typeRef]*pgType
	// secured are the described tables whose row-level security applies to this role.
	secured map[relational.Name]bool
	// spoilt says that a statement has failed or been cancelled.
	spoilt, closed bool
	// script says that the statements are the user's. Behind a pooler, stateful says
	// that one has left something in the session, and held that holdSession is in force.
	script, stateful, held bool
}

// outcome turns the driver's error for a statement into ours. Positions are
// reported within text, which is empty unless the user wrote the statement.
func (s *session) outcome(ctx context.Context, text string, err error) error {
	cutName := s.cutName
	s.cutName = nil
	s.spoilt = s.spoilt || err != nil || ctx.Err() != nil
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err = s.watch.Explain(err)
	if cutName != nil {
		return fmt.Errorf("%s; use a name of at most 63 bytes", cutName.Message)
	}
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		if err = (&serverError{cause: cause, place: placeIn(text, int(cause.Position))}); !s.pg.IsClosed() {
			return err
		}
	} else if !errors.Is(err, pgconn.ErrConnClosed) && !relational.NetworkFault(err) {
		return err
	}
	return fmt.Errorf("%w: %w", relational.ErrLost, err)
}

// Exec runs a statement and drops any rows that it returns.
func (s *session) Exec(ctx context.Context, statement string) (int64, error) {
	words := keywords(statement)
	if len(words) > 0 && words[0] == "copy" && slices.Contains(words, "stdin") {
		return 0, errors.New("COPY FROM STDIN would wait for rows that never come; load them in a step with writeMode=append")
	}
	if statement == "rollback" && s.held {
		return 0, nil
	}
	if err := s.admit(ctx, words); err != nil {
		return 0, err
	}
	if s.pooled && s.script && len(words) == 1 && (words[0] == "commit" || words[0] == "end") {
		err := s.run(ctx, durableCommit+holdSession)
		s.held = err == nil
		return 0, err
	}
	if statement == "commit" {
		return 0, s.run(ctx, durableCommit)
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

// Lookup implements relational.Conn.
func (s *session) Lookup(ctx context.Context, query string) ([][]string, error) {
	return s.ask(ctx, query)
}

// Lock implements relational.Locker.
func (s *session) Lock(ctx context.Context, keys ...relational.LockKey) error {
	return s.run(ctx, lockStatement(keys))
}

func lockStatement(keys []relational.LockKey) string {
	numbers := make([]string, len(keys))
	for i, key := range keys {
		numbers[i] = fmt.Sprint(key)
	}
	return "select pg_catalog.pg_advisory_xact_lock(k) from pg_catalog.unnest('{" + strings.Join(numbers, ",") + "}'::bigint[]) as k"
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
