package kafkaclient

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

func (p *Properties) tls() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.get("ssl.enabled.protocols") == "TLSv1.3" {
		settings.MinVersion = tls.VersionTLS13
	}
	trust, err := p.store("ssl.truststore", "ssl.truststore.certificates")
	if err == nil && trust != nil {
		settings.RootCAs, err = trust.authorities()
	}
	if err != nil {
		return nil, p.errorf("ssl.truststore", "%w", err)
	}
	own, err := p.store("ssl.keystore", "ssl.keystore.certificate.chain", "ssl.keystore.key")
	if err == nil && own != nil {
		settings.Certificates = make([]tls.Certificate, 1)
		settings.Certificates[0], err = own.identity(cmp.Or(p.get("ssl.key.password"), own.password))
	}
	if err != nil {
		return nil, p.errorf("ssl.keystore", "%w", err)
	}
	if algorithm, set := p.lookup("ssl.endpoint.identification.algorithm"); set && strings.TrimSpace(algorithm) == "" {
		skipHostName(settings)
	}
	return settings, nil
}

// skipHostName still verifies the chain, as Java does.
func skipHostName(settings *tls.Config) {
	settings.InsecureSkipVerify = true
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: settings.RootCAs, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}

// store is a Java key store or trust store.
type store struct {
	content  []byte
	password string
	// pem says that it is text. Java reads JKS and PKCS12 under either's name.
	pem bool
}

// A properties file joins the lines of a value, and Java reads such PEM.
var pemBoundary = regexp.MustCompile(`\s*(-----[A-Z0-9 ]+-----)\s*`)

// store returns the file that kind names, or else the PEM of the inline properties, or nil.
func (p *Properties) store(kind string, inline ...string) (*store, error) {
	if location := p.get(kind + ".location"); location != "" {
		content, err := os.ReadFile(p.path(location))
		return &store{content: content, password: p.get(kind + ".password"), pem: strings.EqualFold(p.get(kind+".type"), "PEM")}, err
	}
	var text string
	for _, name := range inline {
		text += p.get(name)
	}
	if text == "" {
		return nil, nil
	}
	return &store{content: []byte(pemBoundary.ReplaceAllString(text, "\n$1\n")), pem: true}, nil
}

func (s *store) isJKS() bool { return bytes.HasPrefix(s.content, []byte{0xfe, 0xed, 0xfe, 0xed}) }

func (s *store) loadJKS() (keystore.KeyStore, error) {
	entries := keystore.New(keystore.WithOrderedAliases())
	return entries, unreadable(entries.Load(bytes.NewReader(s.content), []byte(s.password)))
}

func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; check its password, and its type, which is JKS, PKCS12 or PEM", err)
}

func (s *store) authorities() (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	switch {
	case s.pem:
		pool.AppendCertsFromPEM(s.content)
	case s.isJKS():
		entries, err := s.loadJKS()
		if err != nil {
			return nil, err
		}
		for _, alias := range entries.Aliases() {
			if entry, err := entries.GetTrustedCertificateEntry(alias); err == nil {
				certificate, err := x509.ParseCertificate(entry.Certificate.Content)
				if err != nil {
					return nil, fmt.Errorf("%s: %w", alias, err)
				}
				pool.AddCert(certificate)
			}
		}
	default:
		certificates, err := pkcs12.DecodeTrustStore(s.content, s.password)
		if err != nil {
			return nil, unreadable(err)
		}
		for _, certificate := range certificates {
			pool.AddCert(certificate)
		}
	}
	if pool.Equal(x509.NewCertPool()) {
		return nil, errors.New("it holds no trusted certificate")
	}
	return pool, nil
}

func (s *store) identity(keyPassword string) (own tls.Certificate, err error) {
	switch {
	case s.pem:
		return tls.X509KeyPair(s.content, s.content)
	case s.isJKS():
		return s.jksIdentity(keyPassword)
	}
	key, leaf, issuers, err := pkcs12.DecodeChain(s.content, s.password)
	if err != nil {
		return own, unreadable(err)
	}
	own = tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
	for _, issuer := range issuers {
		own.Certificate = append(own.Certificate, issuer.Raw)
	}
	return own, nil
}

func (s *store) jksIdentity(keyPassword string) (own tls.Certificate, err error) {
	entries, err := s.loadJKS()
	if err != nil {
		return own, err
	}
	for _, alias := range entries.Aliases() {
		if !entries.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := entries.GetPrivateKeyEntry(alias, []byte(keyPassword))
		if err != nil {
			return own, fmt.Errorf("%w; check ssl.key.password", err)
		}
		for _, certificate := range entry.CertificateChain {
			own.Certificate = append(own.Certificate, certificate.Content)
		}
		own.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		return own, err
	}
	return own, errors.New("it holds no private key")
}
