// Package collection translates Spark's collection functions.
package collection

import "github.com/etl-run/etl/sql/spark/expr"

// Library holds the functions of this package.
var Library = expr.Library{}
