package differential

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
)

// tolerance covers the last bits, in which two libraries' logarithms or sums may differ.
const tolerance = 1e-14

const microsPerDay = 86_400_000_000

var sparkNames = map[rows.Kind]string{rows.Text: "string", rows.Int32: "int", rows.Binary: "binary", rows.TimestampTZ: "timestamp"}

// spell and cell are the counterparts of the functions in record.py.
func spell(t rows.Type) string {
	switch t.Kind {
	case rows.List:
		return "array<" + spell(t.Element()) + ">"
	case rows.Map:
		entry := t.Element().Fields
		return "map<" + spell(entry[0].Type) + "," + spell(entry[1].Type) + ">"
	case rows.Struct:
		parts := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			parts[i] = field.Name + ":" + spell(field.Type)
		}
		return "struct<" + strings.Join(parts, ",") + ">"
	}
	if name, ok := sparkNames[t.Kind]; ok {
		return name
	}
	return t.String()
}

func fields(schema rows.Schema, column func(int) arrow.Array, row int) []any {
	cells := make([]any, len(schema))
	for i, field := range schema {
		cells[i] = cell(field.Type, column(i), row)
	}
	return cells
}

func cell(t rows.Type, values arrow.Array, row int) any {
	if values.IsNull(row) {
		return nil
	}
	switch t.Kind {
	case rows.List, rows.Map:
		list, cells := values.(array.ListLike), []any{}
		for i, end := list.ValueOffsets(row); i < end; i++ {
			cells = append(cells, cell(t.Element(), list.ListValues(), int(i)))
		}
		return cells
	case rows.Struct:
		return fields(t.Fields, values.(*array.Struct).Field, row)
	case rows.Binary:
		return hex.EncodeToString(rows.StringsOf(values).At(row))
	case rows.Date:
		return moment(int64(rows.Fixed[int32](values)[row]) * microsPerDay)
	case rows.Timestamp, rows.TimestampTZ:
		return moment(rows.Fixed[int64](values)[row])
	case rows.Interval:
		interval := values.(*array.MonthDayNanoInterval).Value(row)
		return fmt.Sprintf("%d months %d us", interval.Months, int64(interval.Days)*microsPerDay+interval.Nanoseconds/1000)
	}
	text, _ := rows.Cell(t, values, row, time.UTC)
	return text
}

func moment(micros int64) string {
	if at := time.UnixMicro(micros).UTC(); 1 <= at.Year() && at.Year() <= 9999 {
		return at.Format("2006-01-02 15:04:05.000000")
	}
	return strconv.FormatInt(micros, 10)
}

func isFloat(t rows.Type) bool { return t.Kind == rows.Float32 || t.Kind == rows.Float64 }

func asFloat(value any) float64 {
	number, _ := strconv.ParseFloat(strings.TrimPrefix(fmt.Sprint(value), "+"), 64) // Text of another type differs as 0.
	return number
}

func same(t rows.Type, got, want any) bool {
	gotList, nested := got.([]any)
	switch wantList, alsoNested := want.([]any); {
	case got == nil || want == nil || nested != alsoNested:
		return got == nil && want == nil
	case isFloat(t):
		a, b := asFloat(got), asFloat(want)
		if t.Kind == rows.Float32 {
			a, b = float64(float32(a)), float64(float32(b))
		}
		return a == b || math.IsNaN(a) && math.IsNaN(b) || math.Abs(a-b) <= tolerance*min(math.Abs(a), math.Abs(b))
	case !nested:
		return got == want
	default:
		for i := range min(len(gotList), len(wantList)) {
			if !same(t.Fields[min(i, len(t.Fields)-1)].Type, gotList[i], wantList[i]) {
				return false
			}
		}
		return len(gotList) == len(wantList)
	}
}

// sortKey is the same for two rows that are the same.
func sortKey(schema rows.Schema, cells []any) string {
	var key strings.Builder
	for i, value := range cells {
		t := schema[min(i, len(schema)-1)].Type
		if list, nested := value.([]any); nested && t.Kind.IsNested() {
			value = sortKey(t.Fields, list)
		} else if isFloat(t) && value != nil {
			value = fmt.Sprintf("%.5e", asFloat(value))
		}
		fmt.Fprintf(&key, "%q,", value)
	}
	return key.String()
}
