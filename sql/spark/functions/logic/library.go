// Package logic holds Spark's functions for conditions, NULLs and conversions.
package logic

import "github.com/etl-run/etl/sql/spark/expr"

// Library is the functions of this package.
var Library = expr.Library{}
