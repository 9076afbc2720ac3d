package rows

import "fmt"

// ValueError is a value that does not fit where it has to go.
type ValueError struct {
	Row    int64 // from 1, in the order of the stream
	Column string
	Err    error
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("row %d, column %q: %v", e.Row, e.Column, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }
