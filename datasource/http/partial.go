package http

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/httpclient"
)

// members are those of a JSON object. Any other value has none.
type members map[string]jsontext.Value

func membersOf(object jsontext.Value) members {
	if object.Kind() != '{' {
		return nil
	}
	names, values := jsonpath.Children(object)
	all := make(members, len(names))
	for i, name := range names {
		all[name] = values[i]
	}
	return all
}

// refusePartial fails if an answer of success says that it is not the whole result.
func (s *source) refusePartial(response *httpclient.Response, documents []jsontext.Value) error {
	var sign string
	switch {
	case s.AllowPartial:
	case response.Status == http.StatusAccepted && !s.hasEffect():
		sign = "its status is 202 Accepted, so the result is not ready"
	case len(documents) == 1:
		sign = signOfPart(membersOf(documents[0]))
	}
	if sign == "" {
		return nil
	}
	return fmt.Errorf("the answer is incomplete: %s; to take what it has, set allowPartial=true", response.Excerpt([]byte(sign)))
}

// signOfPart knows the answers of GraphQL, Elasticsearch, Solr and GitHub's search.
func signOfPart(answer members) string {
	shards := membersOf(answer["_shards"])
	switch {
	case answer["data"] != nil && isArray(answer["errors"]) && plain(answer["errors"]) != "[]":
		return "it has the errors " + plain(answer["errors"])
	case shards != nil && answer["timed_out"].Kind() == 't':
		return "the search has timed out"
	case !slices.Contains([]string{"", "0"}, plain(shards["failed"])):
		return "some shards have failed: " + plain(answer["_shards"])
	case membersOf(answer["responseHeader"])["partialResults"].Kind() == 't':
		return "partialResults is true"
	case answer["incomplete_results"].Kind() == 't':
		return "incomplete_results is true"
	}
	return ""
}

var contentRange = regexp.MustCompile(`\d+-(\d+)/(\d+)$`)

// isRange reports whether the answer is a range of items that stops before the last.
func (p page) isRange() bool {
	found := contentRange.FindStringSubmatch(p.Header.Get("Content-Range"))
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
	hits := membersOf(membersOf(p.document)["hits"])
	if !isArray(hits["hits"]) {
		return 0, 0, false
	}
	_, items := jsonpath.Children(hits["hits"])
	count := membersOf(hits["total"])
	total, _ = strconv.Atoi(plain(count["value"]))
	return len(items), total, plain(count["relation"]) == "gte"
}
