// Package plugins is the API of scripts: Go files that etl interprets as the
// source or target of a step, or as SQL functions.
//
//	func Transform(step plugins.Step) error {
//		for _, name := range strings.Split(step.Arg("names"), ",") {
//			step.Emit(plugins.Row{"name": name, "letters": len(name)})
//		}
//		return nil
//	}
//
// A method that returns no error fails the step by itself, at the script's
// line, so no failure can be overlooked. It does so by a panic.
package plugins

import (
	"net/http"
	"time"
)

// Step is the step that runs the script. It is safe for concurrent use.
type Step interface {
	// Query and Exec run on the local engine, which holds the temp tables.
	Database

	// Arg returns the value of one of the step's keys, or "" if it has none such.
	// Besides its own keys a step has dataRangeStart, dataRangeEnd, jobId,
	// jobTime, workflowName and sql.
	Arg(name string) string
	// Args returns all arguments by name.
	Args() map[string]string
	// Window returns the half-open span that the run covers, or zero times.
	Window() (start, end time.Time)
	// Zone returns the job's time zone, which is also time.Local.
	Zone() *time.Location
	// Var returns a variable's value. One that is not defined fails the step.
	Var(name string) string
	// LookupVar is Var for a variable that may not be defined.
	LookupVar(name string) (value string, defined bool)
	// SetVar defines a variable for the later steps.
	SetVar(name, value string)

	// Declare gives columns their order and types, as in "id bigint, fee
	// decimal(12,2)". It comes before the first Emit. Other columns are inferred.
	Declare(columns string)
	// Emit adds a row to the step's result: one struct, map or JSON object, or
	// else a value for each declared column. Fields are named as encoding/json does.
	Emit(row ...any)
	// Input returns the rows that the step writes, in a script that is its target.
	Input() Rows

	// Database returns a named connection to PostgreSQL or MySQL.
	Database(connection string) Database
	// HTTP returns a client with the base URL, login, timeouts and retries of a
	// named connection, or a plain one for "". A status other than 2xx is a *StatusError.
	HTTP(connection string) *http.Client
	// GetJSON decodes the answer to a GET into a pointer, as DecodeJSON does.
	GetJSON(connection, url string, into any)
	// DecodeJSON is json.Unmarshal, except that a number that goes into an
	// interface keeps its digits, as a json.Number.
	DecodeJSON(text []byte, into any)
	// JSONPath returns the matches of a path such as $.items[*] in text.
	JSONPath(text []byte, path string) []JSON

	// Logf writes a line to the log, as printing does.
	Logf(format string, args ...any)
	// Runs returns the latest runs of a job, newest first.
	Runs(job string, limit int) []Run
	// Mail sends a message through the project's SMTP server.
	Mail(message Message)
}

// Database runs SQL, in which each ? stands for the next of args.
type Database interface {
	// Query returns the rows of a select, as they arrive.
	Query(sql string, args ...any) Rows
	// Exec runs statements and returns the rows that they changed. On a named
	// connection they are one transaction, which commits at once.
	Exec(sql string, args ...any) int64
}

// Rows is a cursor, for one goroutine.
type Rows interface {
	Columns() []string
	// Next moves to the first or the next row, and reports whether there is one.
	Next() bool
	// Scan copies the row into a pointer for each column, or into one pointer to
	// a struct. Only a pointer, slice, map or interface can take NULL.
	Scan(into ...any)
	// Row returns the row by column name.
	Row() Row
	// Close gives up the remaining rows. After the last it is not needed.
	Close()
}
