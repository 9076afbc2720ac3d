// Package text translates Spark's string, binary, regex, hash and URL functions.
package text

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions of this package.
var Library = expr.Library{}

// Decode translates decode(bytes, charset).
func Decode(call *expr.Call) (expr.Value, error) { return call.Args[0], nil }
