// Package relational is what the database connectors share: their keys, and
// the write modes, written once over a small interface to a connection.
package relational

import (
	"context"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Name is a table's name, unquoted.
type Name struct {
	Schema string // empty for the session's default
	Table  string
	// Temporary marks a table made by "create temporary table" on this connection.
	Temporary bool
}

// Table is a table that exists.
type Table struct {
	// Name is spelt as the database stores it.
	Name Name
	// Columns are those that can be written, so no generated ones. Each Type
	// admits just the values that the column keeps exactly, as far as a Type can
	// say that; Conn.Load refuses the rest. Each Native.Type declares a like
	// column, collation included.
	Columns    rows.Schema
	PrimaryKey []string
}

// Conn is one session with a database, in the job's time zone. Transactions
// are statements: Dialect.Begin, "commit" and "rollback". Cancelling a context
// stops the statement on the server. Close discards an open transaction.
type Conn interface {
	// Describe returns nil and no error for a table that does not exist. It
	// prefers the exact name, and else finds it in another letter case where
	// the database's unquoted names would.
	Describe(ctx context.Context, name Name) (*Table, error)
	// Locate is quicker than Describe, and looks in one schema only: name's, or
	// else the one in which a table would be created. It returns that schema.
	Locate(ctx context.Context, name Name) (schema string, exists bool, err error)
	// Lookup returns the whole of a small result as text. NULL is the empty string.
	Lookup(ctx context.Context, query string) ([][]string, error)
	// Clear deletes rows to make room for others, and keeps another Clear of any
	// of them waiting until the transaction ends. It returns a CascadeError if a
	// foreign key would carry the delete over to other rows.
	Clear(ctx context.Context, old Superseded) error
	// Exec runs one statement and returns the rows that it changed. A value
	// that the database would alter with only a warning is an error.
	Exec(ctx context.Context, statement string) (int64, error)
	// Query runs one query in this session and its open transaction.
	Query(ctx context.Context, query string) (rows.Stream, error)
	// Load adds the rows of in by the bulk path, and counts them on meter.
	// Column i of in goes to into.Columns[i], whose Type it has; its name may
	// differ. A refused value is a *rows.ValueError where the row is known.
	Load(ctx context.Context, into *Table, in rows.Stream, meter *rows.Meter) (int64, error)
	Close() error
}

// Overwriter is a Conn with a better way to replace all rows than a Clear and
// a Load. Overwrite is called inside the transaction and is otherwise like
// Load. It must not wait for a lock that the source of in may hold.
type Overwriter interface {
	Overwrite(ctx context.Context, into *Table, in rows.Stream, meter *rows.Meter) (int64, error)
}

// Merger is a Conn that may have the standard's MERGE, which joins once where an update and an insert join twice.
type Merger interface {
	// CanMerge reports whether a MERGE into table does just what those two would.
	CanMerge(ctx context.Context, table Name) (bool, error)
}

// Protector is a Conn whose updates and deletes may pass over, without an error, rows that its queries show.
type Protector interface {
	// RefuseProtected fails if verb, "update" or "delete", would pass over a row that meets condition.
	// That names the table in full, and is empty for all rows.
	RefuseProtected(ctx context.Context, table Name, verb, condition string) error
}

// Dialect is what differs between databases in the statements that we write.
type Dialect struct {
	SQL sql.Dialect
	// System is the Native.System of the columns that this database describes.
	System string
	// Begin starts a write transaction.
	Begin string
	// ColumnType declares a new column that holds any value of t exactly. Key
	// says that it is part of the primary key.
	ColumnType func(t rows.Type, key bool) (string, error)
	// ShortText, if set, declares text in the keys of the receipts, in place of ColumnType.
	ShortText string
	// Denied reports whether an error is for want of a privilege.
	Denied func(err error) bool
	// RunsAlone reports whether a statement failed with err because it was in a
	// transaction. It is not needed with CommitsDDL.
	RunsAlone func(statement string, err error) bool
	// CaseSensitive says that quoted column names may differ in case alone.
	CaseSensitive bool
	// KeepsPlaces says that a Numeric is stored as text, with the places that it came with.
	KeepsPlaces bool
	// CommitsDDL says that creating or altering a table ends the transaction.
	CommitsDDL bool
	// UpdateJoins says that an update reads "update t join s on … set", not
	// "update t set … from s".
	UpdateJoins bool
	// InsertOption stands between the column list and the select of an insert.
	InsertOption string
	// Prepare, if set, returns the statements that make a loaded staging table
	// quick to join on key. Both are quoted, and key is a comma list.
	Prepare func(stage, key string) []string
	// Index, if set, does the same by a part of the table's definition.
	Index func(key rows.Schema) string
	// TemporaryKey, if set, is part of every temporary table's definition.
	TemporaryKey string
	// Unsortable, if set, writes the condition that a value is too long to be sorted whole, or nothing if none can be.
	Unsortable func(column rows.Column) string
	// Compare, if set, writes the condition that a date or timestamp column is
	// op (">=" or "<") the moment at, in place of a comparison with a string
	// literal. At is in the job's zone.
	Compare func(column rows.Column, op string, at time.Time) string
	// Order, if set, writes what sorts a column by its values, in place of its name.
	Order func(column rows.Column) string
	// Exact writes what equals another value of type t only if no reader could tell them apart.
	Exact func(t rows.Type, value string) string
	// Moment, if set, writes what compares a date or timestamp by its time, in place of the value.
	Moment func(kind rows.Kind, value string) string
	// Literal, if set, writes at as a date or timestamp, in place of a cast. At is in the job's zone.
	Literal func(kind rows.Kind, at time.Time) string
	// JoinsByIndex says that a join takes quadratic time unless its inner table has an index.
	JoinsByIndex bool
}
