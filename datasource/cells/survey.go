package cells

import (
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/rows"
)

// Survey is the evidence of a table's columns. Parts of a table can be surveyed
// side by side and merged. Once complete it is safe for concurrent use.
type Survey struct {
	columns []Evidence
}

// NewSurvey returns a survey of this many columns that has seen no value.
func (s *Style) NewSurvey(columns int) *Survey {
	survey := &Survey{columns: make([]Evidence, columns)}
	for i := range survey.columns {
		survey.columns[i] = Evidence{style: s, table: survey, possible: anyClass}
	}
	return survey
}

// Column returns the evidence to which a column's values are added.
func (s *Survey) Column(i int) *Evidence { return &s.columns[i] }

// Merge takes in the survey of other rows of the same table.
func (s *Survey) Merge(other *Survey) {
	for i := range s.columns {
		s.columns[i].merge(&other.columns[i])
	}
}

// Type returns the type that holds every value of a column exactly. It fails,
// with an *Error, if the values can be read in two ways.
func (s *Survey) Type(column int) (rows.Type, error) {
	t, _, err := Unite([]*Evidence{s.Column(column)})
	return t, err
}

// Unite is Type for a column that several files have. Each keeps its own
// spelling, and one that shows none takes the others' if they agree. Failed is
// the part that an error is about.
func Unite(parts []*Evidence) (t rows.Type, failed int, err error) {
	all := Evidence{possible: anyClass}
	marks, orders, mixed := eitherMark, eitherOrder, false
	for _, e := range parts {
		all.merge(e)
		marks, orders, mixed = marks&e.marks(), orders&e.orders(), mixed || e.marks() == 0
	}
	for _, e := range parts {
		e.sharedMarks, e.sharedOrders = marks, orders
	}
	switch fits := all.possible & all.likely; {
	case all.sorts != 0:
		t = all.sparkType()
	case all.samples[stray].found():
	case fits&date != 0:
		for i, e := range parts {
			if _, err := e.order(); err != nil {
				return t, i, err
			}
		}
		t = rows.Of(all.dateKind())
	case fits&number != 0 && !mixed:
		for i, e := range parts {
			decimal, err := e.decimal()
			if err != nil {
				return t, i, err
			}
			all.plain = all.plain.union(e.open[decimal])
		}
		t = all.plain.numberType(all.flags&hasNonFinite == 0)
	case fits&clock != 0 && all.flags&hasNanos == 0:
		t = rows.Of(rows.Time)
	case fits&boolean != 0:
		t = rows.Of(rows.Bool)
	}
	return t, 0, nil
}

func (e *Evidence) dateKind() rows.Kind {
	switch {
	case e.flags&hasClock == 0:
		return rows.Date
	case e.flags&(hasNanos|hasOffset) == 0:
		return rows.Timestamp
	case e.flags&hasNanos == 0:
		return rows.TimestampTZ
	case e.flags&(hasOffset|hasPicos|hasFarYear) == 0:
		return rows.TimestampNS
	}
	return rows.Text
}

func (x extent) numberType(finite bool) rows.Type {
	const narrow = 18 // digits that fit 64 bits
	switch digits := x.whole + x.scale; {
	case finite && x.scale == 0 && !x.overInt64:
		return rows.Of(rows.Int64)
	case finite && digits <= narrow:
		return rows.DecimalOf(narrow, x.scale)
	case finite && digits <= rows.MaxPrecision:
		return rows.DecimalOf(rows.MaxPrecision, x.scale)
	case (!finite || x.exponent) && !x.overFloat64:
		return rows.Of(rows.Float64)
	}
	return rows.Of(rows.Numeric)
}

// marks returns the decimal separators under which every number of the column
// reads. The key has the last word: a column that contradicts it has none.
func (e *Evidence) marks() mark {
	marks := eitherMark
	if e.style.decimal != 0 {
		marks = e.style.decimal
	}
	if e.samples[needsPoint].found() {
		marks &= point
	}
	if e.samples[needsComma].found() {
		marks &= comma
	}
	return marks
}

// decimal settles a column's decimal separator: by the key, by its own values,
// by other files, or else by the other columns of numbers if they all agree.
func (e *Evidence) decimal() (mark, error) {
	open := e.samples[openComma]
	if !open.found() && !e.style.trustPoints {
		open = e.samples[openPoint]
	}
	switch marks := e.marks(); {
	case e.style.decimal != 0:
		return e.style.decimal, nil
	case marks == 0:
		return 0, conflict(e.samples[needsPoint], e.samples[needsComma], "decimal separators")
	case marks != eitherMark:
		return marks, nil
	case !open.found() || e.style.trustPoints && e.samples[openPoint].found():
		return point, nil
	case e.sharedMarks == point || e.sharedMarks == comma:
		return e.sharedMarks, nil
	}
	marks := eitherMark
	for i := range e.table.columns {
		if other := e.table.Column(i); other.possible&other.likely&number != 0 {
			marks &= other.marks()
		}
	}
	if marks == point || marks == comma {
		return marks, nil
	}
	return 0, openNumber(open)
}

func openNumber(open sample) error {
	asPoint, _ := respellNumber(nil, []byte(open.text), point)
	asComma, _ := respellNumber(nil, []byte(open.text), comma)
	return &Error{open.line, fmt.Errorf("%q is ambiguous: set decimalSeparator=. to read it as %s, or decimalSeparator=, to read it as %s", open.text, asPoint, asComma)}
}

// orders returns the orders in which every date of the column is on the calendar.
func (e *Evidence) orders() order {
	orders := eitherOrder
	if e.samples[needsDayFirst].found() {
		orders &= dayFirst
	}
	if e.samples[needsMonthFirst].found() {
		orders &= monthFirst
	}
	return orders
}

// order settles whether a column's dates start with the day or the month.
func (e *Evidence) order() (order, error) {
	samples := &e.samples
	day, month, open := samples[needsDayFirst], samples[needsMonthFirst], samples[openOrder]
	switch keyed := e.style.order; {
	case samples[openYear].found():
		short := samples[openYear]
		return 0, &Error{short.line, fmt.Errorf("%q is ambiguous, as its year has two digits: set %s to its pattern, such as %s",
			short.text, formatKey(short.text), examplePattern(short.text, "dd", "MM"))}
	case keyed == dayFirst && month.found():
		return 0, &Error{month.line, fmt.Errorf("%q starts with the month, but the date pattern starts with the day", month.text)}
	case keyed == monthFirst && day.found():
		return 0, &Error{day.line, fmt.Errorf("%q starts with the day, but the date pattern starts with the month", day.text)}
	case day.found() && month.found():
		return 0, conflict(day, month, "orders of day and month")
	case day.found() || keyed == dayFirst:
		return dayFirst, nil
	case month.found() || keyed == monthFirst || !open.found():
		return monthFirst, nil
	case e.sharedOrders == dayFirst || e.sharedOrders == monthFirst:
		return e.sharedOrders, nil
	}
	key := formatKey(open.text)
	return 0, &Error{open.line, fmt.Errorf("%q is ambiguous, and no date in the column shows whether the day or the month comes first: set %s=%s or %s=%s",
		open.text, key, examplePattern(open.text, "dd", "MM"), key, examplePattern(open.text, "MM", "dd"))}
}

func conflict(a, b sample, what string) error {
	if b.line < a.line {
		a, b = b, a
	}
	return &Error{b.line, fmt.Errorf("%q and %q on line %d have different %s; correct one, or read the column as text", b.text, a.text, a.line, what)}
}

func formatKey(text string) string {
	if strings.Contains(text, ":") {
		return "timestampFormat"
	}
	return "dateFormat"
}

// examplePattern suggests a pattern for a date that was read.
func examplePattern(text, first, second string) string {
	var m moment
	m.read([]byte(text))
	if !m.numeric {
		return "dd-MMM-yy"
	}
	separator := string(text[strings.IndexAny(text, "-/.")])
	example := first + separator + second + separator + "yyyy"
	if m.shortYear {
		example = first[:1] + separator + second[:1] + separator + "yy"
	}
	clock := [...]string{"", " HH:mm", " HH:mm:ss"}[min(strings.Count(text, ":"), 2)]
	if strings.HasSuffix(strings.ToUpper(text), "M") {
		clock = strings.Replace(clock, "HH", "h", 1) + " a"
	}
	return example + clock
}
