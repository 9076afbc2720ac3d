package datasource

// StoppedError tells where a step was when its run was cancelled. Of any other
// error at that time, the run reports only the cause.
type StoppedError struct {
	Place string
	Cause error
}

func (e *StoppedError) Error() string { return e.Place + ": " + e.Cause.Error() }

func (e *StoppedError) Unwrap() error { return e.Cause }
