package guest

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins"
	"github.com/etl-run/etl/plugins/interpreter"
	"github.com/etl-run/etl/plugins/wire"
)

// database implements plugins.Database. Without a connection it is the local engine.
type database struct {
	step       *step
	connection string
}

func (d database) Query(sql string, args ...any) plugins.Rows {
	var opened wire.Cursor
	d.step.call("Query", d.statement(sql, args), &opened)
	return d.step.cursor(opened)
}

func (d database) Exec(sql string, args ...any) (changed int64) {
	d.step.call("Exec", d.statement(sql, args), &changed)
	return changed
}

func (d database) statement(sql string, args []any) wire.Statement {
	statement := wire.Statement{Connection: d.connection, SQL: sql}
	for i, arg := range args {
		value, ok := parameter(concrete(reflect.ValueOf(arg)))
		if !ok {
			check(fmt.Errorf("parameter %d cannot be a %T; pass text, a finite number, a bool, a time, bytes or nil, one for each ?", i+1, interpreter.Unbox(arg)))
		}
		statement.Parameters = append(statement.Parameters, value)
	}
	return statement
}

var (
	timeType   = reflect.TypeFor[time.Time]()
	numberType = reflect.TypeFor[json.Number]()
	jsonType   = reflect.TypeFor[plugins.JSON]()
)

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// concrete follows pointers and interfaces. Its result is not valid for nil.
func concrete(v reflect.Value) reflect.Value {
	for {
		switch v.Kind() {
		case reflect.Pointer, reflect.Interface:
			v = v.Elem()
		case reflect.Slice, reflect.Map:
			if v.IsNil() {
				return reflect.Value{}
			}
			return v
		default:
			if !interpreter.IsBoxed(v) {
				return v
			}
			v = reflect.ValueOf(interpreter.Unbox(v.Interface()))
		}
	}
}

func parameter(v reflect.Value) (_ wire.Parameter, ok bool) {
	of := func(kind rows.Kind, text string) wire.Parameter { return wire.Parameter{Kind: kind, Text: text} }
	switch {
	case !v.IsValid():
		return wire.Parameter{Null: true}, true
	case v.Type() == timeType:
		return of(rows.TimestampTZ, v.Interface().(time.Time).Local().Format(time.RFC3339Nano)), true
	case v.Type() == numberType:
		return of(rows.Numeric, v.String()), isNumber(v.String())
	case v.Type() == jsonType:
		return of(rows.Text, string(v.Bytes())), true
	case isBytes(v.Type()):
		return of(rows.Binary, string(v.Bytes())), true
	case v.Kind() == reflect.String:
		return of(rows.Text, v.String()), true
	case v.Kind() == reflect.Bool:
		return of(rows.Bool, strconv.FormatBool(v.Bool())), true
	case v.CanInt():
		return of(rows.Numeric, strconv.FormatInt(v.Int(), 10)), true
	case v.CanUint():
		return of(rows.Numeric, strconv.FormatUint(v.Uint(), 10)), true
	case v.CanFloat():
		return of(rows.Numeric, strconv.FormatFloat(v.Float(), 'e', -1, v.Type().Bits())), isFinite(v.Float())
	}
	return wire.Parameter{}, false
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func isNumber(text string) bool {
	return text != "" && (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && json.Valid([]byte(text))
}
