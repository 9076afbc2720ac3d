package cassandra

import (
	"fmt"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/internal/testserver/cqlfake"
)

func TestLocalConsistencyStaysInOneDataCenter(t *testing.T) {
	cluster, err := (&SinkConfig{Consistency: "local_quorum"}).cluster(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"east", "west", "east"} {
		host, err := gocql.NewTestHostInfoFromRow(map[string]any{"data_center": name, "rpc_address": "127.0.0.1"})
		if err != nil || cluster.HostFilter.Accept(host) != (name == "east") {
			t.Errorf("%s is judged wrongly: %v", name, err)
		}
	}
}

func open(t *testing.T, k *testserver.Keyspace, change func(*SinkConfig)) (event.Sink, error) {
	t.Helper()
	c, err := configOf(config.Connection{URL: secret.New(k.URL.String())})
	if err != nil {
		t.Fatal(err)
	}
	if c.Table = "Items"; change != nil {
		change(c)
	}
	s, err := c.OpenSink(t.Context(), &datasource.Env{}, nil)
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func items(t *testing.T, k *testserver.Keyspace) event.Sink {
	t.Helper()
	k.Exec(`CREATE TABLE @.items (id int PRIMARY KEY, "Note" text, total decimal)`)
	s, err := open(t, k, nil)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// write returns a letter for each row: stored, failed or to be retried. An error is R or its text.
func write(t *testing.T, s event.Sink, bodies ...string) string {
	t.Helper()
	events, letters := make([]event.Event, len(bodies)), []byte(strings.Repeat("s", len(bodies)))
	for i, body := range bodies {
		events[i].Body = []byte(body)
	}
	failures, err := s.Write(t.Context(), events)
	if event.IsRetryable(err) {
		return "R"
	} else if err != nil {
		return err.Error()
	}
	for _, f := range failures {
		if letters[f.Index] = 'f'; event.IsRetryable(f.Err) {
			letters[f.Index] = 'r'
		}
	}
	return string(letters)
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRowsArriveExact(t *testing.T) {
	k := testserver.Cassandra(t)
	equal(t, write(t, items(t, k), `{"ID":1,"Note":"it's'); --","total":12345678901234567890.10}`, `{"id":1,"Note":"kept?"}`,
		`{"id":3000000000}`, `{"id":null}`, `{"id":2,"other":1}`, `[1]`, `null`, `{"id":2,"ID":3}`, `{"id":4,"Note":7}`), "ssffffffs")
	equal(t, k.Rows("items"), `{"\"Note\"":"7","id":4,"total":null}`+"\n"+`{"\"Note\"":"kept?","id":1,"total":12345678901234567890.10}`+"\n")
}

func TestLastRowOfAKeyWins(t *testing.T) {
	k := testserver.Cassandra(t)
	var bodies []string
	for i := range 2000 {
		bodies = append(bodies, fmt.Sprintf(`{"id":%d,"total":%d}`, i%2, 1999-i))
	}
	equal(t, write(t, items(t, k), bodies...), strings.Repeat("s", 2000))
	equal(t, k.Rows("items"), `{"\"Note\"":null,"id":0,"total":1}`+"\n"+`{"\"Note\"":null,"id":1,"total":0}`+"\n")
}

func TestErrorCodes(t *testing.T) {
	k := testserver.CassandraStandIn(t)
	s := items(t, k)
	for code, want := range map[int]string{
		cqlfake.Overloaded: "srsr", cqlfake.WriteTimeout: "srsr", cqlfake.Invalid: "sfss",
		cqlfake.Unauthorized: `insert into "` + k.Name + `"."items": refused on cue`,
	} {
		k.StandIn.Refuse(func(row string) int {
			if strings.Contains(row, "cue") {
				return code
			}
			return 0
		})
		equal(t, write(t, s, `{"id":1}`, `{"id":1,"Note":"cue"}`, `{"id":2}`, `{"id":"1"}`), want)
	}
	k.Exec("DROP TABLE @.items")
	equal(t, write(t, s, `{"id":1}`), "there is no table "+k.Name+".Items; create it first")
}

func TestOutage(t *testing.T) {
	k := testserver.CassandraStandIn(t)
	s := items(t, k)
	k.StandIn.SetDown(true)
	equal(t, strings.ToLower(write(t, s, `{"id":1}`)), "r")
	late, err := open(t, k, nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, write(t, late, `{"id":1}`), "R")
	k.StandIn.SetDown(false)
	equal(t, write(t, late, `{"id":1}`), "s")
	for deadline := time.Now().Add(10 * time.Second); write(t, s, `{"id":2}`) != "s"; {
		if time.Now().After(deadline) {
			t.Fatal("the sink did not reconnect")
		}
	}
}

func TestBadSettingsStopTheFlow(t *testing.T) {
	k := testserver.CassandraStandIn(t)
	items(t, k)
	for want, change := range map[string]func(*SinkConfig){
		"the user or password is wrong": func(c *SinkConfig) { c.Password = secret.New("hunter2") },
		"authentication required":       func(c *SinkConfig) { c.User = "" },
		"there is no table":             func(c *SinkConfig) { c.Table = `items" (id) VALUES (1); --` },
		`has no column "colour"`:        func(c *SinkConfig) { c.Fields = []string{"id", "colour"} },
		"the rows lack id":              func(c *SinkConfig) { c.Fields = []string{"total"} },
		`consistency is "serial"`:       func(c *SinkConfig) { c.Consistency = "serial" },
	} {
		if _, err := open(t, k, change); err == nil || event.IsRetryable(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct{ cql, value, want string }{
		{"bigint", "9007199254740993", "9007199254740993"},
		{"decimal", "0.10", `"0.10"`},
		{"float", "0.10", `"0.10"`},
		{"float", "16777217", "would round"},
		{"double", "1e-999", "would round"},
		{"double", `"NaN"`, `"NaN"`},
		{"text", `{"a":1}`, `"{\"a\":1}"`},
		{"blob", `"\\xcafe"`, `"0xcafe"`},
		{"timestamp", "1709287200123", "1709287200123"},
		{"timestamp", `"2024-03-01T11:00:00.123"`, "1709287200123"},
		{"timestamp", `"2024-03-01T10:00:00+00:00"`, "1709287200000"},
		{"timestamp", `"2024-03-01T10:00:00.000001Z"`, "would cut"},
		{"timestamp", "9223372036854775807", "outside the years"},
		{"date", "1709287200123", `"2024-03-01"`},
		{"time", "1709287200123", `"10:00:00.123"`},
		{"frozen<map<text, frozen<list<decimal>>>>", `{"b":[1.10, null],"a":[]}`, `{"a":[],"b":["1.10",null]}`},
		{"tuple<text, date>", `[1,0]`, `["1","1970-01-01"]`},
		{"frozen<address>", `{"lat":1.10}`, `{"lat":"1.10"}`},
	} {
		got, err := parseType(c.cql).appendValue(nil, []byte(c.value), clock{zone: time.FixedZone("", 3600)})
		if err == nil && string(got) != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %s, %v; want %s", c.value, c.cql, got, err, c.want)
		}
	}
}
