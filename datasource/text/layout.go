// Package text reads and writes lines without header or quotes, whose fields
// are set apart by a separator or have fixed widths.
package text

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/lazy"
)

const maxLine = 64 << 20

// Keys say how the lines are laid out.
type Keys struct {
	Separator string   `key:"separator" alias:"sep" uniform:"true" help:"What separates fields, with \\t for a tab. On reading, two or more characters are a regular expression."`
	Widths    []string `key:"fieldLengthConfig" uniform:"true" help:"Instead of a separator: the width of each field in bytes, as in 8,20,3."`
	files.EncodingKey
	Codec string `key:"codecExtension" help:".gz or .zst: the compression of files whose names do not tell it."`
}

// IsSet reports whether the keys describe lines at all.
func (k *Keys) IsSet() bool { return k.Separator != "" || len(k.Widths) > 0 }

// Check checks the rules that span the keys.
func (k *Keys) Check() error {
	_, err := k.layout()
	return err
}

// layout has either widths or a separator, which pattern beats on reading.
type layout struct {
	widths    []int
	width     func(rune) int
	separator []byte
	pattern   *regexp.Regexp
}

var javaEscape = lazy.Regexp(`\\u([0-9a-fA-F]{4})`)

func (k *Keys) layout() (*layout, error) {
	l := &layout{separator: []byte(k.Separator)}
	switch {
	case k.Codec != "" && !files.Compressed(k.Codec):
		return nil, fmt.Errorf("codecExtension is .gz or .zst, and not %q", k.Codec)
	case k.Separator != "" && len(k.Widths) > 0:
		return nil, errors.New("set separator or fieldLengthConfig, not both")
	}
	total := 0
	for _, text := range k.Widths {
		width, err := strconv.Atoi(text)
		if total += width; err != nil || width < 1 || width > maxLine || total > maxLine {
			return nil, fmt.Errorf("fieldLengthConfig: %q is not a width in bytes, of a line of at most %d MB", text, maxLine>>20)
		}
		l.widths = append(l.widths, width)
	}
	if l.widths != nil {
		l.width = k.Encoding.Width()
	}
	// What is no sound expression, such as || or a lone dot, can only mean itself.
	pattern, err := regexp.Compile(javaEscape().ReplaceAllString(k.Separator, `\x{$1}`))
	if err == nil && utf8.RuneCountInString(k.Separator) > 1 && !pattern.MatchString("") {
		if literal, whole := pattern.LiteralPrefix(); whole {
			l.separator = []byte(literal)
		} else {
			l.pattern = pattern
		}
	}
	if bytes.ContainsAny(l.separator, "\r\n") {
		return nil, errors.New("separator cannot hold a line break")
	}
	return l, nil
}

// split appends the fields of line. Of fixed-width ones, it returns those that are complete, and what is left over as one more.
func (l *layout) split(fields [][]byte, line []byte) ([][]byte, error) {
	if l.widths != nil {
		return l.splitFixed(fields, line)
	}
	if l.pattern != nil {
		start := 0
		for _, match := range l.pattern.FindAllIndex(line, -1) {
			fields, start = append(fields, line[start:match[0]]), match[1]
		}
		return append(fields, line[start:]), nil
	}
	for field := range bytes.SplitSeq(line, l.separator) {
		fields = append(fields, field)
	}
	return fields, nil
}

func (l *layout) splitFixed(fields [][]byte, line []byte) ([][]byte, error) {
	for i, width := range l.widths {
		end := 0
		for width > 0 && end < len(line) {
			char, size := utf8.DecodeRune(line[end:])
			end, width = end+size, width-l.width(char)
		}
		if width > 0 {
			return fields, nil
		} else if width < 0 {
			return nil, fmt.Errorf("field %d ends in the middle of a character; check fieldLengthConfig and encoding", i+1)
		}
		fields, line = append(fields, bytes.Trim(line[:end], " ")), line[end:]
	}
	if len(bytes.TrimSpace(line)) > 0 {
		fields = append(fields, line)
	}
	return fields, nil
}

// finish ends the field that line has from start on, or refuses one that would not read back.
func (l *layout) finish(line []byte, start, field int, last bool) ([]byte, error) {
	value := line[start:]
	if bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0 {
		return nil, errors.New("the value has a line break; replace it, or use target=csv, which has quotes")
	}
	if l.widths == nil {
		if line = append(line, l.separator...); bytes.Index(line[start:], l.separator) < len(value) {
			return nil, fmt.Errorf("the value runs into the separator %q; choose another, or use target=csv, which has quotes", l.separator)
		} else if last {
			line = line[:start+len(value)]
		}
		return line, nil
	}
	room := l.widths[field]
	for _, char := range string(value) {
		room -= l.width(char)
	}
	if room < 0 || room%l.width(' ') != 0 {
		return nil, fmt.Errorf("the value takes %d bytes, and its field has %d", l.widths[field]-room, l.widths[field])
	}
	return append(line, strings.Repeat(" ", room/l.width(' '))...), nil
}
