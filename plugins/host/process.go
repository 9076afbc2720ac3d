package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/program"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins/wire"
)

// process is a running script.
type process struct {
	Script
	*service
	page     wire.Page
	rowsFile string
	// deadline is nil while nothing is asked of the script.
	deadline atomic.Pointer[time.Time]
	turn     sync.Mutex
	// ended is closed once the process and all its calls have, and err says why it failed.
	ended chan struct{}
	err   error
}

// overrun is a limit that a script has passed.
type overrun struct{ error }

func (s Script) start(ctx context.Context, env *datasource.Env, task wire.Task, input rows.Stream) (_ *process, err error) {
	task.File, task.Function, task.Args, task.MemoryMB = s.Name, s.Function, s.Args, s.MemoryMB
	task.Zone, task.Start, task.End = env.Zone.String(), env.Window.Start.UTC(), env.Window.End.UTC()
	task.Confined, task.Offline = env.Rehearsal != nil, env.Sandbox() != nil
	if task.Text, err = os.ReadFile(s.Path); err != nil {
		return nil, err
	}
	self, err := program.Path()
	if err != nil {
		return nil, err
	}
	d, err := newDescriptors(env)
	if err != nil {
		return nil, err
	}
	defer closeAll(d.theirs)
	p := &process{Script: s, rowsFile: d.rows.Name(), ended: make(chan struct{})}
	if p.page, err = wire.MapPage(d.page); err != nil {
		closeAll(d.ours)
		return nil, err
	}
	var words lastWords
	command := &exec.Cmd{
		Path: self, Args: []string{os.Args[0], wire.Command}, Dir: env.Dir,
		Stdout: d.theirPrints, Stderr: &words, ExtraFiles: []*os.File{d.theirCalls, d.theirAnswers, d.page, d.rows},
		// In a group of its own it gets no Ctrl-C, and can be killed with all that it has started.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true}, WaitDelay: time.Second,
	}
	if err := command.Start(); err != nil {
		closeAll(d.ours)
		return nil, errors.Join(fmt.Errorf("starting the process for %s: %w", s.Name, err), p.page.Close())
	}
	p.service = newService(ctx, env, s.Connect, task, input)
	p.expect(s.Timeout)
	go p.supervise(command, d, &words)
	return p, nil
}

// descriptors connect the two processes.
type descriptors struct {
	calls, answers, prints                *os.File
	theirCalls, theirAnswers, theirPrints *os.File
	page, rows                            *os.File
	ours, theirs                          []*os.File
}

func newDescriptors(env *datasource.Env) (d descriptors, err error) {
	dir, err := env.Scratch()
	if err != nil {
		return d, err
	}
	var errs [6]error
	d.calls, d.theirCalls, errs[0] = os.Pipe()
	d.theirAnswers, d.answers, errs[1] = os.Pipe()
	d.prints, d.theirPrints, errs[2] = os.Pipe()
	d.rows, errs[3] = os.CreateTemp(dir, "emitted")
	if d.page, errs[4] = os.CreateTemp(dir, "page"); errs[4] == nil {
		errs[5] = os.Remove(d.page.Name())
	}
	d.ours, d.theirs = []*os.File{d.calls, d.answers, d.prints}, []*os.File{d.theirCalls, d.theirAnswers, d.theirPrints, d.page, d.rows}
	if err = errors.Join(errs[:]...); err != nil {
		closeAll(append(d.ours, d.theirs...))
	}
	return d, err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close() // etl writes to none that matters afterwards.
	}
}

func (p *process) supervise(command *exec.Cmd, d descriptors, words *lastWords) {
	defer close(p.ended)
	defer p.page.Close()
	defer closeAll(d.ours)
	var helpers sync.WaitGroup
	helpers.Go(func() { p.relay(d.prints) })
	helpers.Go(p.watch)
	helpers.Go(func() {
		server := rpc.NewServer()
		_ = server.RegisterName("Host", p.service) // It has methods.
		server.ServeConn(struct {
			io.Reader
			io.WriteCloser
		}{d.calls, d.answers})
	})
	kill := func() { _ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) } // It may have ended.
	context.AfterFunc(p.ctx, kill)
	exit := command.Wait()
	cause := context.Cause(p.ctx)
	p.cancel(nil)
	_ = d.prints.SetReadDeadline(time.Now().Add(time.Second)) // A process that left the group may hold it open.
	helpers.Wait()
	p.release()

	switch _, limit := errors.AsType[overrun](cause); {
	case limit:
		p.err = fmt.Errorf("%s: %w", p.place(), cause)
	case p.inputErr != nil && p.parent.Err() == nil:
		p.err = p.inputErr
	case cause != nil:
		p.err = &datasource.StoppedError{Place: p.place(), Cause: cause}
	case exit != nil || p.outcome == nil:
		p.err = p.explain(words, exit)
	}
}

// finish waits for a source or target, and defines the variables that it has set.
func (p *process) finish() (*wire.Outcome, error) {
	if <-p.ended; p.err != nil {
		return nil, p.err
	}
	for name, value := range p.outcome.Variables {
		p.env.Define(name, value)
	}
	return p.outcome, nil
}

func (p *process) stop() {
	p.cancel(nil)
	<-p.ended
}

// expect gives the script so long to finish what it has been asked. With 0 it is idle.
func (p *process) expect(within time.Duration) {
	if within == 0 {
		p.deadline.Store(nil)
	} else {
		p.deadline.Store(new(time.Now().Add(within)))
	}
}

// watch stops the script when it passes a limit.
func (p *process) watch() {
	ticker := time.NewTicker(100 * time.Millisecond)
	defer ticker.Stop()
	var seen int64
	for active := time.Now(); ; {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		deadline, progress := p.deadline.Load(), int64(atomic.LoadInt32(p.page.Progress))+p.served.Load()
		if progress != seen || p.serving.Load() > 0 || deadline == nil {
			seen, active = progress, time.Now()
		}
		switch {
		case deadline != nil && time.Now().After(*deadline):
			p.cancel(overrun{fmt.Errorf("the script is still running after %s; if it needs longer, raise scriptTimeout", p.Timeout)})
		case time.Since(active) > p.Stall:
			p.cancel(overrun{fmt.Errorf("the script has neither handled a row nor called etl for %s; if that is no endless loop or deadlock, raise stallTimeout", p.Stall)})
		case fillsDisk(p.rowsFile):
			p.cancel(overrun{errors.New("the emitted rows take half of the free space in the temporary folder; if that is no endless loop, point etl.tempDir at a larger disk")})
		}
	}
}

func fillsDisk(path string) bool {
	var disk syscall.Statfs_t
	info, err := os.Stat(path)
	return err == nil && syscall.Statfs(path, &disk) == nil && disk.Blocks > 0 && uint64(info.Size()) > disk.Bavail*uint64(disk.Bsize)
}

// relay logs what the script prints. A very long line comes in pieces.
func (p *process) relay(prints io.Reader) {
	for lines := bufio.NewReaderSize(prints, 64<<10); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		p.env.Log.Info(redact(string(line)), "script", p.Name)
	}
}
