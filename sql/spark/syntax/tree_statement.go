package syntax

import "github.com/etl-run/etl/sql/spark/expr"

// Statement is one statement of a script.
type Statement interface {
	Node
	statement()
}

// TimeZoneKey is the setting that SET TIME ZONE changes.
const TimeZoneKey = "spark.sql.session.timeZone"

// Statements about the session.
type (
	// Set has no Value where it asks for one, and no Key where it lists all.
	// SET TIME ZONE is a Set of TimeZoneKey; for LOCAL it is a Reset.
	Set struct {
		At
		Key   string
		Value *string
	}
	// Reset has no Key where it resets all.
	Reset struct {
		At
		Key string
	}
	// Use chooses the database.
	Use struct {
		At
		Database string
	}
	// Maintenance changes no result. Verb is "cache", "uncache", "refresh", "analyze"
	// or "clear"; Table may be empty. "CACHE TABLE t AS query" is a temporary CreateView.
	Maintenance struct {
		At
		Verb     string
		Table    TableName
		IfExists bool
	}
	// CreateView is also ALTER VIEW … AS, with Replace set. A global temporary
	// view is Temporary, and its Name has the Database "global_temp".
	CreateView struct {
		At
		Name                            TableName
		Temporary, Replace, IfNotExists bool
		Columns                         []string
		Comment                         string
		Query                           *Query
		// Text is the query as it was written.
		Text string
	}
)

// ColumnDefinition is a column in DDL. char(n) and varchar(n) are strings with a Length.
type ColumnDefinition struct {
	At
	Name    string
	Type    expr.Type
	NotNull bool
	Comment string
	Length  int
	// Padded is set for char(n).
	Padded bool
}

// Property is a key of TBLPROPERTIES, OPTIONS and the like.
type Property struct{ Key, Value string }

// PartitionValue is one column of a PARTITION clause. Value is nil for a dynamic one.
type PartitionValue struct {
	At
	Column string
	Value  *Literal
}

// Partition is a PARTITION clause, with the LOCATION that may follow it in ADD PARTITION.
type Partition struct {
	At
	Values   []PartitionValue
	Location string
}

// Statements that define tables.
type (
	// CreateDatabase is also CREATE SCHEMA and CREATE NAMESPACE.
	CreateDatabase struct {
		At
		Name              string
		IfNotExists       bool
		Comment, Location string
		Properties        []Property
	}
	// DropDatabase drops one.
	DropDatabase struct {
		At
		Name              string
		IfExists, Cascade bool
	}
	// CreateTable has Columns, Like or Query.
	CreateTable struct {
		At
		Name                           TableName
		Replace, External, IfNotExists bool
		// Columns ends with those that PARTITIONED BY defines with a type.
		Columns       []ColumnDefinition
		PartitionedBy []string
		// Using and StoredAs are in lower case. StoredAs is the class for INPUTFORMAT, as written.
		Using, StoredAs string
		// RowFormat is the ROW FORMAT clause as it was written.
		RowFormat string
		// BucketedBy are the columns of CLUSTERED BY … INTO n BUCKETS.
		BucketedBy          []string
		Location, Comment   string
		Options, Properties []Property
		Like                *TableName
		Query               *Query
	}
	// Drop is DROP TABLE or DROP VIEW.
	Drop struct {
		At
		Name                  TableName
		View, IfExists, Purge bool
	}
	// Truncate empties a table, or the partitions that match.
	Truncate struct {
		At
		Table     TableName
		Partition []PartitionValue
	}
	// AddPartitions is ALTER TABLE … ADD PARTITION.
	AddPartitions struct {
		At
		Table       TableName
		IfNotExists bool
		Partitions  []Partition
	}
	// DropPartitions is ALTER TABLE … DROP PARTITION.
	DropPartitions struct {
		At
		Table      TableName
		IfExists   bool
		Partitions []Partition
	}
	// AddColumns is ALTER TABLE … ADD COLUMNS.
	AddColumns struct {
		At
		Table   TableName
		Columns []ColumnDefinition
	}
	// Rename is ALTER TABLE or ALTER VIEW … RENAME TO.
	Rename struct {
		At
		Table, To TableName
	}
	// SetProperties is ALTER TABLE … SET or UNSET TBLPROPERTIES.
	SetProperties struct {
		At
		Table TableName
		Set   []Property
		Unset []string
	}
	// Repair is MSCK REPAIR TABLE or ALTER TABLE … RECOVER PARTITIONS.
	Repair struct {
		At
		Table     TableName
		Add, Drop bool
	}
)

// Assignment is column = value. Column may start with the table's name or alias.
type Assignment struct {
	Column *Name
	Value  Expr
}

// MergeAction is what a MergeClause does.
type MergeAction uint8

// The actions. Update and delete are for matched rows, insert for the others.
const (
	MergeUpdate MergeAction = iota
	MergeDelete
	MergeInsert
)

// MergeClause is WHEN [NOT] MATCHED. An update or insert without Assignments is "*".
type MergeClause struct {
	At
	Action      MergeAction
	Condition   Expr
	Assignments []Assignment
}

// Statements that change or show tables.
type (
	// Insert is INSERT INTO or INSERT OVERWRITE. A WITH before it is in Query.
	Insert struct {
		At
		Table                  TableName
		Overwrite, IfNotExists bool
		Partition              []PartitionValue
		Columns                []string
		Query                  *Query
	}
	// Update changes rows. Where may be nil.
	Update struct {
		At
		Table       *Table
		Assignments []Assignment
		Where       Expr
	}
	// Delete removes rows. Where may be nil.
	Delete struct {
		At
		Table *Table
		Where Expr
	}
	// Merge is MERGE INTO. A WITH before it is in With.
	Merge struct {
		At
		With    []CTE
		Table   *Table
		Source  Relation
		On      Expr
		Clauses []MergeClause
	}
	// Show lists What: "databases", "tables", "views", "partitions" or "columns".
	Show struct {
		At
		What string
		// Table has only a Database, or nothing, for tables and views.
		Table     TableName
		Like      *string
		Partition []PartitionValue
	}
	// Describe describes Table, or else Query.
	Describe struct {
		At
		Table    TableName
		Extended bool
		Query    *Query
	}
)

func (*Query) statement()          {}
func (*Set) statement()            {}
func (*Reset) statement()          {}
func (*Use) statement()            {}
func (*Maintenance) statement()    {}
func (*CreateView) statement()     {}
func (*CreateDatabase) statement() {}
func (*DropDatabase) statement()   {}
func (*CreateTable) statement()    {}
func (*Drop) statement()           {}
func (*Truncate) statement()       {}
func (*AddPartitions) statement()  {}
func (*DropPartitions) statement() {}
func (*AddColumns) statement()     {}
func (*Rename) statement()         {}
func (*SetProperties) statement()  {}
func (*Repair) statement()         {}
func (*Insert) statement()         {}
func (*Update) statement()         {}
func (*Delete) statement()         {}
func (*Merge) statement()          {}
func (*Show) statement()           {}
func (*Describe) statement()       {}
