package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/etl-run/etl/internal/testserver"
)

var searches, keyspaces sync.Map // by script

// search start sets SEARCH_URL and PREFIX, and search list prints the documents of the indexes with that prefix.
// search flaky sets SEARCH_URL to a stand-in that answers a bulk of three with 201, 503 and 400, and then takes the second alone.
func search(ts *testscript.TestScript, _ bool, args []string) {
	switch args[0] {
	case "start":
		server := testserver.OpenSearch(ts.Value(testKey{}).(testing.TB))
		searches.Store(ts, server)
		ts.Setenv("SEARCH_URL", server.URL)
		ts.Setenv("PREFIX", server.Prefix)
	case "list":
		server, _ := searches.Load(ts)
		fmt.Fprint(ts.Stdout(), server.(*testserver.Search).Documents())
	case "flaky":
		var requests atomic.Int64
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			if n := requests.Add(1); n == 1 {
				fmt.Fprint(w, `{"items":[{"index":{"status":201}},{"index":{"status":503}},{"index":{"status":400}}]}`)
			} else if n == 2 && strings.HasSuffix(string(body), "}}\n{\"n\":2}\n") {
				fmt.Fprint(w, `{"items":[{"index":{"status":201}}]}`)
			}
		}))
		ts.Defer(server.Close)
		ts.Setenv("SEARCH_URL", server.URL)
	}
}

// cassandra create STATEMENT makes a keyspace with a table, names it in the connection
// ring and in CQL_HOST, CQL_PORT, CQL_USER, CQL_PASSWORD and KEYSPACE. cassandra list TABLE prints its rows.
func cassandra(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "list" {
		k, _ := keyspaces.Load(ts)
		fmt.Fprint(ts.Stdout(), k.(*testserver.Keyspace).Rows(args[1]))
		return
	}
	k := testserver.Cassandra(ts.Value(testKey{}).(testing.TB))
	keyspaces.Store(ts, k)
	k.Exec(args[1])
	password, _ := k.URL.User.Password()
	for name, value := range map[string]string{
		"ETL_CONN_RING": k.URL.String(), "KEYSPACE": k.Name,
		"CQL_HOST": k.URL.Hostname(), "CQL_PORT": k.URL.Port(), "CQL_USER": k.URL.User.Username(), "CQL_PASSWORD": password,
	} {
		ts.Setenv(name, value)
	}
}
