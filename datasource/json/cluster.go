package json

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// plainText is a string without halves of a surrogate pair, or NUL.
const plainText = `"(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F]|0000)\p{XDigit}{4})*+"`

var plainKey = lazy.Regexp(`^[^"\\\x00-\x1f]+$`)

// linesOf implements files.Part.Lines for flat objects, one to a line.
func linesOf(schema rows.Schema) *files.Lines {
	lines := &files.Lines{}
	var members, fields []string
	for _, column := range schema {
		spelling, field := files.Spelling(column.Type), "fields."+sql.Spark.QuoteName(column.Name)
		value, as := files.Parsed(field, column), "string"
		switch kind := column.Type.Kind; {
		case column.Untyped:
			spelling = "null"
		case kind == rows.Text:
			spelling, value = plainText, field
		case spelling == "":
			return nil
		case kind == rows.Decimal || kind == rows.Float64: // As a string, it would have been a double first.
			value, as = field, column.Type.String()
		case kind == rows.Date || kind == rows.Timestamp || kind == rows.TimestampTZ:
			spelling = `"` + spelling + `"`
		}
		if !plainKey().MatchString(column.Name) {
			return nil
		}
		members = append(members, `"`+regexp.QuoteMeta(column.Name)+`" *: *(?:null|`+spelling+`)`)
		fields, lines.Values = append(fields, sql.Spark.QuoteName(column.Name)+" "+as), append(lines.Values, value)
	}
	if schema.DistinctIgnoringCase() != nil {
		return nil
	}
	object := `\A\{ *(?:(?:` + strings.Join(members, "|") + `) *(?:, *(?=")|(?=\})))++\} *\z`
	lines.Plain = "line rlike " + sql.Spark.QuoteString(object) + " and size(json_object_keys(line)) = size(array_distinct(json_object_keys(line)))"
	lines.Fields = fmt.Sprintf("from_json(line, %s, map('mode', 'FAILFAST'))", sql.Spark.QuoteString(strings.Join(fields, ", ")))
	return lines
}
