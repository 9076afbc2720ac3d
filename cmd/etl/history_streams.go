package main

import (
	"bufio"
	"fmt"

	"github.com/etl-run/etl/jobs/runlog"
)

// writeStreams prints the counts of the steps that move events, as of their last checkpoints.
func writeStreams(out *bufio.Writer, runs ...*runlog.Run) {
	streams := [][]string{{"run", "step", "read", "written", "dropped", "rejected", "lag"}}
	for _, run := range runs {
		for _, step := range run.Steps {
			if s := step.Stream; s != nil {
				lag := ""
				if s.Lag >= 0 {
					lag = grouped(s.Lag)
				}
				streams = append(streams, []string{run.ID, step.ID, grouped(s.Read), grouped(s.Written), grouped(s.Dropped), grouped(s.Rejected), lag})
			}
		}
	}
	if len(streams) > 1 {
		fmt.Fprintln(out)
		writeFilledColumns(out, streams)
	}
}
