package testserver

import (
	"net/url"
	"runtime"
	"strings"
	"testing"
)

func TestEachTestGetsItsOwnDatabase(t *testing.T) {
	servers := map[string]func(testing.TB) string{"postgres": Postgres, "mysql": MySQL, "mariadb": MariaDB}
	for name, server := range servers {
		t.Run(name, func(t *testing.T) {
			run := func(address, statement string) error {
				parsed, err := url.Parse(address)
				if err != nil {
					t.Fatal(err)
				}
				return execute(t.Context(), parsed, statement)
			}
			first, second := server(t), ""
			t.Run("inner", func(t *testing.T) {
				second = server(t)
				for _, address := range []string{first, second} {
					if err := run(address, "create table items (id int)"); err != nil {
						t.Fatal(err)
					}
				}
			})
			if err := run(first, "select id from items"); err != nil {
				t.Errorf("the running test lost its table: %v", err)
			}
			if err := run(second, "select 1"); err == nil {
				t.Error("the finished test's database still exists")
			}
		})
	}
}

// outcome records how a test would have ended.
type outcome struct {
	testing.TB
	ended chan string
}

func (o outcome) Skipf(string, ...any)  { o.ended <- "skipped"; runtime.Goexit() }
func (o outcome) Fatalf(string, ...any) { o.ended <- "failed"; runtime.Goexit() }

func TestMissingServer(t *testing.T) {
	for mode, want := range map[string]string{"": "skipped", "required": "failed"} {
		t.Setenv("ETL_TEST_POSTGRES", "")
		t.Setenv("ETL_TEST_SERVERS", mode)
		test := outcome{t, make(chan string)}
		go func() { test.ended <- Postgres(test) }()
		if got := <-test.ended; got != want {
			t.Errorf("ETL_TEST_SERVERS=%q: got %q, want %q", mode, got, want)
		}
	}
}

func TestBadURLKeepsItsPasswordOut(t *testing.T) {
	_, _, err := CreateDatabase(t.Context(), "postgres://etl:hunter2@localhost:port/etl")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want an error without the password", err)
	}
}
