package elasticsearch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/spool"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
)

// Connector is the type es.
var Connector = &datasource.Connector{
	Name:        "es",
	Summary:     "An Elasticsearch or OpenSearch index, with a document for each row. It writes at least once.",
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       []datasource.WriteMode{datasource.Append, datasource.Upsert, datasource.Delete},
	DefaultMode: datasource.Append,
	HasEffect:   true,
	Transient:   spool.Transient,
}

type target struct {
	ConnectionName string   `key:"connectionName" help:"An HTTP connection, whose URL may list several hosts. Without it, the settings es.nodes, es.port and es.net.* apply."`
	Index          string   `key:"tableName" required:"true" help:"The index, alias or data stream."`
	PrimaryKeys    []string `key:"primaryKeys" help:"The columns that make the document's ID. Without them one is made up, and a repeated step adds the rows again."`
}

// Validate implements datasource.Validator.
func (t *target) Validate(mode datasource.WriteMode) error {
	if len(t.PrimaryKeys) == 0 && (mode == datasource.Upsert || mode == datasource.Delete) {
		return fmt.Errorf("writeMode=%s needs primaryKeys, the columns that make the document's ID", mode)
	}
	return checkIndex(t.Index)
}

// Open implements datasource.Target.
func (t *target) Open(_ context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	conn, err := connection(env.Settings, t.ConnectionName)
	if err != nil {
		return nil, err
	}
	hosts, err := newCluster(conn, conn.URL)
	if err != nil {
		return nil, err
	}
	action := actionCreate
	switch mode {
	case datasource.Upsert:
		action = actionUpdate
	case datasource.Delete:
		action = actionDelete
	default:
	}
	return &rowSink{&sink{cluster: hosts, config: SinkConfig{Action: action, Bulk: true}, ownIDs: len(t.PrimaryKeys) == 0}, t, env}, nil
}

type rowSink struct {
	*sink
	*target
	env *datasource.Env
}

func (*rowSink) Declared() rows.Schema { return nil }

func (s *rowSink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	if len(in.Schema()) == 0 {
		return 0, nil
	}
	encode, err := s.encoder(in.Schema())
	if err != nil {
		return 0, err
	}
	count, err := spool.Write(ctx, s.env, in, encode, func(ctx context.Context, events []event.Event) ([]event.Failure, error) {
		for i := range events {
			if events[i].Target = s.Index; s.timeSeries {
				events[i].Key = nil
			}
		}
		return s.sink.Write(ctx, events)
	})
	if count > 0 {
		// The rows are stored, so a login that may not refresh does not fail the step.
		if _, err := s.do(ctx, httpclient.Request{Method: http.MethodPost, URL: escape(s.Index) + "/_refresh"}); err != nil {
			s.env.Log.Warn("searches find the rows only after the index's next refresh", "error", err.Error())
		}
	}
	return count, err
}

func (s *rowSink) encoder(schema rows.Schema) (spool.Encoder, error) {
	if err := schema.Distinct(); err != nil {
		return nil, err
	}
	keys := make([]int, len(s.PrimaryKeys))
	for i, name := range s.PrimaryKeys {
		if keys[i] = schema.Index(name); keys[i] < 0 {
			return nil, fmt.Errorf("primaryKeys: the result has no column %s", name)
		}
	}
	// From a bare 12 the server would map a new field as an integer, and index every later 12.5 as 12.
	style, madeUp := rows.JSONStyle{Zone: s.env.Zone, Point: true}, newIDs()
	return func(batch arrow.RecordBatch) func(int) ([]byte, []byte, error) {
		document, idOf := style.Formatter(rows.StructOf(schema), array.RecordToStructArray(batch)), madeUp
		if !s.ownIDs {
			idOf = identifier(schema, batch, keys)
		}
		var body []byte
		return func(row int) ([]byte, []byte, error) {
			switch s.config.Action {
			case actionCreate:
				body = document(body[:0], row)
			case actionUpdate:
				body = append(document(append(body[:0], `{"doc_as_upsert":true,"doc":`...), row), '}')
				if err := checkUpdate(body); err != nil { // before any row is sent
					return nil, nil, err
				}
			}
			id, err := idOf(row)
			return id, body, err
		}
	}, nil
}

// newIDs numbers the rows of one write. With IDs of the server's, a request
// that is sent again because its answer was lost would double its rows.
func newIDs() func(int) ([]byte, error) {
	const randomLetters = 20
	id, count := []byte(rand.Text()), int64(0)
	return func(int) ([]byte, error) {
		count++
		id = strconv.AppendInt(id[:randomLetters], count, 10)
		return id, nil
	}
}

// identifier gives one key's text, and several as a JSON array, which no other
// values spell. Instants are in UTC, so that the job's zone does not change an ID.
func identifier(schema rows.Schema, batch arrow.RecordBatch, keys []int) func(row int) ([]byte, error) {
	formatter := rows.NewJSONFormatter
	if len(keys) == 1 {
		formatter = rows.NewFormatter
	}
	formats := make([]rows.Formatter, len(keys))
	for i, key := range keys {
		formats[i] = formatter(schema[key].Type, batch.Column(key), time.UTC)
	}
	var id []byte
	return func(row int) ([]byte, error) {
		id = id[:0]
		for i, key := range keys {
			if batch.Column(key).IsNull(row) {
				return nil, errors.New("the key column " + schema[key].Name + " is NULL")
			}
			id = formats[i](append(id, ','), row)
		}
		if len(keys) == 1 {
			return id[1:], checkID(id[1:])
		}
		id[0] = '['
		id = append(id, ']')
		return id, checkID(id)
	}
}
