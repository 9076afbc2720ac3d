// Package parser turns job files into typed steps that know their positions.
package parser

import (
	"fmt"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/sql"
)

// Pos is a place in a job file. Line and Column count from 1.
type Pos struct {
	File         string
	Line, Column int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Job is a parsed and checked job file of either kind, with its kind's defaults applied.
type Job struct {
	Name string
	Pos  Pos
	// Dialect is that of the local SQL.
	Dialect sql.Dialect
	Zone    *time.Location
	// Period is zero for a job that runs once per invocation.
	Period Period
	// DefaultStart is zero when the header has none.
	DefaultStart time.Time
	LoadType     string
	ProjectName  string
	// ExplicitOverwrite says that, when run for a window, a step that writes
	// every window to one path has to state its writeMode.
	ExplicitOverwrite bool
	Steps             []*Step
}

// Period is the length of a window. At most one field is set: days and months
// follow the calendar of the job's zone, and Fixed does not.
type Period struct {
	Fixed  time.Duration
	Days   int
	Months int
}

// IsZero reports whether the job has no period.
func (p Period) IsZero() bool { return p == Period{} }

// Step is one read and one write.
type Step struct {
	ID             string
	Pos            Pos
	Source, Target Endpoint
	// Mode is the stated write mode, or else the target's default.
	Mode       datasource.WriteMode
	ModeStated bool

	SkipFollowingWhenEmpty bool
	FailWhenEmpty          bool
	// DerivedColumns are constant text columns, by name and value.
	DerivedColumns []Setting
	// Conf are settings for the local engine.
	Conf []Setting
	// LoopOver names the temp table for whose every row the read is repeated.
	LoopOver string

	// SQL is as written, variables unexpanded; empty if it is only comments.
	SQL    string
	SQLPos Pos
	// SQLDialect is that of whoever runs it: the source, the target of an
	// execute, or the local engine.
	SQLDialect sql.Dialect
}

// Endpoint is a step's source or target.
type Endpoint struct {
	Connector *datasource.Connector
	Pos       Pos
	// Settings are to be expanded afresh for each run and set, in order, on a
	// new Source or Target that has its declared defaults.
	Settings []KeySetting
}

// Setting is a name and its value, variables unexpanded.
type Setting struct {
	Name, Value string
	Pos         Pos
}

// KeySetting is a value for a key that the connector declares.
type KeySetting struct {
	Key   keys.Key
	Value string
	Pos   Pos
}
