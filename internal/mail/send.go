package mail

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	netmail "net/mail"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	gomail "github.com/wneessen/go-mail"
)

// Message is a mail in plain text.
type Message struct {
	// To are addresses, with or without names. Each gets a mail of its own, so
	// one that the server refuses does not hold up the others.
	To            []string
	Subject, Text string
	Attachments   []Attachment
}

// Attachment is a file in a message. Its name's extension gives its type.
type Attachment struct {
	Name    string
	Content io.ReadSeeker
}

// CheckAddress fails unless text is one address.
func CheckAddress(text string) error {
	if _, err := netmail.ParseAddress(text); err != nil {
		return fmt.Errorf("%q is not a mail address; write addresses such as ops@example.com, with commas between them", text)
	}
	return nil
}

// Send delivers message over one connection.
func (s *Server) Send(ctx context.Context, message Message) error {
	mails := make([]*gomail.Msg, len(message.To))
	for i, to := range message.To {
		mails[i] = s.compose(message)
		if err := mails[i].To(to); err != nil {
			return cmp.Or(CheckAddress(to), err)
		}
	}
	if err := s.deliver(ctx, mails); err != nil {
		return fmt.Errorf("mail server %s: %w%s", net.JoinHostPort(s.host, strconv.Itoa(s.port)), errors.Join(ctx.Err(), err), advice(err))
	}
	return nil
}

func (s *Server) compose(message Message) *gomail.Msg {
	mail := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	mail.FromMailAddress(s.sender)
	mail.Subject(oneLine(message.Subject))
	mail.SetGenHeader("Auto-Submitted", "auto-generated") // no out-of-office replies
	mail.SetBodyString(gomail.TypeTextPlain, strings.ToValidUTF8(message.Text, "\uFFFD"))
	for _, attachment := range message.Attachments {
		mail.AttachReadSeeker(oneLine(attachment.Name), attachment.Content)
	}
	return mail
}

// oneLine keeps text from ending its header.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func (s *Server) deliver(ctx context.Context, mails []*gomail.Msg) error {
	// The library neither heeds a context once it has dialled, nor hangs up after a failed login.
	session, hangUp := context.WithCancel(ctx)
	defer hangUp()
	dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(s.host, strconv.Itoa(s.port)))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(session, func() { _ = conn.Close() })
		patient := patientConn{conn, s.timeout}
		if s.encryption == implicit {
			return tls.Client(patient, s.tls), nil
		}
		return patient, nil
	}
	policy := gomail.NoTLS
	switch s.encryption {
	case startTLS:
		policy = gomail.TLSMandatory
	case ifOffered:
		policy = gomail.TLSOpportunistic
	}
	options := []gomail.Option{gomail.WithDialContextFunc(dial), gomail.WithTimeout(s.timeout), gomail.WithTLSPolicy(policy), gomail.WithTLSConfig(s.tls)}
	if s.user != "" {
		options = append(options, gomail.WithUsername(s.user), gomail.WithPassword(s.password.Reveal()),
			gomail.WithOpportunisticSMTPAuth(gomail.SMTPAuthPlain, gomail.SMTPAuthLogin, gomail.SMTPAuthSCRAMSHA256, gomail.SMTPAuthCramMD5))
	}
	client, err := gomail.NewClient(s.host, options...)
	if err != nil {
		return err
	}
	err = client.DialAndSendWithContext(ctx, mails...)
	// A server answers for a mail once it has accepted it, even if it then hangs up without a goodbye.
	if slices.ContainsFunc(mails, func(mail *gomail.Msg) bool { return !mail.IsDelivered() }) {
		return err
	}
	return nil
}

// patientConn limits each read and write, where the library limits a whole mail, whatever its size.
type patientConn struct {
	net.Conn
	silence time.Duration
}

func (patientConn) SetDeadline(time.Time) error { return nil }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.silence)) // If this fails, so does the read.
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}

func advice(err error) string {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "; if a private authority signed its certificate, name that in " + smtpKeys + "caFile"
	}
	if _, ok := errors.AsType[net.Error](err); ok || errors.As(err, &tls.RecordHeaderError{}) {
		return "; check " + smtpKeys + "host, port and tls"
	}
	return ""
}
