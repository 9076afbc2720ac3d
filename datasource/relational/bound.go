package relational

import (
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
)

// BoundConn is a session that runs a user's statements once for each record.
type BoundConn interface {
	Exec(ctx context.Context, statement string) (int64, error)
	// Prepare is called outside a transaction, and replaces the earlier script.
	Prepare(ctx context.Context, statements []*BoundStatement) (BoundScript, error)
	// AboutRecord reports whether err may have its cause in the values of one record.
	AboutRecord(err error) bool
	Close() error
}

// BoundScript is prepared statements.
type BoundScript interface {
	// Types are those that the parameters are to be given in, one statement after the other.
	Types() []rows.Type
	// Run runs the statements for each row. After an error the caller rolls back.
	Run(ctx context.Context, records arrow.RecordBatch) error
}

// ErrEndsTransaction says that a statement commits or rolls back by itself.
var ErrEndsTransaction = errors.New("the statement ends the transaction")

// ErrNotUndone says that a rollback has left some changes in place.
var ErrNotUndone = errors.New("a record was refused, and the rollback that sets it apart from the others failed")

// RecordError is an error that came up at one row, counted from 0, of a Run.
type RecordError struct {
	Row int
	Err error
}

func (e *RecordError) Error() string { return e.Err.Error() }
func (e *RecordError) Unwrap() error { return e.Err }

// Refusal is a value that was not sent, because its column would not keep it.
type Refusal struct {
	Field string
	Err   error
}

func (e *Refusal) Error() string { return "field " + e.Field + ": " + e.Err.Error() }
func (e *Refusal) Unwrap() error { return e.Err }

// Marker stands for a parameter in the text of a BoundStatement.
const Marker = "\x00"

// BoundStatement is a statement with parameters.
type BoundStatement struct {
	Text       string
	Parameters []Parameter
	// Table is the one that it inserts into or updates, if that is known.
	Table Name
	// RowStart and RowEnd, if set, enclose a row of VALUES that has every
	// parameter, and that may be repeated in place of the statement.
	RowStart, RowEnd int
	// Plain says that it only inserts its parameters as one row.
	Plain bool
}

// Parameter is one use of a field.
type Parameter struct {
	Field string
	Type  rows.Type
	// Column takes the value as it is. An insert that names no columns has
	// Position, from 1, among its Width values instead.
	Column          string
	Position, Width int
	// Operand says that an operator stands beside it.
	Operand bool
}

// In returns the index of the column that takes the value, or -1.
func (p Parameter) In(columns rows.Schema) int {
	switch {
	case p.Column != "":
		return columns.Index(p.Column)
	case p.Width == len(columns):
		return p.Position - 1
	}
	return -1
}

// Spell returns the statement for count rows, with each parameter as spell writes it.
func (s *BoundStatement) Spell(count int, spell func(parameter int) string) string {
	var spelt strings.Builder
	text := s.Text[:s.RowEnd] + strings.Repeat(","+s.Text[s.RowStart:s.RowEnd], count-1) + s.Text[s.RowEnd:]
	for i, piece := range strings.Split(text, Marker) {
		if i > 0 {
			spelt.WriteString(spell((i - 1) % len(s.Parameters)))
		}
		spelt.WriteString(piece)
	}
	return spelt.String()
}
