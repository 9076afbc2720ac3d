package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	received = "out/data.jsonl"
	curl     = "curl --silent --show-error --fail "
	// quietBento starts each configuration of Bento.
	quietBento = "http: { enabled: false }\nmetrics: { none: {} }\nlogger: { level: WARN }\n"
)

// fileServer offers the dataset's folder as the connection service.
type fileServer struct{ server *httptest.Server }

func (s *fileServer) reset(_ context.Context, d *dataset) error {
	s.server = httptest.NewServer(http.FileServer(http.Dir(d.dir)))
	return os.Setenv("ETL_CONN_SERVICE", s.server.URL)
}

func (s *fileServer) check(context.Context, *dataset) error {
	s.server.Close()
	return nil
}

func (w *fileWork) request() {
	path := w.inputName(w.stored()) + ".json"
	w.once(path, copyTo("from "+w.readCSV(w.stored()), path, "format json, array true"))
	w.service = &fileServer{}
	w.job = "-- step=1\n-- source=http\n--  connectionName=service\n--  url=/" + path + "\n--  columns=" + w.shape.columns.list("NAME TYPE") + "\n" +
		into(parquetFormat, parquetResult.name, "overwrite")
	array := strings.Replace(w.relation(jsonFormat, received), "newline_delimited", "array", 1)
	w.beside("curl", curl+"-o "+received+" $ETL_CONN_SERVICE/"+path, copyTo("from "+array, parquetResult.name, parquetFormat.options))
	w.leaves(parquetFormat, parquetResult.name, w.stored())
}

func (w *fileWork) download() {
	path := w.input(jsonFormat, w.stored())
	w.service = &fileServer{}
	w.job = "-- step=1\n-- source=http_file\n--  connectionName=service\n--  url=/" + path + "\n--  fileDir=out\n--  fileName=data.jsonl\n-- target=do_nothing\n"
	w.beside("curl", curl+"-o "+received+" $ETL_CONN_SERVICE/"+path, "sync "+received)
	w.leaves(jsonFormat, received, w.stored())
}

// rowTopic is a new topic, whose messages its check saves as lines.
type rowTopic struct{ eventTopic }

func (o *rowTopic) reset(ctx context.Context, d *dataset) (err error) {
	o.name, err = d.newTopic(ctx, "OUTPUT_TOPIC")
	return err
}

func (o *rowTopic) check(ctx context.Context, d *dataset) error {
	consumer, err := d.stream.consumer(o.name)
	if err != nil {
		return err
	}
	defer consumer.Close()
	file, err := os.Create(filepath.Join(d.dir, received))
	if err != nil {
		return err
	}
	lines := bufio.NewWriter(file)
	total, err := o.count(ctx, d)
	for saved := uint64(0); err == nil && saved < total; {
		fetches := consumer.PollFetches(ctx)
		err, saved = fetches.Err(), saved+uint64(fetches.NumRecords())
		fetches.EachRecord(func(record *kgo.Record) { fmt.Fprintf(lines, "%s\n", record.Value) })
	}
	_, deleteErr := kadm.NewClient(d.stream.client).DeleteTopic(ctx, o.name)
	return errors.Join(err, deleteErr, lines.Flush(), file.Close())
}

// produce gives Bento the messages ready made.
func (w *fileWork) produce() {
	w.service = &rowTopic{}
	w.job = w.from(parquetFormat, w.input(parquetFormat, w.stored())) + "-- target=batch_kafka\n--  topics=TOPIC\n"
	config := quietBento + "input: { batched: { child: { file: { paths: [" + w.input(jsonFormat, w.stored()) + "] } }, policy: { count: 1000, period: 20ms } } }\n" +
		"output: { kafka_franz: { seed_brokers: ['${BROKERS}'], topic: '${OUTPUT_TOPIC}', compression: none } }\n"
	w.before = append(w.before, "perl -pi -e 's/TOPIC/$ENV{OUTPUT_TOPIC}/' wide.sql", "echo kafka.producer.kafka.bootstrap.servers=$BROKERS >application.properties",
		command{"printf", "%s", config}.shell()+" >wide.bento")
	w.beside("bento", "GOGC=400 bento -c wide.bento")
	w.leaves(jsonFormat, received, w.stored())
}

// index gives curl the requests ready made.
func (w *fileWork) index() {
	name := strings.ToLower(rand.Text())
	index, asJSON := "${ETL_TEST_OPENSEARCH:?}/"+name, "-H 'Content-Type: application/json' "
	bulk := w.inputName(w.stored()) + "-bulk"
	w.once(bulk, "mkdir "+bulk+`; awk '{ print "{\"create\":{}}"; print }' `+w.input(jsonFormat, w.stored())+" | split -l 10000 - "+bulk+"/")
	w.before = append(w.before, "echo search.http.url=$ETL_TEST_OPENSEARCH >application.properties",
		fmt.Sprintf(`%s-X PUT -d '{"settings":{"max_result_window":%d},"mappings":{"date_detection":false}}' %s`, curl+asJSON, w.rows+1, index))
	w.job = w.from(parquetFormat, w.input(parquetFormat, w.stored())) + "-- target=es\n--  connectionName=search\n--  tableName=" + name + "\n"
	w.beside("curl", "for f in "+bulk+"/*; do "+curl+asJSON+"-o /dev/null --data-binary @$f "+index+"/_bulk; done", curl+"-X POST "+index+"/_refresh")
	w.after = []string{fmt.Sprintf(`%s-o out/found.json "%s/_search?size=%d&filter_path=hits.hits._source"`, curl, index, w.rows+1), curl + "-X DELETE " + index,
		copyTo("select unnest(content->'$.hits.hits[*]._source') from read_text('out/found.json')", received, textOptions)}
	w.leaves(jsonFormat, received, w.stored())
}
