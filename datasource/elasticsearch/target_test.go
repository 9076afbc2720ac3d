package elasticsearch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/testserver"
)

// writeRows writes a row for each value, and returns the error's text.
func writeRows(t *testing.T, address string, mode datasource.WriteMode, columns string, values []conformance.Row, settings ...string) string {
	t.Helper()
	h := conformance.Subject{Connector: Connector}.Harness(t)
	var err error
	if h.Env.Settings, err = config.Load(h.Env.Dir, nil, []string{"ETL_CONN_DB=" + address}); err != nil {
		t.Fatal(err)
	}
	_, err = h.Write(t.Context(), mode, conformance.Stream(t, conformance.Schema(t, columns), time.UTC, values...), append(settings, "connectionName=db")...)
	return fmt.Sprint(err)
}

func TestNumbersOfRows(t *testing.T) {
	server := testserver.OpenSearch(t)
	index, long := "tableName="+server.Prefix+"a", []conformance.Row{{"1", "0.50"}, {"2", "12345678901234567.89"}}
	const columns = "k integer, d decimal(20,2)"
	contains(t, writeRows(t, server.URL, datasource.Upsert, columns, long, index, "primaryKeys=k"), `row 2: an update would round 12345678901234567.89 in the field "d"`)
	equal(t, server.Documents(), "")
	equal(t, writeRows(t, server.URL, datasource.Append, columns, long, index, "primaryKeys=k"), "<nil>")
	contains(t, server.Documents(), "12345678901234567.89")

	equal(t, writeRows(t, server.URL, datasource.Append, "f double", []conformance.Row{{"12"}, {"12.5"}, {conformance.Null}}, index), "<nil>")
	contains(t, string(server.Do(http.MethodPost, server.Prefix+"a/_search", `{"size":0,"aggs":{"f":{"sum":{"field":"f"}}}}`)), `"value":24.5`)
}

func TestNestedFloatsAreMappedAsFloats(t *testing.T) {
	server := testserver.OpenSearch(t)
	const columns = "l double[], s struct(f float, n integer), m map(varchar, double[])"
	equal(t, writeRows(t, server.URL, datasource.Append, columns, []conformance.Row{{"[12,null]", `{"f":-3,"n":4}`, `{"k":[5]}`}}, "tableName="+server.Prefix+"a"), "<nil>")
	contains(t, server.Documents(), `{"l":[12.0,null],"s":{"f":-3.0,"n":4},"m":{"k":[5.0]}}`)
	equal(t, fmt.Sprint(strings.Count(string(server.Do(http.MethodGet, server.Prefix+"a/_mapping", "")), `"float"`)), "3")
}

func TestTimeSeries(t *testing.T) {
	var stored sync.Map
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var items []string
		for lines := strings.Fields(string(body)); len(lines) > 1; lines = lines[2:] {
			outcome := `"status":201`
			if strings.Contains(lines[0], `"_id"`) {
				outcome = `"status":400,"error":{"type":"document_parsing_exception","reason":"failed to parse","caused_by":` +
					`{"type":"illegal_argument_exception","reason":"_id must be unset or set to [a] but was [b] because [c] is in time_series mode"}}`
			} else if _, exists := stored.LoadOrStore(lines[1], true); exists {
				outcome = `"status":409,"error":{"type":"version_conflict_engine_exception"}`
			}
			items = append(items, `{"create":{`+outcome+`}}`)
		}
		fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
	})
	write := func(values []conformance.Row, settings ...string) string {
		return writeRows(t, address, datasource.Append, "n integer", values, append(settings, "tableName=a")...)
	}
	equal(t, write([]conformance.Row{{"1"}, {"2"}}), "<nil>")
	contains(t, write([]conformance.Row{{"2"}}), "one document for each timestamp")
	contains(t, write([]conformance.Row{{"3"}, {"3"}}), "row 2: ")
	contains(t, write([]conformance.Row{{"4"}}, "primaryKeys=n"), "_id must be unset")
}

func TestLostAnswerDoublesNoRow(t *testing.T) {
	server := testserver.OpenSearch(t)
	address, _ := url.Parse(server.URL)
	proxy := httputil.NewSingleHostReverseProxy(address)
	var requests atomic.Int64
	lossy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})
	for _, want := range []string{"2", "4"} {
		equal(t, writeRows(t, lossy, datasource.Append, "n integer", []conformance.Row{{"7"}, {"7"}}, "tableName="+server.Prefix+"a"), "<nil>")
		equal(t, fmt.Sprint(strings.Count(server.Documents(), `{"n":7}`)), want)
	}
}
