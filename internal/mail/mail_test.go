package mail

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/testserver"
)

func load(t *testing.T, settings ...string) (*Server, error) {
	t.Helper()
	c, err := config.Load(t.TempDir(), append([]string{emailKeys + "sender=etl@example.com"}, settings...), nil)
	if err != nil {
		t.Fatal(err)
	}
	return New(c)
}

func mustLoad(t *testing.T, settings ...string) *Server {
	t.Helper()
	server, err := load(t, settings...)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func smtpSettings(words string) (settings []string) {
	for word := range strings.FieldsSeq(words) {
		settings = append(settings, smtpKeys+word)
	}
	return settings
}

func TestSettings(t *testing.T) {
	const login = " user=ann password=CANARY"
	for words, want := range map[string]string{
		"":                               "localhost 25 none",
		login:                            "localhost 25 ",
		"host=mail.example":              "mail.example 25 ",
		"host=mail.example" + login:      "mail.example 25 starttls",
		"host=mail.example port=465":     "mail.example 465 implicit",
		"host=mail.example tls=Implicit": "mail.example 465 implicit",
		"host=::1 tls=none" + login:      "::1 25 none",
	} {
		if s := mustLoad(t, smtpSettings(words)...); fmt.Sprint(s.host, " ", s.port, " ", s.encryption) != want {
			t.Errorf("%s: got %+v", words, s)
		}
	}
	for words, want := range map[string]string{
		"host=mail.example tls=none" + login: "unencrypted",
		"host=smtp://ann:CANARY@mail":        "name or address alone",
		"port=smtp":                          "1 to 65535",
		"password=CANARY":                    "needs both",
		"pasword=CANARY":                     `did you mean "password"`,
		"password=${env:UNSET}":              "UNSET is not set",
		"tls=yes":                            "starttls, implicit or none",
		"caFile=missing.pem":                 "missing.pem",
	} {
		_, err := load(t, smtpSettings(words)...)
		expectError(t, err, want)
	}
	_, err := load(t, emailKeys+"sender=")
	expectError(t, err, "needs a sender")
}

func TestMailArrives(t *testing.T) {
	first, second, stranger := testserver.NewAddress(), testserver.NewAddress(), testserver.NewAddress()
	server := mustLoad(t, append(testserver.SMTP(t), emailKeys+"senderPersonalName=Zoë \"ETL\"\nBcc: "+stranger)...)
	text := "línea\n.\n" + strings.Repeat("long ", 1000) + "end\n"
	err := server.Send(t.Context(), Message{
		To: []string{first, "refused@example.org", "Ann <" + second + ">"}, Subject: "日报\r\nBcc: " + stranger, Text: text,
		Attachments: []Attachment{{"résumé\n.csv", strings.NewReader("a,b\n\x00\xff")}},
	})
	expectError(t, err, "refused@example.org")
	for _, address := range []string{first, second} {
		mails := testserver.Inbox(t, address)
		if len(mails) != 1 || len(mails[0].Attachments) != 1 {
			t.Fatalf("got %+v", mails)
		}
		m := mails[0]
		got := []string{m.From.Name, m.Username, m.Subject, m.Text, m.Attachments[0].FileName, m.Attachments[0].Content, fmt.Sprint(len(m.To), len(m.Bcc))}
		for i, want := range []string{`Zoë "ETL" Bcc: ` + stranger, "etl", "日报  Bcc: " + stranger, text, "résumé .csv", "a,b\n\x00\xff", "1 0"} {
			if got[i] != want {
				t.Errorf("got %q, want %q", got[i], want)
			}
		}
	}
	expectError(t, server.Send(t.Context(), Message{To: []string{first + "\r\nBcc: " + stranger}}), "not a mail address")
}

func TestRefusals(t *testing.T) {
	for words, want := range map[string]string{"password=CANARY": "535", "caFile=": "name that in notification.smtp.caFile", "tls=implicit": "host, port and tls"} {
		server := mustLoad(t, append(testserver.SMTP(t), smtpSettings(words)...)...)
		expectError(t, server.Send(t.Context(), Message{To: []string{testserver.NewAddress()}}), want)
	}
}

// serve answers one client as a server that offers logins and no STARTTLS, and then yields the commands that it saw.
// It calls before with each, and hangs up if that returns false.
func serve(t *testing.T, secure *tls.Config, before func(verb string) bool) (port string, commands <-chan string) {
	listener, port := listen(t)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	seen := make(chan string, 1)
	go func() {
		var verbs []string
		defer func() { seen <- strings.Join(verbs, " ") }()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		client, reply := textproto.NewConn(conn), "220 ready"
		for client.PrintfLine("%s", reply) == nil {
			line, err := client.ReadLine()
			if err != nil || before != nil && !before(line[:4]) {
				return
			}
			if verb := line[:4]; verb != "NOOP" && verb != "RSET" {
				verbs = append(verbs, verb)
			}
			switch reply = "250 ok"; line[:4] {
			case "EHLO":
				reply = "250-hello\r\n250 AUTH PLAIN CRAM-MD5"
			case "AUTH":
				reply = "235 ok"
			case "QUIT":
				reply = "221 bye"
			case "DATA":
				_ = client.PrintfLine("354 go on")
				_, _ = client.ReadDotBytes()
			}
		}
	}()
	return port, seen
}

func listen(t *testing.T) (net.Listener, string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return listener, port
}

func TestEncryption(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		words  string
		secure *tls.Config
		want   string
	}{
		{"", nil, "EHLO MAIL RCPT DATA QUIT"},
		{"user=a password=b tls=implicit caFile=" + ca, &tls.Config{Certificates: certified.TLS.Certificates}, "EHLO AUTH MAIL RCPT DATA QUIT"},
		{"user=a password=b tls=starttls", nil, "EHLO"},
	} {
		port, commands := serve(t, test.secure, nil)
		err := mustLoad(t, smtpSettings(test.words+" host=127.0.0.1 port="+port)...).Send(t.Context(), Message{To: []string{"a@example.com"}})
		if got := <-commands; got != test.want || (err == nil) != strings.Contains(got, "DATA") {
			t.Errorf("%s: got %q, %v", test.words, got, err)
		}
	}
}

func TestHangUpAfterTheMail(t *testing.T) {
	for recipients, want := range map[string]bool{"a@example.com": true, "a@example.com b@example.com": false} {
		accepted := false
		port, _ := serve(t, nil, func(verb string) bool {
			goesOn := !accepted
			accepted = verb == "DATA"
			return goesOn
		})
		err := mustLoad(t, smtpSettings("host=127.0.0.1 port="+port)...).Send(t.Context(), Message{To: strings.Fields(recipients)})
		if (err == nil) != want {
			t.Errorf("%s: got %v", recipients, err)
		}
	}
}

func TestTimeoutIsForEachCommand(t *testing.T) {
	port, _ := serve(t, nil, func(verb string) bool {
		if verb == "MAIL" || verb == "RCPT" || verb == "DATA" {
			time.Sleep(400 * time.Millisecond)
		}
		return true
	})
	server := mustLoad(t, smtpSettings("host=127.0.0.1 port="+port)...)
	server.timeout = time.Second
	if err := server.Send(t.Context(), Message{To: []string{"a@example.com"}}); err != nil {
		t.Error(err)
	}
}

func TestSilentServer(t *testing.T) {
	_, port := listen(t)
	server, message := mustLoad(t, smtpSettings("host=127.0.0.1 port="+port)...), Message{To: []string{"a@example.com"}}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	expectError(t, server.Send(ctx, message), "deadline exceeded")
	server.timeout = 50 * time.Millisecond
	expectError(t, server.Send(t.Context(), message), "timeout")
}
