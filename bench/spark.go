package main

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
)

const sparkServer = "ETL_TEST_SPARK"

//go:embed connect.py
var pysparkScript string

// sparkCases run on the test server's Spark, beside the same SQL from pyspark and on the embedded engine.
func sparkCases() []benchCase {
	onSpark := []string{"--engine", "spark", "--set", "etl.spark.url=" + os.Getenv(sparkServer), "--set", "etl.spark.sharedPaths=" + os.TempDir()}
	peers := func(job string) []tool {
		return []tool{
			tool{program: "spark-python", command: func(*dataset) command {
				return command{"spark-python", "-c", pysparkScript, os.Getenv(sparkServer), job + ".sql"}
			}}.wants(within(1.1), smallClient),
			{program: "etl, embedded", job: job},
		}
	}
	return []benchCase{
		{name: "spark-group-by", flags: onSpark, output: fromParquet{files{grouped: true}}, peers: peers("spark-group-by")},
		{name: "spark-sort", flags: onSpark, output: fromParquet{}, peers: peers("spark-sort")},
	}
}

var smallClient = target{"etl under 200 MB", func(etl, _ usage) bool { return etl.peakBytes < 200e6 }}

// fromParquet is files, for a case that reads lineitem.parquet.
type fromParquet struct{ files }

func (f fromParquet) reset(ctx context.Context, d *dataset) error {
	if _, missing := os.Stat(filepath.Join(d.dir, "lineitem.parquet")); missing != nil {
		read := "read_csv('lineitem.csv', auto_detect = false, header = true, columns = {" + lineitem.list("NAME: 'TYPE'") + "})"
		if _, _, err := d.run(ctx, duckdb("copy (from "+read+") to 'lineitem.parquet'")); err != nil {
			return err
		}
	}
	return f.files.reset(ctx, d)
}
