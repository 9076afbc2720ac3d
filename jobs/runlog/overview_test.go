package runlog

import (
	"fmt"
	"testing"
)

func TestOverview(t *testing.T) {
	everywhere(t, func(t *testing.T, at Location) {
		ctx, log := t.Context(), mustOpen(t, at)
		a, b := Series{Job: "a", Env: "prod"}, Series{Job: "b", Env: "prod"}
		must(t, attempt(t, log, a, "retried", "1", 1, false))
		must(t, attempt(t, log, a, "done", "1", 1, true))
		must(t, attempt(t, log, a, "failed", "2", 2, false))
		must(t, attempt(t, log, Series{Job: "a", Env: "dev"}, "elsewhere", "3", 3, false))
		must(t, log.StartRun(ctx, &Run{ID: "dead", Job: "b", Series: b, Slot: "1", Start: day(1), End: day(2)}))

		newest, err := log.Newest(ctx, "prod")
		must(t, err)
		found := map[string]Status{}
		for _, run := range newest {
			found[run.ID] = run.Status
		}
		equal(t, "newest", fmt.Sprint(found), "map[dead:FAILURE failed:FAILURE]")

		progress, err := log.Progress(ctx, "prod", "")
		must(t, err)
		equal(t, "spans", fmt.Sprint(len(progress[a].Spans), progress[a].Spans[0].End), fmt.Sprint(1, day(2).UnixMicro()))
		equal(t, "open", fmt.Sprint(len(progress[a].Open), progress[a].Open[0].ID, progress[b].Open[0].Status), fmt.Sprint(1, "failed", Failure))

		runs, err := log.Find(ctx, Filter{Job: "a", WindowFrom: day(1), WindowBefore: day(2)})
		equal(t, "runs of a day", fmt.Sprint(len(runs), err), "2 <nil>")
	})
}
