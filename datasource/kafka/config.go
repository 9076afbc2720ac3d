// Package kafka reads and writes Kafka topics, for flows and for SQL jobs.
package kafka

import (
	"github.com/etl-run/etl/internal/kafkaclient"
)

// Property is a client setting under its Java name, such as bootstrap.servers.
type Property = kafkaclient.Property

// SourceConfig is a Kafka source of a flow.
type SourceConfig struct {
	Topics []string
	// Properties apply in order, so a later one wins.
	Properties []Property

	// given, in a test, is what OpenTable returns.
	given *Table
}

// SinkConfig is a Kafka sink of a flow.
type SinkConfig struct {
	// Topic takes the events that have no Target.
	Topic string
	// DeadLetterTopic, if set, takes the events whose topic is wrong.
	DeadLetterTopic string
	Properties      []Property
}
