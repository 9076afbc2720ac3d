package kafka

import (
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/kafkaclient"
)

// Batch is the type batch_kafka.
var Batch = &datasource.Connector{
	Name: "batch_kafka",
	Summary: "Kafka topics with a JSON object in each message. It reads all that they hold, " +
		"or with logDrivenType=kafka_offset what is new. It writes at least once.",
	NewSource:       func() datasource.Source { return &batchSource{} },
	NewTarget:       func() datasource.Target { return &target{} },
	TargetHasEffect: true,
	Transient:       func(err error) bool { return errors.Is(err, errUnavailable) },
}

// Streaming is the type streaming_kafka.
var Streaming = &datasource.Connector{
	Name:      "streaming_kafka",
	Summary:   "Kafka topics, read without end. This step and the later ones run for each micro-batch.",
	NewSource: func() datasource.Source { return &streamSource{} },
	Transient: Batch.Transient,
	NeverEnds: true,
}

type connectionKey struct {
	ConnectionName string `key:"connectionName" help:"With the name N, the client's settings are N.kafka. and then the Java property. By default N is kafka.consumer or kafka.producer."`
}

func (k connectionKey) properties(env *datasource.Env, role string) (*kafkaclient.Properties, error) {
	if k.ConnectionName == "" {
		return kafkaclient.FromSettings(env.Settings, "kafka."+role+".kafka.")
	}
	return kafkaclient.FromSettings(env.Settings, k.ConnectionName+".kafka.")
}
