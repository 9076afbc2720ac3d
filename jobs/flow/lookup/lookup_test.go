package lookup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

var env = &datasource.Env{Log: slog.New(slog.DiscardHandler)}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, database flowfile.Database, users int) Database {
	db := must(Open(t.Context(), env, &database, users))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// ask returns the rows as JSON, or the class of the error and its text.
func ask(ctx context.Context, db Database, query, args string) string {
	arena := &value.Arena{}
	var bound []*value.Value
	for _, arg := range must(arena.DecodeJSON([]byte("[" + args + "]"))).All() {
		bound = append(bound, arg)
	}
	switch rows, err := db.Query(ctx, arena, query, bound); {
	case errors.Is(err, ErrUnusable):
		return "stop: " + err.Error()
	case event.IsRetryable(err):
		return "retry: " + err.Error()
	case err != nil:
		return "reject: " + err.Error()
	default:
		return string(must(rows.AppendJSON(nil)))
	}
}

type question struct{ query, args, want string }

const digits = "(select 0 as n union all select 1 union all select 2 union all select 3 union all select 4 union all select 5 union all select 6)"

var everywhere = []question{
	{"select name, '?' as mark from item where id=? /* ? */;", "9007199254740993", `[{"name":"it's","mark":"?"}]`},
	{"select id from item where name = ? -- ?", `"it's"`, `[{"id":9007199254740993}]`},
	{"select id from item where name = ?", `"' or ''='"`, `[]`},
	{"select id from item where name = ?", `null`, `[]`},
	{"select name from item where id = ?", `1.0`, `[{"name":null}]`},
	{"select id from item where price * 2 > ? order by id desc", "0.5", `[{"id":9007199254740993},{"id":1}]`},
	{"select id from item where id = ?", "", "stop: "},
	{"select id, id from item", "", "stop: "},
	{"select * from missing", "", "stop: "},
	{"delete from item", "", "stop: "},
	{"select 1; delete from item", "", "stop: "},
	{"with one as (select 1) delete from item", "", "stop: "},
	{fmt.Sprintf("select a.n from %s a, %[1]s b, %[1]s c, %[1]s d, %[1]s e", digits), "", "reject: the query returns more than 10000 rows"},
	{"select count(*) as n from item", "", `[{"n":2}]`},
}

var onMySQL = []question{
	{"select price, cast(18446744073709551615 as unsigned) as u, x'00ff' as b, cast('2024-02-29 01:02:03.5' as datetime(1)) as at from item where id = 1", "",
		`[{"price":1.50,"u":18446744073709551615,"b":"\\x00ff","at":"2024-02-29T01:02:03.5"}]`},
	{"select id from item where price + 0 = ?", "12345678901234567890.13", `[]`},
	{"select price from item where price + 0 = ?", "12345678901234567890.12", `[{"price":12345678901234567890.12}]`},
	{"select (select id from item where id > ?) as id", "0", "reject: "},
}

func TestQuery(t *testing.T) {
	for name, c := range map[string]struct {
		address       func(testing.TB) string
		session, kill string
		questions     []question
	}{
		"postgres": {testserver.Postgres, "select pg_backend_pid() as id", "select pg_terminate_backend(%d, 5000)", []question{
			{`select price, array[1,2] as a, '{"k":1.10}'::jsonb as j, '\x00ff'::bytea as b, '2024-02-29 03:00+02'::timestamptz as at from item where id = any(?)`, "[9007199254740993,null]",
				`[{"price":12345678901234567890.12,"a":[1,2],"j":{"k":1.10},"b":"\\x00ff","at":"2024-02-29T01:00:00+00:00"}]`},
			{"select ?::text[] as a, ?::jsonb ?? 'k' as has, ? as empty", `["a\",\\"],{"k":1},""`, `[{"a":["a\",\\"],"has":true,"empty":""}]`},
			{"select id from item where id = ?", `"x"`, "reject: "},
			{"select lo_create(0), id from item for update", "", "stop: "},
		}},
		"mysql":   {testserver.MySQL, "select connection_id() as id", "kill %d", onMySQL},
		"mariadb": {testserver.MariaDB, "select connection_id() as id", "kill %d", onMySQL},
		"sqlite": {address: func(t testing.TB) string { return "jdbc:sqlite:" + filepath.Join(t.TempDir(), "a b.db") }, questions: []question{
			{"select price, day, x'00ff' as b from item where id = 1", "", `[{"price":1.5,"day":"2024-02-29","b":"\\x00ff"}]`},
			{"select json(?) as j", `"{"`, "reject: "},
			{"select json(?) as j", `[1]`, `[{"j":"[1]"}]`},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := c.address(t)
			var admin *sql.DB
			if path, ok := strings.CutPrefix(address, "jdbc:sqlite:"); ok {
				admin = must(sql.Open("sqlite3", path))
			} else {
				admin = must(testserver.Open(must(url.Parse(address))))
			}
			defer admin.Close()
			must(admin.Exec("create table item (id bigint, name varchar(20), price decimal(30,2), day date)"))
			must(admin.Exec("insert into item values (1, null, 1.5, '2024-02-29'), (9007199254740993, 'it''s', 12345678901234567890.12, null)"))
			db := open(t, flowfile.Database{URL: secret.New(address)}, 1)
			check := func(q question) {
				if got := ask(t.Context(), db, q.query, q.args); !strings.HasPrefix(got, q.want) {
					t.Errorf("%s with %s:\n got %.300s\nwant %s", q.query, q.args, got, q.want)
				}
			}
			for _, q := range append(c.questions, everywhere...) {
				check(q)
			}
			var users sync.WaitGroup
			for i := range maxStatements + 10 {
				users.Go(func() { check(question{fmt.Sprintf("select %d as n", i), "", fmt.Sprintf(`[{"n":%d}]`, i)}) })
			}
			users.Wait()
			if c.kill == "" {
				return
			}
			var id int
			must(fmt.Sscanf(ask(t.Context(), db, c.session, ""), `[{"id":%d}]`, &id))
			must(admin.Exec(fmt.Sprintf(c.kill, id)))
			check(everywhere[0])

			brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			if got := ask(brief, db, "select "+map[bool]string{true: "pg_"}[name == "postgres"]+"sleep(2)", ""); !strings.Contains(got, "deadline") {
				t.Errorf("a slow query: %s", got)
			}
			check(everywhere[0])

			_, err := Open(t.Context(), env, &flowfile.Database{URL: secret.New(address), Password: secret.New("not-this-one")}, 1)
			if !errors.Is(err, ErrUnusable) || strings.Contains(err.Error(), "not-this-one") {
				t.Errorf("a wrong password: %v", err)
			}
		})
	}
}

func TestQueriesStayApartBehindPooler(t *testing.T) {
	address := testserver.PooledPostgres(t)
	var flows []Database
	for range 2 {
		flows = append(flows, open(t, flowfile.Database{URL: secret.New(address)}, 1))
	}
	for _, i := range []int{0, 1, 1, 0, 0, 1, 0} {
		if got, want := ask(t.Context(), flows[i], fmt.Sprintf("select %d + ?::int as n", i), "10"), fmt.Sprintf(`[{"n":1%d}]`, i); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	_, err := Open(t.Context(), env, &flowfile.Database{URL: secret.New(address + "?currentSchema=elsewhere")}, 1)
	if !errors.Is(err, ErrUnusable) || !strings.Contains(err.Error(), "does not pass on the setting search_path") {
		t.Errorf("a schema that the pooler ignores: %v", err)
	}
}

func TestOutage(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			_ = socket.Close()
		}
	}()
	for _, scheme := range []string{"jdbc:postgresql", "jdbc:mysql"} {
		db := open(t, flowfile.Database{URL: secret.New(fmt.Sprintf("%s://%s/shop", scheme, listener.Addr())), User: "etl"}, 2)
		if got := ask(t.Context(), db, "select 1", ""); !strings.HasPrefix(got, "retry: ") {
			t.Errorf("%s: %s", scheme, got)
		}
	}
}

func TestLookup(t *testing.T) {
	cluster := testserver.Kafka(t)
	name := cluster.Topic(1)
	for _, pair := range [][2]string{{"a", "old"}, {"a", `{"rate":1.10}`}, {"b", "plain text"}} {
		must(cluster.Client().ProduceSync(t.Context(), &kgo.Record{Topic: name, Key: []byte(pair[0]), Value: []byte(pair[1])}).First())
	}
	db := open(t, flowfile.Database{Topic: &kafka.SourceConfig{Topics: []string{name}, Properties: []kafka.Property{{Name: "bootstrap.servers", Value: secret.New(cluster.Brokers)}}}}, 1)
	for key, want := range map[string]string{"a": `{"rate":1.10}`, "b": `"plain text"`, "c": "null"} {
		if got := must(must(db.Lookup(t.Context(), &value.Arena{}, []byte(key))).AppendJSON(nil)); string(got) != want {
			t.Errorf("%s: got %s, want %s", key, got, want)
		}
	}
}
