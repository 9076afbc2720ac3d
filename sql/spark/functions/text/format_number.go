package text

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// maxPlaces is above the 340 that a double can fill.
const maxPlaces = 1000

// numberLayout is a pattern of java.text.DecimalFormat.
type numberLayout struct {
	prefix, suffix                string
	wholeDigits, group            int
	leastPlaces, mostPlaces       int
	percent, pointWithoutFraction bool
}

func parseNumberLayout(pattern string) (l numberLayout, err error) {
	const marks = "#0,."
	pattern = cmp.Or(pattern, "#,##0")
	from, to := strings.IndexAny(pattern, marks), strings.LastIndexAny(pattern, marks)+1
	unsupported := fmt.Errorf("the pattern %s is not supported; use #, 0, commas and a point, with plain text or %% around them", rows.Quote(pattern))
	if from < 0 || strings.ContainsAny(pattern, "';¤‰-") || strings.HasPrefix(pattern[to:], "E") || strings.Count(pattern, "%") > 1 {
		return l, unsupported
	}
	whole, fraction, hasPoint := strings.Cut(pattern[from:to], ".")
	if strings.TrimLeft(strings.TrimLeft(whole, "#,"), "0,") != "" || strings.HasSuffix(whole, ",") || strings.TrimLeft(strings.TrimLeft(fraction, "0"), "#") != "" {
		return l, unsupported
	}
	l = numberLayout{
		prefix: pattern[:from], suffix: pattern[to:], percent: strings.Contains(pattern, "%"), pointWithoutFraction: hasPoint && (whole == "" || fraction == ""),
		wholeDigits: strings.Count(whole, "0"), leastPlaces: strings.Count(fraction, "0"), mostPlaces: len(fraction),
	}
	if i := strings.LastIndexByte(whole, ','); i >= 0 {
		l.group = len(whole) - i - 1
	}
	// Java reads "#.##" as "0.##", and ".##" as ".0#".
	if hasPoint && l.wholeDigits+l.leastPlaces == 0 {
		if whole != "" {
			l.wholeDigits = 1
		} else {
			l.leastPlaces = min(1, l.mostPlaces)
		}
	}
	return l, nil
}

func formatNumber(call *expr.Call) (_ expr.Value, err error) {
	number, second := call.Args[0], expr.Int
	if kind := call.Args[1].Type.Kind; kind == expr.String {
		second = kind
	} else if kind != expr.Int && kind != expr.Null {
		return expr.Value{}, fmt.Errorf("argument 2 has to be an int or a string, not %s", call.Args[1].Type)
	}
	switch kind := number.Type.Kind; {
	case kind == expr.Float || kind == expr.Double || kind == expr.Null:
		err = call.Coerce(expr.Double, second)
	case number.Type.IsNumeric():
		call.Args[0] = expr.Of(stringType, "cast(%s as varchar)", number)
		err = call.Coerce(expr.String, second)
	default:
		err = fmt.Errorf("argument 1 has to be a number, not %s", number.Type)
	}
	if err != nil {
		return expr.Value{}, err
	}
	return callGo(call, stringType, func(columns []arrow.Array) rowwise.Func {
		var d digits
		layouts := rowwise.Memo[numberLayout]{Make: parseNumberLayout}
		doubles, _ := columns[0].(*array.Float64)
		return func(out *rows.Builder, row *rowwise.Row) (err error) {
			var layout numberLayout
			switch {
			case second == expr.String:
				if layout, err = layouts.Of(row.Bytes(1)); err != nil {
					return err
				}
			case row.Int(1) < 0:
				out.Null()
				return nil
			case row.Int(1) > maxPlaces:
				return fmt.Errorf("there can be at most %d decimal places", maxPlaces)
			default:
				layout = numberLayout{wholeDigits: 1, group: 3, leastPlaces: row.Int(1), mostPlaces: row.Int(1)}
			}
			if doubles != nil {
				return emit(out, row, layout.appendDouble(row.Scratch[:0], &d, doubles.Value(row.Index)))
			}
			return emit(out, row, layout.appendExact(row.Scratch[:0], &d, row.Bytes(0)))
		}
	}), nil
}

func (l *numberLayout) appendExact(dst []byte, d *digits, number []byte) []byte {
	magnitude, negative := bytes.CutPrefix(number, []byte("-"))
	if d.read(magnitude); l.percent && len(d.text) > 0 {
		d.point += 2
	}
	if d.round(l.mostPlaces, true); negative {
		dst = append(dst, '-')
	}
	return l.appendDigits(dst, d)
}

func (l *numberLayout) appendDouble(dst []byte, d *digits, v float64) []byte {
	if math.IsNaN(v) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(v) {
		dst = append(dst, '-')
	}
	if l.percent {
		v *= 100
	}
	if math.IsInf(v, 0) {
		return append(dst, l.prefix+"∞"+l.suffix...)
	}
	// Java rounds the exact binary value, but never shows more than the shortest digits.
	if d.readFloat(v, -1); string(d.text) == "5" && d.point <= -3 {
		d.round(l.mostPlaces, true) // Java takes the likes of 5.0E-4 for an exact tie.
	} else if len(d.text)-d.point > l.mostPlaces {
		d.readFloat(v, l.mostPlaces)
	}
	return l.appendDigits(dst, d)
}

func (l *numberLayout) appendDigits(dst []byte, d *digits) []byte {
	places, least := max(len(d.text)-d.point, l.leastPlaces), l.wholeDigits
	if places == 0 {
		least = max(least, 1)
	}
	dst = d.appendFraction(d.appendWhole(append(dst, l.prefix...), least, l.group), places)
	if places == 0 && l.pointWithoutFraction {
		dst = append(dst, '.')
	}
	return append(dst, l.suffix...)
}
