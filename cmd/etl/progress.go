package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/table"
)

// How often progress is shown: as a line that is redrawn on a terminal, and as a log line elsewhere.
const (
	redrawEvery = 200 * time.Millisecond
	logEvery    = 30 * time.Second
)

const barWidth = 20

// progress shows how far an invocation's windows and their running steps are.
type progress struct {
	console *console

	mu          sync.Mutex
	started     time.Time
	done, total int
	steps       []*runningStep
}

type runningStep struct {
	label   string
	meter   *rows.Meter
	started time.Time
}

// show reports on total windows until stop is called.
func (p *progress) show(total int) (stop func()) {
	p.started, p.done, p.total = time.Now(), 0, total
	every := logEvery
	if p.console.terminal {
		every = redrawEvery
	}
	stopped := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-stopped:
				p.console.draw("")
				return
			case <-ticks:
				if p.console.terminal {
					p.console.draw(p.line())
				} else {
					p.console.log.Info("still running", "progress", p.line())
				}
			}
		}
	})
	return func() {
		close(stopped)
		showing.Wait()
	}
}

func (p *progress) finishWindow() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done++
}

// watch includes a step until stop is called.
func (p *progress) watch(label string, meter *rows.Meter) (stop func()) {
	step := &runningStep{label: table.Printable(label), meter: meter, started: time.Now()}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps = append(p.steps, step)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.steps = slices.DeleteFunc(p.steps, func(other *runningStep) bool { return other == step })
	}
}

func (p *progress) line() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var parts []string
	if p.total > 1 {
		filled := barWidth * p.done / p.total
		bar := fmt.Sprintf("[%s%s] %d/%d windows", strings.Repeat("#", filled), strings.Repeat("-", barWidth-filled), p.done, p.total)
		if p.done > 0 {
			left := time.Since(p.started) / time.Duration(p.done) * time.Duration(p.total-p.done)
			bar += fmt.Sprintf(", %s left", left.Round(time.Second))
		}
		parts = append(parts, bar)
	}
	for _, step := range p.steps {
		count, seconds := step.meter.Count(), time.Since(step.started).Seconds()
		parts = append(parts, fmt.Sprintf("%s: %s rows, %s rows/s, %.1fs", step.label, grouped(count), grouped(int64(float64(count)/max(seconds, 0.001))), seconds))
		if note := step.meter.Note(); note != "" {
			parts[len(parts)-1] += ", " + note
		}
	}
	return strings.Join(parts, " | ")
}

func grouped(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
