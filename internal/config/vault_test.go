package config_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/testserver"
)

func resolved(t *testing.T, dir, text string, environ ...string) (string, error) {
	t.Helper()
	c, err := config.Load(dir, []string{"a.b=" + text}, environ)
	if err != nil {
		t.Fatal(err)
	}
	value, _, err := c.Get("a.b")
	return value.Reveal(), err
}

func TestVault(t *testing.T) {
	server := testserver.Vault(t)
	v1, auth := server.Mount("sys/mounts", `{"type":"kv"}`), server.Mount("sys/auth", `{"type":"approle"}`)
	v2 := "secret/" + v1 // A new store of version 2 is not ready at once, so this is the server's own.
	server.Call("POST", v1+"/shop", `{"password":"p@ss/1","other":"CANARY"}`)
	for _, name := range []string{"shop", "private", "gone", "a%20b%3F"} {
		server.Call("POST", "secret/data/"+v1+"/"+name, `{"data":{"password":"CANARY"}}`)
		server.Call("POST", "secret/data/"+v1+"/"+name, `{"data":{"password":"${env:é}\"","port":5432,"none":null,"other":"CANARY"}}`)
	}
	server.Call("DELETE", "secret/data/"+v1+"/gone", "")
	server.Call("PUT", "sys/policies/acl/"+v1, fmt.Sprintf(`{"policy":"path \"secret/data/%s/shop\" { capabilities = [\"read\"] }"}`, v1))
	role := "auth/" + auth + "/role/etl"
	server.Call("POST", role, `{"token_policies":"`+v1+`","token_ttl":"1m"}`)
	appRole := []string{
		"VAULT_TOKEN=", "VAULT_APPROLE_PATH=" + auth,
		fmt.Sprint("VAULT_ROLE_ID=", server.Call("GET", role+"/role-id", "")["role_id"]),
		fmt.Sprint("VAULT_SECRET_ID=", server.Call("POST", role+"/secret-id", "")["secret_id"]),
	}

	dir := project(t, map[string]string{"token": server.Token + "\n"})
	for _, test := range []struct {
		name, text, want string
		environ          []string
	}{
		{"version 1", "<${vault:V1/shop#password}>", "<p@ss/1>", nil},
		{"version 2", "${vault:V2/shop#password}", `${env:é}"`, nil},
		{"path of the API", "${vault:/secret/data/V1/shop#port}", "5432", nil},
		{"odd name", "${vault:V2/a b?#port}", "5432", nil},
		{"in a URL", "postgres://ann:${vault:V1/shop#password}@db/shop", "postgres://ann:p%40ss%2F1@db/shop", nil},
		{"token in a file", "${vault:V1/shop#password}", "p@ss/1", []string{"VAULT_TOKEN=${file:token}"}},
		{"AppRole", "${vault:V2/shop#port}", "5432", appRole},

		{"no key", "${vault:V2/shop}", "error: is ${vault:PATH#KEY}", nil},
		{"missing key", "${vault:V2/shop#pasword}", `error: no key "pasword"; did you mean "password"?`, nil},
		{"null", "${vault:V2/shop#none}", "error: is null", nil},
		{"missing path", "${vault:V1/none#a}", "error: there is no secret at", nil},
		{"deleted", "${vault:V2/gone#password}", "error: there is no secret at", nil},
		{"missing store", "${vault:none/shop#a}", "error: starts with a store's name", nil},
		{"policy", "${vault:V2/private#password}", "error: a policy that lets it read secret/data/", appRole},
		{"wrong token", "${vault:V2/shop#a}", "error: check that the token is valid", []string{"VAULT_TOKEN=CANARY"}},
		{"token of two lines", "${vault:V2/shop#a}", "error: X-Vault-Token", []string{"VAULT_TOKEN=CANARY\nx"}},
		{"wrong secret ID", "${vault:V2/shop#a}", "error: is refused", append(appRole[:3:3], "VAULT_SECRET_ID=CANARY")},
		{"no login", "${vault:V2/shop#a}", "error: set VAULT_TOKEN", []string{"VAULT_TOKEN="}},
		{"no address", "${vault:V2/shop#a}", "error: set VAULT_ADDR", []string{"VAULT_ADDR="}},
		{"circle", "${vault:V2/shop#a}", "error: cannot come from Vault", []string{"VAULT_TOKEN=${vault:a#b}"}},
		{"bad address", "${vault:V2/shop#a}", "error: VAULT_ADDR: etl.vault.address", []string{"VAULT_ADDR=CANARY"}},
		{"bad timeout", "${vault:V2/shop#a}", "error: a length of time", []string{"VAULT_CLIENT_TIMEOUT=0"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			environ := append([]string{"VAULT_ADDR=" + server.Address, "VAULT_TOKEN=" + server.Token}, test.environ...)
			got, err := resolved(t, dir, strings.NewReplacer("V1", v1, "V2", v2).Replace(test.text), environ...)
			check(t, got, err, test.want)
		})
	}

	t.Run("TLS, a namespace and one read", func(t *testing.T) {
		var reads atomic.Int32
		target, _ := url.Parse(server.Address)
		front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
			if r.In.URL.Path == "/v1/"+v1+"/shop" && r.In.Header.Get("X-Vault-Namespace") == "team" {
				reads.Add(1)
			}
			r.Out.Header.Del("X-Vault-Namespace") // Only Vault Enterprise has them.
			r.SetURL(target)
		}})
		front.Config.ErrorLog = log.New(io.Discard, "", 0)
		front.StartTLS()
		defer front.Close()
		dir := project(t, map[string]string{
			"ca.pem":        string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})),
			config.FileName: "etl.vault.address=" + front.URL + "\netl.vault.namespace=team\netl.vault.token=${env:T}",
		})
		text := strings.Repeat("${vault:"+v1+"/shop#password}", 2)
		got, err := resolved(t, dir, text, "T="+server.Token)
		check(t, got, err, "error: set VAULT_CACERT")
		got, err = resolved(t, dir, text, "T="+server.Token, "VAULT_CACERT=ca.pem")
		check(t, fmt.Sprint(got, " ", reads.Load()), err, "p@ss/1p@ss/1 1")
	})
}

func TestBusyVaultIsAskedAgain(t *testing.T) {
	for _, status := range []int{http.StatusPreconditionFailed, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		var requests atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if requests.Add(1) == 2 {
				w.WriteHeader(status)
			}
			fmt.Fprint(w, `{"data":{"b":"found"}}`)
		}))
		got, err := resolved(t, t.TempDir(), "${vault:kv/a#b}", "VAULT_ADDR="+server.URL, "VAULT_TOKEN=t")
		check(t, got, err, "found")
		server.Close()
	}
}

func TestVaultTrouble(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	for want, handler := range map[string]http.HandlerFunc{
		"is sealed": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"errors":["Vault is sealed"]}`, http.StatusServiceUnavailable)
		},
		"where the login is not sent": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, other.URL+"/CANARY", http.StatusTemporaryRedirect)
		},
		"answers 501":              func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "CANARY", http.StatusNotImplemented) },
		"not answer as Vault does": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>CANARY") },
		"no answer within 50ms": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		server, timeout := httptest.NewServer(handler), "10"
		if strings.Contains(want, "50ms") {
			timeout = "50ms"
		}
		for _, login := range []string{"VAULT_TOKEN=CANARY", "VAULT_ROLE_ID=CANARY"} {
			got, err := resolved(t, t.TempDir(), "${vault:kv/a#b}", "VAULT_ADDR="+server.URL, login, "VAULT_CLIENT_TIMEOUT="+timeout)
			check(t, got, err, "error: "+want)
		}
		server.Close()
	}
}
