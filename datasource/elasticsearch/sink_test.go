package elasticsearch

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

type doc struct{ index, id, body string }

// write returns a letter for each document: stored, failed or to be retried. An error is its text.
func write(t *testing.T, c SinkConfig, prefix string, docs ...doc) string {
	t.Helper()
	s, err := c.OpenSink(t.Context(), &datasource.Env{}, nil)
	if err != nil {
		return err.Error()
	}
	defer s.Close()
	events, letters := make([]event.Event, len(docs)), []byte(strings.Repeat("s", len(docs)))
	for i, d := range docs {
		if events[i] = (event.Event{Target: prefix + d.index, Body: []byte(d.body)}); d.id != "" {
			events[i].Key = []byte(d.id)
		}
	}
	failures, err := s.Write(t.Context(), events)
	if err != nil {
		return err.Error()
	}
	for _, f := range failures {
		t.Log(f.Index, f.Err)
		if letters[f.Index] = 'f'; event.IsRetryable(f.Err) {
			letters[f.Index] = 'r'
		}
	}
	return string(letters)
}

func at(action string, bulk bool, hosts ...string) SinkConfig {
	return SinkConfig{Action: action, Bulk: bulk, Hosts: []secret.Value{secret.New(strings.Join(hosts, ","))}}
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func contains(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestActions(t *testing.T) {
	for _, bulk := range []bool{false, true} {
		t.Run(fmt.Sprint("bulk=", bulk), func(t *testing.T) {
			t.Parallel()
			server := testserver.OpenSearch(t)
			do := func(action, want string, docs ...doc) {
				t.Helper()
				c := at(action, bulk, server.URL)
				c.Method = http.MethodPut
				equal(t, write(t, c, server.Prefix, docs...), want)
			}
			add := "{\n\"script\": {\"source\": \"ctx._source.n += params.n\", \"params\": {\"n\":2}},\n\"upsert\": {\"n\":1}}\n"
			do("update", "sssff", doc{"a", "k", add}, doc{"b", "k", add}, doc{"a", "k", add}, doc{"a", "none", `{"doc":{}}`}, doc{"a", "k", `{"n":0}`})
			odd := "a/b?c#d e+f%2F\"\n é"
			do("index", "ssssfffff", doc{"a", odd, `{"n":0}`}, doc{"a", odd, `{"n":9007199254740993}`}, doc{"a", "..", `{}`}, doc{"a", "gone", `{}`},
				doc{"a", "x", `{"n":"text"}`}, doc{"a/_doc", "x", `{}`}, doc{"a", strings.Repeat("x", 513), `{}`}, doc{"a", "x", ``},
				doc{"a", "x", "{\n{\"delete\":{\"_index\":\"" + server.Prefix + "b\",\"_id\":\"k\"}}"})
			do("create", "ssf", doc{"a", "c", `{"n":5}`}, doc{"a", "c", `{"n": 5}`}, doc{"a", "c", `{"n":6}`})
			do("delete", "sssff", doc{"a", "gone", ""}, doc{"a", "gone", ""}, doc{"a", strings.Repeat("x", 512), ""}, doc{"typo", "k", ""}, doc{"a", "", ""})
			equal(t, server.Documents(), "a/.. {}\na/"+odd+` {"n":9007199254740993}`+"\n"+`a/c {"n":5}`+"\n"+`a/k {"n":3}`+"\n"+`b/k {"n":1}`+"\n")
			do("create", "ss", doc{"b", "", `{"n":7}`}, doc{"b", "", `{"n":7}`})
			equal(t, fmt.Sprint(strings.Count(server.Documents(), `{"n":7}`)), "2")
		})
	}
}

// forcing answers each document with the status that is its field s, and a request of over limit bytes with 413.
func forcing(limit int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var items []string
		status := http.StatusOK
		for line := range strings.Lines(string(body)) {
			if _, err := fmt.Sscanf(line, `{"s":%d}`, &status); err == nil {
				items = append(items, fmt.Sprintf(`{"index":{"status":%d}}`, status))
			}
		}
		if len(body) > limit {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if r.URL.Path != "/_bulk" {
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `{"result":"created","items":[%s]}`, strings.Join(items, ","))
	}
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func answered(id string, status int) doc { return doc{"a", id, fmt.Sprintf(`{"s":%d}`, status)} }

func TestStatuses(t *testing.T) {
	url := serve(t, forcing(1000))
	bulk := at("index", true, url)
	equal(t, write(t, bulk, "", answered("1", 201), answered("2", 503), answered("3", 400)), "srf")
	equal(t, write(t, bulk, "", answered("1", 200), answered("1", 429), answered("2", 200), doc{"b", "1", `{"s":200}`}, answered("1", 200), answered("1", 404)), "srssrr")
	for _, c := range []SinkConfig{bulk, at("index", false, url)} {
		for status, want := range map[int]string{201: "ss", 400: "fs", 409: "rr", 429: "rr", 500: "rr", 501: "fs", 505: "rr"} {
			equal(t, write(t, c, "", answered("k", status), answered("k", 200)), want)
		}
		contains(t, write(t, c, "", answered("k", 401)), "check the login")
		contains(t, write(t, c, "", answered("k", 403)), "check the login")
		equal(t, write(t, c, "", doc{"_scripts", "k", "{}"}), "f")
	}
}

func TestLargeBulkIsSplit(t *testing.T) {
	c := at("index", true, serve(t, forcing(100)))
	large := doc{"a", "3", `{"s":200}` + strings.Repeat(" ", 100)}
	equal(t, write(t, c, "", answered("1", 200), answered("2", 200), large, answered("4", 400), answered("5", 200)), "ssffs")
	equal(t, write(t, c, "", answered("1", 503), answered("2", 200), answered("3", 200), answered("1", 200)), "rsrr")
}

func TestHosts(t *testing.T) {
	cut := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	busy := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	page := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<h1>Welcome</h1>") })
	for _, bulk := range []bool{false, true} {
		equal(t, write(t, at("index", bulk, cut, busy), "", answered("k", 200)), "r")
		equal(t, write(t, at("index", bulk, cut, busy, serve(t, forcing(100))), "", answered("k", 200)), "s")
		contains(t, write(t, at("index", bulk, page), "", answered("k", 200)), "the answer is not Elasticsearch's")
	}
	contains(t, write(t, SinkConfig{Action: "index", Method: "DELETE"}, ""), "contradicts")
}

func TestLoginAndAuthority(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "ann:right" {
			http.Error(w, password, http.StatusUnauthorized)
			return
		}
		forcing(100)(w, r)
	}))
	defer server.Close()
	c := at("index", true, strings.Replace(server.URL, "://", "://ann:hunter2@", 1))
	contains(t, write(t, c, "", answered("k", 200)), "certificate")
	c.CAFile = keys.Path(filepath.Join(t.TempDir(), "ca.pem"))
	if err := os.WriteFile(string(c.CAFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	contains(t, write(t, c, "", answered("k", 200)), "check the login")
	c.User, c.Password = "ann", secret.New("right")
	equal(t, write(t, c, "", answered("k", 200)), "s")
}

func TestFailureStoreIsAFailure(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/_bulk" && !strings.Contains(r.URL.RawQuery, "failure_store") {
			t.Error("filter_path hides the failure store")
		}
		fmt.Fprint(w, `{"result":"created","failure_store":"used","items":[{"create":{"status":201,"failure_store":"used"}}]}`)
	})
	for _, bulk := range []bool{false, true} {
		equal(t, write(t, at("create", bulk, url), "", doc{"logs", "", "{}"}), "f")
	}
}

func TestUpdateRefusesWhatItWouldRound(t *testing.T) {
	for value, exact := range map[string]bool{
		"0.30000000000000004": true, "-4.500000000000000000": true, "1.2345678901234568E16": true, "0.0000000000000000": true,
		"9007199254740993": true, `"12345678901234567.89"`: true,
		"12345678901234567.89": false, "[1,-0.1000000000000000001]": false, "9007199254740993.0": false, "1.0000000000000000e999": false,
	} {
		if err := checkUpdate([]byte(`{"doc":{"n":` + value + `}}`)); exact != (err == nil) {
			t.Errorf("%s: %v", value, err)
		}
	}
}
