package datasource

import (
	"context"
	"errors"
)

// ErrNoRows from a source ends the run early and well, as skipFollowStepWhenEmpty does.
var ErrNoRows = errors.New("no rows")

// Intake is one step's record of the files that it loads only once. A version
// is text that changes when the file does.
type Intake interface {
	// Earlier visits the files that the step took in the finished runs of other windows.
	Earlier(ctx context.Context, visit func(name, version string)) error
	// Claim reports false if another window of this invocation has claimed the file.
	Claim(name, version string) bool
	// Take adds a file to the record, and returns the version that the first attempt took.
	Take(name, version string) string
	// AfterSuccess has tidy called once all writes have committed and the run
	// is recorded as finished. Its error is only a warning.
	AfterSuccess(tidy func(context.Context) error)
}

// FilePathsVariable lists the files that a step has copied. It needs no braces in a path.
const FilePathsVariable = "FILE_PATHS"
