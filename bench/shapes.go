package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"
)

// shape is a kind of table that nothing was tuned for. Its first column is the key id.
type shape struct {
	name    string
	columns columns
	// share divides -rows into the usual number of rows, so that all shapes take about as long.
	share int
	// nulls is the percentage of NULLs outside the key.
	nulls int
	// textBytes is the least length of a text.
	textBytes int
	// moreDays is the number of days that the rows cover, beyond two.
	moreDays int
	// indexed names the columns that a database indexes besides the key.
	indexed []string
	// manyFiles says that a file or partition has only ten rows.
	manyFiles bool
}

const (
	jsonType = "json"
	listType = "bigint[]"
)

var (
	narrowShape  = shape{name: "narrow", columns: mixedColumns(7), share: 40, textBytes: 12}
	columnsShape = shape{name: "columns", columns: mixedColumns(300), share: 1000, textBytes: 8}
	longShape    = shape{name: "long", columns: columns{{"id", "bigint"}, {"day", "date"}, {"body", "text"}}, share: 200_000, textBytes: 1 << 20}
	nullsShape   = shape{name: "nulls", columns: mixedColumns(60), share: 100, nulls: 95, textBytes: 12}
	nestedShape  = shape{name: "nested", columns: columns{{"id", "bigint"}, {"day", "date"}, {"doc", jsonType}, {"list", listType}}, share: 100}
	indexedShape = shape{name: "indexed", columns: mixedColumns(7), share: 100, textBytes: 12, indexed: []string{"day", "c2", "c3", "c4"}}

	shapes = []shape{narrowShape, columnsShape, longShape, nullsShape, nestedShape, indexedShape}
)

func mixedColumns(count int) columns {
	types := []string{"timestamp", "date", "bigint", money, "text"}
	all := columns{{"id", "bigint"}, {"day", "date"}}
	for i := len(all); i < count; i++ {
		all = append(all, column{"c" + strconv.Itoa(i), types[i%len(types)]})
	}
	return all
}

// size scales the usual amount of work. Its name ends a case's.
type size struct {
	name    string
	percent int
}

var sizes = []size{{"small", 1}, {"usual", 100}, {"tenfold", 1000}}

func (z size) of(usual int) int { return max(usual*z.percent/100, 2) }

// shapeStart is the day of the first row. The rows go round the days.
var shapeStart = time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)

// row returns the values of one row, the same each time, with "" for NULL.
// A later version has the same id and day, and later timestamps.
// No text needs quoting, and no decimal ends in 0.
func (s shape) row(id, version int) []string {
	random := rand.New(rand.NewPCG(uint64(id), uint64(version)))
	values := make([]string, len(s.columns))
	values[0], values[1] = strconv.Itoa(id), shapeStart.AddDate(0, 0, id%(2+s.moreDays)).Format(time.DateOnly)
	for i := 2; i < len(values); i++ {
		// One value is always there, so that versions differ.
		if i == 2 || random.IntN(100) >= s.nulls {
			values[i] = s.value(s.columns[i].sqlType, version, random)
		}
	}
	return values
}

func (s shape) value(sqlType string, version int, random *rand.Rand) string {
	word := func() string { return strings.Trim(words[random.IntN(len(words))], ",.") }
	switch sqlType {
	case "bigint":
		return strconv.Itoa(random.IntN(1e9))
	case money:
		return cents(10*random.IntN(1e6) + 1 + random.IntN(9))
	case "date":
		return shapeStart.AddDate(0, 0, -random.IntN(3000)).Format(time.DateOnly)
	case "timestamp":
		return shapeStart.Add(time.Duration(version*1e8-random.IntN(1e8)) * time.Second).Format(time.DateTime)
	case listType:
		return "[" + strings.Repeat(strconv.Itoa(random.IntN(1e6))+",", random.IntN(20)) + "1]"
	case jsonType:
		// The keys are in the order that databases sort them in.
		item := fmt.Sprintf(`{"n":%d,"sku":"%s","tags":["%s","%s"]}`, random.IntN(50), word(), word(), word())
		return fmt.Sprintf(`{"by":{"id":%d,"home":{"city":"%s","known":true}},"items":[%s%s]}`,
			random.IntN(1e7), word(), strings.Repeat(item+",", random.IntN(5)), item)
	}
	var text strings.Builder
	for text.WriteString(word()); text.Len() < s.textBytes; {
		text.WriteString(" " + word())
	}
	return text.String()
}

// span is the ids from first up to end, in one version.
type span struct{ first, end, version int }

func (s shape) each(rows span, visit func(values []string)) {
	for id := rows.first; id < rows.end; id++ {
		visit(s.row(id, rows.version))
	}
}

// unspelled removes what systems spell differently in JSON and lists.
var unspelled = strings.NewReplacer(" ", "", "{", "[", "}", "]")

// addLine adds a row of a shape, as its values joined by commas with nothing for NULL.
func (c *checksum) addLine(line string) { c.add(unspelled.Replace(line)) }

// spelling is how one program wants a CSV file.
type spelling struct {
	null string
	// braces has lists written as {1,2}.
	braces bool
}

// writeCSV writes a file with a header, and the rows that keep accepts.
func (s shape) writeCSV(path string, how spelling, rows span, keep func(values []string) bool) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	fmt.Fprintln(out, s.columns.list("NAME"))
	s.each(rows, func(values []string) {
		if !keep(values) {
			return
		}
		for i, value := range values {
			switch kind := s.columns[i].sqlType; {
			case value == "":
				values[i] = how.null
			case kind == listType && how.braces:
				values[i] = `"{` + strings.Trim(value, "[]") + `}"`
			case kind == listType || kind == jsonType:
				values[i] = `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
			}
		}
		fmt.Fprintln(out, strings.Join(values, ","))
	})
	return errors.Join(out.Flush(), file.Close())
}
