package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser"
)

// A retry skips the writes that have committed. A transformer that comes before
// one, such as a delete before an append, could undo it if it ran again.

// isGuarded leaves out a transformer that fetches what later steps cannot do without.
func isGuarded(step *parser.Step) bool {
	return transforms(step) && (!feedsLaterSteps(step) || !isFetched(step))
}

// guardEffect returns errWritten if a write stands that the step's transformer could undo.
func (s *stepRun) guardEffect(ctx context.Context) error {
	if !isGuarded(s.Step) {
		return nil
	}
	if s.Source.Connector.HasEffect && Writes(s.Step) && s.SQLDialect.ReturnsDeleted(s.SQL) {
		return errors.New("the delete would commit before its rows are written, and a failed write would lose them; " +
			"copy the rows in one step and delete them in the next, or move them in one statement with target=do_nothing")
	}
	r := s.parent
	later := r.Job.Steps[slices.Index(r.Job.Steps, s.Step)+1:]
	for _, step := range later {
		stands, err := s.writeStands(ctx, step)
		switch {
		case err != nil:
			return fmt.Errorf("looking whether step %s has written already: %w", step.ID, err)
		case stands && feedsLaterSteps(s.Step):
			return fmt.Errorf("step %s has committed its write, which these statements could undo if they ran again, yet later steps need their result; "+
				"move the statements that change data to a step with target=do_nothing, and run the job again", step.ID)
		case stands:
			s.env.Log.Info("transformer skipped: it has run, and could now undo a later step's write", "writtenByStep", step.ID)
			return errWritten
		}
	}
	return nil
}

// writeStands reports whether a later step is going to be skipped for what it has written.
func (s *stepRun) writeStands(ctx context.Context, step *parser.Step) (bool, error) {
	r := s.parent
	if committed := r.history.committed[step.ID] != nil; committed || !needsReceipt(r.Job, step) {
		return committed, nil
	}
	target, err := newTarget(step, r.vars)
	if err != nil {
		return false, nil // A step in between names it, which leaves the matter to requireIntact.
	}
	sink, err := target.Open(ctx, s.env, step.Mode)
	if err != nil {
		return false, err
	}
	defer s.closeLogged(sink.Close)
	keeper, ok := sink.(datasource.ReceiptKeeper)
	if !ok {
		return false, nil
	}
	// A receipt for an overlapping window fails that step, so its rows have to stay too.
	found, err := keeper.Receipts(ctx, r.receiptKey(step))
	return slices.ContainsFunc(found, func(receipt datasource.Receipt) bool { return receipt.Step == step.ID }), err
}

// requireIntact fails a step that has a receipt, if guardEffect could not see that in time.
func (s *stepRun) requireIntact() error {
	effect := s.parent.transformed
	if effect == nil {
		return nil
	}
	s.record.Place = s.place.encode() // for etl forget
	return fmt.Errorf("an earlier attempt committed this write, and step %s has run again since, which may have undone it; "+
		"remove what is left of its rows and start over with etl forget. To prevent this, define the variables in the target's name before step %[1]s", effect.ID)
}
