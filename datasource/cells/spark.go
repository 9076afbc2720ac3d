package cells

import (
	"bytes"
	"strconv"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// sparkSorts is a set of the types that Spark infers for single values.
type sparkSorts uint8

const (
	sparkInt sparkSorts = 1 << iota
	sparkLong
	sparkDecimal
	sparkDouble
	sparkBoolean
	sparkTimestamp
	sparkNumber = sparkInt | sparkLong | sparkDecimal | sparkDouble
)

// InferAsSpark has columns take the types that Spark 3.3 gives them with its
// legacy time parser. A style whose keys name a spelling stays as it is.
func (s *Style) InferAsSpark() {
	if s.patterns == nil && s.decimal == 0 {
		s.asSpark, s.decimal = true, point
	}
}

func (e *Evidence) addAsSpark(text []byte, line int64) {
	if len(text) == 0 {
		return
	}
	e.flags |= hasOther
	sort := e.sparkSort(text, line)
	if e.sorts |= sort; sort == 0 {
		e.possible = 0
	}
}

// sparkSort returns 0 for text.
func (e *Evidence) sparkSort(text []byte, line int64) sparkSorts {
	const intDigits = 9
	// Short, plain numbers are most of what large files hold.
	digits := bytes.TrimPrefix(text, []byte("-"))
	switch whole := countDigits(digits); {
	case whole == 0 || digits[0] == '0' && whole > 1 || len(digits) > safeDigits:
	case whole == len(digits):
		if e.plain.whole = max(e.plain.whole, whole); whole <= intDigits {
			return sparkInt
		}
		return wholeSort(text)
	case digits[whole] == '.' && whole+1 < len(digits) && whole+1+countDigits(digits[whole+1:]) == len(digits):
		e.plain.whole, e.plain.scale = max(e.plain.whole, whole), max(e.plain.scale, len(digits)-whole-1)
		return sparkDouble
	}
	trimmed := bytes.Trim(text, " \t")
	switch string(trimmed) {
	case "NaN", "Inf", "-Inf", "Infinity", "-Infinity":
		e.flags |= hasNonFinite
		return sparkDouble
	}
	if len(bytes.Trim(trimmed, "0123456789+-.eE")) == 0 {
		if number, ok := respellNumber(e.scratch[:0], trimmed, point); ok && isDouble(trimmed) {
			e.scratch = number
			if isIdentifier(number) {
				e.samples[shortened].note(text, line)
			}
			e.plain.add(bytes.TrimPrefix(number, []byte("+")))
			return wholeSort(text)
		}
	}
	if isWord(text, "true") || isWord(text, "false") {
		return sparkBoolean
	}
	if _, err := time.Parse("2006-01-02T15:04:05.000Z07:00", string(text)); err == nil {
		return sparkTimestamp
	}
	return 0
}

func isDouble(text []byte) bool {
	_, err := strconv.ParseFloat(string(text), 64)
	return err == nil
}

// wholeSort returns the narrowest sort of a number. Spark takes a padded one for a double.
func wholeSort(text []byte) sparkSorts {
	if digits := bytes.TrimLeft(text, "+-"); countDigits(digits) < len(digits) {
		return sparkDouble
	}
	switch n, err := strconv.ParseInt(string(text), 10, 64); {
	case err != nil:
		return sparkDecimal
	case n != int64(int32(n)):
		return sparkLong
	}
	return sparkInt
}

func (e *Evidence) sparkType() rows.Type {
	switch {
	case e.possible == 0:
	case e.sorts == sparkBoolean:
		return rows.Of(rows.Bool)
	case e.sorts == sparkTimestamp:
		return rows.Of(rows.TimestampTZ)
	case e.sorts&^sparkNumber != 0:
	case e.sorts == sparkInt:
		return rows.Of(rows.Int32)
	case e.sorts < sparkDecimal:
		return rows.Of(rows.Int64)
	case e.sorts < sparkDouble && e.plain.whole <= rows.MaxPrecision:
		return rows.DecimalOf(e.plain.whole, 0)
	case e.plain.overFloat64:
		return e.plain.numberType(e.flags&hasNonFinite == 0)
	default:
		return rows.Of(rows.Float64)
	}
	return rows.Of(rows.Text)
}

// SparkWarning says what is surprising about a column of the type t that was inferred as Spark would.
func (e *Evidence) SparkWarning(t rows.Type) string {
	switch short := e.samples[shortened]; {
	case t.Kind == rows.Text:
	case short.found():
		return "as in Spark, a column of numbers loses the leading zeros or plus sign of " + short.text +
			"; to keep them, set sparkTypes=false or give its type in columns"
	case e.sorts&sparkDouble != 0 && e.plain.overFloat64:
		return "a column has more digits than the double that Spark would round it to, and keeps them; cast it to double for Spark's results"
	}
	return ""
}
