package daemon

import (
	"slices"

	"github.com/etl-run/etl/scheduler/folder"
)

// rescan keeps the jobs that it has if the folder cannot be read, as in the middle of a deployment.
func (d *Daemon) rescan(force bool) {
	err := d.scan(force)
	if known := d.Monitor.unreadable.Swap(err != nil); err != nil && !known {
		d.Log.Error("cannot look for changed jobs", "error", err)
	}
}

func (d *Daemon) scan(force bool) error {
	files, err := folder.Find(d.Paths)
	if err != nil || !force && slices.Equal(files, d.files) {
		return err
	}
	d.files = files
	d.adopt(folder.Load(files, d.Connectors))
	return nil
}

// adopt replaces the jobs by those of set. One that keeps its name and project keeps its state.
func (d *Daemon) adopt(set *folder.Set) {
	now := wallTime()
	d.fire(now) // New alarms start from now, and must not pass over one that is due.
	old, entries, invalid := d.entries, map[*folder.Job]*entry{}, 0
	d.entries = nil
	for _, job := range set.Jobs {
		if job.Err != nil {
			invalid++
			d.Log.Error("job is invalid, and will not run until it is corrected", "file", job.Path, "error", job.Err)
			continue
		}
		var needs []*entry
		for _, need := range job.Needs {
			if e := entries[need]; e != nil {
				needs = append(needs, e)
			}
		}
		if job.Parsed.Schedule == "" && needs == nil {
			continue
		}
		e := &entry{retired: true}
		if i := slices.IndexFunc(old, func(e *entry) bool { return e.job.Name == job.Name && e.job.Project == job.Project }); i >= 0 {
			e = old[i]
			old = slices.Delete(old, i, i+1)
		}
		if e.retired {
			e.retired, e.fired, e.check = false, now, now
		}
		e.job, e.needs = job, needs
		e.setAlarms(now)
		d.Monitor.expect(e)
		entries[job], d.entries = e, append(d.entries, e)
	}
	d.keep(set)
	d.Monitor.invalid.Set(float64(invalid))
	d.Log.Info("jobs loaded", "scheduled", len(d.entries), "unscheduled", len(set.Jobs)-len(d.entries)-invalid, "invalid", invalid, "endless", len(set.Endless))
	for _, e := range old {
		e.retire()
	}
	d.entries = append(d.entries, old...)
	d.dismiss()
}

// dismiss drops the retired jobs that have ended.
func (d *Daemon) dismiss() {
	d.entries = slices.DeleteFunc(d.entries, func(e *entry) bool {
		gone := e.retired && e.running.IsZero()
		if gone {
			d.Monitor.forget(e)
		}
		return gone
	})
}
