package daemon

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/scheduler/folder"
)

// Monitor holds a daemon's metrics and health.
type Monitor struct {
	registry                       *prometheus.Registry
	invocations, runs, rows        *prometheus.CounterVec
	durations                      *prometheus.HistogramVec
	running, lastSuccess, nextTime *prometheus.GaugeVec
	events                         *prometheus.CounterVec
	lag                            *prometheus.GaugeVec
	invalid                        prometheus.Gauge
	stopping, unreadable           atomic.Bool
}

// NewMonitor returns a monitor for one daemon.
func NewMonitor() *Monitor {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	// Prometheus takes the label "job" for itself.
	labels := func(more ...string) []string { return append([]string{"project", "etl_job"}, more...) }
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels(label))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels())
	}
	return &Monitor{
		registry:    registry,
		invocations: counter("etl_invocations_total", "Times that a job was started, by how that ended.", "status"),
		runs:        counter("etl_runs_total", "Runs, one for each window, by status.", "status"),
		rows:        counter("etl_rows_total", "Rows moved by steps that succeeded.", "step"),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "etl_invocation_duration_seconds", Help: "How long invocations took.", Buckets: prometheus.ExponentialBuckets(0.25, 4, 9),
		}, labels()),
		running:     gauge("etl_running", "1 while the job is running."),
		lastSuccess: gauge("etl_last_success_timestamp_seconds", "When a run of the job last succeeded."),
		nextTime:    gauge("etl_next_firing_timestamp_seconds", "When the job's schedule fires next."),
		events:      counter("etl_events_total", "Events of a job that never ends, up to its last checkpoint: read, written, dropped or rejected.", "outcome"),
		lag:         gauge("etl_lag", "Events, or bytes of files, that a job that never ends had still to read at its last checkpoint."),
		invalid:     with.NewGauge(prometheus.GaugeOpts{Name: "etl_invalid_files", Help: "Job files that cannot run as they are."}),
	}
}

// Handler serves /metrics and /healthz.
func (m *Monitor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case m.stopping.Load():
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case m.unreadable.Load():
			http.Error(w, "the folder of jobs cannot be read", http.StatusServiceUnavailable)
		default:
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

// labelsOf returns e's label values. The library panics on a path that is not UTF-8.
func labelsOf(e *entry, more ...string) []string {
	return append([]string{strings.ToValidUTF8(e.job.Project, "?"), strings.ToValidUTF8(e.job.Name, "?")}, more...)
}

// expect starts a job's series at zero, without which increase() would miss its first failure.
func (m *Monitor) expect(e *entry) {
	m.running.WithLabelValues(labelsOf(e)...)
	for _, outcome := range []folder.Outcome{folder.Done, folder.TryLater, folder.Invalid, folder.Failed} {
		m.invocations.WithLabelValues(labelsOf(e, outcome.String())...)
	}
	for _, status := range []runlog.Status{runlog.Success, runlog.Failure} {
		m.runs.WithLabelValues(labelsOf(e, string(status))...)
	}
	if e.firing.IsZero() {
		m.nextTime.DeleteLabelValues(labelsOf(e)...)
	} else {
		m.nextTime.WithLabelValues(labelsOf(e)...).Set(float64(e.firing.Unix()))
	}
}

func (m *Monitor) begin(e *entry) { m.running.WithLabelValues(labelsOf(e)...).Set(1) }

func (m *Monitor) end(ended ending, now time.Time) {
	e := ended.entry
	m.running.WithLabelValues(labelsOf(e)...).Set(0)
	m.invocations.WithLabelValues(labelsOf(e, ended.result.Outcome.String())...).Inc()
	m.durations.WithLabelValues(labelsOf(e)...).Observe(ended.result.Took.Seconds())
	for _, run := range ended.runs {
		m.runs.WithLabelValues(labelsOf(e, string(run.Status))...).Inc()
		if run.Status == runlog.Success {
			m.succeeded(e, now)
		}
		for _, step := range run.Steps {
			if step.Status == runlog.Success {
				m.rows.WithLabelValues(labelsOf(e, step.ID)...).Add(float64(max(step.Rows, 0)))
			}
		}
	}
}

func (m *Monitor) succeeded(e *entry, at time.Time) {
	m.lastSuccess.WithLabelValues(labelsOf(e)...).Set(float64(at.Unix()))
}

// streamCounts are the counts that the metrics already have, by run and step.
type streamCounts map[[2]string]runlog.Stream

func (m *Monitor) streamed(e *entry, run *runlog.Run, seen streamCounts) {
	for _, step := range run.Steps {
		if step.Stream == nil {
			continue
		}
		key := [2]string{run.ID, step.ID}
		now, before := *step.Stream, seen[key]
		seen[key] = now
		for outcome, more := range map[string]int64{
			"read": now.Read - before.Read, "written": now.Written - before.Written,
			"dropped": now.Dropped - before.Dropped, "rejected": now.Rejected - before.Rejected,
		} {
			m.events.WithLabelValues(labelsOf(e, outcome)...).Add(float64(max(more, 0)))
		}
		if now.Lag >= 0 {
			m.lag.WithLabelValues(labelsOf(e)...).Set(float64(now.Lag))
		}
	}
}

// forget drops the gauges of a job that is gone. Its counters stay, so that its last failure is scraped.
func (m *Monitor) forget(e *entry) {
	for _, gauge := range []*prometheus.GaugeVec{m.running, m.lastSuccess, m.nextTime, m.lag} {
		gauge.DeleteLabelValues(labelsOf(e)...)
	}
}
