// Package number translates Spark's mathematical functions.
package number

import (
	"math"
	"strings"

	"github.com/etl-run/etl/sql/spark/expr"
)

var (
	intType    = expr.Int.Type()
	longType   = expr.Long.Type()
	doubleType = expr.Double.Type()
)

type translate = func(call *expr.Call) (expr.Value, error)

// Library holds the functions of this package.
var Library = library()

func library() expr.Library {
	const asIs, i, l, d = expr.Null, expr.Int, expr.Long, expr.Double
	all := expr.Library{}
	add := func(names string, least, most int, f translate, kinds ...expr.Kind) {
		for name := range strings.FieldsSeq(names) {
			all[name] = expr.Coercing(least, most, f, kinds...)
		}
	}
	double := func(format string) translate { return expr.Native(doubleType, format) }
	add("abs", 1, 1, abs)
	add("negative", 1, 1, func(call *expr.Call) (expr.Value, error) { return expr.Unary(call, "-", call.Args[0]) })
	add("positive", 1, 1, func(call *expr.Call) (expr.Value, error) { return expr.Unary(call, "+", call.Args[0]) })
	add("sign signum", 1, 1, sign)
	add("mod", 2, 2, mod)
	add("pmod", 2, 2, positiveMod)
	add("factorial", 1, 1, expr.Native(longType, "(case when %[1]s between 0 and 20 then cast(factorial(%[1]s) as bigint) end)"), i)
	add("width_bucket", 4, 4, widthBucket, asIs, asIs, asIs, l)

	add("round bround", 1, 2, round, asIs, i)
	add("ceil ceiling floor", 1, 2, ceilOrFloor)
	add("rint", 1, 1, double("round_even(%s, 0)"), d)

	for name := range strings.FieldsSeq("exp sqrt cbrt sin cos tan asin acos atan sinh cosh tanh") {
		add(name, 1, 1, double(name+"(%s)"), d)
	}
	add("pi", 0, 0, double("pi()"))
	add("e", 0, 0, double("2.718281828459045e0"))
	add("pow power", 2, 2, power)
	add("ln", 1, 1, logarithm, d)
	add("log", 1, 2, logarithm, d)
	add("log2", 1, 1, double("(case when %[1]s > 0 then ln(%[1]s) / ln(2) end)"), d)
	add("log10", 1, 1, double("(case when %[1]s > 0 then log10(%[1]s) end)"), d)
	add("log1p", 1, 1, logOnePlus, d)
	add("expm1", 1, 1, inGo(math.Expm1), d)
	add("hypot", 2, 2, hypot, d)
	add("cot", 1, 1, double("(1 / tan(%s))"), d)
	add("sec", 1, 1, double("(1 / cos(%s))"), d)
	add("csc", 1, 1, double("(1 / sin(%s))"), d)
	add("atan2", 2, 2, double("atan2(%s + 0e0, %s + 0e0)"), d) // Adding zero drops the sign of -0.
	add("asinh", 1, 1, inGo(asinh), d)
	add("acosh", 1, 1, inGo(acosh), d)
	add("atanh", 1, 1, inGo(math.Atanh), d)
	add("degrees", 1, 1, double("(%s * 57.29577951308232e0)"), d)
	add("radians", 1, 1, double("(%s * 0.017453292519943295e0)"), d)
	add("rand random", 0, 1, random("random()"))
	add("randn", 0, 1, random("(sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random()))"))

	add("bin", 1, 1, expr.Native(expr.String.Type(), "bin(%s)"), l)
	add("conv", 3, 3, convert, expr.String, i)
	add("bit_count", 1, 1, bitCount)
	add("bit_get getbit", 2, 2, bitGet, asIs, i)
	add("shiftleft shiftright shiftrightunsigned", 2, 2, shift, asIs, i)
	return all
}

// numeric leaves a number as it is, and reads text or NULL as a double.
func numeric(s expr.Session, v expr.Value) (expr.Value, error) {
	if v.Type.IsNumeric() {
		return v, nil
	}
	return expr.Implicit(s, v, expr.Double)
}
