package artemis

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/tlsstore"
)

const shortestWait, longestWait = 50 * time.Millisecond, 5 * time.Minute

// anycast is the capability that tells Artemis that an address is a queue. Without it, a
// new address is multicast, and drops what is sent while nobody listens.
var anycast = []string{"queue"}

// brokers connects to one broker after another.
type brokers struct {
	*Connection
	tls  *tls.Config
	next int
}

func (c *Connection) open(env *datasource.Env) (*brokers, error) {
	if len(c.Brokers) == 0 {
		return nil, errors.New("connectors names no broker")
	}
	b := &brokers{Connection: c}
	if !c.FirstBrokerFirst {
		b.next = rand.N(len(c.Brokers))
	}
	if !c.TLS {
		return b, nil
	}
	b.tls = &tls.Config{MinVersion: tls.VersionTLS12}
	read := func(path keys.Path, password secret.Value) (*tlsstore.Store, error) {
		content, err := os.ReadFile(env.Resolve(path))
		return &tlsstore.Store{Content: content, Password: password.Reveal()}, err
	}
	if c.TrustStore != "" {
		store, err := read(c.TrustStore, c.TrustStorePassword)
		if err == nil {
			b.tls.RootCAs, err = store.Authorities()
		}
		if err != nil {
			return nil, fmt.Errorf("trustStorePath: %w", err)
		}
	}
	if c.KeyStore != "" {
		b.tls.Certificates = make([]tls.Certificate, 1)
		store, err := read(c.KeyStore, c.KeyStorePassword)
		if err == nil {
			b.tls.Certificates[0], err = store.Identity(store.Password)
		}
		if err != nil {
			return nil, fmt.Errorf("keyStorePath: %w", err)
		}
	}
	return b, nil
}

// tlsFor checks the host as Java does: against the common name too, if the certificate lists no DNS name.
func (b *brokers) tlsFor(host string) *tls.Config {
	settings := b.tls.Clone()
	settings.ServerName = host
	tlsstore.SkipHostName(settings)
	verifyChain := settings.VerifyConnection
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		leaf := state.PeerCertificates[0]
		if err := verifyChain(state); err != nil || !b.VerifyHost || len(leaf.DNSNames) == 0 && strings.EqualFold(leaf.Subject.CommonName, host) {
			return err
		}
		return leaf.VerifyHostname(host)
	}
	return settings
}

// dial tries each broker once, starting after the one that it used last.
func (b *brokers) dial(ctx context.Context) (*amqp.Conn, error) {
	var outages []error
	for range b.Brokers {
		broker := b.Brokers[b.next]
		b.next = (b.next + 1) % len(b.Brokers)
		scheme, options := "amqp://", &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous(), WriteTimeout: b.CallTimeout}
		if b.User != "" {
			options.SASLType = amqp.SASLTypePlain(b.User, b.Password.Reveal())
		}
		if b.TLS {
			host, _, _ := net.SplitHostPort(broker)
			scheme, options.TLSConfig = "amqps://", b.tlsFor(host)
		}
		limited, cancel := b.limit(ctx)
		conn, err := amqp.Dial(limited, scheme+broker, options)
		cancel()
		if err == nil {
			return conn, nil
		}
		err = b.classify(ctx, fmt.Errorf("connect to %s: %w%s", broker, err, advice(err)))
		if !event.IsRetryable(err) {
			return nil, err
		}
		outages = append(outages, err)
	}
	return nil, errors.Join(outages...)
}

func advice(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "auth failed"), strings.Contains(text, "auth mechanism"): // The library has no type for these.
		return "; check user and password"
	case errors.Is(err, io.EOF), strings.Contains(text, "protocol"):
		return "; check sslEnabled, and that the broker's acceptor has the protocol AMQP"
	}
	return ""
}

// limit bounds one exchange with a broker.
func (b *brokers) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(b.CallTimeout, 30*time.Second))
}

// wait returns how long to wait before an attempt to reconnect, the first of which is 0.
func (c *Connection) wait(attempt int) time.Duration {
	growth := min(math.Pow(c.RecoveryMultiplier, float64(attempt)), float64(longestWait))
	return max(shortestWait, time.Duration(min(float64(c.RecoveryInterval)*growth, float64(longestWait))))
}

func (b *brokers) pause(ctx context.Context, attempt int) error {
	select {
	case <-time.After(b.wait(attempt)):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// classify marks an error as retryable if it tells of an outage or a full queue.
func (b *brokers) classify(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return event.Retryable(fmt.Errorf("%w: the broker did not answer within callTimeout, %s", err, b.CallTimeout))
	case passes(err):
		return event.Retryable(err)
	}
	return err
}

func passes(err error) bool {
	switch condition(err) {
	case amqp.ErrCondConnectionForced, amqp.ErrCondConnectionRedirect, amqp.ErrCondDetachForced, amqp.ErrCondInternalError,
		amqp.ErrCondResourceDeleted, amqp.ErrCondResourceLimitExceeded, amqp.ErrCondResourceLocked, amqp.ErrCondTransferLimitExceeded:
		return true
	case "":
	default:
		return false
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Op != "remote error" // which is how crypto/tls reports a refused certificate
	}
	_, lostConnection := errors.AsType[*amqp.ConnError](err)
	_, lostSession := errors.AsType[*amqp.SessionError](err)
	link, lostLink := errors.AsType[*amqp.LinkError](err)
	// A link that we closed ourselves, over a message that cannot be decoded, gives that reason.
	return lostConnection || lostSession || lostLink && *link == amqp.LinkError{} || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// condition returns the broker's code for an error, if it has one.
func condition(err error) amqp.ErrCond {
	if remote, ok := errors.AsType[*amqp.Error](err); ok {
		return remote.Condition
	}
	return ""
}
