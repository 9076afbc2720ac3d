package rules

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser"
)

// LevelTrace is the level at which trace logs.
const LevelTrace = slog.LevelDebug - 4

var logLevels = map[string]slog.Level{"trace": LevelTrace, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// LogLevel returns the level of the logging function with that name, in any letter case.
func LogLevel(name string) (level slog.Level, ok bool) {
	level, ok = logLevels[strings.ToLower(name)]
	return level, ok
}

var logFields = [...]string{"message", "eventId", "sourceTopic", "targetTopic"}

// logParts are the arguments of a logging function, nil where they are left out.
type logParts [len(logFields)]evaluator

// Log does what the logging function named level does, for the log of a filter. All parts but message may be nil.
func (m *Machine) Log(ctx context.Context, level string, message, eventID, sourceTopic, targetTopic *Expression) (err error) {
	slogLevel, ok := LogLevel(level)
	if !ok {
		return &Error{message.pos, fmt.Errorf("the level %q is not trace, debug, info, warn or error", level)}
	}
	var parts logParts
	for i, e := range [...]*Expression{message, eventID, sourceTopic, targetTopic} {
		if e != nil {
			parts[i] = e.evaluate
		}
	}
	defer m.end(&err)
	m.begin(ctx)
	m.log(&message.pos, slogLevel, &parts)
	return nil
}

func (m *Machine) log(at *parser.Pos, level slog.Level, parts *logParts) {
	logger := m.options.Host.Logger()
	if !logger.Enabled(m.ctx, level) {
		return
	}
	record := m.arena.Object()
	for i, evaluate := range parts {
		var v *value.Value
		if evaluate != nil {
			v = evaluate(m)
		}
		if v == nil {
			v = m.arena.String([]byte("Undefined"))
		} else if v != value.Nil {
			v = m.arena.String(bytes.ToValidUTF8(m.text(at, v), []byte("\ufffd"))) // a key may be binary
		}
		record.Set([]byte(logFields[i]), v)
	}
	logger.Log(m.ctx, level, string(m.text(at, record)))
}
