// Command etl runs annotated SQL files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/stall"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/plugins/guest"
	"github.com/etl-run/etl/scheduler"
	"github.com/etl-run/etl/scheduler/folder"
)

// version is set by the Makefile.
var version = "dev"

// The exit codes.
const (
	exitDone     = 0
	exitFailed   = 1
	exitUsage    = 2
	exitTryLater = 75
)

// failure marks an error that came about while running. Any other is the user's to correct.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// exitError ends the program with its code.
type exitError struct {
	code int
	error
}

func main() {
	guest.Main()
	out := newConsole(os.Stdout, os.Stderr)
	root := &cobra.Command{
		Use:           "etl",
		Short:         "Run annotated SQL files that move and transform data",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.PersistentFlags().Var(&out.level, "log-level", "log from this level up: trace, debug, info, warn or error")
	root.PersistentPreRunE = checkFlagGroups
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(runCommand(out), planCommand(out), checkCommand(out), scheduleCommand(out), forgetCommand(out), replayCommand(out), historyCommand(out), uiCommand(out))
	root.AddCommand(singleJobCommand(out), batchJobCommand(out), encryptCommand(out), generatorCommand())
	root.AddCommand(initCommand(out), testCommand(out), versionCommand(out))
	addHelp(root)
	ctx := untilSignal()
	folder.FollowParent()
	err := stall.SetLimit(os.Getenv(stall.Variable))
	if err == nil {
		err = root.ExecuteContext(ctx)
	}
	if err != nil {
		out.printError(err)
	}
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	var exit exitError
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &exit):
		return exit.code
	case errors.Is(err, scheduler.ErrNotReady), errors.Is(err, runlog.ErrLocked):
		return exitTryLater
	case errors.As(err, &failure{}), errors.As(err, &scheduler.LogError{}):
		return exitFailed
	default:
		return exitUsage
	}
}

// stoppedBy is cancelled by the first of the signals. A second one ends the process at once,
// unless it comes with the first: timeout(1) signals both its child and its process group.
func stoppedBy(signals ...os.Signal) context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(250*time.Millisecond, restore) })
	return ctx
}

// untilSignal is cancelled by a signal to stop.
func untilSignal() context.Context {
	stops := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		stops = append(stops, syscall.SIGHUP)
	}
	ctx := stoppedBy(stops...)
	// A closed pipe or a file past ulimit -f is then an error that gets recorded, not a sudden death.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ)
	return ctx
}
