// Package rehearse runs a job without its consequences: in a Sandbox, which
// stands in for every system, or as a Preview, which only reads the real ones.
// Both rewrite the parsed job and give it to the real runner.
package rehearse

import (
	"context"
	"slices"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/excel"
	"github.com/etl-run/etl/datasource/http"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/datasource/kafka"
	"github.com/etl-run/etl/datasource/local"
	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/datasource/parquet"
	"github.com/etl-run/etl/datasource/postgres"
	"github.com/etl-run/etl/datasource/sqlite"
	"github.com/etl-run/etl/datasource/transfer"
	"github.com/etl-run/etl/datasource/warehouse"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
)

// group is some types of source or target, by name. What is in no group is never run.
type group []string

func (g group) has(endpoint parser.Endpoint) bool { return slices.Contains(g, endpoint.Connector.Name) }

var (
	databases = group{postgres.Connector.Name, mysql.Connector.Name, sqlite.Connector.Name, duckdb.Connector.Name}
	// ownFiles touch nothing but the paths in their keys.
	ownFiles = group{csv.Connector.Name, json.Connector.Name, parquet.Connector.Name, excel.Connector.Name, transfer.HDFS.Name}
	topics   = group{kafka.Batch.Name, kafka.Streaming.Name}
	// withinRun are the targets that only later steps see.
	withinRun = group{local.Temp.Name, local.Variables.Name, "udf"}
	// byServices reach the outside only through the run's engine, catalog, HTTP clients and scripts' host.
	byServices = group{
		local.Temp.Name, local.Nothing.Name, warehouse.Hive.Name, warehouse.DeltaLake.Name, http.Connector.Name, http.Text.Name,
		"SCD", "NonSCD", "DetectChange", "JdbcResultSet", "Script", "class", "object",
	}
)

// isolate takes from job what would tie one run of it to the clock, to other runs or to people.
func isolate(job *parser.Job) {
	job.Delay, job.Lookback, job.Retries, job.DependsOn, job.Notify = 0, 0, 0, nil, nil
}

func findStep(job *parser.Job, id string) (at int, hint string) {
	var ids []string
	for _, step := range job.Steps {
		ids = append(ids, step.ID)
	}
	return slices.Index(ids, id), suggest.Hint(id, ids)
}

// retype gives endpoint another connector, with those of its settings that config declares too.
func retype(endpoint parser.Endpoint, connector *datasource.Connector, config any) parser.Endpoint {
	declared, retyped := keys.Of(config), parser.Endpoint{Connector: connector, Pos: endpoint.Pos}
	for _, setting := range endpoint.Settings {
		if key, ok := keys.Find(declared, setting.Key.Name); ok {
			setting.Key = key
			retyped.Settings = append(retyped.Settings, setting)
		}
	}
	return retyped
}

func drop(endpoint *parser.Endpoint, names ...string) {
	endpoint.Settings = slices.DeleteFunc(slices.Clone(endpoint.Settings), func(s parser.KeySetting) bool { return slices.Contains(names, s.Key.Name) })
}

// set gives a key of config a value in which no variable is looked for.
func set(endpoint *parser.Endpoint, config any, name, value string) {
	key, _ := keys.Find(keys.Of(config), name)
	drop(endpoint, name)
	endpoint.Settings = append(endpoint.Settings, parser.KeySetting{
		Key: key, Value: name, Pos: endpoint.Pos, Redirect: func(string) (string, error) { return value, nil },
	})
}

// fixed is a source without keys.
type fixed struct{ rows func() rows.Stream }

func (f *fixed) Open(context.Context, *datasource.Env, datasource.Read) (rows.Stream, error) {
	return f.rows(), nil
}

func fixedSource(name string, open func() rows.Stream) *datasource.Connector {
	return &datasource.Connector{Name: name, NewSource: func() datasource.Source { return &fixed{open} }}
}
