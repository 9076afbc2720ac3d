package http

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/lazy"
)

// members are those of a JSON object. Any other value has none.
type members struct {
	names  []string
	values []jsontext.Value
}

func membersOf(object jsontext.Value) (m members) {
	if object.Kind() == '{' {
		m.names, m.values = jsonpath.Children(object)
	}
	return m
}

// get returns nil for a name that is not there.
func (m members) get(name string) jsontext.Value {
	if i := slices.Index(m.names, name); i >= 0 {
		return m.values[i]
	}
	return nil
}

// refusePartial fails if an answer of success says that it is not the whole result.
func (s *source) refusePartial(page page, documents int) error {
	var sign string
	switch {
	case s.AllowPartial:
	case page.Status == http.StatusAccepted && !s.hasEffect():
		sign = "its status is 202 Accepted, so the result is not ready"
	case documents == 1:
		sign = signOfPart(page.members)
	}
	if sign == "" {
		return nil
	}
	return fmt.Errorf("the answer is incomplete: %s; to take what it has, set allowPartial=true", page.Excerpt([]byte(sign)))
}

// signOfPart knows the answers of GraphQL, Elasticsearch, Solr and GitHub's search.
func signOfPart(answer members) string {
	shards := membersOf(answer.get("_shards"))
	switch {
	case answer.get("data") != nil && isArray(answer.get("errors")) && plain(answer.get("errors")) != "[]":
		return "it has the errors " + plain(answer.get("errors"))
	case answer.get("_shards").Kind() == '{' && answer.get("timed_out").Kind() == 't':
		return "the search has timed out"
	case !slices.Contains([]string{"", "0"}, plain(shards.get("failed"))):
		return "some shards have failed: " + plain(answer.get("_shards"))
	case membersOf(answer.get("responseHeader")).get("partialResults").Kind() == 't':
		return "partialResults is true"
	case answer.get("incomplete_results").Kind() == 't':
		return "incomplete_results is true"
	}
	return ""
}

var contentRange = lazy.Regexp(`\d+-(\d+)/(\d+)$`)

// isRange reports whether the answer is a range of items that stops before the last.
func (p page) isRange() bool {
	found := contentRange().FindStringSubmatch(p.Header.Get("Content-Range"))
	if found == nil {
		return p.Status == http.StatusPartialContent
	}
	last, _ := strconv.Atoi(found[1])
	total, _ := strconv.Atoi(found[2])
	return last+1 < total
}

// hits returns how many an answer of Elasticsearch holds and how many there are.
// Unless asked otherwise, the server stops counting at 10,000.
func (p page) hits() (held, total int, stoppedCounting bool) {
	hits := membersOf(p.members.get("hits"))
	if !isArray(hits.get("hits")) {
		return 0, 0, false
	}
	_, items := jsonpath.Children(hits.get("hits"))
	count := membersOf(hits.get("total"))
	total, _ = strconv.Atoi(plain(count.get("value")))
	return len(items), total, plain(count.get("relation")) == "gte"
}
