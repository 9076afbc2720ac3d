package lineage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/jobs/runlog"
)

const (
	// patience bounds each request, and the wait for the last ones when the job has ended.
	patience = 5 * time.Second
	backlog  = 10_000
)

// Reporter sends a job's runs to an OpenLineage server, in order and in the
// background. A server that fails costs the job nothing but a warning.
type Reporter struct {
	job       Job
	namespace string
	log       *slog.Logger
	events    chan *event
	stop      context.CancelFunc
	done      chan struct{}
}

// NewReporter returns nil unless OPENLINEAGE_URL is set. Only then does it call trace.
func NewReporter(getenv func(string) string, trace func() Job, log *slog.Logger) (*Reporter, error) {
	address := strings.TrimSpace(getenv("OPENLINEAGE_URL"))
	if address == "" || strings.EqualFold(getenv("OPENLINEAGE_DISABLED"), "true") {
		return nil, nil
	}
	client, err := httpclient.New(config.HTTP{Connection: config.Connection{URL: secret.New(address)}, Token: secret.New(getenv("OPENLINEAGE_API_KEY"))})
	if err != nil {
		return nil, fmt.Errorf("OPENLINEAGE_URL: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Reporter{trace(), cmp.Or(getenv("OPENLINEAGE_NAMESPACE"), "default"), log, make(chan *event, backlog), stop, make(chan struct{})}
	go r.send(ctx, client, cmp.Or(getenv("OPENLINEAGE_ENDPOINT"), "api/v1/lineage"))
	return r, nil
}

// Report queues the start or the end of a run. It waits only for a server that is thousands of events behind.
func (r *Reporter) Report(run *runlog.Run) { r.events <- newEvent(r.namespace, r.job, run) }

func (r *Reporter) send(ctx context.Context, client *httpclient.Client, endpoint string) {
	defer close(r.done)
	defer client.Close()
	var firstErr error
	lost, failedAt := 0, time.Time{}
	for e := range r.events {
		// After a failure the server gets a rest, in which events are dropped at once.
		if time.Since(failedAt) < patience {
			lost++
			continue
		}
		body, err := json.Marshal(e)
		if err == nil {
			_, err = client.Do(ctx, httpclient.Request{Method: http.MethodPost, URL: endpoint, Body: body, Repeatable: true, Timeout: patience, Retries: 1})
		}
		if err != nil {
			firstErr, failedAt = cmp.Or(firstErr, err), time.Now()
			lost++
		}
	}
	if lost > 0 {
		r.log.Warn("could not send all lineage events", "lost", lost, "error", firstErr)
	}
}

// Close sends what is queued.
func (r *Reporter) Close() {
	close(r.events)
	defer r.stop()
	defer time.AfterFunc(patience, r.stop).Stop()
	<-r.done
}
