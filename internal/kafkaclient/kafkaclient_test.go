package kafkaclient

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/etl-run/etl/internal/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// writeStores saves a new certificate for 127.0.0.1 in each format. It is the
// authority, the server's and the client's.
func writeStores(t *testing.T, dir string) (server *tls.Config, certificatePEM string) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	der, keyDER := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)), must(x509.MarshalPKCS8PrivateKey(key))
	certificate, text := must(x509.ParseCertificate(der)), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})

	jks, entry, stored := keystore.New(), keystore.Certificate{Type: "X509", Content: der}, &bytes.Buffer{}
	must(0, jks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: entry}))
	must(0, jks.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: keyDER, CertificateChain: []keystore.Certificate{entry}}, []byte("hunter-key")))
	must(0, jks.Store(stored, []byte("hunter2")))
	for name, content := range map[string][]byte{
		"both.jks":  stored.Bytes(),
		"both.pem":  append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), text...),
		"trust.p12": must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "hunter2")),
		"key.p12":   must(pkcs12.Modern.Encode(key, certificate, nil, "hunter2")),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.ClientCAs.AddCert(certificate)
	return server, string(text)
}

func TestLogins(t *testing.T) {
	dir := t.TempDir()
	server, certificate := writeStores(t, dir)
	_, stranger := writeStores(t, t.TempDir())
	const password = `hunter"2; username=x`
	cluster := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(server), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "ann", password), kfake.Superuser("SCRAM-SHA-256", "ann", password), kfake.Superuser("SCRAM-SHA-512", "ann", password)))
	defer cluster.Close()
	address := cluster.ListenAddrs()[0]
	base := []string{
		"bootstrap.servers=" + address, "security.protocol=SASL_SSL", "sasl.mechanism=PLAIN", "acks=all",
		`sasl.jaas.config=a.PlainLoginModule required username='ann' password="hunter\"2; username=x";`,
		"ssl.truststore.location=both.jks", "ssl.truststore.password=hunter2",
		"ssl.keystore.location=both.jks", "ssl.keystore.password=hunter2", "ssl.key.password=hunter-key",
	}
	byName, anyName := "bootstrap.servers="+strings.Replace(address, "127.0.0.1", "localhost", 1), "ssl.endpoint.identification.algorithm="
	inline := func(text string) []string {
		return []string{"ssl.truststore.location=", "ssl.truststore.certificates=" + strings.ReplaceAll(text, "\n", " ")}
	}
	for name, test := range map[string]struct {
		properties []string
		fault      string
	}{
		"JKS":             {},
		"PKCS12":          {properties: []string{"ssl.truststore.location=trust.p12", "ssl.keystore.location=key.p12", "sasl.mechanism=SCRAM-SHA-256"}},
		"PEM":             {properties: []string{"ssl.keystore.location=both.pem", "ssl.keystore.type=PEM", "sasl.mechanism=SCRAM-SHA-512"}},
		"inline PEM":      {properties: inline(certificate)},
		"comments":        {properties: []string{`sasl.jaas.config=X required username="ann" password="hunter\"2; username=x" /* password="old" */; // username="bob"`}},
		"any host":        {properties: []string{byName, anyName}},
		"another host":    {[]string{byName}, "certificate"},
		"another issuer":  {append(inline(stranger), anyName), "unknown authority"},
		"store password":  {[]string{"ssl.truststore.password=hunter3"}, "k.ssl.truststore: "},
		"key password":    {[]string{"ssl.key.password=hunter3"}, "check ssl.key.password"},
		"Kerberos":        {[]string{"sasl.mechanism=GSSAPI"}, "no other is available"},
		"no user":         {[]string{`sasl.jaas.config=X required password="hunter2";`}, "needs a login"},
		"protocol":        {[]string{"security.protocol=TLS"}, "choose from PLAINTEXT"},
		"no servers":      {[]string{"bootstrap.servers="}, "set k.bootstrap.servers"},
		"unset reference": {[]string{"ssl.key.password=${env:NONE}"}, "NONE"},
	} {
		t.Run(name, func(t *testing.T) {
			overrides := slices.Concat(base, test.properties)
			for i := range overrides {
				overrides[i] = "k." + overrides[i]
			}
			options, err := Options(must(config.Load(dir, overrides, nil)), "k.")
			if err == nil {
				client := must(kgo.NewClient(options...))
				defer client.Close()
				err = client.Ping(t.Context())
			}
			if (err == nil) != (test.fault == "") || err != nil && (!strings.Contains(err.Error(), test.fault) || strings.Contains(err.Error(), "hunter")) {
				t.Errorf("got %v, want %q", err, test.fault)
			}
		})
	}
}
