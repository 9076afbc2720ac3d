package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

// bulkPath leaves all that is not read out of the answer.
const bulkPath = "_bulk?filter_path=items.*.status,items.*.error,items.*.failure_store"

// idRefused is in the answer of a time series index to a given ID. Asking for
// its mode instead would take a privilege, and a data stream that already exists.
const idRefused = "_id must be unset"

type reason struct {
	Type, Reason string
	CausedBy     *reason `json:"caused_by"`
}

func (r *reason) String() string {
	if r == nil {
		return "no reason is given"
	} else if r.CausedBy != nil {
		return r.Type + ": " + r.Reason + ": " + r.CausedBy.String()
	}
	return r.Type + ": " + r.Reason
}

type outcome struct {
	Status int
	Error  *reason
	diversion
}

// diversion is how Elasticsearch tells, in an answer of success, that a data stream has refused the document.
type diversion struct {
	FailureStore string `json:"failure_store"`
}

func (d diversion) fault(it *item) error {
	if d.FailureStore != "used" {
		return nil
	}
	return fmt.Errorf("the data stream %s put the document in its failure store; search %s::failures for the reason", rows.Quote(it.Target), it.Target)
}

// writeBulk halves a request that is refused whole, as it is for its size or for one malformed update.
func (s *sink) writeBulk(ctx context.Context, items []*item) error {
	request := httpclient.Request{Method: s.methodOrPost(), URL: bulkPath, Body: s.bulkBody(items), BodyType: "application/x-ndjson"}
	answer, err := s.do(ctx, request)
	switch status := httpclient.StatusOf(err); {
	case err == nil:
		return s.readOutcomes(answer, items)
	case event.IsRetryable(err):
		failAll(items, err)
		return nil
	case status != http.StatusRequestEntityTooLarge && status != http.StatusBadRequest:
		return s.refusal(status, err)
	case len(items) == 1:
		return s.settle(items[0], status, err)
	}
	half := len(items) / 2
	if err := s.writeBulk(ctx, items[:half]); err != nil {
		return err
	}
	for _, it := range items[:half] {
		if event.IsRetryable(it.err) {
			failAll(items[half:], it.err)
			return nil
		}
	}
	return s.writeBulk(ctx, items[half:])
}

// refusal is the error for a request that no item is to blame for.
func (s *sink) refusal(status int, err error) error {
	if advised := s.settle(&item{}, status, err); advised != nil {
		return advised
	}
	return err
}

func failAll(items []*item, err error) {
	for _, it := range items {
		it.err = err
	}
}

func (s *sink) bulkBody(items []*item) []byte {
	size := 0
	for _, it := range items {
		size += len(it.Target) + len(it.Key) + len(it.Body) + 64
	}
	body := make([]byte, 0, size)
	for _, it := range items {
		body = appendAddress(append(append(append(body, `{"`...), s.config.Action...), `":`...), it.Event)
		if s.config.Action == actionUpdate {
			body = append(body, `,"retry_on_conflict":`+conflictRetries...)
		}
		if body = append(body, "}}\n"...); s.config.Action != actionDelete {
			body = append(appendLine(body, it.Body), '\n')
		}
	}
	return body
}

// appendAddress opens an object with the event's index and ID.
func appendAddress(dst []byte, e *event.Event) []byte {
	dst = rows.AppendJSONString(append(dst, `{"_index":`...), []byte(e.Target))
	if e.Key != nil {
		dst = rows.AppendJSONString(append(dst, `,"_id":`...), e.Key)
	}
	return dst
}

func appendLine(dst, document []byte) []byte {
	if bytes.IndexByte(document, '\n') < 0 {
		return append(dst, document...)
	}
	if line := bytes.NewBuffer(dst); json.Compact(line, document) == nil {
		return line.Bytes()
	}
	// It stays malformed, for the server to refuse, but cannot start another action.
	return append(dst, bytes.ReplaceAll(document, []byte{'\n'}, []byte{0})...)
}

func (s *sink) readOutcomes(answer *httpclient.Response, items []*item) error {
	var bulk struct {
		Items []struct{ Create, Delete, Index, Update outcome }
	}
	if json.Unmarshal(answer.Body, &bulk) != nil || len(bulk.Items) != len(items) {
		return strangeAnswer(answer)
	}
	for i, each := range bulk.Items {
		var o outcome
		for _, candidate := range [...]outcome{each.Create, each.Delete, each.Index, each.Update} {
			if candidate.Status != 0 {
				o = candidate
			}
		}
		// A document that is already gone is a 404 without an error.
		if o.Error == nil && (o.Status/100 == 2 || o.Status == http.StatusNotFound && s.config.Action == actionDelete) {
			items[i].err = o.fault(items[i])
			continue
		}
		refusal := fmt.Errorf("index %s answered %d: %.600s", rows.Quote(items[i].Target), o.Status, o.Error.String())
		if s.ownIDs && items[i].Key != nil && strings.Contains(o.Error.String(), idRefused) {
			s.timeSeries, items[i].err = true, event.Retryable(refusal)
		} else if err := s.settle(items[i], o.Status, refusal); err != nil {
			return err
		}
	}
	return nil
}
