package testserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// Search is the part of an OpenSearch or Elasticsearch server that one test uses.
type Search struct {
	URL string
	// Prefix starts the name of each of the test's indexes, which are deleted when it ends.
	Prefix string
	t      testing.TB
}

// OpenSearch returns a part of the server that ETL_TEST_OPENSEARCH names.
func OpenSearch(t testing.TB) *Search {
	t.Helper()
	s := &Search{URL: setting(t, "ETL_TEST_OPENSEARCH"), Prefix: "test-" + strings.ToLower(rand.Text()[:10]) + "-", t: t}
	t.Cleanup(func() {
		for index := range strings.FieldsSeq(string(s.Do(http.MethodGet, "_cat/indices/"+s.Prefix+"*?h=index", ""))) {
			s.Do(http.MethodDelete, index, "")
		}
	})
	return s
}

// Do makes a request that has to succeed, and returns the answer.
func (s *Search) Do(method, path, body string) []byte {
	s.t.Helper()
	request, err := http.NewRequestWithContext(context.WithoutCancel(s.t.Context()), method, s.URL+"/"+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if must(s.t, err); response.StatusCode/100 != 2 {
		s.t.Fatalf("%s %s: %s", method, path, answer)
	}
	return answer
}

// Documents returns all of the test's, as sorted lines "index/id source" without the Prefix.
func (s *Search) Documents() string {
	s.t.Helper()
	var found struct {
		Hits struct {
			Hits []struct {
				Index  string          `json:"_index"`
				ID     string          `json:"_id"`
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	s.Do(http.MethodPost, s.Prefix+"*/_refresh", "")
	must(s.t, json.Unmarshal(s.Do(http.MethodGet, s.Prefix+"*/_search?size=10000", ""), &found))
	var lines []string
	for _, hit := range found.Hits.Hits {
		source, err := json.Marshal(hit.Source)
		must(s.t, err)
		lines = append(lines, strings.TrimPrefix(hit.Index, s.Prefix)+"/"+hit.ID+" "+string(source)+"\n")
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
