package postgres

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func TestConfig(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://u:p%2Fw+@h:6/d?sslmode=disable":                                              "u p/w+ h:6 d plain 15s etl",
		"postgresql://u:p@ss#@[::1]/d?sslmode=require":                                           "u p@ss# ::1:5432 d unverified 15s etl",
		"postgres://u:p@h:1,i:2/d?sslmode=disable&connect_timeout=3":                             "u p h:1 d plain 3s etl",
		"postgres://u:p@%2Fsockets/d":                                                            "u p /sockets:5432 d plain 15s etl",
		"jdbc:postgresql://h/d?user=a@b&password=p+w&ssl=true&reWriteBatchedInserts=true":        "a@b p w h:5432 d verified 15s etl",
		"jdbc:postgresql://h/d?user=u&password=p&ssl&ApplicationName=my+job&connectTimeout=4":    "u p h:5432 d verified 4s my job",
		"jdbc:postgresql://h/d?user=u&password=p&ssl=true&sslmode=require&currentSchema=a,b":     "u p h:5432 d unverified 15s etl a,b",
		"jdbc:postgresql:d?host=h&user=u&password=p&sslmode=disable&targetServerType=secondary":  "u p h:5432 d plain 15s etl",
		"postgres://u:p@h/d?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory&driver=": "u p h:5432 d unverified 15s etl",
	} {
		c, err := Config(config.Connection{URL: secret.New(address)}, nil, "", time.UTC)
		must(t, err)
		security := "plain"
		if c.TLSConfig != nil {
			security = map[bool]string{true: "unverified", false: "verified"}[c.TLSConfig.InsecureSkipVerify]
		}
		got := fmt.Sprintf("%s %s %s:%d %s %s %s %s %s", c.User, c.Password, c.Host, c.Port, c.Database, security,
			c.ConnectTimeout, c.RuntimeParams["application_name"], c.RuntimeParams["search_path"])
		if strings.TrimSpace(got) != want {
			t.Errorf("%s\n got %s\nwant %s", address, got, want)
		}
	}
}

func TestSiblingKeysAndOptionsBeatTheURL(t *testing.T) {
	connection := config.Connection{URL: secret.New("postgres://u:p@h/d?search_path=a"), User: "v", Password: secret.New("q /?&%@")}
	c, err := Config(connection, keys.Options{{Name: "currentSchema", Value: "b"}, {Name: "fetchsize", Value: "9"}}, "", time.UTC)
	must(t, err)
	if c.User != "v" || c.Password != "q /?&%@" || c.RuntimeParams["search_path"] != "b" || c.RuntimeParams["fetchsize"] != "" {
		t.Errorf("got %s, %s, %v", c.User, c.Password, c.RuntimeParams)
	}
}

func TestBadURLsKeepTheirPasswords(t *testing.T) {
	for _, address := range []string{
		"postgres://u:CANARY/x@h/d", "postgres://u:1/CANARY@h/d", "postgres://u:1?CANARY@h/d", "postgres://u:CANARY%zz@h/d",
		"postgres://u:CANARY@h:port/d", "postgres://u:CANARY", "postgres:/u:CANARY@h", "mysql://u:CANARY@h/d", "host=h password=CANARY",
		"jdbc:postgresql://h/d?password=x&CANARY", "jdbc:postgresql://h/d?password=CANARY&sslmode=wrong",
		"postgres://h/d?password=x+CANARY&sslrootcert=/missing",
	} {
		_, err := Config(config.Connection{Name: "shop", URL: secret.New(address)}, nil, "", time.UTC)
		if wantError(t, err, `connection "shop"`); err != nil && strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestConnecting(t *testing.T) {
	d := newDatabase(t)
	const encrypted = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
	d.Env.Dir = filepath.Dir(testserver.CAFile(t))
	_, got, err := d.read(encrypted, "options=sslmode=verify-full", "options=sslrootcert="+filepath.Base(testserver.CAFile(t)))
	if must(t, err); got[0][0] != "true" {
		t.Error("the session is not encrypted")
	}

	other := httptest.NewTLSServer(nil)
	other.Close()
	wrongCA := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(wrongCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}), 0o600))
	_, _, err = d.read(encrypted, "options=sslmode=verify-full", "options=sslrootcert="+wrongCA)
	wantError(t, err, "unknown authority")

	address, err := url.Parse(d.url)
	must(t, err)
	_, _, err = d.read("select 1", "options=password=CANARY")
	if wantError(t, err, "password authentication failed", address.Host); err != nil && strings.Contains(err.Error(), "CANARY") {
		t.Error(err)
	}
}

func TestSessionIgnoresTheDatabasesDefaults(t *testing.T) {
	d := newDatabase(t)
	for _, setting := range []string{"timezone = 'Asia/Tokyo'", "datestyle = 'German'", "extra_float_digits = -5", "standard_conforming_strings = off", "client_encoding = latin1"} {
		d.sql("alter database " + d.sql("select current_database()") + " set " + setting)
	}
	london, err := time.LoadLocation("Europe/London")
	must(t, err)
	const noon = "2024-07-01 12:00:00Z"
	at, _ := time.Parse(time.DateTime+"Z07", noon)
	for _, zone := range []*time.Location{time.UTC, london, time.Local, time.FixedZone("+05:45", 345*60), time.FixedZone("", -3*3600)} {
		d.Env.Zone = zone
		_, got, err := d.read(`select '` + noon + `'::timestamptz::timestamp::text, point(0.1::float8 + 0.2, 1), 'é\n'`)
		must(t, err)
		if want := (row{at.In(zone).Format(time.DateTime), "(0.30000000000000004,1)", `é\n`}); fmt.Sprint(got[0]) != fmt.Sprint(want) {
			t.Errorf("in %s got %q, want %q", zone, got[0], want)
		}
	}
}
