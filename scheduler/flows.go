package scheduler

import (
	"fmt"
	"slices"

	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
)

// ReplayRequest asks for a run of a job's flows alone, on their dead letters.
// It has no slot, so it is not the last run that --resume or dependsOn would look at.
func ReplayRequest(job *parser.Job, options Options) (jobs.Request, error) {
	request, err := options.request(job)
	request.Replay = true
	only := *job
	only.Steps, only.Retries = slices.DeleteFunc(slices.Clone(job.Steps), func(step *parser.Step) bool { return !jobs.IsFlow(step) }), 0
	if request.Job = &only; len(only.Steps) == 0 {
		return request, fmt.Errorf("the job %s has no step with source=flow, so it has no dead letters", job.Name)
	}
	return request, err
}
