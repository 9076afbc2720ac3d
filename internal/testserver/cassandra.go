package testserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/etl-run/etl/internal/testserver/cqlfake"
)

// Keyspace is an empty Cassandra keyspace, dropped when the test ends.
type Keyspace struct {
	// URL has the login, one host and port, and the Name.
	URL  *url.URL
	Name string
	// StandIn is nil on a real server.
	StandIn *cqlfake.Server
	session *gocql.Session
	t       testing.TB
}

// Cassandra returns a keyspace on the server that ETL_TEST_CASSANDRA names, as
// cassandra://USER:PASSWORD@HOST:PORT, and without that on a stand-in.
func Cassandra(t testing.TB) *Keyspace {
	t.Helper()
	if address := os.Getenv("ETL_TEST_CASSANDRA"); address != "" {
		return newKeyspace(t, address, nil)
	}
	return CassandraStandIn(t)
}

// CassandraStandIn is Cassandra for a test that forces errors.
func CassandraStandIn(t testing.TB) *Keyspace {
	t.Helper()
	server, err := cqlfake.Start("etl", "open-sesame")
	must(t, err)
	t.Cleanup(server.Close)
	return newKeyspace(t, "cassandra://etl:open-sesame@"+server.Address(), server)
}

func newKeyspace(t testing.TB, server string, standIn *cqlfake.Server) *Keyspace {
	t.Helper()
	address, err := url.Parse(server)
	if err != nil {
		t.Fatal("ETL_TEST_CASSANDRA is not a URL")
	}
	k := &Keyspace{URL: address, Name: "test_" + strings.ToLower(rand.Text()[:12]), StandIn: standIn, t: t}
	address.Path = "/" + k.Name
	cluster := gocql.NewCluster(address.Host)
	password, _ := address.User.Password()
	cluster.Authenticator = gocql.PasswordAuthenticator{Username: address.User.Username(), Password: password}
	cluster.ProtoVersion, cluster.Metadata.CacheMode = 4, gocql.Disabled
	k.session, err = cluster.CreateSession()
	must(t, err)
	t.Cleanup(k.session.Close)
	if standIn == nil {
		k.Exec("CREATE KEYSPACE @ WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		t.Cleanup(func() { k.Exec("DROP KEYSPACE @") })
	}
	return k
}

// Exec runs a statement in which @ stands for the keyspace.
func (k *Keyspace) Exec(statement string) {
	k.t.Helper()
	must(k.t, k.session.Query(strings.ReplaceAll(statement, "@", k.Name)).ExecContext(context.WithoutCancel(k.t.Context())))
}

// Rows returns a table as sorted lines of JSON, with sorted keys.
func (k *Keyspace) Rows(table string) string {
	k.t.Helper()
	var lines []string
	found := k.session.Query("SELECT JSON * FROM " + k.Name + "." + table).IterContext(k.t.Context())
	for text := ""; found.Scan(&text); {
		var row map[string]json.RawMessage
		must(k.t, json.Unmarshal([]byte(text), &row))
		line, err := json.Marshal(row)
		must(k.t, err)
		lines = append(lines, string(line)+"\n")
	}
	must(k.t, found.Close())
	slices.Sort(lines)
	return strings.Join(lines, "")
}
