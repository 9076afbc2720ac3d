package jobs

import (
	"context"
	"log/slog"

	"github.com/etl-run/etl/jobs/variables"
)

// scrub returns err under a message without the values of variables that may be tokens.
func scrub(vars *variables.Set, err error) error {
	return &rewordedError{err: err, message: vars.Scrub(err.Error())}
}

// rewordedError is err under another message.
type rewordedError struct {
	err     error
	message string
}

func (e *rewordedError) Error() string { return e.message }
func (e *rewordedError) Unwrap() error { return e.err }

// scrubbingHandler scrubs the errors that a step only logs, as before a retry.
type scrubbingHandler struct {
	slog.Handler
	vars *variables.Set
}

// scrubbing takes a copy of vars, as a step may log while it defines more.
func scrubbing(log *slog.Logger, vars *variables.Set) *slog.Logger {
	return slog.New(scrubbingHandler{log.Handler(), vars.Clone()})
}

func (h scrubbingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return scrubbingHandler{h.Handler.WithAttrs(attrs), h.vars}
}

func (h scrubbingHandler) Handle(ctx context.Context, record slog.Record) error {
	scrubbed := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	for attr := range record.Attrs {
		if attr.Key == "error" {
			attr.Value = slog.StringValue(h.vars.Scrub(attr.Value.String()))
		}
		scrubbed.AddAttrs(attr)
	}
	return h.Handler.Handle(ctx, scrubbed)
}
