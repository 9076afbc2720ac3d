package offload

import "strings"

// ExactParquet are the settings under which Spark writes timestamps and old dates as other programs read them.
var ExactParquet = map[string]string{
	"spark.sql.parquet.outputTimestampType":       "TIMESTAMP_MICROS",
	"spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
	"spark.sql.parquet.writeLegacyFormat":         "false",
}

var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// EscapeGlob keeps Spark's readers from taking a path for a pattern.
func EscapeGlob(path string) string { return globEscapes.Replace(path) }
