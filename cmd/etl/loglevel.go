package main

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/etl-run/etl/jobs/flow/rules"
)

// logLevel is the flag --log-level. Its zero value is info.
type logLevel struct{ slog.LevelVar }

func (*logLevel) Type() string { return "level" }

func (l *logLevel) String() string { return strings.ToLower(levelName(l.Level())) }

func (l *logLevel) Set(name string) error {
	level, ok := rules.LogLevel(name)
	if !ok {
		return errors.New("use trace, debug, info, warn or error")
	}
	l.LevelVar.Set(level)
	return nil
}

func levelName(level slog.Level) string {
	if level == rules.LevelTrace {
		return "TRACE"
	}
	return level.String()
}
