// Package datetime holds Spark's date and time functions.
package datetime

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions by name.
var Library = expr.Library{}
