package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// OffsetRequest is what an invocation asks of a job that is driven by offsets.
type OffsetRequest struct {
	// Stored is how far the run log says that the job is.
	Stored datasource.Offsets
	// First, or else StartsAtEnd, says where a job starts that has never run.
	First       datasource.Offsets
	StartsAtEnd bool
	// Explicit says that there is a range. Its nil ends are the earliest and the latest offsets.
	Explicit bool
	datasource.OffsetRange
	// Replayed is set by a run that took its range from a receipt, to that range's end.
	Replayed datasource.Offsets
}

func (o *OffsetRequest) start() datasource.Offsets {
	if o.Stored == nil && o.From == nil {
		return o.First
	}
	return o.Stored.Advanced(o.From)
}

// brief fits offsets into a line of a log. The run's pins hold them in full.
func brief(offsets datasource.Offsets) string {
	const longest = 128
	if text := offsets.String(); len(text) <= longest {
		return text
	}
	return fmt.Sprintf("offsets that add up to %d", offsets.Beyond(nil))
}

func hasSource[T any](step *parser.Step) (ok bool) {
	if create := step.Source.Connector.NewSource; create != nil {
		_, ok = create().(T)
	}
	return ok
}

// repeats reports whether step, with those after it, is repeated until the job is stopped.
func repeats(step *parser.Step) bool { return hasSource[datasource.StreamSource](step) }

// IsDrivenByOffsets reports whether job goes on from the offsets at which it last ended.
func IsDrivenByOffsets(job *parser.Job) bool {
	return job.LogDrivenType == parser.KafkaOffset || slices.ContainsFunc(job.Steps, repeats)
}

// drivers returns the steps that read the run's range of offsets.
func drivers(job *parser.Job) []*parser.Step {
	reads := hasSource[datasource.LogSource]
	if slices.ContainsFunc(job.Steps, repeats) {
		reads = repeats
	}
	return slices.DeleteFunc(slices.Clone(job.Steps), func(step *parser.Step) bool { return !reads(step) })
}

// CheckOffsets finds the mistakes in a request for a job that is driven by offsets.
func (r Request) CheckOffsets() error {
	steps := drivers(r.Job)
	if len(steps) == 0 {
		return errors.New("logDrivenType=kafka_offset needs a step with source=batch_kafka")
	}
	for i, step := range steps {
		var problem string
		switch {
		case i > 0 && repeats(step):
			problem = "a job has one streaming_kafka step; list all topics in it, or write a job for each"
		case step.Source.Value("connectionName") != steps[0].Source.Value("connectionName"):
			problem = "a job keeps the offsets of one cluster; read each connection in a job of its own"
		case !repeats(step):
		case r.Slot.Pass != "" || r.Slot.Offsets.To != nil:
			problem = "a stream has no end; pass --to latest, and no --refresh"
		case slices.ContainsFunc(r.Job.Steps[slices.Index(r.Job.Steps, step):], r.omits):
			problem = "the offsets would move on without the step that is left out; only steps before this one can be"
		}
		if problem != "" {
			return parser.Diagnostic{Pos: step.Source.Pos, Message: problem}
		}
	}
	return nil
}

func (r *run) offsetsFor(step *parser.Step) *datasource.OffsetRange {
	if r.Slot.Offsets == nil || r.pins.Batch == nil || !slices.Contains(drivers(r.Job), step) {
		return nil
	}
	return &r.pins.Batch.OffsetRange
}

// settleOffsets fixes the range of a run with logDrivenType=kafka_offset, before the first step that depends on it.
func (r *run) settleOffsets(ctx context.Context, step *parser.Step) error {
	if r.Slot.Offsets == nil || slices.ContainsFunc(r.Job.Steps, repeats) || r.record.To != "" ||
		!Writes(step) && !Executes(step) && !hasSource[datasource.LogSource](step) {
		return nil
	}
	r.record.From = brief(r.Slot.Offsets.start())
	var last pins
	var err error
	if r.Slot.Pass == "" {
		if last, err = r.lastBatch(ctx, r.Job.Steps); err != nil {
			return err
		}
	} else if r.pins.Batch != nil {
		last = r.pins
	}
	next, _, err := r.nextBatch(ctx, last, 0)
	if err != nil {
		return err
	}
	if next.Batch.receipted {
		r.Slot.Offsets.Replayed = next.Batch.To
	}
	if r.pins.Batch != nil && r.pins.Batch.Number != next.Batch.Number {
		r.pins = pins{}
	}
	// The steps so far may have chosen other files than the batch's first attempt did.
	if overruled, err := r.adoptPins(next.encode()); err != nil || overruled {
		return cmp.Or(err, errOverruled)
	}
	r.enter(r.pins)
	if r.history, err = r.recall(ctx, r.Request); err != nil {
		return err
	}
	return r.RunLog.NoteWrite(ctx, r.record, r.newStepRecord(r.Request, step))
}

// bounds returns where the partitions of all drivers start and end.
func (r *run) bounds(ctx context.Context) (all datasource.OffsetRange, err error) {
	for _, step := range drivers(r.Job) {
		source, err := newSource(step, r.vars)
		if err != nil {
			return all, err
		}
		log, _ := source.(datasource.LogSource)
		own, err := log.Bounds(ctx, r.newStep(step, nil).env)
		if err != nil {
			return all, r.failureOf(step, err)
		}
		// If a topic is replaced between two steps' answers, the older ID fails the read.
		all = datasource.OffsetRange{From: all.From.Advanced(own.From), To: all.To.Advanced(own.To), IDs: own.IDs.With(all.IDs)}
	}
	return all, nil
}

func (r *run) failureOf(step *parser.Step, err error) error {
	return fmt.Errorf("%s: step %s (%s -> %s): %w", step.Pos, step.ID, step.Source.Connector.Name, step.Target.Connector.Name, scrub(r.vars, err))
}

// nextBatch returns last again if that is not done, and else the batch after it, of at most
// limit messages unless that is 0. Lag is what it leaves unread. It may return errNothingNew.
func (r *run) nextBatch(ctx context.Context, last pins, limit int64) (next pins, lag int64, err error) {
	now, err := r.bounds(ctx)
	if err != nil {
		return next, 0, err
	}
	starts, ends, ids := now.From, now.To, now.IDs
	if last.Batch != nil {
		if topic, replaced := last.Batch.Replaced(ids); replaced {
			return next, 0, datasource.MadeAnew(topic, datasource.ForgetOffsets)
		}
		ids = last.Batch.IDs.With(ids) // Like the offsets, those of topics that are no longer read are carried.
	}
	asked, b := r.Slot.Offsets, batch{Number: 1}
	if last.Batch != nil && !last.Batch.Done {
		if b, next = *last.Batch, last; asked.Explicit && asked.From == nil {
			b.From = b.From.Advanced(starts)
			b.To = b.To.Advanced(b.From)
		}
		b.To, b.IDs = b.To.Advanced(nil), ids
		for topic := range b.To {
			if ends[topic] == nil { // The job has been edited, and no longer reads it.
				b.To[topic] = b.From[topic]
			}
		}
		next.Batch = &b
		return next, ends.Beyond(b.To), nil
	}
	var stored datasource.Offsets
	if last.Batch != nil {
		stored, b.Number = last.Batch.To, last.Batch.Number+1
	}
	if b.OffsetRange, err = asked.cut(stored, starts, ends, limit); err != nil {
		return next, 0, err
	}
	b.IDs = ids
	// An empty batch still runs if it is the first record of where the job starts.
	if b.To.Beyond(b.From) == 0 && (stored != nil || !asked.StartsAtEnd) && (!asked.Explicit || b.From.Beyond(stored) == 0) {
		return next, 0, errNothingNew
	}
	return pins{Batch: &b}, ends.Beyond(b.To), nil
}

// cut returns the range after stored. It carries every partition: idle ones, new ones and those no longer read.
func (o *OffsetRequest) cut(stored, starts, ends datasource.Offsets, limit int64) (datasource.OffsetRange, error) {
	cut := datasource.OffsetRange{From: stored.Advanced(nil), To: stored.Advanced(nil)}
	for _, named := range []datasource.Offsets{o.From, o.To} {
		for topic, partitions := range named {
			for partition, offset := range partitions {
				if end, exists := ends[topic][partition]; !exists || offset > end {
					return cut, fmt.Errorf("the range has offset %d of topic %s, partition %d, and the job's topics have no such offset", offset, topic, partition)
				}
			}
		}
	}
	for topic, partitions := range ends {
		for partition, end := range partitions {
			from, err := o.from(stored, starts[topic][partition], end, topic, partition)
			if err != nil {
				return cut, fmt.Errorf("topic %s, partition %d: %w", topic, partition, err)
			}
			if o.To != nil {
				end = o.To[topic][partition]
			}
			cut.From.Set(topic, partition, from)
			cut.To.Set(topic, partition, max(from, end))
		}
	}
	if total, left := cut.To.Beyond(cut.From), limit; limit > 0 && total > limit {
		for topic, partitions := range cut.To {
			for partition, to := range partitions {
				from := cut.From[topic][partition]
				share := min(to-from, left, int64(float64(to-from)*float64(limit)/float64(total))+1)
				partitions[partition], left = from+share, left-share
			}
		}
	}
	return cut, nil
}

// from returns where one partition is read from, given its start and end.
func (o *OffsetRequest) from(stored datasource.Offsets, start, end int64, topic string, partition int32) (int64, error) {
	from, known := stored[topic][partition]
	asked, isAsked := o.From[topic][partition]
	first, isFirst := o.First[topic][partition]
	switch {
	case from > end:
		return 0, fmt.Errorf("it ends at offset %d, and the job has read it up to %d; if the topic has been made anew, run etl forget", end, from)
	case stored == nil && isAsked:
		return asked, nil
	case stored == nil && !o.Explicit && isFirst:
		return first, nil
	case stored == nil && !o.Explicit && o.StartsAtEnd:
		return end, nil
	case asked > max(from, start):
		return 0, fmt.Errorf("--from is %d, and the job has read it only up to %d, so the messages in between would never be read; start there, or run etl forget", asked, from)
	case o.Explicit && o.From == nil, !known && stored[topic] == nil:
		return max(from, start), nil
	default: // A partition that was added to a topic is read from 0, so that a loss to retention shows.
		return max(from, asked), nil
	}
}

// enter makes the run an attempt at a batch.
func (r *run) enter(next pins) {
	b := next.Batch
	if r.pins = next; r.Slot.Pass == "" {
		r.Slot.Key, r.Slot.batch = batchSlot(b.Number), b.Number
	}
	r.record.Slot, r.record.Pins, r.record.To = r.Slot.Key, next.encode(), brief(b.To)
	if r.record.From == "" || !slices.ContainsFunc(r.Job.Steps, repeats) {
		r.record.From = brief(b.From)
	}
	r.vars.Define("DATA_RANGE_START", b.From.String(), variables.Supplied)
	r.vars.Define("DATA_RANGE_END", b.To.String(), variables.Supplied)
	r.vars.Define("JOB_NAME", fmt.Sprintf("%s-%012d", r.Job.Name, b.Number), variables.Supplied)
}
