package csv

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/cells"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// lines implements files.Part.Lines. Keys are those of the source.
func (t *table) lines(hasHeader bool, keys cells.Keys) *files.Lines {
	usual := dialect{sep: t.sep, quote: '"', escape: '"', newline: '\n'}
	if t.dialect != usual || len(t.sep) != 1 || !strings.ContainsAny(t.sep, ",;|\t") || keys != (cells.Keys{}) ||
		!t.file.IsPlainText(t.encoding) || t.fields != len(t.schema) || t.totalRow == skipTotal {
		return nil
	}
	header, last, err := t.ends()
	if !hasHeader {
		header = ""
	}
	if err != nil || !utf8.ValidString(header) || t.line != 1 && (t.line != 2 || !hasHeader) ||
		t.totalRow == failTotal && (cells.Row{Cells: strings.Split(strings.ReplaceAll(last, `"`, ""), t.sep)}).IsTotal() {
		return nil
	}
	sep, quote := regexp.QuoteMeta(t.sep), sql.Spark.QuoteString
	text := `"(?:[^"\x00\r]++|"")*+"|[^"\x00\r` + sep + `]*+`
	lines := &files.Lines{Header: header, Fields: fmt.Sprintf(`if(contains(line, '"'), regexp_extract_all(line || %s, %s), split(line, %s))`,
		quote(t.sep), quote("("+text+")"+sep), quote(sep))}
	patterns := make([]string, len(t.schema))
	for i, column := range t.schema {
		field := fmt.Sprintf("fields[%d]", i)
		value := fmt.Sprintf(`if(startswith(%s, '"'), replace(substr(%[1]s, 2, length(%[1]s) - 2), '""', '"'), nullif(%[1]s, ''))`, field)
		if column.Type.Kind != rows.Text || t.emptyIsNull {
			value = "nullif(" + value + ", '')"
		}
		switch spelling := files.Spelling(column.Type); {
		case column.Untyped:
			value = "null"
		case column.Type.Kind == rows.Text:
			patterns[i] = "(?:" + text + ")"
		case spelling == "", t.sep != "," && (column.Type.Kind == rows.Float64 || column.Type.Scale > 2): // 1.234 may be a thousand.
			return nil
		default:
			patterns[i], value = fmt.Sprintf(`(?:%s|"(?:%[1]s)?"|)`, spelling), files.Parsed(value, column)
		}
		lines.Values = append(lines.Values, value)
	}
	// A row without a value may be a spreadsheet's, or no row at all.
	lines.Plain = "line rlike " + quote(`\A(?![\s"`+sep+`]*+\z)`+strings.Join(patterns, sep)+`\z`)
	return lines
}

// ends returns the bytes before the first row of data, and the last line.
func (t *table) ends() (header, last string, err error) {
	file, err := os.Open(t.file.Path)
	if err != nil {
		return "", "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, headBytes))
	if err != nil {
		return "", "", err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, max(t.file.Size-headBytes, 0), headBytes))
	head, _, _ = bytes.Cut(bytes.TrimPrefix(head, []byte("\ufeff")), []byte("\n"))
	tail = bytes.TrimRight(tail, "\r\n")
	return strings.TrimSuffix(string(head), "\r"), string(tail[bytes.LastIndexByte(tail, '\n')+1:]), err
}
