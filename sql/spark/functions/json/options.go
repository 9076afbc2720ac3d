package json

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

// options are the last argument of the functions that read and write JSON or CSV.
type options struct {
	leniency
	calendar
	failFast, writesNulls bool
	corruptColumn         string
	separator, nullValue  string
	// variant spells all the rest.
	variant string
}

func constantText(s expr.Session, v expr.Value, what string) (string, error) {
	text, err := expr.ConstantText(s, v, what)
	if err != nil {
		return "", err
	}
	if text == nil || v.Type.Kind != expr.String {
		return "", fmt.Errorf("%s has to be a constant string", what)
	}
	return *text, nil
}

func readOptions(call *expr.Call, position int) (*options, error) {
	given := map[string]string{}
	if position < len(call.Args) {
		v := call.Args[position]
		if !v.Constant || !v.Type.Equal(expr.MapOf(stringType, stringType)) {
			return nil, errors.New("the options have to be a constant map of strings, such as map('mode', 'FAILFAST')")
		}
		text, err := constantText(call, expr.Value{SQL: "cast(to_json(" + v.SQL + ") as varchar)", Type: stringType, Constant: true}, "each option")
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal([]byte(text), &given); err != nil {
			return nil, err
		}
	}
	o := &options{
		leniency: leniency{singleQuotes: true, nonNumbers: true}, corruptColumn: "_corrupt_record", separator: ",",
		variant: fmt.Sprintf("%q %s %s", given, call.Zone(), call.Now().Format(time.DateOnly)),
	}
	zone, dates, timestamps := call.Zone(), "yyyy-MM-dd", "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"
	ignoreNulls, mode, zoneName := true, "PERMISSIVE", ""
	switches := map[string]*bool{
		"allowsinglequotes": &o.singleQuotes, "allowunquotedcontrolchars": &o.controlCharacters, "allownonnumericnumbers": &o.nonNumbers,
		"allowunquotedfieldnames": &o.bareNames, "allownumericleadingzeros": &o.leadingZeros, "allowcomments": &o.comments,
		"allowbackslashescapinganycharacter": &o.anyEscape, "ignorenullfields": &ignoreNulls, "multiline": new(bool),
	}
	texts := map[string]*string{
		"mode": &mode, "timezone": &zoneName, "dateformat": &dates, "timestampformat": &timestamps,
		"columnnameofcorruptrecord": &o.corruptColumn, "sep": &o.separator, "delimiter": &o.separator, "nullvalue": &o.nullValue,
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch key, value := strings.ToLower(name), given[name]; {
		case texts[key] != nil:
			*texts[key] = value
		case switches[key] == nil:
			return nil, fmt.Errorf("the option %s is not supported", rows.Quote(name))
		case strings.EqualFold(value, "true") || strings.EqualFold(value, "false"):
			*switches[key] = strings.EqualFold(value, "true")
		default:
			return nil, fmt.Errorf("the option %s is true or false, not %s", name, rows.Quote(value))
		}
	}
	if o.writesNulls, o.failFast = !ignoreNulls, strings.EqualFold(mode, "FAILFAST"); !o.failFast && !strings.EqualFold(mode, "PERMISSIVE") {
		return nil, fmt.Errorf("the mode is PERMISSIVE or FAILFAST, not %s", rows.Quote(mode))
	}
	if o.separator = strings.ReplaceAll(o.separator, `\t`, "\t"); o.separator == "" || strings.ContainsAny(o.separator, "\\\"\r\n ") {
		return nil, fmt.Errorf("the separator %s is not supported", rows.Quote(o.separator))
	}
	if zoneName != "" {
		var ok bool
		if zone, ok = expr.ParseZone(zoneName); !ok {
			return nil, fmt.Errorf("there is no time zone %s", rows.Quote(zoneName))
		}
	}
	var err error
	o.calendar, err = newCalendar(dates, timestamps, zone, call.Now())
	return o, err
}
