package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/datasource/spool"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
)

// Connector is the type cassandra.
var Connector = &datasource.Connector{
	Name:        "cassandra",
	Summary:     "An existing Cassandra table. A row replaces the values of one with the same primary key. It writes at least once.",
	NewTarget:   func() datasource.Target { return &target{} },
	Modes:       []datasource.WriteMode{datasource.Upsert, datasource.Append},
	DefaultMode: datasource.Upsert,
	HasEffect:   true,
	Transient:   spool.Transient,
}

type target struct {
	ConnectionName string `key:"connectionName" required:"true" help:"The connection, whose URL is cassandra://HOST,HOST:PORT/KEYSPACE."`
	Keyspace       string `key:"dbName" help:"The keyspace, if not the URL's."`
	Table          string `key:"tableName" required:"true" help:"The table, or KEYSPACE.TABLE."`
}

// Open implements datasource.Target.
func (t *target) Open(ctx context.Context, env *datasource.Env, _ datasource.WriteMode) (datasource.Sink, error) {
	conn, err := env.Connection(t.ConnectionName, "cassandra")
	if err != nil {
		return nil, err
	}
	c, err := configOf(conn)
	if err != nil {
		return nil, fmt.Errorf("the connection %s: %w", conn.Name, err)
	}
	c.Keyspace, c.Table = cmp.Or(t.Keyspace, c.Keyspace), t.Table
	if keyspace, table, ok := strings.Cut(t.Table, "."); ok {
		c.Keyspace, c.Table = keyspace, table
	}
	if c.Keyspace == "" {
		return nil, errors.New("there is no keyspace; set dbName, or put it in the connection's URL")
	}
	s, err := c.newSink(env)
	if err == nil {
		err = s.open(ctx)
	}
	if err != nil {
		return nil, spool.Mark(err)
	}
	return &rowSink{s, env}, nil
}

func configOf(conn config.Connection) (*SinkConfig, error) {
	address, err := url.Parse(strings.TrimPrefix(conn.URL.Reveal(), "jdbc:"))
	if err != nil || address.Scheme != "cassandra" || address.Host == "" {
		return nil, errors.New("its URL has to be like cassandra://USER:PASSWORD@HOST,HOST:9042/KEYSPACE")
	}
	password, _ := address.User.Password()
	c := &SinkConfig{
		Hosts: strings.Split(address.Host, ","), Keyspace: strings.TrimPrefix(address.Path, "/"),
		User: cmp.Or(conn.User, address.User.Username()), Password: secret.New(cmp.Or(conn.Password.Reveal(), password)),
	}
	c.Port, _ = strconv.Atoi(address.Port()) // None is 0.
	for name, values := range address.Query() {
		switch name {
		case "consistency":
			c.Consistency = values[0]
		case "caFile":
			c.CAFile = keys.Path(values[0])
		default:
			return nil, errors.New("its URL takes only the parameters consistency and caFile")
		}
	}
	return c, nil
}

type rowSink struct {
	*sink
	env *datasource.Env
}

func (*rowSink) Declared() rows.Schema { return nil }

func (s *rowSink) Write(ctx context.Context, in rows.Stream) (int64, error) {
	schema := in.Schema()
	if len(schema) == 0 {
		return 0, nil
	}
	if err := cmp.Or(schema.Distinct(), s.table.expect(schema.Names(), nil)); err != nil {
		return 0, err
	}
	encode := func(batch arrow.RecordBatch) func(int) ([]byte, []byte, error) {
		format := rows.NewJSONFormatter(rows.StructOf(schema), array.RecordToStructArray(batch), s.zone)
		var object []byte
		return func(row int) ([]byte, []byte, error) {
			object = format(object[:0], row)
			return s.table.encode(object)
		}
	}
	return spool.Write(ctx, s.env, in, encode, func(ctx context.Context, encoded []event.Event) ([]event.Failure, error) {
		if err := s.open(ctx); err != nil {
			return nil, err
		}
		return s.insert(ctx, encoded, make([]error, len(encoded)))
	})
}
