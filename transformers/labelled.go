package transformers

import (
	"context"
	"errors"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/config"
)

// labelledDatabase is a connection as SharpETL names it, where dbType is only a label.
type labelledDatabase struct {
	DBName string `key:"dbName" alias:"connectionName" required:"true" help:"The connection to use."`
	DBType string `key:"dbType" required:"true" help:"The middle of the connection's keys, such as postgres, mysql or yellowbrick. The URL says which system that is."`
}

const yellowbrick = "yellowbrick"

// likelySystem is for parsing, which knows no URL.
func likelySystem(label string) *datasource.Connector {
	if label = strings.ToLower(label); strings.Contains(label, "mysql") || strings.Contains(label, "maria") {
		return mysql.Connector
	}
	return postgres.Connector
}

func (d labelledDatabase) Validate(datasource.WriteMode) error {
	if d.isHive() {
		return errors.New("there is no JDBC connection to Hive; write the SQL in a step with source=hive")
	}
	return nil
}

func (d labelledDatabase) isHive() bool { return strings.EqualFold(d.DBType, "hive") }

func (d labelledDatabase) find(env *datasource.Env) (*datasource.Connector, config.Connection, error) {
	connection, system, err := env.Settings.Database(d.DBName, d.DBType)
	return likelySystem(system), connection, err
}

// open returns a session of the system's own connector, as writeMode=execute has it.
func (d labelledDatabase) open(ctx context.Context, env *datasource.Env) (*relational.Sink, error) {
	return d.openAs(ctx, env, datasource.Execute)
}

// openAs returns the sink that a target with these settings has.
func (d labelledDatabase) openAs(ctx context.Context, env *datasource.Env, mode datasource.WriteMode, settings ...setting) (*relational.Sink, error) {
	connector, connection, err := d.find(env)
	if err != nil {
		return nil, err
	}
	own := *env
	own.Connection = func(string, string) (config.Connection, error) { return connection, nil }
	sink, err := openTarget(ctx, &own, connector, mode, append(settings, setting{"connectionName", d.DBName}))
	if err != nil {
		return nil, err
	}
	return sink.(*relational.Sink), nil
}

func databaseTransient(err error) bool {
	return postgres.Connector.Transient(err) || mysql.Connector.Transient(err)
}
