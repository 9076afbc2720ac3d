// Package mail sends mail through the SMTP server of a project's settings.
package mail

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	netmail "net/mail"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
)

const (
	smtpKeys     = "notification.smtp."
	emailKeys    = "notification.email."
	implicitPort = 465
)

// encryption is the value of notification.smtp.tls.
type encryption string

const (
	ifOffered encryption = ""
	startTLS  encryption = "starttls"
	implicit  encryption = "implicit"
	plain     encryption = "none"
)

// Server is an SMTP server, and who sends through it.
type Server struct {
	host       string
	port       int
	encryption encryption
	tls        *tls.Config
	user       string
	password   secret.Value
	sender     *netmail.Address
	// timeout is how long the server may be silent.
	timeout time.Duration
}

// New reads and checks the settings. It does not connect.
func New(c *config.Config) (*Server, error) {
	faults := []error{
		c.CheckKeys(smtpKeys, "host", "port", "user", "username", "password", "tls", "caFile"),
		c.CheckKeys(emailKeys, "sender", "senderPersonalName", "summaryReceivers"),
	}
	get := func(key string) string {
		value, _, err := c.Get(key)
		faults = append(faults, err)
		return value.Reveal()
	}
	s := &Server{
		host: cmp.Or(get(smtpKeys+"host"), "localhost"), encryption: encryption(strings.ToLower(get(smtpKeys + "tls"))),
		user: cmp.Or(get(smtpKeys+"user"), get(smtpKeys+"username")), password: secret.New(get(smtpKeys + "password")),
		timeout: time.Minute,
	}
	port, caFile, sender, name := get(smtpKeys+"port"), get(smtpKeys+"caFile"), get(emailKeys+"sender"), get(emailKeys+"senderPersonalName")
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	if caFile != "" {
		caFile = c.Path(caFile)
	}
	if err := cmp.Or(s.setAddress(port), s.setEncryption(caFile), s.setSender(sender, name)); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) setAddress(port string) (err error) {
	if strings.ContainsAny(s.host, "/@ ") || strings.Count(s.host, ":") == 1 {
		return errors.New(smtpKeys + "host has to be a host's name or address alone; the port and the login have keys of their own")
	}
	switch {
	case port != "":
		if s.port, err = strconv.Atoi(port); err != nil || s.port < 1 || s.port > 65535 {
			return errors.New(smtpKeys + "port has to be a number from 1 to 65535")
		}
	case s.encryption == implicit:
		s.port = implicitPort
	default:
		s.port = 25
	}
	return nil
}

func (s *Server) setEncryption(caFile string) error {
	local, login := slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, s.host), s.user != ""
	switch {
	case login != s.password.IsSet():
		return fmt.Errorf("a login needs both %suser and %[1]spassword", smtpKeys)
	case s.encryption == plain && login && !local:
		return errors.New(smtpKeys + "tls=none would send the password unencrypted to another machine; remove it, or the login")
	case s.encryption == plain, s.encryption == startTLS, s.encryption == implicit:
	case s.encryption != ifOffered:
		return errors.New(smtpKeys + "tls has to be starttls, implicit or none")
	case s.port == implicitPort:
		s.encryption = implicit
	case caFile != "", login && !local:
		s.encryption = startTLS
	case local && !login:
		s.encryption = plain // A machine's own relay rarely has a certificate that verifies.
	}
	s.tls = &tls.Config{ServerName: s.host}
	if caFile == "" {
		return nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return fmt.Errorf("%scaFile: %w", smtpKeys, err)
	}
	if s.tls.RootCAs = x509.NewCertPool(); !s.tls.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%scaFile: %s holds no PEM certificate", smtpKeys, caFile)
	}
	return nil
}

func (s *Server) setSender(address, name string) (err error) {
	if s.sender, err = netmail.ParseAddress(address); err != nil {
		return fmt.Errorf("mail needs a sender: set %ssender in %s to an address such as etl@example.com", emailKeys, config.FileName)
	}
	s.sender.Name = oneLine(cmp.Or(name, s.sender.Name))
	return nil
}
