package relational

import (
	"context"
	"fmt"
	"time"
)

// commitGrace is how long a commit may go on after its run was cancelled.
const commitGrace = 5 * time.Second

// commit runs a statement that commits. Interrupting it leaves the outcome
// unknown, so that is done only to a server that does not answer.
func (s *Sink) commit(ctx context.Context, statement string) error {
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, giveUp) })()
	err := s.exec(patient, statement)
	if err == nil || patient.Err() == nil {
		return commitError(err)
	}
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitGrace)
	defer cancel()
	_ = s.exec(limited, "rollback") // A connection that has survived may be used again.
	return fmt.Errorf("%w: the server did not answer", ErrCommitUnknown)
}
