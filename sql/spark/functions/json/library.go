// Package json translates Spark's JSON and CSV functions.
package json

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions of this package.
var Library = expr.Library{}
