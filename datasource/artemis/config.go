// Package artemis reads and writes the queues of ActiveMQ Artemis, over AMQP 1.0.
package artemis

import (
	"time"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/secret"
)

// Connection says how to reach the brokers.
type Connection struct {
	// Brokers are host:port.
	Brokers  []string
	User     string
	Password secret.Value

	TLS, VerifyHost                      bool
	KeyStore, TrustStore                 keys.Path
	KeyStorePassword, TrustStorePassword secret.Value

	// ReconnectAttempts is how often a sink tries again before it reports an outage; -1 is without end.
	ReconnectAttempts  int
	RecoveryInterval   time.Duration
	RecoveryMultiplier float64
	CallTimeout        time.Duration
	// FirstBrokerFirst starts at the first broker, not a random one.
	FirstBrokerFirst bool
}

// SourceConfig is an Artemis source of a flow.
type SourceConfig struct {
	Connection
	// Topic is address::queue, or an address whose queue has its name.
	Topic string
}

// SinkConfig is an Artemis sink of a flow.
type SinkConfig struct {
	Connection
	Topic, DeadLetterTopic string
	// BlockOnSend waits for each message to be accepted before sending the next.
	BlockOnSend bool
	// ConfirmationWindowSize, if positive, limits the bytes that are sent and not yet accepted.
	ConfirmationWindowSize int
	NoTimestamp            bool
	Priority               int
	TimeToLive             time.Duration
	NonPersistent          bool
}
