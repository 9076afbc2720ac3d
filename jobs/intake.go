package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

// intake implements datasource.Intake. The record is part of the pins, so that
// it outlasts an attempt whose step a retry skips.
type intake struct {
	run  *run
	step string
}

// tidying is what a step has left for after the run.
type tidying struct {
	step string
	do   func(context.Context) error
}

func (i intake) Earlier(ctx context.Context, visit func(name, version string)) error {
	log := i.run.RunLog
	if rehearsal := i.run.Rehearsal; rehearsal != nil {
		log = cmp.Or(rehearsal.Loaded, log)
	}
	return log.FinishedPins(ctx, i.run.Series, i.run.Slot.Key, `"loaded":`, func(encoded string) error {
		var earlier pins
		_, err := earlier.adopt(encoded)
		for name, version := range earlier.Loaded[i.step] {
			visit(name, version)
		}
		return err
	})
}

func (i intake) Claim(name, version string) bool {
	slot, _ := i.run.claims.LoadOrStore([...]string{i.run.Series.ID(), i.step, name, version}, i.run.Slot.Key)
	return slot == i.run.Slot.Key
}

func (i intake) Take(name, version string) string {
	i.run.mu.Lock()
	defer i.run.mu.Unlock()
	if first, taken := i.run.pins.Loaded[i.step][name]; taken {
		return first
	}
	i.run.pins.setLoaded(i.step, name, version)
	return version
}

func (i intake) AfterSuccess(tidy func(context.Context) error) {
	i.run.mu.Lock()
	defer i.run.mu.Unlock()
	i.run.tidyings = append(i.run.tidyings, tidying{i.step, tidy})
}

// mayAddFilesUnseen is mayAddFiles where the paths cannot be compared: writer copies whole files, or a setting names the folder.
func mayAddFilesUnseen(writer, reader *parser.Step) bool {
	folder := cmp.Or(writer.Source.Value("hdfsDir"), writer.Source.Value("targetPath"), writer.Target.Value("fileDir"), writer.Target.Value("configPrefix"))
	return folder != "" || Writes(writer) && reader.Source.Value("configPrefix") != ""
}

// dropUnwritten is for a run that has ended early: files that no write has followed are not loaded.
func (r *run) dropUnwritten() {
	for i, step := range slices.Backward(r.Job.Steps) {
		if wrote := r.record.Steps[i].Status == runlog.Success || r.history.skipped[step.ID]; wrote && Writes(step) {
			return
		}
		delete(r.pins.Loaded, step.ID)
		r.tidyings = slices.DeleteFunc(r.tidyings, func(t tidying) bool { return t.step == step.ID })
	}
}

// tidy follows the record of a finished run.
func (r *run) tidy(ctx context.Context) {
	for _, t := range r.tidyings {
		if err := errors.Join(t.do(ctx), r.workspace.close()); err != nil {
			r.log.Warn("could not remove loaded files; the next run tries again, and does not load them", "step", t.step, "error", scrub(r.vars, err))
		}
	}
}
