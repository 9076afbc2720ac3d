package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/etl-run/etl/internal/program"
)

const (
	// lifelineVariable tells a child that its descriptor 3 is a pipe which ends with its parent.
	lifelineVariable = "ETL_LIFELINE"
	// rollbackTime is how long a child has between being asked to stop and being killed.
	rollbackTime = 30 * time.Second
	summaryStart = `{"runs":`
)

// Child runs this program again with args, and sends it SIGTERM when ctx ends.
// Its output is passed on in whole lines, so the writers can be shared if each Write is atomic.
func Child(ctx context.Context, args []string, stdout, stderr io.Writer) Result {
	started := time.Now()
	out, log := &lineWriter{to: stdout, holdsSummary: true}, &lineWriter{to: stderr}
	err := execute(ctx, args, out, log)
	result := Result{Outcome: Failed, Took: time.Since(started)}
	if bytes.HasPrefix(out.rest, []byte(summaryStart)) {
		result.Summary, out.rest = out.rest, nil
	}
	var exit *exec.ExitError
	switch err = errors.Join(err, out.flush(), log.flush()); {
	case err == nil:
		result.Outcome = Done
	case !errors.As(err, &exit):
		result.Err = err
	case exit.ExitCode() == 75:
		result.Outcome = TryLater
	case exit.ExitCode() == 2:
		result.Outcome = Invalid
	case exit.ExitCode() != 1:
		result.Err = fmt.Errorf("the job's process ended with %w", exit)
	}
	return result
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	self, err := program.Path()
	if err != nil {
		return err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirs.Close()
	defer ours.Close()
	command := &exec.Cmd{
		Path: self, Args: append([]string{os.Args[0]}, args...), Env: append(os.Environ(), lifelineVariable+"=1"),
		Stdout: stdout, Stderr: stderr, ExtraFiles: []*os.File{theirs},
		// Ctrl-C then reaches only the parent, which decides when its children stop.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := command.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { terminate(command.Process) })()
	return command.Wait()
}

// terminate's signals fail only for a process that has ended.
func terminate(process *os.Process) {
	_ = process.Signal(syscall.SIGTERM)
	time.AfterFunc(rollbackTime, func() { _ = process.Kill() })
}

// FollowParent makes a process that Child started stop when its parent dies. In any other it does nothing.
// It is called once SIGTERM is handled.
func FollowParent() {
	if os.Getenv(lifelineVariable) == "" {
		return
	}
	_ = os.Unsetenv(lifelineVariable)
	_ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) // Or top would call it "exe".
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
		if process, err := os.FindProcess(os.Getpid()); err == nil {
			terminate(process)
		}
	}()
}

// lineWriter passes on whole lines only.
type lineWriter struct {
	to io.Writer
	// holdsSummary keeps back a line that looks like the summary, until more follows.
	holdsSummary bool
	rest         []byte
}

func (w *lineWriter) Write(text []byte) (int, error) {
	w.rest = append(w.rest, text...)
	if bytes.IndexByte(text, '\n') < 0 {
		return len(text), nil
	}
	end := bytes.LastIndexByte(w.rest, '\n') + 1
	if last := bytes.LastIndexByte(w.rest[:end-1], '\n') + 1; w.holdsSummary && end == len(w.rest) && bytes.HasPrefix(w.rest[last:], []byte(summaryStart)) {
		end = last
	}
	_, err := w.to.Write(w.rest[:end])
	w.rest = append(w.rest[:0], w.rest[end:]...)
	return len(text), err
}

// flush ends a line that the process left open.
func (w *lineWriter) flush() (err error) {
	if len(w.rest) > 0 {
		_, err = w.to.Write(append(w.rest, '\n'))
	}
	return err
}
