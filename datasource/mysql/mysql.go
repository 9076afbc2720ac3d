// Package mysql reads and writes MySQL and MariaDB.
package mysql

import (
	"cmp"
	"context"
	"errors"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Connector is source=mysql and target=mysql.
var Connector = &datasource.Connector{
	Name:      "mysql",
	Summary:   "MySQL and MariaDB. A read uses one connection whatever partitionColumn says, because connections cannot share a snapshot.",
	NewSource: func() datasource.Source { return &source{} },
	NewTarget: func() datasource.Target { return &target{} },
	Dialect:   sql.MySQL,
	Modes:     relational.Modes,
	Transient: transient,
}

type source struct {
	relational.ServerKeys
	relational.ReadKeys
	relational.PartitionKeys
	ZeroDates string `key:"zeroDates" oneof:"error,null" help:"What a date such as 0000-00-00 becomes. By default an error, unless the URL has zeroDateTimeBehavior=CONVERT_TO_NULL."`
}

func (s *source) Validate(datasource.WriteMode) error { return s.Check() }

func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (stream rows.Stream, err error) {
	query, err := s.Query(read, sql.MySQL, s.DBName)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, env, s.ServerKeys, "")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.spoilt = true
			_ = c.Close() // It has changed nothing, and err says what went wrong.
		}
	}()
	if read.NoRows {
		c.spoilt = true // No later step is to find the session.
		return c.describeQuery(ctx, query)
	}
	if s.ZeroDates != "" {
		c.zeroDatesAreNull = s.ZeroDates == "null"
	}
	var declared []column
	var table *relational.Name
	if statements, _ := sql.MySQL.Split(read.SQL); len(statements) > 0 {
		c.judgeQuery(ctx, query)
		query, err = c.enterZone(ctx, query)
	} else {
		name, _ := relational.ParseName(s.TableName, s.DBName) // Query has checked it.
		table = &name
		declared, err = c.columns(ctx, name)
	}
	if err != nil {
		return nil, err
	}
	if err := c.run(ctx, "set transaction isolation level repeatable read", "start transaction with consistent snapshot, read only"); err != nil {
		return nil, err
	}
	stream, err = c.query(ctx, query, true)
	if err != nil {
		return nil, err
	}
	keepDeclarations(stream.Schema(), declared)
	if env.Cluster == nil {
		return stream, nil
	}
	return &movable{Stream: stream, source: s, env: env, conn: c, query: query, table: table}, nil
}

type target struct {
	relational.ServerKeys
	relational.WriteKeys
	AllowNoKey bool `key:"allowNoKey" default:"false" help:"Let an upsert into a table without a primary key insert every row, as SharpETL's does. On in workflow= files."`
}

func (t *target) Validate(mode datasource.WriteMode) error {
	return errors.Join(t.ServerKeys.Check(), t.WriteKeys.Check(mode))
}

func (t *target) Open(ctx context.Context, env *datasource.Env, mode datasource.WriteMode) (datasource.Sink, error) {
	c, err := connect(ctx, env, t.ServerKeys, mode)
	if err != nil {
		return nil, err
	}
	dialect := &relational.Dialect{
		SQL:          sql.MySQL,
		System:       c.system,
		Begin:        "start transaction",
		ColumnType:   c.columnType,
		ShortText:    "varchar(191)" + c.exactCollation(),
		Denied:       denied,
		CommitsDDL:   true,
		UpdateJoins:  true,
		Index:        indexOn,
		Compare:      c.compare,
		Exact:        exact,
		Literal:      c.momentLiteral,
		Unsortable:   unsortable,
		JoinsByIndex: true,
	}
	if c.requiresKeys {
		dialect.TemporaryKey = "_etl_row bigint unsigned auto_increment invisible primary key"
	}
	schema := t.DBName
	if mode == datasource.Execute {
		// This way the statements after one that commits share a transaction again.
		dialect.Begin = "set autocommit = 0"
		schema = cmp.Or(c.driver.DBName, schema)
	}
	sink, err := relational.OpenSink(ctx, env, c, dialect, t.WriteKeys, schema, mode)
	if err != nil {
		return nil, err
	}
	if t.AllowNoKey {
		sink.InsertIfKeyless()
	}
	return sink, nil
}
