package flowfile

import (
	"math"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/artemis"
)

const (
	randomBroker = "org.apache.activemq.artemis.api.core.client.loadbalance.RoundRobinConnectionLoadBalancingPolicy"
	firstBroker  = "ru.sbt.flink.streaming.connectors.jms.artemismq.utils.RoundRobinLoadBalancingPolicy"
)

// artemisSource accepts a sink's keys too, since one config may serve both.
func (l *loader) artemisSource(config *object, topic string) *artemis.SourceConfig {
	return &artemis.SourceConfig{Connection: l.artemisSink(config, topic, "").Connection, Topic: topic}
}

func (l *loader) artemisSink(config *object, topic, deadLetterTopic string) *artemis.SinkConfig {
	tls, factory := config.get("connectorConfigs").object(), config.get("factory").object()
	config.allow("secret")
	sink := &artemis.SinkConfig{
		Connection: artemis.Connection{
			Brokers:  config.need("connectors").brokers(),
			User:     config.get("user", "username").secret().Reveal(),
			Password: config.get("password").secret(),

			TLS:                tls.get("sslEnabled").boolean(false),
			VerifyHost:         tls.get("verifyHost").boolean(true),
			KeyStore:           tls.get("keyStorePath").path(),
			KeyStorePassword:   tls.get("keyStorePassword").secret(),
			TrustStore:         tls.get("trustStorePath").path(),
			TrustStorePassword: tls.get("trustStorePassword").secret(),

			ReconnectAttempts:  factory.get("reconnectAttempts").integer(0, -1, math.MaxInt32),
			RecoveryInterval:   factory.get("recoveryInterval").duration(2 * time.Second),
			RecoveryMultiplier: factory.get("recoveryIntervalMultiplier").multiplier(),
			CallTimeout:        factory.get("callTimeout").interval(30 * time.Second),
			FirstBrokerFirst:   factory.get("loadBalancingPolicyClassName").choice(randomBroker, randomBroker, firstBroker) == firstBroker,
		},
		Topic:                  topic,
		DeadLetterTopic:        deadLetterTopic,
		BlockOnSend:            factory.get("blockOnQueue", "blockOnqueue").boolean(false),
		ConfirmationWindowSize: factory.get("confirmationWindowSize").integer(-1, -1, math.MaxInt32),
		NoTimestamp:            config.get("disableMessageTimestamp", "disableMassageTimeStamp").boolean(false),
		Priority:               config.get("messagePriority").integer(4, 0, 9),
		TimeToLive:             config.get("messageTimeToLive").duration(0),
		NonPersistent:          config.get("deliveryMode").choice("persistent", "persistent", "non_persistent") == "non_persistent",
	}
	if !tls.get("sslEnabled").isSet() && (sink.KeyStore != "" || sink.TrustStore != "") {
		l.warn(tls.pos, "the stores are not used and the connection is not encrypted, unless sslEnabled is true")
	}
	for _, o := range []*object{config, tls, factory} {
		for _, f := range o.rest() {
			if l.refuseVault(f) {
				o.allow(f.Key)
			}
		}
		o.close()
	}
	return sink
}

func (e entry) brokers() []string {
	brokers := e.words()
	for i, broker := range brokers {
		brokers[i] = strings.TrimPrefix(broker, "tcp://")
		host, port, _ := net.SplitHostPort(brokers[i])
		if _, err := strconv.ParseUint(port, 10, 16); (host == "" || err != nil) && broker != "" && !reference().MatchString(broker) {
			e.must(`list the brokers as host:port, such as "mq1:61616,mq2:61616"`)
		}
	}
	return brokers
}

func (e entry) multiplier() float64 {
	x := e.expand()
	if n, err := strconv.ParseFloat(strings.TrimSpace(x.text), 64); err == nil && n > 0 && !math.IsInf(n, 0) {
		return n
	}
	if x.known {
		e.must("be a number above 0")
	}
	return 1
}
