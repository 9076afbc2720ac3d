package artemis

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
)

func TestOnlyWhatIsCommittedLeavesTheQueue(t *testing.T) {
	for name, config := range map[string]SinkConfig{"pipelined": {}, "blocking": {BlockOnSend: true}, "window": {ConfirmationWindowSize: 9}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setUp(t)
			f.queue += "::" + f.queue
			sink, source := f.sink(config), f.source(nil)
			f.write(sink, numbered(0, 30)...)
			events, at := f.read(source, 30)
			f.wantNumbers(events, 0)
			f.write(sink, numbered(30, 5)...)
			f.read(source, 5)
			f.commit(source, at)
			_ = source.Close()
			events, _ = f.read(f.source(nil), 5)
			f.wantNumbers(events, 30)
		})
	}
}

func TestSourceReadsOnAndAsksForACheckpoint(t *testing.T) {
	t.Parallel()
	f, asked := setUp(t), make(chan struct{})
	f.write(f.sink(SinkConfig{NonPersistent: true}), numbered(0, checkpointMessages)...)
	events, _ := f.read(f.source(func(context.Context) error { close(asked); return nil }), checkpointMessages)
	f.wantNumbers(events, 0)
	select {
	case <-asked:
	case <-f.ctx.Done():
		t.Error("no checkpoint was asked for")
	}
}

func TestSinkOptions(t *testing.T) {
	f, before := setUp(t), time.Now().Truncate(time.Millisecond)
	headers := []event.Header{{Name: "a", Value: []byte("é")}, {Name: "b", Value: []byte{0xff}}, {Name: "c"}, {Name: correlationHeader, Value: []byte("7")}, {Name: groupHeader, Value: []byte("g")}}
	f.write(f.sink(SinkConfig{Priority: 7, TimeToLive: time.Hour}), event.Event{Body: []byte("é\n"), Headers: headers})
	m := f.receive(f.queue)
	if p := m.Properties; !m.Header.Durable || m.Header.Priority != 7 || m.Header.TTL != time.Hour || m.Value != "é\n" ||
		p.CreationTime.Before(before) || p.AbsoluteExpiryTime.Sub(*p.CreationTime) != time.Hour || p.CorrelationID != "7" || *p.GroupID != "g" ||
		!reflect.DeepEqual(m.ApplicationProperties, map[string]any{"a": "é", "b": []byte{0xff}, "c": nil}) {
		t.Errorf("got %+v %+v %+v", m, m.Header, p)
	}
	if got := take(m).Headers; !reflect.DeepEqual(got, headers) {
		t.Errorf("read back as %q", got)
	}

	sink := f.sink(SinkConfig{NonPersistent: true, NoTimestamp: true, TimeToLive: 60 * 24 * time.Hour})
	f.write(sink, event.Event{Body: []byte{2, 'a'}, Target: f.queue + "2"})
	if m = f.receive(f.queue + "2"); m.Header.Durable || m.Header.Priority != 0 || m.Header.TTL != 0 || m.Properties.CreationTime != nil ||
		time.Until(*m.Properties.AbsoluteExpiryTime) < 59*24*time.Hour || string(m.GetData()) != "\x02a" {
		t.Errorf("got %+v %+v %+v", m, m.Header, m.Properties)
	}
}

func TestBodies(t *testing.T) {
	f := setUp(t)
	sender, source := must(must(f.conn.NewSession(f.ctx, nil)).NewSender(f.ctx, f.queue, &amqp.SenderOptions{TargetCapabilities: anycast})), f.source(nil)
	for want, m := range map[string]*amqp.Message{
		"é":                   {Value: "é"},
		"":                    {Value: ""},
		"\xff":                {Value: []byte{0xff}},
		"a\x00":               {Data: [][]byte{{'a'}, {0}}},
		"9223372036854775807": {Value: int64(math.MaxInt64)},
		`[1,"<",true]`:        {Sequence: [][]any{{1, "<"}, {true}}},
		`{"1":[0.1,"NaN"],"t":"1970-01-01T00:00:01Z"}`: {Value: map[any]any{1: []any{float32(0.1), math.NaN()}, "t": time.Unix(1, 0)}},
	} {
		m.Properties, m.ApplicationProperties = &amqp.MessageProperties{MessageID: uint64(5)}, map[string]any{"n": int32(-3), duplicateID: rand.Text()}
		must(0, sender.Send(f.ctx, m, nil))
		events, _ := f.read(source, 1)
		if e := events[0]; string(e.Body) != want || fmt.Sprintf("%s %s", e.Key, e.Headers) != "5 [{n -3}]" || e.Topic != f.queue {
			t.Errorf("got %q %s %s, want %q", e.Body, e.Key, e.Headers, want)
		}
	}
}

func TestFaultsOfOneEvent(t *testing.T) {
	f := setUp(t)
	f.needRabbitMQ()
	events := []event.Event{
		{Body: []byte("0")}, {Body: []byte("lost"), Target: "/queues/" + f.queue + "none"}, {Body: make([]byte, 2<<20)},
		{Headers: []event.Header{{Name: "\xff"}}}, {Body: []byte("1")},
	}
	failures := must(f.sink(SinkConfig{DeadLetterTopic: f.queue + "dead"}).Write(f.ctx, events))
	if len(failures) != 2 || failures[0].Index != 2 || failures[1].Index != 3 || event.IsRetryable(failures[0].Err) || !strings.Contains(failures[0].Err.Error(), "larger than") {
		t.Errorf("failures: %v", failures)
	}
	stored, _ := f.read(f.source(nil), 2)
	f.wantNumbers(stored, 0)
	if m := f.receive(f.queue + "dead"); m.Value != "lost" || !strings.Contains(fmt.Sprint(m.ApplicationProperties["error.message"]), events[1].Target) {
		t.Errorf("dead letter: %+v", m)
	}
	for _, deadLetters := range []string{"", "/nonsense/x"} {
		if _, err := f.sink(SinkConfig{DeadLetterTopic: deadLetters}).Write(f.ctx, events); event.IsRetryable(err) || !strings.Contains(fmt.Sprint(err), "address is wrong") {
			t.Errorf("deadLetterTopic %q: %v", deadLetters, err)
		}
	}
	if _, err := (&SourceConfig{f.Connection, events[1].Target}).OpenSource(f.ctx, f.env, event.Start{}); err == nil || event.IsRetryable(err) {
		t.Errorf("a missing queue: %v", err)
	}
}

func TestMoreAddressesThanLinks(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	events := numbered(0, maxLinks+1)
	for i := range events {
		events[i].Target = fmt.Sprint(f.queue, i)
	}
	f.write(f.sink(SinkConfig{NonPersistent: true}), events...)
	if first, last := f.receive(events[0].Target).Value, f.receive(events[maxLinks].Target).Value; first != "0" || last != fmt.Sprint(maxLinks) {
		t.Error(first, last)
	}
}

func TestOutages(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	first, second := testserver.AMQP(t).Relay(t, nil), testserver.AMQP(t).Relay(t, nil)
	f.Brokers, f.ReconnectAttempts = []string{first.Address, second.Address}, 1
	sink, source := f.sink(SinkConfig{}), f.source(nil)
	f.write(sink, numbered(0, 3)...)
	_, stale := f.read(source, 3)

	first.Cut(math.MaxInt)
	second.Cut(3)
	failures := must(sink.Write(f.ctx, numbered(3, 2)))
	if len(failures) != 2 || !event.IsRetryable(failures[0].Err) || !event.IsRetryable(failures[1].Err) {
		t.Fatalf("on a lost connection: %v", failures)
	}
	if _, err := sink.Write(f.ctx, numbered(3, 2)); !event.IsRetryable(err) {
		t.Fatalf("after two rounds: %v", err)
	}
	f.write(sink, numbered(3, 2)...)

	second.Cut(2)
	events, _ := f.read(source, 5)
	f.commit(source, stale) // It must accept none of the new deliveries.
	_ = source.Close()
	again, _ := f.read(f.source(nil), 5)
	for _, got := range [][]event.Event{events, again} {
		slices.SortFunc(got, func(a, b event.Event) int { return bytes.Compare(a.Body, b.Body) })
		f.wantNumbers(got, 0)
	}
}

func TestWait(t *testing.T) {
	c := Connection{RecoveryInterval: 3 * time.Second, RecoveryMultiplier: 1010}
	if got := fmt.Sprint(c.wait(0), c.wait(1), c.wait(5000), (&Connection{RecoveryInterval: time.Second, RecoveryMultiplier: 1.5}).wait(2)); got != "3s 5m0s 5m0s 2.25s" {
		t.Error(got)
	}
}

func TestLoginAndTLS(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	der, keyDER := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)), must(x509.MarshalPKCS8PrivateKey(key))
	certificate, pool := must(x509.ParseCertificate(der)), x509.NewCertPool()
	pool.AddCert(certificate)
	jks, entry, stored := keystore.New(), keystore.Certificate{Type: "X509", Content: der}, &bytes.Buffer{}
	must(0, jks.SetTrustedCertificateEntry("ca", keystore.TrustedCertificateEntry{Certificate: entry}))
	must(0, jks.SetPrivateKeyEntry("me", keystore.PrivateKeyEntry{PrivateKey: keyDER, CertificateChain: []keystore.Certificate{entry}}, []byte("CANARY")))
	must(0, jks.Store(stored, []byte("CANARY")))
	for name, content := range map[string][]byte{
		"jks":       stored.Bytes(),
		"pem":       append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...),
		"trust.p12": must(pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{certificate}, "CANARY")),
		"key.p12":   must(pkcs12.Modern.Encode(key, certificate, nil, "CANARY")),
	} {
		must(0, os.WriteFile(filepath.Join(f.env.Dir, name), content, 0o600))
	}
	byNumber := testserver.AMQP(t).Relay(t, &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pool,
	}).Address
	stores := func(key, trust keys.Path) func(*Connection) {
		return func(c *Connection) { c.KeyStore, c.TrustStore = key, trust }
	}
	for name, test := range map[string]struct {
		change func(*Connection)
		want   string
	}{
		"JKS":            {stores("jks", "jks"), ""},
		"PEM":            {stores("pem", "pem"), ""},
		"PKCS12":         {stores("key.p12", "trust.p12"), ""},
		"any name":       {func(c *Connection) { c.Brokers, c.VerifyHost = []string{byNumber}, false }, ""},
		"wrong name":     {func(c *Connection) { c.Brokers = []string{byNumber} }, "cannot validate certificate"},
		"untrusted":      {func(c *Connection) { c.TrustStore, c.VerifyHost = "", false }, "unknown authority"},
		"no key":         {stores("", "jks"), "certificate required"},
		"store password": {func(c *Connection) { c.KeyStorePassword = secret.New("CANARY2") }, "keyStorePath: "},
		"password":       {func(c *Connection) { c.Password = secret.New("CANARY") }, "check user and password"},
	} {
		config := SinkConfig{Connection: f.Connection, Topic: f.queue}
		config.Brokers, config.TLS, config.VerifyHost = []string{strings.Replace(byNumber, "127.0.0.1", "localhost", 1)}, true, true
		config.KeyStore, config.TrustStore, config.KeyStorePassword, config.TrustStorePassword = "jks", "jks", secret.New("CANARY"), secret.New("CANARY")
		test.change(&config.Connection)
		sink, err := config.OpenSink(f.ctx, f.env, nil)
		if err == nil {
			f.write(sink, numbered(0, 1)...)
			_ = sink.Close()
		}
		if text := fmt.Sprint(err); (err == nil) != (test.want == "") || event.IsRetryable(err) || !strings.Contains(text, test.want) || strings.Contains(text, "CANARY") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	f := setUp(b)
	events := slices.Repeat([]event.Event{{Body: bytes.Repeat([]byte("x"), 225)}}, 5000)
	sink, source := f.sink(SinkConfig{}), f.source(func(context.Context) error { return nil })
	for b.Loop() {
		f.write(sink, events...)
		_, at := f.read(source, len(events))
		f.commit(source, at)
	}
}
