// Package logic holds Spark's functions for conditions, NULLs and conversions.
package logic

import (
	"fmt"
	"os/user"

	"github.com/etl-run/etl/sql/spark/expr"
)

var (
	boolean = expr.Boolean.Type()
	str     = expr.String.Type()
)

// Library is the functions of this package.
var Library = expr.Library{
	"if":        {Min: 3, Max: 3, Translate: ifElse},
	"coalesce":  {Min: 1, Max: -1, Translate: coalesce},
	"nvl":       {Min: 2, Max: 2, Translate: coalesce},
	"ifnull":    {Min: 2, Max: 2, Translate: coalesce},
	"nvl2":      {Min: 3, Max: 3, Translate: nvl2},
	"nullif":    {Min: 2, Max: 2, Translate: nullIf},
	"nanvl":     {Min: 2, Max: 2, Translate: nanvl},
	"isnull":    expr.Coercing(1, 1, expr.Native(boolean, "(%s is null)")),
	"isnotnull": expr.Coercing(1, 1, expr.Native(boolean, "(%s is not null)")),
	"isnan":     expr.Coercing(1, 1, expr.Native(boolean, "coalesce(isnan(%s), false)"), expr.Double),
	"greatest":  {Min: 2, Max: -1, Translate: extreme},
	"least":     {Min: 2, Max: -1, Translate: extreme},
	"decode":    {Min: 2, Max: -1, Translate: decode},

	"assert_true": {Min: 1, Max: 2, Translate: assertTrue},
	"raise_error": expr.Coercing(1, 1, func(call *expr.Call) (expr.Value, error) { return failure(call.Args[0]), nil }, expr.String),

	"try_add":      tryOperator("+"),
	"try_subtract": tryOperator("-"),
	"try_multiply": tryOperator("*"),
	"try_divide":   tryOperator("/"),

	"boolean":   castTo(boolean),
	"tinyint":   castTo(expr.Byte.Type()),
	"smallint":  castTo(expr.Short.Type()),
	"int":       castTo(expr.Int.Type()),
	"bigint":    castTo(expr.Long.Type()),
	"float":     castTo(expr.Float.Type()),
	"double":    castTo(expr.Double.Type()),
	"decimal":   castTo(expr.DecimalOf(10, 0)),
	"string":    castTo(str),
	"binary":    castTo(expr.Binary.Type()),
	"date":      castTo(expr.Date.Type()),
	"timestamp": castTo(expr.Timestamp.Type()),
	"typeof":    {Min: 1, Max: 1, Translate: typeOf},

	// All rows are in one partition.
	"spark_partition_id":          fixed(expr.Of(expr.Int.Type(), "cast(0 as integer)")),
	"monotonically_increasing_id": fixed(expr.Value{SQL: "(row_number() over () - 1)", Type: expr.Long.Type(), Volatile: true}),
	"current_catalog":             fixed(expr.Text("spark_catalog")),
	"version":                     fixed(expr.Text("3.3.2")),
	"current_user":                {Translate: currentUser},

	// SharpETL's own. Java's trim drops control characters too.
	"powernullcheck": expr.Coercing(1, 1, expr.Native(boolean, `coalesce(regexp_full_match(%s, '(?i)[\x00- ]*null[\x00- ]*'), true)`), expr.String),
	"ifempty":        expr.Coercing(2, 2, expr.Native(str, "(case when %[1]s <> '' then %[1]s else %[2]s end)"), expr.String),
}

func fixed(v expr.Value) expr.Function {
	return expr.Function{Translate: func(*expr.Call) (expr.Value, error) { return v, nil }}
}

func castTo(t expr.Type) expr.Function {
	return expr.Function{Min: 1, Max: 1, Translate: func(call *expr.Call) (expr.Value, error) { return expr.Cast(call, call.Args[0], t) }}
}

func typeOf(call *expr.Call) (expr.Value, error) { return expr.Text(call.Args[0].Type.String()), nil }

func currentUser(*expr.Call) (expr.Value, error) {
	account, err := user.Current()
	if err != nil {
		return expr.Value{}, fmt.Errorf("could not find the user's name: %w", err)
	}
	return expr.Text(account.Username), nil
}

// failure fails the statement when a row evaluates it. It is volatile so that nothing folds it before.
func failure(message expr.Value) expr.Value {
	v := expr.Of(expr.Null.Type(), "error(coalesce(%s, 'the message of the error is NULL'))", message)
	v.Volatile = true
	return v
}

func assertTrue(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 1 {
		call.Args = append(call.Args, expr.Text("the condition of assert_true is not true"))
	}
	if err := call.Coerce(expr.Boolean, expr.String); err != nil {
		return expr.Value{}, err
	}
	return expr.Case(call, call.Args[:1], []expr.Value{expr.NullOf(expr.Null.Type()), failure(call.Args[1])})
}

// tryOperator gives NULL where whole numbers overflow or an interval is divided by zero.
func tryOperator(op string) expr.Function {
	return expr.Function{Min: 2, Max: 2, Translate: func(call *expr.Call) (expr.Value, error) {
		a, b := call.Args[0], call.Args[1]
		if op == "/" && a.Type.IsInterval() {
			var err error
			if b, err = nullIfEqual(call, b, expr.Integer(0)); err != nil {
				return expr.Value{}, err
			}
		}
		result, err := expr.Operator(call, op, a, b)
		if err != nil || !result.Type.IsIntegral() {
			return result, err
		}
		return expr.Of(result.Type, "try_cast(cast(%s as hugeint) %s cast(%s as hugeint) as %s)", a, op, b, result.Type.DuckDB()), nil
	}}
}
