package kafkaclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"os"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/tlsstore"
)

func (p *Properties) tls() (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if p.get("ssl.enabled.protocols") == "TLSv1.3" {
		settings.MinVersion = tls.VersionTLS13
	}
	trust, err := p.store("ssl.truststore", "ssl.truststore.certificates")
	if err == nil && trust != nil {
		settings.RootCAs, err = trust.Authorities()
	}
	if err != nil {
		return nil, p.errorf("ssl.truststore", "%w", err)
	}
	own, err := p.store("ssl.keystore", "ssl.keystore.certificate.chain", "ssl.keystore.key")
	if err == nil && own != nil {
		settings.Certificates = make([]tls.Certificate, 1)
		settings.Certificates[0], err = own.Identity(cmp.Or(p.get("ssl.key.password"), own.Password))
	}
	if errors.Is(err, tlsstore.ErrKeyPassword) {
		return nil, p.errorf("ssl.keystore", "%w; check ssl.key.password", err)
	} else if err != nil {
		return nil, p.errorf("ssl.keystore", "%w", err)
	}
	if algorithm, set := p.lookup("ssl.endpoint.identification.algorithm"); set && strings.TrimSpace(algorithm) == "" {
		tlsstore.SkipHostName(settings)
	}
	return settings, nil
}

// A properties file joins the lines of a value, and Java reads such PEM.
var pemBoundary = lazy.Regexp(`\s*(-----[A-Z0-9 ]+-----)\s*`)

// store returns the file that kind names, or else the PEM of the inline properties, or nil.
func (p *Properties) store(kind string, inline ...string) (*tlsstore.Store, error) {
	if location := p.get(kind + ".location"); location != "" {
		content, err := os.ReadFile(p.path(location))
		return &tlsstore.Store{Content: content, Password: p.get(kind + ".password")}, err
	}
	var text string
	for _, name := range inline {
		text += p.get(name)
	}
	if text == "" {
		return nil, nil
	}
	return &tlsstore.Store{Content: []byte(pemBoundary().ReplaceAllString(text, "\n$1\n"))}, nil
}
