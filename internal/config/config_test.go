package config_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/internal/config"
)

func project(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// check compares a result with want, or an error with what follows "error: ".
func check(t *testing.T, got string, err error, want string) {
	t.Helper()
	part, wantError := strings.CutPrefix(want, "error: ")
	switch {
	case err != nil && strings.Contains(err.Error(), "CANARY"):
		t.Errorf("the error shows a value: %v", err)
	case wantError && (err == nil || !strings.Contains(err.Error(), part)):
		t.Errorf("got %q, %v; want an error with %q", got, err, part)
	case !wantError && (err != nil || got != want):
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestProjectDir(t *testing.T) {
	dir := project(t, map[string]string{
		"a/application.properties": "", "a/jobs/daily/x.sql": "", "a/b/application.properties": "", "a/b/y.sql": "", "c/z.sql": "",
	})
	t.Chdir(dir)
	for job, want := range map[string]string{"a/jobs/daily/x.sql": "a", "a/b/y.sql": "a/b", "a/b": "a/b", "c/z.sql": "c"} {
		got, err := config.ProjectDir(job)
		check(t, got, err, filepath.Join(dir, want))
	}
}

func TestFile(t *testing.T) {
	for _, test := range []struct{ name, file, want string }{
		{"plain", "a.b=c=d#e\n", "c=d#e"},
		{"byte order mark and CRLF", "\ufeffa.b=é\r\nx=y\r\n", "é"},
		{"two files joined", "x=y\n\ufeffa.b=c", "c"},
		{"UTF-16", "\xff\xfea\x00.\x00b\x00=\x00c\x00", "c"},
		{"spaces", "  a.b = c d \t\u00a0\n", "c d"},
		{"escaped final space", `a.b=c\ `, "c "},
		{"colon and key case", "A.B: c", "c"},
		{"continued", "a.b=c\\\r\n   d\r\n", "cd"},
		{"comment that ends in a backslash", "# C:\\\na.b=c", "c"},
		{"escapes", `a.b=C\:\\temp \#\u00e9`, `C:\temp #é`},
		{"escaped quotes", `a.b=\"c\"`, `"c"`},
		{"repeated alike", "a.b=c\na.b=c", "c"},
		{"faults in unused keys", "x=\\t\ny='1'\nz=${env:NONE}\nv=${vault:a#b}\n# caf\xe9\na.b=c", "c"},
		{"SharpETL keys", "etl.workflow.path=tasks\netl.default.jobId.column=j\netl.postgres.url=u\na.b=c", "c"},
		{"environment", "a.b=<${env:X}|${env:EMPTY}>", "<${env:Y}|>"},
		{"bare variable", "a.b=$X", "${env:Y}"},
		{"dollar inside", "a.b=pa$$word$X", "pa$$word$X"},
		{"file", "a.b=${file:secrets/pw}", " p w"},

		{"repeated", "a.b=CANARY\n\nA.b=CANARY2\na.b=CANARY2", "error: application.properties:3: A.b: the key already has another value at "},
		{"Windows path", "\na.b=C:\\temp\\CANARY", "error: application.properties:2: a.b: the value has a lone backslash"},
		{"Windows user path", `a.b=C:\users\CANARY`, "error: lone backslash"},
		{"final backslash", "a.b=CANARY\\\nc.d=e", "error: application.properties:1: the line ends in a backslash"},
		{"quotes", `a.b="CANARY"`, "error: is in quotes"},
		{"comment after", "a.b=CANARY # live", "error: a comment cannot follow"},
		{"Latin-1", "a.b=CANARY\xe9", "error: not UTF-8"},
		{"stray line", "a.b=\nCANARY\n", "error: application.properties:2: the line is not of the form"},
		{"stray URL", "postgres://u:CANARY@h", "error: not of the form"},
		{"unset", "a.b=CANARY${env:NONE}", "error: a.b: the environment variable NONE is not set"},
		{"default", "a.b=${env:NONE:-CANARY}", "error: cannot have a default"},
		{"unset bare variable", "a.b=$CANARY", "error: names an environment variable"},
		{"missing file", "a.b=${file:none}", "error: none: no such file"},
		{"other reference", "a.b=${CANARY}", "error: neither ${env:NAME}"},
		{"vault", "a.b=CANARY${vault:kv/a#k}", "error: set VAULT_ADDR"},
		{"encrypted", "a.b=ENC(CANARY)", "error: needs the key file"},
		{"no prefix", "memoryLimit=CANARY", `error: did you mean "etl.memoryLimit"?`},
		{"variable as key", "ETL_CONN_SHOP=CANARY", "error: set it in the environment"},
		{"misspelt", "etl.memory_limt=CANARY", `error: did you mean "etl.memoryLimit"?`},
	} {
		t.Run(test.name, func(t *testing.T) {
			dir := project(t, map[string]string{config.FileName: test.file, "secrets/pw": " p w\r\n"})
			c, err := config.Load(dir, nil, []string{"X=${env:Y}", "EMPTY="})
			if err != nil {
				check(t, "", err, test.want)
				return
			}
			value, _, err := c.Get("a.b")
			check(t, value.Reveal(), err, test.want)
		})
	}
}

func TestLayers(t *testing.T) {
	dir := project(t, map[string]string{config.FileName: "etl.memoryLimit=1GB\netl.threads=1\netl.tempDir=CANARY"})
	c, err := config.Load(dir, []string{"etl.threads=9", "ETL.threads=3"}, []string{"ETL_THREADS=2", "ETL_MEMORY_LIMIT=2GB", "ETL_HOME=state"})
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"etl.tempDir": "CANARY", "etl.memoryLimit": "2GB", "etl.threads": "3", "none": ""} {
		value, ok, err := c.Get(key)
		check(t, value.Reveal(), err, want)
		if ok != (want != "") {
			t.Errorf("%s: ok is %v", key, ok)
		}
	}
	check(t, c.StateDir(), nil, filepath.Join(dir, "state"))
	if printed := fmt.Sprintf("%+v %#v", c, c); strings.Contains(printed, "CANARY") {
		t.Errorf("a printed Config shows a value: %s", printed)
	}
	for _, override := range []string{"CANARY", "postgres://u:CANARY@h?a=b"} {
		_, err = config.Load(dir, []string{override}, nil)
		check(t, "", err, "error: --set number 1")
	}
}

func TestConnection(t *testing.T) {
	const file = "my-shop.postgres.url=pg://file\nmy-shop.postgres.username=ann\nmy-shop.postgres.password=pw\nmy-shop.postgres.driver=org.postgresql.Driver\n"
	for _, test := range []struct{ name, file, env, set, want string }{
		{"file", file, "", "", "pg://file ann pw"},
		{"environment alone", "", "ETL_CONN_MY_SHOP=postgres://env\n", "", "postgres://env  "},
		{"environment without a login", file, "ETL_CONN_MY_SHOP=pg://env", "", "pg://env ann pw"},
		{"environment with a login", file, "ETL_CONN_MY_SHOP=pg://bob@env", "", "pg://bob@env  "},
		{"environment with a JDBC login", file, "ETL_CONN_MY_SHOP=jdbc:postgresql://env?user=bob", "", "jdbc:postgresql://env?user=bob  "},
		{"flag beats environment", file, "ETL_CONN_MY_SHOP=pg://env", "my-shop.postgres.url=pg://set", "pg://set ann pw"},
		{"flag sets the user", file, "ETL_CONN_MY_SHOP=pg://bob@env", "my-shop.postgres.user=cy", "pg://bob@env cy "},
		{"empty variable", file, "ETL_CONN_MY_SHOP=", "", "error: ETL_CONN_MY_SHOP: my-shop.postgres.url: the URL is empty"},
		{"two users", file + "my-shop.postgres.user=CANARY", "", "", "error: has another value"},
		{"misspelt key", file + "my-shop.postgres.pasword=CANARY", "", "", `error: did you mean "password"?`},
		{"missing", "", "", "", "error: set ETL_CONN_MY_SHOP to its URL, or add my-shop.postgres.url to "},
		{"near name", "my-shops.postgres.url=CANARY", "", "", `error: did you mean "my-shops"?`},
		{"near variable", "", "ETL_CONN_MY_SHOPS=CANARY", "", `error: did you mean "my_shops"?`},
		{"other system", "my-shop.mysql.url=CANARY", "", "", "error: application.properties:1 defines it for mysql"},
		{"other system's URL", "", "ETL_CONN_MY_SHOP=jdbc:mariadb://CANARY", "", "error: the URL is for mysql"},
	} {
		t.Run(test.name, func(t *testing.T) {
			c, err := config.Load(project(t, map[string]string{config.FileName: test.file}), strings.Fields(test.set), []string{test.env})
			if err != nil {
				t.Fatal(err)
			}
			got, err := c.Connection("my-shop", "postgres")
			check(t, got.URL.Reveal()+" "+got.User+" "+got.Password.Reveal(), err, test.want)
		})
	}
}

func TestPasswordInURLStaysAPassword(t *testing.T) {
	const password = "p@ss/w:o+r d?#&x=%41é"
	dir := project(t, map[string]string{"a/pw": password + "\n"})
	environ := []string{"PW=" + password, "LOGIN=ann:" + password, "HOST=db:5432", "BASE=postgres://db:5432"}
	for _, written := range []string{
		"postgres://ann:${env:PW}@${env:HOST}/shop",
		"postgres://ann:${file:a/pw}@db:5432/shop",
		"postgres://${env:LOGIN}@db:5432/shop",
		"postgres://db:5432/shop?user=ann&password=${env:PW}",
		"${env:BASE}/shop?password=${env:PW}&user=ann",
	} {
		c, err := config.Load(dir, []string{"shop.postgres.url=" + written}, environ)
		if err != nil {
			t.Fatal(err)
		}
		connection, err := c.Connection("shop", "postgres")
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := url.Parse(connection.URL.Reveal())
		if err != nil {
			t.Fatal(err)
		}
		got, _ := parsed.User.Password()
		check(t, parsed.Host+parsed.Path+" "+got+parsed.Query().Get("password"), nil, "db:5432/shop "+password)
	}
}

func TestRunLogURL(t *testing.T) {
	dir := project(t, map[string]string{config.FileName: "etl.runlog.url=${env:LOG}"})
	for environ, want := range map[string]string{
		"LOG=mysql://a/b":                "mysql://a/b",
		"ETL_RUNLOG_URL= postgres://c/d": "postgres://c/d",
		"ETL_RUNLOG_URL=":                "error: LOG is not set",
		"LOG=":                           "error: is empty",
	} {
		c, err := config.Load(dir, nil, []string{environ})
		if err != nil {
			t.Fatal(err)
		}
		url, err := c.RunLogURL()
		check(t, url.Reveal(), err, want)
	}
}
