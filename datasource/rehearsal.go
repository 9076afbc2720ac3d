package datasource

import (
	"errors"

	"github.com/etl-run/etl/sql"
)

// Rehearsal marks a run that has to leave the world as it is. Without a Sandbox
// it is a preview, which may read real systems.
type Rehearsal struct{ Sandbox Sandbox }

// Sandbox stands in for all that is outside a job under test.
type Sandbox interface {
	// Root is the folder that the run may read and write.
	Root() string
	// Place returns where below Root a path or s3:// URL leads. It leaves its own results as they are.
	Place(path string) string
	// Database opens a session with the stand-in for a connection. The caller closes it.
	Database(connection string, dialect sql.Dialect) (sql.Engine, error)
}

// ErrPreview refuses what might change a real system.
var ErrPreview = errors.New("a preview only reads, and this may write")

// Sandbox returns nil unless the run is a test.
func (e *Env) Sandbox() Sandbox {
	if e.Rehearsal == nil {
		return nil
	}
	return e.Rehearsal.Sandbox
}

// IsPreview reports whether the run may read real systems, but not change them.
func (e *Env) IsPreview() bool { return e.Rehearsal != nil && e.Rehearsal.Sandbox == nil }
