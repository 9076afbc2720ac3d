package syntax

// Query is a whole query, and a Statement.
type Query struct {
	At
	With    []CTE
	Body    Body
	OrderBy []SortItem
	// SortBy orders within partitions. CLUSTER BY fills both it and DistributeBy.
	SortBy       []SortItem
	DistributeBy []Expr
	// Limit is nil also for LIMIT ALL.
	Limit Expr
}

// CTE is one query of a WITH clause.
type CTE struct {
	At
	Name    string
	Columns []string
	Query   *Query
}

// Body is a *Select, a *SetOperation, *Values, or a *Query in brackets.
// "TABLE t" and "FROM t SELECT …" are a *Select.
type Body interface {
	Node
	body()
}

// Select is one SELECT. Hints are dropped.
type Select struct {
	At
	Distinct bool
	Items    []Item
	// From may be nil. Commas are Cross joins, and all joins nest to the left,
	// as Spark reads them: "a, b join c" is "(a cross join b) join c".
	From    Relation
	Where   Expr
	GroupBy *GroupBy
	Having  Expr
}

// GroupBy is a GROUP BY clause.
type GroupBy struct {
	At
	// Keys are all its expressions in the order written. With Sets, the same one may recur.
	Keys []Expr
	// Sets is nil for plain grouping. Otherwise it has every grouping set that
	// ROLLUP, CUBE and GROUPING SETS come to, each as indexes into Keys.
	Sets [][]int
}

// SetOperation has the Op "union", "intersect" or "except" (MINUS too).
type SetOperation struct {
	At
	Op          string
	All         bool
	Left, Right Body
}

// Values is an inline table, as a Body or a Relation.
type Values struct {
	At
	Rows  [][]Expr
	Alias Alias
}

// Alias names a relation and perhaps its columns. The zero Alias is none.
type Alias struct {
	Name    string
	Columns []string
}

// TableName is the name of a table or view. Database may be empty.
type TableName struct {
	At
	Database, Name string
}

// String returns the name with its database, unquoted.
func (n TableName) String() string {
	if n.Database == "" {
		return n.Name
	}
	return n.Database + "." + n.Name
}

// Relation is an item of a FROM clause.
type Relation interface {
	Node
	relation()
}

// JoinKind is a kind of join.
type JoinKind uint8

// The kinds of join.
const (
	Inner JoinKind = iota
	Cross
	Left
	Right
	Full
	Semi
	Anti
)

type (
	// Table is a table, view or CTE.
	Table struct {
		TableName
		Alias Alias
	}
	// Derived is a query in brackets. A join in brackets with an alias is one too, as "select *".
	Derived struct {
		At
		Query   *Query
		Alias   Alias
		Lateral bool
	}
	// TableFunction is a call such as range(10) or explode(array(1)).
	TableFunction struct {
		At
		Call  *Call
		Alias Alias
	}
	// Join has at most one of Natural, On and Using.
	Join struct {
		At
		Kind        JoinKind
		Left, Right Relation
		Natural     bool
		On          Expr
		Using       []string
	}
	// LateralView adds a generator's columns to Input, which is nil in a SELECT without FROM.
	LateralView struct {
		At
		Input Relation
		Outer bool
		Call  *Call
		Alias Alias
	}
	// Pivot is Input PIVOT (Aggregates FOR Columns IN (Values)). With several Columns, a value is a *Row.
	Pivot struct {
		At
		Input      Relation
		Aggregates []Item
		Columns    []*Name
		Values     []Item
	}
)

func (*Query) body()        {}
func (*Select) body()       {}
func (*SetOperation) body() {}
func (*Values) body()       {}

func (*Table) relation()         {}
func (*Derived) relation()       {}
func (*TableFunction) relation() {}
func (*Values) relation()        {}
func (*Join) relation()          {}
func (*LateralView) relation()   {}
func (*Pivot) relation()         {}
