package statement

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource/relational"
)

const (
	savepoint = "savepoint etl_records"
	// refreshAfter is how long the types of a table's columns are trusted.
	refreshAfter = time.Second
	// After a refusal this many records are tried at once, and twice as many after each success.
	leastRun = 128
)

// session is one connection or file.
type session struct {
	*sink
	conn              relational.BoundConn
	file              string
	opened, refreshed time.Time
	prepared          relational.BoundScript
	converter         *converter
}

func (s *session) refresh(ctx context.Context) (err error) {
	if time.Since(s.refreshed) < refreshAfter {
		return nil
	}
	if s.prepared, err = s.conn.Prepare(ctx, s.statements); err != nil {
		return fmt.Errorf("sql: %w", err)
	}
	s.refreshed, s.converter = time.Now(), newConverter(s.script, s.prepared.Types())
	return nil
}

func (s *session) run(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) begin(ctx context.Context) error {
	if s.System == "sqlite" {
		return s.run(ctx, "begin immediate")
	}
	return s.run(ctx, "begin")
}

// rollBack ends the transaction, which a failure may have done already.
func (s *session) rollBack(ctx context.Context) error {
	if err := s.run(ctx, "rollback"); s.System != "sqlite" {
		return err
	}
	return nil
}

func (s *session) aboutRecord(err error) bool {
	_, refused := errors.AsType[*relational.Refusal](err)
	return refused || s.conn.AboutRecord(err)
}

// span is some records of a batch, as parameters.
type span struct {
	*batch
	records []int
	values  arrow.RecordBatch
}

func (p span) len() int { return len(p.records) }

func (p span) cut(from, to int) span {
	return span{p.batch, p.records[from:to], p.values.NewSlice(int64(from), int64(to))}
}

func (p span) settle() {
	for _, i := range p.records {
		p.settled[i] = true
	}
}

func (s *session) write(ctx context.Context, b *batch, records []int) error {
	p := s.converter.convert(b, records)
	if err := s.commit(ctx, p); err != nil {
		return err
	}
	span{batch: b, records: records}.settle()
	return nil
}

// commit stores p in one transaction, or in several if it has to.
func (s *session) commit(ctx context.Context, p span) error {
	for ; s.alone && p.len() > 0; p = p.cut(1, p.len()) {
		if err := s.commitAlone(ctx, p.cut(0, 1)); err != nil {
			return err
		}
	}
	if p.len() == 0 {
		return nil
	}
	for _, i := range p.records {
		p.refusals[i] = nil
	}
	if err := s.begin(ctx); err != nil {
		return err
	}
	_, err := s.store(ctx, p)
	if err == nil {
		err = s.run(ctx, "commit")
	}
	ended := errors.Is(err, relational.ErrEndsTransaction)
	if !ended && !s.aboutRecord(err) {
		if err == nil {
			p.settle()
		}
		return err
	}
	if err := s.rollBack(ctx); err != nil {
		return err
	}
	switch {
	case ended:
		s.env.Log.Warn("the sink's SQL ends the transaction, so each record now gets one of its own, which is slower")
		s.alone = true
		return s.commit(ctx, p)
	case p.len() == 1:
		p.refusals[p.records[0]] = err
		p.settle()
		return nil
	}
	// A deferred constraint refuses only the commit.
	if err := s.commit(ctx, p.cut(0, p.len()/2)); err != nil {
		return err
	}
	return s.commit(ctx, p.cut(p.len()/2, p.len()))
}

func (s *session) commitAlone(ctx context.Context, p span) error {
	// A Postgres procedure may commit only outside a transaction block.
	if s.System != "postgres" || len(s.statements) > 1 {
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	var err error
	if s.probing {
		err = s.probe(ctx, p)
	} else {
		err = s.prepared.Run(ctx, p.values)
	}
	if err == nil {
		err = s.run(ctx, "commit")
	}
	if err != nil && !s.aboutRecord(err) {
		return err
	}
	p.refusals[p.records[0]] = err
	p.settle()
	if err != nil {
		return s.rollBack(ctx)
	}
	return nil
}

// probe runs p, and learns whether the statements leave the transaction open.
func (s *session) probe(ctx context.Context, p span) error {
	refusal, err := s.attempt(ctx, p)
	switch {
	case errors.Is(err, relational.ErrEndsTransaction):
		s.probing = false
	case err != nil:
		return err
	case refusal == nil:
		s.probing, s.alone = false, false
	}
	return refusal
}

// store runs p in the open transaction, leaving out the records that are refused.
func (s *session) store(ctx context.Context, p span) (refused bool, err error) {
	// One of the records from here up to suspect is refused, if that is any.
	suspect := 0
	for from, size := 0, p.len(); from < p.len(); {
		to := min(from+size, p.len())
		if suspect > from {
			to = from + max((suspect-from)/2, 1)
		}
		refusal, err := s.attempt(ctx, p.cut(from, to))
		located, isLocated := errors.AsType[*relational.RecordError](refusal)
		switch {
		case err != nil:
			return false, err
		case refusal == nil:
			if from = to; suspect == 0 {
				size = min(2*size, p.len())
			}
			continue
		case isLocated && located.Row > 0:
			earlier, err := s.store(ctx, p.cut(from, from+located.Row))
			if err != nil {
				return false, err
			}
			// It may have clashed only with a record that is now left out.
			if from += located.Row; earlier {
				refused, suspect = true, 0
				continue
			}
		case !isLocated && to-from > 1:
			suspect = to
			continue
		}
		p.refusals[p.records[from]] = refusal
		from, size, suspect, refused = from+1, leastRun, 0, true
	}
	return refused, nil
}

// attempt runs all of p or, with a refusal, none.
func (s *session) attempt(ctx context.Context, p span) (refusal, err error) {
	if err := s.run(ctx, savepoint); err != nil {
		return nil, err
	}
	if refusal = s.prepared.Run(ctx, p.values); refusal != nil {
		if !s.aboutRecord(refusal) {
			return nil, refusal
		}
		if err := s.run(ctx, "rollback to "+savepoint); err != nil {
			return refusal, err
		}
	}
	return refusal, s.run(ctx, "release "+savepoint)
}
