// Package kafkaclient turns the properties of a Java Kafka client into options
// for franz-go. No error from here holds a password.
package kafkaclient

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/lazy"
)

// Options returns how to reach and log in to the cluster that the settings
// under prefix describe, as prefix+"bootstrap.servers" does. It does not connect.
func Options(settings *config.Config, prefix string) ([]kgo.Opt, error) {
	p, err := FromSettings(settings, prefix)
	if err != nil {
		return nil, err
	}
	return p.Connection()
}

// Connection returns how to reach and log in to the cluster. It does not connect.
func (p *Properties) Connection() ([]kgo.Opt, error) {
	var brokers []string
	for _, broker := range strings.Fields(strings.ReplaceAll(p.get("bootstrap.servers"), ",", " ")) {
		if strings.Contains(broker, "@") {
			return nil, p.errorf("bootstrap.servers", "write host:port, and put the login in %ssasl.jaas.config", p.prefix)
		}
		// Java takes a listener's name before the address.
		if _, address, found := strings.Cut(broker, "://"); found {
			broker = address
		}
		brokers = append(brokers, broker)
	}
	if brokers == nil {
		return nil, fmt.Errorf("there is no Kafka cluster: set %sbootstrap.servers%s", p.prefix, p.place)
	}
	options := []kgo.Opt{kgo.SeedBrokers(brokers...), kgo.ClientID(cmp.Or(p.get("client.id"), "etl")), kgo.DisableClientMetrics()}
	options = append(options, p.tuning(connectionTuning)...)

	protocol := strings.ToUpper(cmp.Or(p.get("security.protocol"), "PLAINTEXT"))
	transport, logsIn := strings.CutPrefix(protocol, "SASL_")
	switch transport {
	case "PLAINTEXT":
	case "SSL":
		settings, err := p.tls()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(settings))
	default:
		return nil, p.errorf("security.protocol", "choose from PLAINTEXT, SSL, SASL_PLAINTEXT and SASL_SSL")
	}
	if !logsIn {
		return options, p.fault
	}
	mechanism, err := p.mechanism()
	return append(options, kgo.SASL(mechanism)), cmp.Or(err, p.fault)
}

func (p *Properties) mechanism() (sasl.Mechanism, error) {
	user, password, err := parseJAAS(p.get("sasl.jaas.config"))
	if err != nil {
		err = p.errorf("sasl.jaas.config", "%w", err)
	}
	switch strings.ToUpper(p.get("sasl.mechanism")) {
	case "PLAIN":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), err
	case "SCRAM-SHA-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), err
	case "SCRAM-SHA-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), err
	}
	return nil, p.errorf("sasl.mechanism", "choose from PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512; no other is available in this version")
}

var (
	// A comment matches too, so that an option inside it does not.
	jaasOption = lazy.Regexp(`(?s:/\*.*?\*/)|//.*|([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"']+))`)
	jaasEscape = lazy.Regexp(`\\(.)`)
)

func parseJAAS(text string) (user, password string, err error) {
	for _, m := range jaasOption().FindAllStringSubmatch(text, -1) {
		switch value := jaasEscape().ReplaceAllString(m[2]+m[3], "$1") + m[4]; m[1] {
		case "username":
			user = value
		case "password":
			password = value
		}
	}
	if user == "" || password == "" {
		return "", "", errors.New(`it needs a login, as in: LoginModule required username="…" password="…";`)
	}
	return user, password, nil
}
