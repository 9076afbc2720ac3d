package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/parser"
)

const latest = "latest"

// offsetSlot returns the slot of a job that is driven by offsets, without what the run log knows.
func (o Options) offsetSlot(job *parser.Job) (slot jobs.Slot, err error) {
	asked := &jobs.OffsetRequest{Explicit: o.From != "", StartsAtEnd: job.Start == latest}
	slot = jobs.Slot{Key: "run:" + jobs.NewRunID(), Offsets: asked}
	// SharpETL passes over a time here, and files for it may have one.
	if _, timeErr := parser.ParseTime(job.Start, job.Zone); timeErr != nil && job.Start != "" && job.Start != latest {
		if asked.First, err = datasource.ParseOffsets(job.Start); err != nil {
			return slot, fmt.Errorf("defaultStart: %w; or write latest", err)
		}
	}
	if asked.Explicit {
		if asked.From, err = datasource.ParseOffsets(o.From); err != nil {
			return slot, fmt.Errorf("--from: %w", err)
		}
	}
	if asked.Explicit && o.To != latest {
		if asked.To, err = datasource.ParseOffsets(o.To); err != nil || asked.To == nil {
			return slot, errors.New(`--to: write latest, or offsets by topic and partition, as in {"orders":{"0":42,"1":7}}`)
		} else if asked.To.Beyond(asked.From) == 0 {
			return slot, errors.New("the range is empty; --to is not included, so it has to be beyond --from in some partition")
		}
	}
	if o.Refresh && !asked.Explicit {
		return slot, errRefreshNeedsRange
	} else if o.Refresh {
		slot.Pass = newPass(jobs.RefreshPass)
	}
	request, err := o.request(job)
	if request.Slot = slot; err != nil {
		return slot, err
	}
	return slot, request.CheckOffsets()
}

// planOffsets plans one run. How far that reads is found when it has started.
func (p *planner) planOffsets(ctx context.Context) error {
	slot, err := p.offsetSlot(p.job)
	if err != nil {
		return err
	}
	p.Slots, p.parallel = []jobs.Slot{slot}, 1
	if p.Refresh {
		return nil
	}
	var origin string
	if slot.Offsets.Stored, origin, err = p.runner.StoredOffsets(ctx, p.base.Series); err != nil {
		return logFailure(err)
	}
	inherited, err := p.inheritedOffsets(ctx)
	if err != nil {
		return err
	} else if len(inherited) > 0 {
		slot.Offsets.First, slot.Offsets.StartsAtEnd = inherited, false
	}
	return p.requireOrigin("all up to the stored offsets", origin)
}

// followingOffsets returns a run for what is new, after one that only completed a batch which
// receipts had shown. Without it, a job whose run log is always empty would never get further.
func followingOffsets(last jobs.Slot) []jobs.Slot {
	if last.Offsets.Replayed == nil {
		return nil
	}
	next := *last.Offsets
	next.Stored, next.Replayed = next.Replayed, nil
	return []jobs.Slot{{Key: "run:" + jobs.NewRunID(), Offsets: &next}}
}
