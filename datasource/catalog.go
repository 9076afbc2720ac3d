package datasource

import (
	"context"
	"errors"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// Catalog holds the tables of the types hive and delta_lake: those of the
// warehouse folder, or a cluster's. SQL reaches them through the engines.
type Catalog interface {
	// Tables returns the names in a database, sorted.
	Tables(ctx context.Context, database string) ([]string, error)
	// Describe fails with an error that wraps ErrNoTable where there is none.
	Describe(ctx context.Context, name TableName) (Table, error)
	Partitions(ctx context.Context, name TableName) ([]Partition, error)
	// DropPartitions removes the partitions that have all values of spec, which is
	// not empty, and returns them. Their files go too, also from an external table.
	DropPartitions(ctx context.Context, name TableName, spec Partition) ([]Partition, error)
	// Open changes nothing. Env is the writing step's.
	Open(ctx context.Context, env *Env, write TableWrite) (Sink, error)
}

// ErrNoTable says that a Catalog lacks a table.
var ErrNoTable = errors.New("there is no table")

// DefaultDatabase holds the tables that are named without a database.
const DefaultDatabase = "default"

// TableName names a table of a Catalog. Letter case does not count.
type TableName struct{ Database, Table string }

func (n TableName) String() string { return n.Database + "." + n.Table }

// Table is the definition of a Catalog's table.
type Table struct {
	// Columns include those of PartitionBy.
	Columns     rows.Schema
	PartitionBy []string
}

// Partition is values of a table's partition columns.
type Partition []PartitionValue

// PartitionValue is one column's value, as text.
type PartitionValue struct {
	Column, Text string
	Null         bool
}

func (p Partition) String() string {
	parts := make([]string, len(p))
	for i, value := range p {
		if parts[i] = value.Column + "=" + value.Text; value.Null {
			parts[i] = value.Column + "=NULL"
		}
	}
	return strings.Join(parts, "/")
}

// TableWrite is what a step asks of a Catalog's Sink.
type TableWrite struct {
	Name TableName
	// Mode is Append, Overwrite or MergeWrite. The last two touch only the
	// partitions that the rows are in, or all of a table that has none.
	Mode WriteMode
	// Replaces, for MergeWrite, returns the condition that old rows go by, in the job's
	// dialect. Only a write calls it: a Sink may also be opened for its receipts.
	Replaces func() (string, error)
	// Create allows a missing table to be made, with the rows' columns and PartitionBy.
	Create      bool
	PartitionBy []string
	// Delta asks that such a table be in Delta's format, where the Catalog has formats.
	Delta bool
	// Match returns the columns of table, followed by any to add to it, and for
	// each its position in result, or -1 where it is to be NULL.
	Match func(result rows.Schema, table Table) (origins []int, columns rows.Schema, err error)
}
