package relational

import (
	"context"
	"errors"
	"slices"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Call is Execute that also passes the first result of any statement to take,
// which reads it to its end. Take is not called if there is none.
func (s *Sink) Call(ctx context.Context, script string, take func(rows.Stream) error) (changed int64, err error) {
	s.takeResult = take
	return s.Execute(ctx, script)
}

// runStatement runs one statement of the user's script.
func (s *Sink) runStatement(ctx context.Context, statement string) (int64, error) {
	if s.takeResult == nil || !mayReturnRows(s.dialect.SQL, statement) {
		return s.conn.Exec(ctx, statement)
	}
	result, err := s.conn.Query(ctx, statement)
	if err != nil {
		return 0, err
	}
	if len(result.Schema()) == 0 {
		_, err = rows.Drain(result)
	} else {
		err, s.takeResult = s.takeResult(result), nil
	}
	return 0, errors.Join(err, result.Close())
}

// mayReturnRows leaves the rest to Exec, which takes statements that cannot be prepared.
func mayReturnRows(dialect sql.Dialect, statement string) bool {
	tokens, _ := dialect.Lex(statement) // Split has lexed it.
	return dialect.IsQuery(statement) || Starts(dialect, statement, "call", "show", "explain", "describe", "desc", "fetch") ||
		Starts(dialect, statement, "insert", "update", "delete", "merge", "replace") && slices.ContainsFunc(tokens, func(t sql.Token) bool { return t.Is("returning") })
}
