package main

import (
	_ "embed"
	"regexp"
	"strings"
)

//go:embed jobs/sharpetl-job.sql
var sharpETLJob string

// sharpETLCase is a whole workflow= file: a CSV file in, temp steps in Spark's SQL, a partitioned table out.
func sharpETLCase() benchCase {
	return benchCase{
		name: "sharpetl-job", flags: []string{"--set", "etl.warehouse.dir=out"},
		output: files{grouped: true, table: "mart.db/totals"},
		peers: []tool{tool{program: "spark-sql", command: func(*dataset) command {
			return sparkSQL(asSparkScript(sharpETLJob), "spark.sql.warehouse.dir=out", "spark.sql.catalogImplementation=in-memory",
				"spark.sql.legacy.timeParserPolicy=LEGACY", "spark.sql.sources.partitionOverwriteMode=dynamic")
		}}.wants(faster(15))},
	}
}

var directive = regexp.MustCompile(`(?m)^--\s+(\w+)=(.*)\n`)

// asSparkScript turns each step into the statement that does the same in Spark.
func asSparkScript(workflow string) (script string) {
	for _, step := range strings.SplitAfter(workflow, "\n\n")[1:] {
		keys := map[string]string{}
		for _, match := range directive.FindAllStringSubmatch(step, -1) {
			keys[match[1]] = match[2]
		}
		switch table := keys["tableName"]; {
		case keys["source"] == "csv":
			script += "create temporary view " + table + " using csv options (path '" + keys["filePaths"] + "', header 'true', inferSchema 'true');"
		case keys["target"] == "temp":
			script += "create temporary view " + table + " as "
		case table != "":
			script += "insert overwrite table " + keys["dbName"] + "." + table + " "
		}
		script += directive.ReplaceAllString(step, "")
	}
	return script
}
