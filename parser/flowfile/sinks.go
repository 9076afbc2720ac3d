package flowfile

import (
	"encoding/json"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource/cassandra"
	"github.com/etl-run/etl/datasource/elasticsearch"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/statement"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/parser/ruby"
)

// brokerSink reads a DataBroker sink, and fills in the mapping that comes before it.
func (l *loader) brokerSink(o *object, m *Mapping) event.SinkConfig {
	kind := l.connector(o, "kafka", "elasticsearch", "cassandra", "mysql", "postgresql", "sqlite", "stdout", "file", "file-stream")
	m.Fields = l.fields(o.get("mapping"), kind)
	if filter := o.get("filter"); len(m.Fields) > 0 {
		m.Filter = filter.condition(m.Fields)
	} else if filter.isSet() {
		l.warn(filter.pos, "the filter is skipped and every event passes, since the sink has no mapping; map the fields that it reads")
	}
	switch kind {
	case "":
		o.allow("config")
		return nil
	case "stdout":
		return stdoutSink(o.get("config").object())
	}
	config := o.need("config").object()
	switch kind {
	case "file", "file-stream":
		return fileSink(config, kind)
	case "kafka":
		if key := config.get("message_key"); key.text() != "" {
			m.Key = key.template(m.Fields)
		}
		return l.kafkaSink(config)
	}
	properties := config.need("properties").object()
	defer config.close()
	defer properties.close()
	switch kind {
	case "elasticsearch":
		return l.elasticsearchSink(properties, m)
	case "cassandra":
		return cassandraSink(properties, m)
	case "postgresql":
		kind = "postgres"
	}
	return l.statementSink(properties, kind, m)
}

func (l *loader) kafkaSink(config *object) event.SinkConfig {
	defer config.close()
	return &kafka.SinkConfig{Topic: config.need("topic").name(), Properties: l.brokerProperties(config, producer)}
}

func cassandraSink(o *object, m *Mapping) event.SinkConfig {
	sink := &cassandra.SinkConfig{
		Hosts:       o.need("host").words(),
		Port:        o.get("port").integer(9042, 1, math.MaxUint16),
		Keyspace:    o.need("keyspace").name(),
		Table:       o.need("table").name(),
		User:        o.get("user").text(),
		Password:    o.get("password").secret(),
		CAFile:      o.get("ca_file").path(),
		Consistency: o.get("consistency").text(),
	}
	for _, field := range m.Fields {
		if sink.Fields = append(sink.Fields, field.Name); field.Seconds {
			sink.Seconds = append(sink.Seconds, field.Name)
		}
	}
	return sink
}

func (l *loader) elasticsearchSink(o *object, m *Mapping) event.SinkConfig {
	limit := func(key string, fallback int) int {
		if n := o.get(key).integer(0, math.MinInt32, math.MaxInt32); n > 0 {
			return n
		}
		return fallback
	}
	sink := &elasticsearch.SinkConfig{
		User:         o.get("user").text(),
		Password:     o.get("password").secret(),
		CAFile:       o.get("ca_file").path(),
		Method:       o.get("method").choice("POST", "POST", "PUT", "DELETE"),
		Action:       o.get("action").choice("index", "create", "delete", "index", "update"),
		Bulk:         o.get("use_bulk").boolean(false),
		BulkInterval: time.Duration(limit("bulk_flush_interval", 10)) * time.Second,
		BulkEvents:   limit("bulk_flush_capacity", 50),
		BulkBytes:    limit("bulk_flush_max_size", 2<<20),
	}
	hosts := o.need("host")
	for _, host := range hosts.words() {
		if u, err := url.Parse(host); host != "" && !reference().MatchString(host) && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
			hosts.must("list URLs, such as http://search:9200")
		}
		sink.Hosts = append(sink.Hosts, secret.New(host))
	}
	id := o.get
	if sink.Action == "update" || sink.Action == "delete" {
		id = o.need
	}
	m.Target, m.Key = o.need("index").template(m.Fields), id("document_id").template(m.Fields)
	dsl := o.get("dsl")
	if x := dsl.expand(); x.known && strings.TrimSpace(x.text) != "" && strings.TrimSpace(x.text) != wholeRecord {
		m.Body = x.text
		if text := strings.ReplaceAll(x.text, wholeRecord, `{"":0}`); placeholder().MatchString(text) {
			dsl.must("have no placeholder but %s; pass the record as a script's params to use its fields", wholeRecord)
		} else if !json.Valid([]byte(text)) {
			dsl.must("be JSON in which %s, without quotes, stands for the record", wholeRecord)
		}
	}
	return sink
}

const (
	wholeRecord = "%{*}"
	sqlitePath  = "jdbc:sqlite:"
)

var (
	placeholder = lazy.Regexp(`%\{([^{}]*)\}`)
	urlScheme   = lazy.Regexp(`^(?:jdbc:)?(\w+):`)
	urlSystems  = map[string]string{"postgresql": "postgres", "postgres": "postgres", "mysql": "mysql", "mariadb": "mysql", "sqlite": "sqlite"}
	urlExamples = map[string]string{"postgres": "jdbc:postgresql://host:5432/db", "mysql": "jdbc:mysql://host:3306/db", "sqlite": sqlitePath + "file.db"}
)

// databaseURL reads the URL of one of systems. A SQLite file's comes back with an absolute path.
func (e entry) databaseURL(systems ...string) secret.Value {
	given := e.secret()
	text, system := strings.TrimSpace(given.Reveal()), ""
	scheme := urlScheme().FindStringSubmatch(text)
	if scheme != nil {
		system = urlSystems[scheme[1]]
	}
	switch {
	case !e.expand().known:
		return given
	case !slices.Contains(systems, system):
		var examples []string
		for _, system := range systems {
			examples = append(examples, urlExamples[system])
		}
		e.must("be a URL such as %s", strings.Join(examples, " or "))
	case system == "sqlite":
		path, options := cutOptions(strings.TrimPrefix(text[len(scheme[0]):], "file:"))
		if path == "" || strings.HasPrefix(path, ":") {
			e.must("name a file, as in %s", urlExamples[system])
		}
		text = sqlitePath + e.absolute(path) + options
	}
	return secret.New(text)
}

// cutOptions splits a path at its ?, which inside #{…} is Ruby's.
func cutOptions(text string) (path, options string) {
	after := strings.LastIndexByte(text, '}') + 1
	if i := strings.IndexByte(text[after:], '?'); i >= 0 {
		return text[:after+i], text[after+i:]
	}
	return text, ""
}

func (l *loader) statementSink(o *object, system string, m *Mapping) event.SinkConfig {
	host, sql := o.need("host"), o.need("sql")
	sink := &statement.SinkConfig{
		System: system, URL: host.databaseURL(system), User: o.get("user").text(), Password: o.get("password").secret(),
		SQL: sql.name(), Fields: Schema(m.Fields, system),
	}
	m.Binds = len(m.Fields) > 0
	if path, ok := strings.CutPrefix(sink.URL.Reveal(), sqlitePath); ok && strings.Contains(path, "#{") {
		path, _ = cutOptions(path)
		m.Target, m.TargetIsPath = Code{path, host.template(m.Fields).Pos}, true
	}
	sql.code(func(c Code) error {
		err := sink.Check()
		if err == nil {
			return nil
		}
		// The sink's own error has no place, and is only about the first fault.
		if unmapped := checkMapped(placeholders(c), m.Fields); unmapped != nil {
			return unmapped
		}
		return err
	})
	return sink
}

// placeholders lists the uses of single fields in sql.
func placeholders(sql Code) []*ruby.Field {
	var uses []*ruby.Field
	pos, done := sql.Pos, 0
	for _, at := range placeholder().FindAllStringSubmatchIndex(sql.Text, -1) {
		pos, done = pos.After(sql.Text[done:at[0]]), at[0]
		if name := strings.TrimSpace(sql.Text[at[2]:at[3]]); !strings.HasPrefix(name, "*") {
			uses = append(uses, &ruby.Field{Name: name, Pos: pos})
		}
	}
	return uses
}
