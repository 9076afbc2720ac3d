// Package datasource is the contract between a job and the systems that it
// reads and writes. Each system is a package below this one.
package datasource

import (
	"context"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/mail"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Connector declares one type that may follow source= or target=.
type Connector struct {
	Name    string
	Summary string
	// NewSource and NewTarget return a pointer to a struct that declares its
	// keys (see package keys). Either is nil where the type has no such use.
	NewSource func() Source
	NewTarget func() Target
	// Dialect is set where the system runs the step's SQL itself. The rows of
	// any other source are the table "input" of that SQL, on the local engine.
	Dialect sql.Dialect
	// Modes are the write modes of the target, and DefaultMode is the one that
	// applies when a step names none. Without it the step has to.
	Modes       []WriteMode
	DefaultMode WriteMode
	// Transient, if set, reports whether an error is the system's own and may
	// pass by itself, as a deadlock or a restart does.
	Transient func(error) bool

	// Family is set where the name stands for several connectors.
	Family *Family
	// InCatalog marks a type whose tables are those of Env.Catalog, which local SQL
	// reads as it does temp tables. What its target executes is Spark's SQL.
	InCatalog bool
	// TakesSQL gives the source the step's SQL, which may be missing, to use as it likes.
	TakesSQL bool
	// AnyKeys makes each key that is not declared an entry of the key "options".
	AnyKeys bool
	// HasEffect marks a connector that changes something outside the run, other
	// than by a write mode. That happens at least once, and in window order.
	HasEffect bool
	// SetsVariables marks a connector that may call Define with names that no key tells.
	SetsVariables bool
	// EffectIf, if set, tells the same from the keys as they are written.
	EffectIf func(key func(name string) string) bool
	// TargetHasEffect is HasEffect for a connector whose source only reads.
	TargetHasEffect bool
	// NoRows marks a source that does all of its step's work, which then has no target.
	NoRows bool
	// NeverEnds marks a source that reads until it is stopped. The daemon keeps its job running.
	NeverEnds bool
}

// Family resolves to a member, which may be a family in turn.
type Family struct {
	// Keys, if set, returns a pointer to a struct with the keys that all members
	// accept. A member is given only those that it declares itself.
	Keys func() any
	// Choose is given the keys as they are written, variables unexpanded. Its
	// error is shown at the last key that it has asked for.
	Choose func(key func(name string) string) (*Connector, error)
}

// DialectFinder is a Source that learns from its connection in which dialect the step's SQL is.
type DialectFinder interface {
	FindDialect(env *Env) (sql.Dialect, error)
}

// Source is a step's source with its keys filled in.
type Source interface {
	// Open learns the schema. It should leave reading to the first Next.
	Open(ctx context.Context, env *Env, read Read) (rows.Stream, error)
}

// Read is what a step asks of its source.
type Read struct {
	// SQL is the step's, for a connector that has a Dialect or TakesSQL. It may be empty.
	SQL string
	// Declared are the columns of the existing table that the rows go straight
	// into. A source that would have to infer a column's type takes it from here.
	Declared rows.Schema
	// NoStructs says that the rows go straight into a database that keeps objects
	// as JSON. An inferred struct would give each object the keys of all the others.
	NoStructs bool
	// NoRows says that only the schema is wanted, so that a server should not run the query.
	// The schema is empty where it could not be had otherwise.
	NoRows bool
}

// Target is a step's target with its keys filled in.
type Target interface {
	// Open connects and looks at the target. It changes nothing.
	Open(ctx context.Context, env *Env, mode WriteMode) (Sink, error)
}

// Sink is an open target, good for one write.
type Sink interface {
	// Declared returns the columns that the target has now, or nil.
	Declared() rows.Schema
	// Write stores every row of in exactly, and returns their number. If it
	// fails, for a value that does not fit, an error from in or cancellation,
	// the target is as it was. The caller closes in.
	Write(ctx context.Context, in rows.Stream) (int64, error)
	Close() error
}

// Executor is the Sink of a target opened in the mode Execute.
type Executor interface {
	// Execute runs script on the target, once and in one transaction, and
	// returns the rows that it changed.
	Execute(ctx context.Context, script string) (int64, error)
}

// Validator is a Source or Target with rules that span its keys. The parser
// calls it when no key holds a variable, and the runner always does.
type Validator interface {
	// Validate is given the step's write mode; a source can ignore it.
	Validate(mode WriteMode) error
}

// Inspector is a Source or Target that depends on files of the project, which
// can be found wanting before the job's first step.
type Inspector interface {
	// Inspect changes nothing. Of env, only Dir and Settings are set. Keys with
	// variables that are not known yet are unset.
	Inspect(env *Env) error
}

// Shaper is a Source whose keys may tell all of its columns.
type Shaper interface {
	// Shape returns nil where only the data can tell.
	Shape() rows.Schema
}

// Fitter is a Sink that can tell, without writing, whether it would refuse rows for their columns.
type Fitter interface {
	Fit(result rows.Schema) error
}

// WriteMode says what a write does to the rows that the target already has.
type WriteMode string

// The write modes.
const (
	Append    WriteMode = "append"
	Overwrite WriteMode = "overwrite"
	Upsert    WriteMode = "upsert"
	Delete    WriteMode = "delete"
	Replace   WriteMode = "replace"
	SCD2      WriteMode = "scd2"
	Execute   WriteMode = "execute"
	// MergeWrite overwrites the rows that the step's last where condition chooses.
	MergeWrite WriteMode = "mergewrite"
)

// Window is the half-open span of time that a run covers, in the job's zone.
type Window struct {
	Start, End time.Time
	// Periodic says that it is one of a series cut by the job's period.
	Periodic bool
}

// IsZero reports whether the run has no window.
func (w Window) IsZero() bool { return w.Start.IsZero() && w.End.IsZero() }

// String writes the window as an ISO 8601 interval.
func (w Window) String() string {
	return w.Start.Format(time.RFC3339) + "/" + w.End.Format(time.RFC3339)
}

// Env is what one step of one run offers its connectors.
type Env struct {
	// Dir is the project folder, as an absolute path.
	Dir string
	// Scratch returns a private folder that is removed when the run ends.
	Scratch func() (string, error)
	// Zone is the job's time zone. Every database session runs in it.
	Zone   *time.Location
	Window Window
	// Offsets, if set, are what a LogSource reads in this run.
	Offsets *OffsetRange
	// Connection looks up a named connection to a system such as "postgres".
	Connection func(name, system string) (config.Connection, error)
	// Engine starts the embedded engine on first use. It takes DuckDB's SQL.
	Engine func() (sql.Engine, error)
	// Spark starts the engine that takes Spark's SQL: the embedded one behind a
	// translator, or a cluster.
	Spark func() (sql.Engine, error)
	// Cluster is set where Spark returns a cluster, and returns the same.
	Cluster func() (sql.Cluster, error)
	// Dialect is that of the job's local SQL. Its engine holds the temp tables.
	Dialect sql.Dialect
	// Catalog opens the tables of the types hive and delta_lake on first use.
	Catalog func() (Catalog, error)
	Log     *slog.Logger
	// Meter shows the step's progress. The target counts the rows that it takes.
	Meter *rows.Meter
	// FilesRead tells the run log which files a source has chosen.
	FilesRead func(paths []string)
	// PinFiles returns what choose does, unless the run or an earlier attempt at
	// it has already chosen files for selector: then it returns those.
	PinFiles func(selector string, choose func() ([]string, error)) ([]string, error)
	// Intake, which may be nil, knows which files the step has loaded before.
	Intake Intake
	// Idle, which may be nil, keeps connections for later steps and windows.
	Idle *Idle
	// MemoryLimit, such as 2GB, is that of each DuckDB database. Empty means DuckDB's own.
	MemoryLimit string
	// KeepsFiles lets a database file stay open for a moment after the step, for the next one.
	KeepsFiles bool
	// MayRead, if set, says which columns of the step's temp table the job may go on to read.
	MayRead func(column string) bool
	// JavaValues has variables spell their values as SharpETL does.
	JavaValues bool
	// Define sets a variable for the rest of the run.
	Define func(name, value string)
	// Stdout takes results that are meant for the user.
	Stdout io.Writer
	// Settings are the project's.
	Settings *config.Config
	// Rehearsal is set in a test or a preview.
	Rehearsal *Rehearsal

	// The rest is set only within a step.

	Run Run
	// SQL returns the step's, with its variables written in, and the dialect that it is in.
	SQL func() (string, sql.Dialect, error)
	// Variable returns the value of a variable, those of a loop's row included.
	Variable func(name string) (value string, defined bool)
	Past     Past
	// Mail sends through the project's SMTP server.
	Mail func(ctx context.Context, message mail.Message) error
}

// EngineFor returns the engine that takes SQL in dialect.
func (e *Env) EngineFor(dialect sql.Dialect) (sql.Engine, error) {
	if dialect == sql.Spark {
		return e.Spark()
	}
	return e.Engine()
}

// Resolve makes path absolute. Relative paths start at the project folder.
func (e *Env) Resolve(path keys.Path) string {
	if box := e.Sandbox(); box != nil {
		return box.Place(string(path))
	}
	if filepath.IsAbs(string(path)) {
		return filepath.Clean(string(path))
	}
	return filepath.Join(e.Dir, string(path))
}
