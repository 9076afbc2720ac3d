package elasticsearch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

const (
	actionCreate = "create"
	actionDelete = "delete"
	actionIndex  = "index"
	actionUpdate = "update"

	maxIDBytes = 512
	// conflictRetries is how often the server repeats a bulk update that another writer has overtaken.
	conflictRetries = "3"
)

type sink struct {
	*cluster
	config SinkConfig
	// ownIDs says that each ID was made up for its event, so a document in its way is an earlier attempt's.
	ownIDs bool
	// timeSeries says that the index has refused those IDs, as it derives its own from each document.
	timeSeries bool
}

// OpenSink implements event.SinkConfig. It makes no request, so that on_retry works from the first event.
func (c *SinkConfig) OpenSink(_ context.Context, env *datasource.Env, _ []byte) (event.Sink, error) {
	if c.Method == http.MethodDelete && c.Action != actionDelete {
		return nil, fmt.Errorf("method DELETE contradicts action %s; remove method, or set action to delete", c.Action)
	}
	conn := config.HTTP{Connection: config.Connection{User: c.User, Password: c.Password}}
	if c.CAFile != "" {
		conn.CAFile = env.Resolve(c.CAFile)
	}
	hosts, err := newCluster(conn, c.Hosts...)
	if err != nil {
		return nil, err
	}
	return &sink{cluster: hosts, config: *c}, nil
}

// Batch implements event.Batching.
func (s *sink) Batch() (events, bytes int, wait time.Duration) {
	if !s.config.Bulk {
		return 0, 0, 0
	}
	return s.config.BulkEvents, s.config.BulkBytes, s.config.BulkInterval
}

// item is an event with what became of it.
type item struct {
	*event.Event
	err error
	// exists says that a create has met a document with its ID.
	exists bool
}

// Write implements event.Sink.
func (s *sink) Write(ctx context.Context, events []event.Event) ([]event.Failure, error) {
	items, valid := make([]item, len(events)), make([]*item, 0, len(events))
	for i := range events {
		if items[i] = (item{Event: &events[i], err: s.check(&events[i])}); items[i].err == nil {
			valid = append(valid, &items[i])
		}
	}
	if len(valid) > 0 {
		write := s.writeEach
		if s.config.Bulk {
			write = s.writeBulk
		}
		if err := write(ctx, valid); err != nil {
			return nil, err
		}
		s.forgiveRepeats(ctx, valid)
		keepOrder(valid)
	}
	var failures []event.Failure
	for i, it := range items {
		if it.err != nil {
			failures = append(failures, event.Failure{Index: i, Err: it.err})
		}
	}
	return failures, context.Cause(ctx)
}

// check refuses what would change the meaning of a request.
func (s *sink) check(e *event.Event) error {
	if err := checkIndex(e.Target); err != nil {
		return err
	}
	if e.Key != nil || s.config.Action == actionUpdate || s.config.Action == actionDelete {
		if err := checkID(e.Key); err != nil {
			return err
		}
	}
	if s.config.Action != actionDelete && !bytes.HasPrefix(bytes.TrimSpace(e.Body), []byte("{")) {
		return errors.New("the document is not a JSON object")
	}
	if s.config.Action == actionUpdate {
		return checkUpdate(e.Body)
	}
	return nil
}

// checkIndex leaves the rest to the server. In a path, a name with an underscore first is another API.
func checkIndex(name string) error {
	if name == "" || name[0] == '_' || !utf8.ValidString(name) {
		return fmt.Errorf("%s is no index name: it is empty, starts with _ or is not UTF-8", rows.Quote(name))
	}
	return nil
}

func checkID(id []byte) error {
	if len(id) == 0 || len(id) > maxIDBytes || !utf8.Valid(id) {
		return fmt.Errorf("the document ID %s is not 1 to %d bytes of UTF-8", rows.Quote(id), maxIDBytes)
	}
	return nil
}

// settle records that the server refused an item with this status. It returns
// the refusal if that is about the sink's settings, and so about every item.
func (s *sink) settle(it *item, status int, refusal error) error {
	switch it.err = refusal; {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("%w; check the login, its rights, and that the index is writable", refusal)
	case status == http.StatusMethodNotAllowed, status == http.StatusProxyAuthRequired:
		return refusal
	case status == http.StatusConflict && s.timeSeries:
		// It may be another row that is in the way, and such an index does not keep the JSON to compare.
		it.err = fmt.Errorf("%w; a time series holds one document for each timestamp and set of dimensions, "+
			"and has this one from another row or an earlier attempt", refusal)
	case status == http.StatusConflict && s.ownIDs:
		it.err = nil
	case status == http.StatusConflict && s.config.Action == actionCreate:
		it.exists = true
	case status == http.StatusConflict, mayPass(status):
		it.err = event.Retryable(refusal)
	}
	return nil
}

// keepOrder has every write that follows a retried one to the same document made again after it.
func keepOrder(items []*item) {
	type document struct{ index, id string }
	delayed := map[document]error{}
	for _, it := range items {
		if it.Key == nil || it.err == nil && len(delayed) == 0 {
			continue
		}
		if name := (document{it.Target, string(it.Key)}); event.IsRetryable(it.err) {
			delayed[name] = it.err
		} else if cause := delayed[name]; cause != nil {
			it.err = fmt.Errorf("an earlier write of this document has to be repeated: %w", cause)
		}
	}
}

// forgiveRepeats counts a create as done if the document that is in its way is
// the same one, as it is when an event is delivered again.
func (s *sink) forgiveRepeats(ctx context.Context, items []*item) {
	var conflicts []*item
	var body []byte
	for _, it := range items {
		if it.exists {
			conflicts, body = append(conflicts, it), append(appendAddress(append(body, ','), it.Event), '}')
		}
	}
	if conflicts == nil {
		return
	}
	var found struct {
		Docs []struct {
			Source json.RawMessage `json:"_source"`
		}
	}
	answer, err := s.do(ctx, httpclient.Request{Method: http.MethodPost, URL: "_mget", Body: fmt.Appendf(nil, `{"docs":[%s]}`, body[1:])})
	if err == nil && (json.Unmarshal(answer.Body, &found) != nil || len(found.Docs) != len(conflicts)) {
		err = strangeAnswer(answer)
	}
	for i, it := range conflicts {
		var stored, sent bytes.Buffer
		if err != nil {
			it.err = fmt.Errorf("%w; the stored document could not be compared: %w", it.err, err)
		} else if cmp.Or(json.Compact(&stored, found.Docs[i].Source), json.Compact(&sent, it.Body)) == nil && bytes.Equal(stored.Bytes(), sent.Bytes()) {
			it.err = nil
		}
	}
}

func strangeAnswer(answer *httpclient.Response) error {
	return fmt.Errorf("%s: the answer is not Elasticsearch's; check the URL: %s", answer, answer.Excerpt(answer.Body))
}
