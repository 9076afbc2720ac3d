// Package all lists the connectors of this folder. Package transformers completes the list.
package all

import (
	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/cassandra"
	"github.com/etl-run/etl/datasource/csv"
	"github.com/etl-run/etl/datasource/duckdb"
	"github.com/etl-run/etl/datasource/elasticsearch"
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
)

// Connectors are in the order of the reference page.
var Connectors = []*datasource.Connector{
	local.Temp, local.Variables, local.Console, local.Nothing,
	postgres.Connector, mysql.Connector, sqlite.Connector, duckdb.Connector,
	warehouse.Hive, warehouse.DeltaLake,
	csv.Connector, json.Connector, parquet.Connector, excel.Connector,
	transfer.HDFS, transfer.SFTP, transfer.SCP, transfer.FTP, transfer.Mount, transfer.Tar,
	http.Connector, http.File,
	kafka.Batch, kafka.Streaming,
	elasticsearch.Connector, cassandra.Connector,
	local.Flow,
}
