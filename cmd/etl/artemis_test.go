package main

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/etl-run/etl/internal/testserver"
)

// TestArtemis gives its scripts the manual's flow as send.conf, with all that it refers to.
func TestArtemis(t *testing.T) {
	broker, vault := testserver.AMQP(t), testserver.Vault(t)
	issuer := httptest.NewTLSServer(nil) // for its certificate
	issuer.Close()
	identity := issuer.TLS.Certificates[0]
	relay := broker.Relay(t, &tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequireAnyClientCert})

	store, queue := vault.Mount("sys/mounts", `{"type":"kv"}`), broker.Queue()
	secrets, _ := json.Marshal(map[string]string{"user": broker.User, "password": broker.Password, "keystore": "CANARY@/${x}"})
	vault.Call(http.MethodPost, store+"/mq", string(secrets))

	runScripts(t, "artemis", func(env *testscript.Env) error {
		env.Vars = append(env.Vars, "BROKERS="+relay.Address, "VAULT_ADDR="+vault.Address, "VAULT_TOKEN="+vault.Token)
		page, err := os.ReadFile(filepath.Join(repository, "docs/artemis.md"))
		_, flow, _ := strings.Cut(string(page), "```hocon\n")
		flow, _, _ = strings.Cut(flow, "```")
		_, connection, _ := strings.Cut(flow, "\nmq {")
		keyStore, storeErr := pkcs12.Modern.Encode(identity.PrivateKey, issuer.Certificate(), nil, "CANARY@/${x}")
		for name, content := range map[string][]byte{
			"send.conf": []byte(flow), "mq.conf": []byte("mq {" + connection), "client.p12": keyStore,
			"ca.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw}),
		} {
			err = errors.Join(err, os.WriteFile(filepath.Join(env.WorkDir, name), content, 0o666))
		}
		return errors.Join(err, storeErr,
			replaceInFiles(env.WorkDir, "vault:secret/", "vault:"+store+"/"), replaceInFiles(env.WorkDir, "shop::orders", queue+"::"+queue))
	})
}
