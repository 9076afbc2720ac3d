package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// command is a program and its arguments.
type command []string

// shell quotes c for bash.
func (c command) shell() string {
	words := make([]string, len(c))
	for i, word := range c {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// usage is what a command cost, its children included.
type usage struct {
	wall, cpu time.Duration
	peakBytes int64
}

// run runs c in the dataset's folder and returns its standard output.
func (d *dataset) run(ctx context.Context, c command) (string, usage, error) {
	var stdout, stderr bytes.Buffer
	process := exec.CommandContext(ctx, c[0], c[1:]...)
	process.Dir, process.Env = d.dir, append(os.Environ(), d.environment()...)
	process.Stdout, process.Stderr = &stdout, &stderr
	wall, err := d.await(ctx, process)
	if err != nil {
		return "", usage{}, fmt.Errorf("%s: %w\n%s%s", c[0], err, &stdout, &stderr)
	}
	state := process.ProcessState
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return strings.TrimSpace(stdout.String()), usage{wall, state.UserTime() + state.SystemTime(), peak}, nil
}

// await runs a process, and stops it when its work is done if it is a flow without an end.
func (d *dataset) await(ctx context.Context, process *exec.Cmd) (time.Duration, error) {
	finish, start := d.stream.finish, time.Now()
	if d.stream.finish = nil; finish == nil {
		err := process.Run()
		return time.Since(start), err
	}
	if err := process.Start(); err != nil {
		return 0, err
	}
	running, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	exited := make(chan error, 1)
	go func() { exited <- process.Wait(); cancel() }()
	wall, err := finish(running, start)
	_ = process.Process.Signal(syscall.SIGTERM)
	return wall, cmp.Or(<-exited, err)
}

// result holds a case's medians. Peers that are not on PATH are absent.
type result struct {
	etl   usage
	peers map[string]usage
}

// measure runs and checks etl and each installed peer. The tools take turns and
// each round starts with the next one, so that a slow spell hits all alike.
func measure(ctx context.Context, d *dataset, c benchCase, etl string, repeats int) (result, error) {
	if c.source != "" {
		if err := d.provide(ctx, c.source); err != nil {
			return result{}, err
		}
	}
	tools := []tool{{program: etl, command: func(*dataset) command {
		if c.client != nil {
			return c.client()
		}
		return append(command{etl, cmp.Or(c.verb, "run"), cmp.Or(c.job, c.name) + ".sql"}, c.flags...)
	}}}
	for _, peer := range c.peers {
		if peer.job != "" {
			peer.command = func(*dataset) command { return command{etl, "run", peer.job + ".sql"} }
		}
		if _, err := exec.LookPath(peer.program); err == nil || peer.job != "" {
			tools = append(tools, peer)
		}
	}
	runs := map[string][]usage{}
	for round := range repeats {
		for turn := range tools {
			t := tools[(round+turn)%len(tools)]
			if err := c.output.reset(ctx, d); err != nil {
				return result{}, err
			}
			printed, cost, err := d.run(ctx, t.command(d))
			if err != nil {
				return result{}, err
			}
			d.printed = printed
			if err := c.output.check(ctx, d); err != nil {
				return result{}, fmt.Errorf("%s: %w", t.program, err)
			}
			runs[t.program] = append(runs[t.program], cost)
		}
	}
	r := result{etl: medians(runs[etl]), peers: map[string]usage{}}
	for _, peer := range tools[1:] {
		r.peers[peer.program] = medians(runs[peer.program])
	}
	return r, nil
}

func medians(runs []usage) usage {
	return usage{
		wall:      median(runs, func(u usage) time.Duration { return u.wall }),
		cpu:       median(runs, func(u usage) time.Duration { return u.cpu }),
		peakBytes: median(runs, func(u usage) int64 { return u.peakBytes }),
	}
}

func median[T ~int64](runs []usage, of func(usage) T) T {
	values := make([]T, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
