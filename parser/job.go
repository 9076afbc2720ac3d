// Package parser turns job files into typed steps that know their positions.
package parser

import (
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
)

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
	// ImpliedStart is SharpETL's start for a workflow that states none. It is zero for other jobs.
	ImpliedStart time.Time
	// StampVariable, if set, names a variable for the start of the window as yyyyMMddHHmmss.
	StampVariable string
	LoadType      string
	ProjectName   string
	// ExplicitOverwrite says that, when run for a window, a step that writes
	// every window to one path has to state its writeMode.
	ExplicitOverwrite bool
	// RefreshAppends says that --refresh may append the rows of a window again.
	RefreshAppends bool
	// JavaValues says that variables spell their values as SharpETL does.
	JavaValues bool
	Steps      []*Step

	Scheduling
}

// Scheduling is what the header says about when and how often a job runs.
type Scheduling struct {
	LogDrivenType LogDrivenType
	// Upstream names the job whose runs drive this one.
	Upstream string
	// Start is defaultStart as written, for jobs that are not driven by time.
	Start string
	// Delay is the wait after a window closes.
	Delay time.Duration
	// Lookback is the number of preceding windows that are run again.
	Lookback int
	// KeyVars name the variables by whose values windows are recorded.
	KeyVars []string
	// Schedule is a cron expression.
	Schedule  string
	DependsOn []string
	Retries   int
	Timeout   time.Duration
	Notify    []Notification
}

// LogDrivenType says how a job's next run follows from its past ones.
type LogDrivenType string

// The values of logDrivenType.
const (
	TimeWindow  LogDrivenType = "timewindow"
	Diff        LogDrivenType = "diff"
	AutoIncID   LogDrivenType = "auto_inc_id"
	KafkaOffset LogDrivenType = "kafka_offset"
	Upstream    LogDrivenType = "upstream"
)

// Notification is one notify block.
type Notification struct {
	Type           string       `key:"notifyType" default:"email" oneof:"email,webhook" help:"How to notify."`
	Recipients     []string     `key:"recipients" help:"For email: the addresses to write to."`
	ConnectionName string       `key:"connectionName" help:"For a webhook: the connection that holds its URL."`
	URL            secret.Value `key:"url" help:"For a webhook: its URL, which may be or hold ${env:NAME} or ${file:PATH}."`
	Condition      string       `key:"notifyCondition" default:"FAILURE" oneof:"SUCCESS,FAILURE,ALWAYS" help:"Which runs to report."`
	Pos            Pos
}

// Webhook is the notifyType that posts JSON.
const Webhook = "webhook"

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
	// SelectExpr, if it has a value, is a select list in Spark's dialect for the rows of a file source.
	SelectExpr Setting
	// Conf are settings for the local engine.
	Conf []Setting
	// LoopOver names the temp table for whose every row the read is repeated.
	LoopOver string
	Checks   Checks

	// SQL is as written, variables unexpanded; empty if it is only comments.
	SQL    string
	SQLPos Pos
	// SQLDialect is that of whoever runs it: the source, the target of an
	// execute, or the local engine.
	SQLDialect sql.Dialect

	// Faulty marks a step from Salvage that has errors. Any part of it may be missing, and a connector then has no name.
	Faulty bool
}

// Endpoint is a step's source or target.
type Endpoint struct {
	Connector *datasource.Connector
	Pos       Pos
	// Settings are to be expanded afresh for each run and set, in order, on a
	// new Source or Target that has its declared defaults.
	Settings []KeySetting
}

// Value returns a key's value as it is written, or "".
func (e Endpoint) Value(key string) (value string) {
	for _, setting := range e.Settings {
		if setting.Key.Name == key {
			value = setting.Value
		}
	}
	return value
}

// Setting is a name and its value, variables unexpanded. Pos is the value's.
type Setting struct {
	Name, Value string
	Pos         Pos
}

// KeySetting is a value for a key that the connector declares. Pos is the
// value's, or the endpoint's for a default of the file's kind.
type KeySetting struct {
	Key   keys.Key
	Value string
	Pos   Pos
	// Redirect, which only a test sets, changes the value once its variables are written in.
	Redirect func(string) (string, error)
}
