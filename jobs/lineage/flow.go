package lineage

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource/artemis"
	"github.com/etl-run/etl/datasource/cassandra"
	"github.com/etl-run/etl/datasource/elasticsearch"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/lines"
	"github.com/etl-run/etl/datasource/statement"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/sql"
)

func (t *tracer) flow(flow *flowfile.Flow) {
	for _, node := range flow.Nodes {
		switch work := node.Work.(type) {
		case *flowfile.Source:
			add(&t.job.Inputs, t.flowSource(work)...)
		case *flowfile.Sink:
			add(&t.job.Outputs, t.flowSink(node.Name, work)...)
		}
	}
}

func (t *tracer) flowSource(source *flowfile.Source) []Dataset {
	switch c := source.Config.(type) {
	case *kafka.SourceConfig:
		return topics("kafka", brokers(c.Properties), c.Topics...)
	case *artemis.SourceConfig:
		return topics("artemis", strings.Join(c.Brokers, ","), c.Topic)
	case *lines.SourceConfig:
		return []Dataset{t.file(string(c.Path))}
	}
	return nil
}

func (t *tracer) flowSink(name string, sink *flowfile.Sink) []Dataset {
	switch c := sink.Config.(type) {
	case *kafka.SinkConfig:
		return topics("kafka", brokers(c.Properties), c.Topic, c.DeadLetterTopic)
	case *artemis.SinkConfig:
		return topics("artemis", strings.Join(c.Brokers, ","), c.Topic, c.DeadLetterTopic)
	case *lines.SinkConfig:
		if !c.Stdout {
			return []Dataset{t.file(string(c.Path))}
		}
	case *cassandra.SinkConfig:
		table := c.Keyspace + "." + c.Table
		return []Dataset{{Table, namespaceOf("cassandra", fmt.Sprintf("%s:%d", cmp.Or(c.Hosts...), c.Port)), table, "cassandra: " + table}}
	case *elasticsearch.SinkConfig:
		// Each event names its own index.
		for _, address := range c.Hosts {
			_, hosts, _ := splitURL(address)
			return []Dataset{{Table, namespaceOf("elasticsearch", hosts), "*", "elasticsearch: " + name}}
		}
	case *statement.SinkConfig:
		dialect := map[string]sql.Dialect{"postgres": sql.Postgres, "mysql": sql.MySQL}[c.System]
		t.script(c.SQL, cmp.Or(dialect, sql.SQLite), server(c.System, "", c.URL))
	}
	return nil
}

func brokers(properties []kafka.Property) (hosts string) {
	for _, property := range properties {
		if strings.EqualFold(property.Name, "bootstrap.servers") {
			hosts = property.Value.Reveal()
		}
	}
	return hosts
}
