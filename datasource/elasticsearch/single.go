package elasticsearch

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/httpclient"
)

// lanes is the number of single writes under way. Those of one ID share a lane.
const lanes = 8

func (s *sink) writeEach(ctx context.Context, items []*item) error {
	var queues [lanes][]*item
	for i, it := range items {
		if it.Key != nil {
			i = int(crc32.ChecksumIEEE(it.Key) % lanes)
		}
		queues[i%lanes] = append(queues[i%lanes], it)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, queue := range queues {
		group.Go(func() error {
			for i, it := range queue {
				if err := s.writeOne(ctx, it); err != nil {
					return err
				}
				if event.IsRetryable(it.err) {
					failAll(queue[i:], it.err)
					break
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (s *sink) writeOne(ctx context.Context, it *item) error {
	answer, err := s.do(ctx, s.request(it.Event))
	refusal, refused := errors.AsType[*httpclient.StatusError](err)
	switch {
	case err == nil:
		return readResult(answer, it)
	case event.IsRetryable(err):
		it.err = err
		return nil
	case !refused:
		return err
	case refusal.Status == http.StatusNotFound && strings.HasSuffix(refusal.Excerpt, `:"not_found"}`):
		return nil // The document to delete is already gone.
	}
	return s.settle(it, refusal.Status, err)
}

func readResult(answer *httpclient.Response, it *item) error {
	var stored struct {
		Result string
		diversion
	}
	if json.Unmarshal(answer.Body, &stored) != nil || stored.Result == "" {
		return strangeAnswer(answer)
	}
	it.err = stored.fault(it)
	return nil
}

func (s *sink) request(e *event.Event) httpclient.Request {
	index, id := escape(e.Target), escape(string(e.Key))
	switch action := s.config.Action; {
	case action == actionDelete:
		return httpclient.Request{Method: http.MethodDelete, URL: index + "/_doc/" + id + "?filter_path=result,error"}
	case action == actionUpdate:
		return httpclient.Request{Method: http.MethodPost, URL: index + "/_update/" + id, Body: e.Body}
	case id == "":
		return httpclient.Request{Method: http.MethodPost, URL: index + "/_doc", Body: e.Body}
	case action == actionCreate:
		return httpclient.Request{Method: s.methodOrPost(), URL: index + "/_create/" + id, Body: e.Body}
	}
	return httpclient.Request{Method: s.methodOrPost(), URL: index + "/_doc/" + id, Body: e.Body}
}

// methodOrPost is for the endpoints that take both PUT and POST.
func (s *sink) methodOrPost() string {
	if s.config.Method == http.MethodPut {
		return http.MethodPut
	}
	return http.MethodPost
}

// escape makes text one segment of a path. Some servers read a plus as a space, and dots alone would climb.
func escape(text string) string {
	if strings.Trim(text, ".") == "" {
		return strings.Repeat("%2E", len(text))
	}
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}
