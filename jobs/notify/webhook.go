package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

const (
	postAttempts = 4
	longestPause = 30 * time.Second
	maxRunsSent  = 1000
)

// Tests shorten these.
var (
	postTimeout = 10 * time.Second
	firstPause  = time.Second
)

// webhook is a URL that takes JSON. Any part of the URL may be its secret, so no error holds one.
type webhook struct{ config.Connection }

func newWebhook(c *config.Config, block parser.Notification) (w webhook, err error) {
	if block.ConnectionName != "" {
		w.Connection, err = c.Connection(block.ConnectionName, parser.Webhook)
	} else {
		w.URL, err = c.ExpandURL(block.URL)
	}
	if err != nil {
		return w, err
	}
	if address, err := url.Parse(w.URL.Reveal()); err != nil || address.Hostname() == "" || address.Scheme != "https" && address.Scheme != "http" {
		return w, errors.New("the URL is not of the form https://host/path")
	}
	return w, nil
}

type payload struct {
	Text    string       `json:"text"`
	Job     string       `json:"job"`
	Env     string       `json:"env"`
	NotRun  int          `json:"notRun"`
	Runs    []runPayload `json:"runs"`
	Omitted int          `json:"omitted"`
}

type runPayload struct {
	ID     string        `json:"id"`
	Start  string        `json:"start,omitempty"`
	End    string        `json:"end,omitempty"`
	Status runlog.Status `json:"status"`
	Error  string        `json:"error,omitempty"`
	Steps  []stepPayload `json:"steps"`
}

type stepPayload struct {
	ID     string        `json:"id"`
	Status runlog.Status `json:"status"`
	Rows   int64         `json:"rows"`
}

// chatEscapes keep a value in an error from becoming a link or a mention such as <!channel>.
var chatEscapes = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func newPayload(s summary) payload {
	p := payload{
		Text: chatEscapes.Replace(s.text(5, 500)), Job: s.Job.Name, Env: s.Env,
		NotRun: s.NotRun, Omitted: max(len(s.matched)-maxRunsSent, 0),
	}
	for _, run := range s.listed(maxRunsSent) {
		entry := runPayload{ID: run.ID, Status: run.Status, Error: cut(run.Error, 10_000), Steps: []stepPayload{}}
		entry.Start, entry.End = s.bounds(run)
		for _, step := range run.Steps {
			entry.Steps = append(entry.Steps, stepPayload{step.ID, step.Status, step.Rows})
		}
		p.Runs = append(p.Runs, entry)
	}
	return p
}

func (w webhook) send(ctx context.Context, s summary) error {
	body, err := json.Marshal(newPayload(s))
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		pause, err := w.post(ctx, body, firstPause<<(attempt-1))
		if pause == 0 {
			return err
		} else if attempt == postAttempts {
			return fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		select {
		case <-time.After(min(pause, longestPause)):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

// post returns how long to wait before trying again, or 0 if there is no point in it.
func (w webhook) post(ctx context.Context, body []byte, backoff time.Duration) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL.Reveal(), bytes.NewReader(body))
	if err != nil {
		return 0, errors.New("the URL is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if w.User != "" {
		request.SetBasicAuth(w.User, w.Password.Reveal())
	} else if password, _ := request.URL.User.Password(); request.URL.User != nil {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	limited, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	// Unlike a client, the transport follows no redirect and does not quote the URL.
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(limited))
	if errors.Is(err, context.DeadlineExceeded) {
		return backoff, fmt.Errorf("no answer came within %v", postTimeout)
	} else if err != nil {
		return backoff, errors.New(strings.NewReplacer(request.URL.Host, "its host", request.URL.Hostname(), "its host").Replace(err.Error()))
	}
	defer response.Body.Close()

	// The body is left out, since error pages quote the path.
	code := response.StatusCode
	err = fmt.Errorf("the answer was %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return 0, nil
	case code/100 == 3:
		return 0, fmt.Errorf("%w, and redirects are not followed; give the final URL", err)
	case code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code/100 == 5:
		asked, _ := httpclient.RetryAfter(response.Header)
		return max(backoff, asked), err
	}
	return 0, fmt.Errorf("%w; check the URL", err)
}
