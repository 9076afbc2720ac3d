package host

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/wire"
	"github.com/etl-run/etl/sql"
)

const maxCursors = 256

// cursor is locked since a script's goroutines may share one, against the rules.
type cursor struct {
	sync.Mutex
	rows rows.Stream
}

type localEngine struct {
	sql.Engine
	dialect sql.Dialect
}

func (e localEngine) Dialect() sql.Dialect { return e.dialect }

func (e localEngine) Query(ctx context.Context, script string) (rows.Stream, error) {
	return e.Engine.Query(ctx, script)
}

func (s *service) prepare(statement wire.Statement) (db Database, script string, err error) {
	if statement.Connection != "" {
		db, err = s.connect(statement.Connection)
	} else {
		engine := localEngine{dialect: s.env.Dialect}
		engine.Engine, err = s.env.EngineFor(engine.dialect)
		db = engine
	}
	if err == nil {
		script, err = bind(db.Dialect(), statement.SQL, statement.Parameters)
	}
	return db, script, err
}

func (s *service) Exec(statement wire.Statement, changed *int64) error {
	defer s.busy()()
	db, script, err := s.prepare(statement)
	if err == nil {
		*changed, err = db.Exec(s.ctx, script)
	}
	return err
}

func (s *service) Query(statement wire.Statement, opened *wire.Cursor) error {
	defer s.busy()()
	db, script, err := s.prepare(statement)
	if err != nil {
		return err
	}
	result, err := db.Query(s.ctx, script)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastCursor++
	s.cursors[s.lastCursor], *opened = &cursor{rows: result}, wire.Cursor{ID: s.lastCursor, Schema: result.Schema()}
	if len(s.cursors) > maxCursors {
		return fmt.Errorf("over %d queries are open; read each to its end, or call its Close", maxCursors)
	}
	return nil
}

func (s *service) Fetch(id int, packed *wire.Batch) error {
	defer s.busy()()
	s.mu.Lock()
	c := s.cursors[id]
	s.mu.Unlock()
	if c == nil {
		return errors.New("the rows have been closed")
	}
	c.Lock()
	batch, err := c.rows.Next()
	c.Unlock()
	switch {
	case rows.Ended(err):
		return s.Close(id, nil)
	case err == nil:
		*packed, err = wire.Pack(batch)
	case id == wire.InputCursor:
		s.inputErr = err
	}
	return err
}

func (s *service) Close(id int, _ *bool) error {
	s.mu.Lock()
	c := s.cursors[id]
	delete(s.cursors, id)
	s.mu.Unlock()
	if c == nil || id == wire.InputCursor { // The step closes its own.
		return nil
	}
	c.Lock()
	defer c.Unlock()
	return c.rows.Close()
}

// bind writes the parameters in for the question marks. Without any, those are operators.
func bind(dialect sql.Dialect, script string, parameters []wire.Parameter) (string, error) {
	if len(parameters) == 0 {
		return script, nil
	}
	tokens, err := dialect.Lex(script)
	if err != nil {
		return "", err
	}
	var bound strings.Builder
	marks := 0
	for _, token := range tokens {
		if token.Is("?") {
			if marks++; marks <= len(parameters) {
				if token.Text, err = literal(dialect, parameters[marks-1]); err != nil {
					return "", fmt.Errorf("parameter %d: %w", marks, err)
				}
				token.Text = " " + token.Text + " "
			}
		}
		bound.WriteString(token.Text)
	}
	if marks != len(parameters) {
		return "", fmt.Errorf("the SQL has %d question marks for %d parameters", marks, len(parameters))
	}
	return bound.String(), nil
}

var binaryLiterals = map[sql.Dialect]string{sql.DuckDB: "from_hex('%s')", sql.Postgres: "decode('%s', 'hex')", sql.MySQL: "x'%s'", sql.Spark: "x'%s'"}

func literal(dialect sql.Dialect, p wire.Parameter) (string, error) {
	switch {
	case p.Null:
		return "null", nil
	case p.Kind == rows.Text && !utf8.ValidString(p.Text):
		return "", errors.New("the text is not valid UTF-8; pass it as []byte")
	case p.Kind == rows.Text:
		return dialect.QuoteString(p.Text), nil
	case p.Kind == rows.Binary:
		return fmt.Sprintf(binaryLiterals[dialect], hex.EncodeToString([]byte(p.Text))), nil
	case p.Kind == rows.TimestampTZ:
		moment, err := time.Parse(time.RFC3339Nano, p.Text)
		if moment.Nanosecond()%1000 != 0 {
			err = errors.New("the time is finer than a microsecond; call Truncate(time.Microsecond)")
		}
		if dialect == sql.MySQL { // MariaDB takes no offset, and the session is in the job's zone.
			return moment.Format("'2006-01-02 15:04:05.999999'"), err
		}
		if dialect == sql.Spark {
			return "timestamp '" + p.Text + "'", err
		}
		return "timestamptz '" + p.Text + "'", err
	case strings.HasPrefix(p.Text, "-"): // or a cast after it would come first
		return "(" + p.Text + ")", nil
	}
	return p.Text, nil
}
