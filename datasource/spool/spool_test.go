package spool

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/etl-run/etl/datasource/event"
)

func TestOnlyDelayedRowsAreSentAgain(t *testing.T) {
	busy := event.Retryable(errors.New("busy"))
	answers := [][]event.Failure{
		{{Index: 1, Err: busy}, {Index: 3, Err: busy}},
		{{Index: 0, Err: busy}, {Index: 1, Err: errors.New("malformed")}},
	}
	var sent []int64
	err := deliver(t.Context(), []event.Event{{Offset: 1}, {Offset: 2}, {Offset: 3}, {Offset: 4}},
		func(_ context.Context, events []event.Event) (failures []event.Failure, _ error) {
			for _, e := range events {
				sent = append(sent, e.Offset)
			}
			failures, answers = answers[0], answers[1:]
			return failures, nil
		})
	if got := fmt.Sprint(sent, err, Transient(Mark(err)), Transient(Mark(busy))); got != "[1 2 3 4 2 4] row 4: malformed false true" {
		t.Error(got)
	}
}
