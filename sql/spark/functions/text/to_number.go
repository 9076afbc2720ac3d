package text

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// numberFormat is the second argument of to_number.
type numberFormat struct {
	signBefore, signAfter string // S, MI, PR or nothing
	dollar, point         bool
	groups                []string // of the whole part
	scale                 int
}

var numberFormatSyntax = lazy.Regexp(`^(S|MI)?(\$)?([09]+(?:[,G][09]+)*)(?:([.D])([09]*))?(S|MI|PR)?$`)

func toNumber(call *expr.Call) (expr.Value, error) {
	format, err := expr.ConstantText(call, call.Args[1], "the format")
	if err != nil {
		return expr.Value{}, err
	}
	var parts []string
	if format != nil {
		parts = numberFormatSyntax().FindStringSubmatch(strings.ToUpper(*format))
	}
	if parts == nil || parts[1] != "" && parts[6] != "" {
		return expr.Value{}, fmt.Errorf("the format %s is not supported; write it like S$9,999.99", call.Args[1])
	}
	f := numberFormat{
		signBefore: parts[1], dollar: parts[2] != "", point: parts[4] != "", scale: len(parts[5]), signAfter: parts[6],
		groups: strings.FieldsFunc(parts[3], func(c rune) bool { return c == ',' || c == 'G' }),
	}
	precision := len(strings.Join(f.groups, "")) + f.scale
	if precision > rows.MaxPrecision {
		return expr.Value{}, fmt.Errorf("the format has more than %d digits", rows.MaxPrecision)
	}
	lenient := call.Name == "try_to_number"
	read := func(out *rows.Builder, row *rowwise.Row) error {
		switch n, ok := f.read(row.Bytes(0)); {
		case ok && f.scale == 0 && !bytes.ContainsAny(row.Bytes(0), "0123456789"):
			return fmt.Errorf("%s has no digits, on which Spark fails too; turn it into NULL first", rows.Quote(row.Bytes(0)))
		case ok:
			out.Decimal(n)
		case lenient:
			out.Null()
		default:
			return fmt.Errorf("%s does not have the format %s; try_to_number gives NULL for it", rows.Quote(row.Bytes(0)), rows.Quote(*format))
		}
		return nil
	}
	return rowwise.Function{Name: call.Name, Variant: *format, Result: expr.DecimalOf(precision, f.scale), Start: rowwise.Stateless(read)}.Call(call, call.Args[0]), nil
}

func (f *numberFormat) read(text []byte) (n decimal128.Num, ok bool) {
	negative := false
	take := func(mark string) (found bool) {
		text, found = bytes.CutPrefix(text, []byte(mark))
		return found
	}
	sign := func(kind string) {
		if kind == "S" && !take("+") || kind == "MI" {
			negative = take("-")
		}
	}
	// run adds digits to n, skipping spaces among them, and counts them.
	run := func() (count int) {
		for ; len(text) > 0 && (isDigit(text[0]) || text[0] == ' ' || '\t' <= text[0] && text[0] <= '\r'); text = text[1:] {
			if isDigit(text[0]) {
				n, count = n.Mul(decimal128.FromU64(10)).Add(decimal128.FromU64(uint64(text[0]-'0'))), count+1
			}
		}
		return count
	}
	bracket := f.signAfter == "PR" && take("<")
	if sign(f.signBefore); f.dollar && !take("$") {
		return n, false
	}
	sizes := make([]int, 0, rows.MaxPrecision)
	for more := true; more && len(sizes) <= len(f.groups); more = take(",") {
		sizes = append(sizes, run())
	}
	if len(sizes) > len(f.groups) {
		return n, false
	}
	for i, group := range f.groups {
		size := 0
		if at := i + len(sizes) - len(f.groups); at >= 0 {
			size = sizes[at]
		}
		if size > len(group) || group[0] == '0' && size < len(group) {
			return n, false
		}
	}
	places := 0
	if f.point {
		if take("."); f.scale > 0 {
			places = run()
		}
	}
	if sign(f.signAfter); bracket {
		if negative = take(">"); !negative {
			return n, false
		}
	}
	if places > f.scale || len(text) > 0 {
		return n, false
	}
	if n = n.Mul(decimal128.GetScaleMultiplier(f.scale - places)); negative {
		n = n.Negate()
	}
	return n, true
}
