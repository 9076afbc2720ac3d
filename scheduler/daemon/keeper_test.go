package daemon

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/scheduler/folder"
)

// flakyStream fails three times, and then runs until it is stopped.
type flakyStream struct {
	mu     sync.Mutex
	starts []time.Time
}

func (f *flakyStream) Run(ctx context.Context, _ *folder.Job, _ bool) (folder.Result, []*runlog.Run) {
	f.mu.Lock()
	f.starts = append(f.starts, time.Now())
	fails := len(f.starts) <= 3
	f.mu.Unlock()
	if fails {
		return folder.Result{Outcome: folder.Failed}, nil
	}
	<-ctx.Done()
	return folder.Result{}, nil
}

func (f *flakyStream) Latest(context.Context, *folder.Job) (*runlog.Run, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &runlog.Run{StartedAt: f.starts[len(f.starts)-1].Add(1), Steps: []*runlog.Step{{Stream: &runlog.Stream{Read: 10, Lag: 7}}}}, nil
}

func TestEndlessJobIsKeptRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stream, began := &flakyStream{}, time.Now()
		d := &Daemon{Runner: stream, Rescan: time.Second, Log: slog.New(slog.DiscardHandler), Monitor: NewMonitor()}
		d.keepers.ctx = t.Context()
		version := func(file string) *folder.Set {
			return &folder.Set{Endless: []*folder.Job{{Name: "s", Parsed: &parser.Job{}, NeverEnds: true, Files: []folder.File{{Path: file}}}}}
		}
		for _, file := range []string{"first", "first", "edited"} {
			d.keep(version(file))
			time.Sleep(10 * time.Second)
		}
		metrics := httptest.NewRecorder()
		d.Monitor.Handler().ServeHTTP(metrics, httptest.NewRequest("GET", "/metrics", nil))
		for _, want := range []string{`etl_events_total{etl_job="s",outcome="read",project=""} 50`, `etl_lag{etl_job="s",project=""} 7`} {
			if !strings.Contains(metrics.Body.String(), want) {
				t.Errorf("no %s in\n%s", want, metrics.Body)
			}
		}
		d.keep(&folder.Set{})
		d.keepers.running.Wait()
		var seconds []float64
		for _, start := range stream.starts {
			seconds = append(seconds, start.Sub(began).Seconds())
		}
		if want := []float64{0, 1, 3, 7, 20}; !slices.Equal(seconds, want) {
			t.Errorf("started at %v, want %v", seconds, want)
		}
	})
}
