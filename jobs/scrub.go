package jobs

import "github.com/etl-run/etl/jobs/variables"

// scrub returns err under a message without the values of variables that may be tokens.
func scrub(vars *variables.Set, err error) error {
	return &scrubbedError{err: err, message: vars.Scrub(err.Error())}
}

type scrubbedError struct {
	err     error
	message string
}

func (e *scrubbedError) Error() string { return e.message }
func (e *scrubbedError) Unwrap() error { return e.err }
