package relational

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/sql"
)

// Execute runs the statements of script in one transaction. A lone statement
// is atomic by itself, and may be one that refuses to run inside another.
func (s *Sink) Execute(ctx context.Context, script string) (changed int64, err error) {
	parsed, err := s.dialect.SQL.Split(script)
	if err != nil {
		return 0, err
	}
	var statements []string
	for _, statement := range parsed {
		statements = append(statements, statement.Text)
	}
	if s.receipt != nil {
		if err := s.findShelf(ctx); err != nil {
			return 0, err
		}
		if s.shelf.name.Schema == "" {
			s.env.Log.Warn("the connection names no database to keep a receipt in, so a retry may run this step again")
			s.receipt = nil
		}
	}
	lone := len(statements) == 1 && !s.dialect.CommitsDDL
	if lone && s.receipt == nil {
		return s.executeAlone(ctx, statements[0])
	}
	changed, err = s.executeAll(ctx, statements)
	if !lone || err == nil || !s.dialect.RunsAlone(statements[0], err) {
		return changed, err
	}
	if changed, err = s.executeAlone(ctx, statements[0]); err != nil {
		return 0, err
	}
	return changed, s.transactOnce(ctx, func() error { return s.record(ctx, changed) })
}

func (s *Sink) executeAlone(ctx context.Context, statement string) (int64, error) {
	changed, err := s.runStatement(ctx, statement)
	return changed, commitError(err)
}

func (s *Sink) executeAll(ctx context.Context, statements []string) (changed int64, err error) {
	// The script's own closing commit would leave the receipt out.
	if last := len(statements) - 1; last > 0 && Starts(s.dialect.SQL, statements[last], "commit", "end") && !Starts(s.dialect.SQL, statements[last], "commit prepared") {
		statements = statements[:last]
	}
	// What sets up the transaction has to precede our first query in it.
	first := slices.IndexFunc(statements, func(statement string) bool {
		return !Starts(s.dialect.SQL, statement, "begin", "start transaction", "set transaction")
	})
	err = s.transactOnce(ctx, func() error {
		for i, statement := range statements {
			if i == first {
				if err := s.claim(ctx); err != nil {
					return err
				}
			}
			count, err := s.runStatement(ctx, statement)
			if err != nil && len(statements) > 1 {
				return fmt.Errorf("statement %d: %w", i+1, err)
			} else if err != nil {
				return err
			}
			changed += count
		}
		return s.record(ctx, changed)
	})
	return changed, err
}

// Starts reports whether statement starts with any of these phrases of keywords.
func Starts(dialect sql.Dialect, statement string, phrases ...string) bool {
	tokens, _ := dialect.Lex(statement) // The database reports what the lexer cannot read.
	tokens = slices.DeleteFunc(tokens, sql.Token.IsBlank)
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		words := strings.Fields(phrase)
		return len(tokens) >= len(words) && slices.EqualFunc(tokens[:len(words)], words, sql.Token.Is)
	})
}
