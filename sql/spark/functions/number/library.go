// Package number holds Spark's mathematical functions.
package number

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions by name.
var Library = expr.Library{}
