package mysql

import (
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func TestConfig(t *testing.T) {
	for url, want := range map[string]string{
		"mysql://u:p%40ss@db/shop":                                          "u p@ss db:3306 shop 15s preferred",
		"mariadb://u@[::1]:3307?ssl-mode=required":                          "u  [::1]:3307  15s required",
		"jdbc:mysql://db/shop?user=u&password=a+b#c&useSSL=false":           "u a+b#c db:3306 shop 15s disabled",
		"jdbc:mysql://db/?connectTimeout=500&serverTimezone=GMT%2B8&x":      "  db:3306  500ms preferred",
		"jdbc:mysql://db/?useSSL=true&requireSSL=true":                      "  db:3306  15s required",
		"jdbc:mysql://db/?verifyServerCertificate=true":                     "  db:3306  15s chain",
		"jdbc:mysql://db/?useSSL=false&sslMode=VERIFY_IDENTITY":             "  db:3306  15s identity",
		"jdbc:mariadb://db/?useSsl=true":                                    "  db:3306  15s identity",
		"jdbc:mariadb://db/?useSsl=true&trustServerCertificate=true":        "  db:3306  15s required",
		"jdbc:mysql://db/?password=CANARY&trustCertificateKeyStoreUrl=file": "PEM files",
		"mysql://u:CANARY@db/?sslmod=required":                              "use sslMode",
		"mysql://u:CANARY@db/?sslMode=CANARY":                               "VERIFY_CA",
		"mysql://u:CANARY@a,b/shop":                                         "several hosts",
		"mysql://u:CANARY%@db/shop":                                         "percent-encode",
		"mysql://u:1/CANARY@db/shop":                                        "percent-encode",
		"mysql://u:1?CANARY@db/shop":                                        "percent-encode",
		"mysql://u:1#CANARY@db/shop":                                        "percent-encode",
		"u:CANARY@tcp(db)/shop":                                             "mysql://",
	} {
		c, err := Config(config.Connection{URL: secret.New(url)}, nil, "")
		got := fmt.Sprint(err)
		if err == nil {
			mode := "required"
			switch {
			case c.TLS == nil:
				mode = "disabled"
			case c.AllowFallbackToPlaintext:
				mode = "preferred"
			case !c.TLS.InsecureSkipVerify:
				mode = "identity"
			case c.TLS.VerifyConnection != nil:
				mode = "chain"
			}
			got = fmt.Sprintf("%s %s %s %s %s %s", c.User, c.Passwd, c.Addr, c.DBName, c.Timeout, mode)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "CANARY") {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
	c, err := Config(config.Connection{URL: secret.New("mysql://a:b@db"), User: "u", Password: secret.New("p")}, nil, "")
	if err != nil || c.User != "u" || c.Passwd != "p" {
		t.Errorf("sibling keys lost to the URL: %v", err)
	}
}

func TestConnecting(t *testing.T) {
	onEachServer(t, func(t *testing.T, d db) {
		stranger := httptest.NewTLSServer(nil)
		stranger.Close()
		d.must(os.WriteFile(filepath.Join(d.Env.Dir, "wrong.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: stranger.Certificate().Raw}), 0o600))
		encrypted := func(options ...string) (bool, error) {
			for i := range options {
				options[i] = "options=" + options[i]
			}
			status, err := d.read("show session status like 'Ssl_version'", options...)
			return err == nil && strings.Contains(status[0], "TLS"), err
		}
		ca := "sslCa=" + testserver.CAFile(t)
		for _, options := range [][]string{nil, {ca}, {ca, "sslMode=VERIFY_IDENTITY"}} {
			if on, err := encrypted(options...); !on {
				t.Errorf("%q is not encrypted: %v", options, err)
			}
		}
		if on, err := encrypted("useSSL=false"); on || err != nil {
			t.Errorf("useSSL=false: %v, %v", on, err)
		}
		for _, options := range [][]string{{"sslCa=wrong.pem"}, {"sslCa=wrong.pem", "sslMode=VERIFY_IDENTITY"}, {"sslMode=VERIFY_CA"}} {
			_, err := encrypted(options...)
			d.refused(err, "certificate")
		}
		if _, err := encrypted("password=CANARY"); err == nil || !strings.Contains(err.Error(), "Access denied") || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("a wrong password: %v", err)
		}
		if got, err := d.read("select 1 / 3", "options=sessionVariables=div_precision_increment=2,lock_wait_timeout=5"); err != nil || got[0] != "0.33" {
			t.Errorf("sessionVariables: %q, %v", got, err)
		}
	})
}

func TestSilentServerTimesOut(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	d := open(t, "mysql://"+listener.Addr().String()+"?connectTimeout=50")
	_, err = d.read("select 1")
	d.refused(err, "did not answer within 50ms")
}
