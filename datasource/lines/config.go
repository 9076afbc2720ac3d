// Package lines reads and writes the events of a flow as lines of files and of standard output.
package lines

import (
	"time"

	"github.com/etl-run/etl/internal/keys"
)

// SourceConfig is a file, or a folder whose files are read in name order.
type SourceConfig struct {
	Path keys.Path
	// Follow keeps waiting for new files and lines.
	Follow bool
	// MaxLine, if set, takes the place of the usual limit on a line's bytes.
	MaxLine int
}

// SinkConfig is a folder of part files, or standard output.
type SinkConfig struct {
	// Stdout prints each event after Prefix, and ignores the rest.
	Stdout bool

	Path           keys.Path
	Prefix, Suffix string
	// Rolling is nil for a new file at each checkpoint.
	Rolling *Rolling
}

// Rolling says when a part file is closed.
type Rolling struct {
	Interval, Inactivity time.Duration
	MaxSize              int64
}
