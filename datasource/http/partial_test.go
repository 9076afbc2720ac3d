package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
)

// read returns the rows of a service, or the error.
func read(t *testing.T, service http.HandlerFunc, settings string) string {
	t.Helper()
	server := httptest.NewServer(service)
	defer server.Close()
	h := conformance.Subject{Connector: Connector}.Harness(t)
	_, all, err := h.ReadAll(t.Context(), datasource.Read{}, append(strings.Fields(settings), "url="+server.URL, "columns=id bigint")...)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(all)
}

func TestIncompleteAnswers(t *testing.T) {
	const (
		one, hits = `[{"id":1}]`, "jsonPath=$.hits.hits"
		failed    = `{"data":{"items":null},"errors":[{"message":"too slow"}]}`
	)
	for _, c := range []struct {
		status                       int
		extent, body, settings, want string
	}{
		{200, "", failed, "jsonPath=$.data.items", "too slow"},
		{200, "", failed, "jsonPath=$.data.items allowPartial=true", "[]"},
		{200, "", `{"data":` + one + `,"errors":[ ]}`, "jsonPath=$.data", "[[1]]"},
		{200, "", `{"timed_out":true,"_shards":{"failed":0},"hits":{"hits":[]}}`, hits, "timed out"},
		{200, "", `{"timed_out":false,"_shards":{"failed":2},"hits":{"hits":[]}}`, hits, "shards have failed"},
		{200, "", `{"id":1,"timed_out":true}`, "", "[[1 true]]"},
		{200, "", `{"responseHeader":{"partialResults":true},"docs":[]}`, "jsonPath=$.docs", "partialResults"},
		{200, "", `{"incomplete_results":true,"items":[]}`, "jsonPath=$.items", "incomplete_results"},
		{202, "", "", "", "not ready"},
		{202, "", one, "httpMethod=POST", "[[1]]"},

		{206, "", one, "", "further pages"},
		{200, "items 0-0/2", one, "", "further pages"},
		{206, "0-0/2", one, "paging=none", "[[1]]"},
		{206, "0-0/1", one, "", "[[1]]"},
		{200, "", `{"continuationToken":"a","items":` + one + `}`, "jsonPath=$.items", "further pages"},
		{200, "", `{"_shards":{"failed":0},"hits":{"total":{"value":1},"hits":` + one + `}}`, hits, "[[1]]"},
		{200, "", `{"hits":{"total":{"value":2},"hits":` + one + `}}`, hits, "further pages"},
		{200, "", `{"hits":{"total":{"value":1,"relation":"gte"},"hits":` + one + `}}`, hits, "further pages"},
		{200, "", `{"hits":{"total":{"value":1,"relation":"gte"},"hits":` + one + `}}`, hits + " paging=offset totalPath=$.hits.total.value", "track_total_hits"},
	} {
		got := read(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", c.extent)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}, c.settings)
		if got != c.want && (c.want[0] == '[' || !strings.Contains(got, c.want)) {
			t.Errorf("%v: got %s", c, got)
		}
	}
}

// A scroll moves on with each request, whether or not its answer arrives.
func TestRetriedScroll(t *testing.T) {
	for _, c := range []struct {
		lost, throttled int64
		want            string
	}{{lost: 2, want: "may have been skipped"}, {lost: 3, want: "may have been skipped"}, {throttled: 2, want: "[[1] [2] [3]]"}} {
		var requests, pages atomic.Int64
		got := read(t, func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == c.throttled {
				w.WriteHeader(http.StatusTooManyRequests)
			} else if page := pages.Add(1); page == c.lost {
				panic(http.ErrAbortHandler)
			} else if page <= 3 {
				fmt.Fprintf(w, `{"scroll":"s","items":[{"id":%d}]}`, page)
			} else {
				fmt.Fprint(w, `{"scroll":"s","items":[]}`)
			}
		}, "jsonPath=$.items paging=cursor nextPath=$.scroll")
		if !strings.Contains(got, c.want) {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
