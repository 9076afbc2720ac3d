package parser

import (
	"maps"
	"slices"
)

const viaFiles = "export the rows to Parquet or CSV with that system's own tool, and use source=parquet or csv"

// unsupportedTypes are those of SharpETL that have no equivalent, with what to use instead.
var unsupportedTypes = map[string]string{
	"oracle": viaFiles, "ms_sql_server": viaFiles, "informix": viaFiles, "bigquery": viaFiles,
	"impala":      "keep the table as Parquet, which Impala reads, and use the type hive",
	"kudu":        "use the type postgres for rows that change, or hive",
	"impala_kudu": "use the type postgres for rows that change, or hive",
	"pmml":        "call the model's server with source=http, or port it to a Go script with source=object and target=udf",
	"ddl":         "Flink's SQL does not run here; write a stream with source=streaming_kafka or as a flow",
	"built_in":    "Flink's SQL does not run here; write a stream with source=streaming_kafka or as a flow",
}

// typeNames returns all that may follow source= or target=, supported or not.
func (p *parser) typeNames() []string {
	names := []string{"kafka", h2}
	for _, connector := range p.connectors {
		names = append(names, connector.Name)
	}
	return slices.AppendSeq(names, maps.Keys(unsupportedTypes))
}

// h2 is another name for mysql in SharpETL, whose connection it takes.
const h2 = "h2"
