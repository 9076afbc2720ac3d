// Package aggregate translates Spark's aggregate functions.
package aggregate

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions of this package.
var Library = expr.Library{}
