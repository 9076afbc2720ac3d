package parser

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/lazy"
)

// source is the text of a file and what has been said about it.
type source struct {
	file       string
	text       string
	lineStarts []int
	errors     Errors
	warnings   []Diagnostic
	// failures counts errors, those past the limit too.
	failures int
	// unknownValue is the offset of the value of the key that is being reported as unknown, or 0.
	unknownValue int
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// load decodes data, and reports whether it is text.
func (s *source) load(file string, data []byte) bool {
	s.file, s.lineStarts = file, []int{0}
	if len(data) > maxFileSize {
		s.fail(0, "a job file holds at most %d MiB; keep data in a file of its own and read that", maxFileSize>>20)
		return false
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		s.fail(0, "cannot decode the file: %v; save it as UTF-8", err)
		return false
	}
	s.text = lineEnds.Replace(string(data))
	for i, r := range s.text {
		switch {
		case r == '\n':
			s.lineStarts = append(s.lineStarts, i+1)
		case r == 0, r == utf8.RuneError && !strings.HasPrefix(s.text[i:], string(utf8.RuneError)):
			s.errors = Errors{{Pos: s.pos(i), Message: fmt.Sprintf("the file is not UTF-8 text (byte 0x%02X); save it as UTF-8", s.text[i])}}
			return false
		}
	}
	return true
}

// lineIndex returns the line that holds offset, counting from 0.
func (s *source) lineIndex(offset int) int {
	i, isStart := slices.BinarySearch(s.lineStarts, offset)
	if isStart {
		return i
	}
	return i - 1
}

func (s *source) lineStart(offset int) int { return s.lineStarts[s.lineIndex(offset)] }

// restOfLine returns the text from offset to the end of its line.
func (s *source) restOfLine(offset int) string {
	if next := s.lineIndex(offset) + 1; next < len(s.lineStarts) {
		return s.text[offset : s.lineStarts[next]-1]
	}
	return s.text[min(offset, len(s.text)):]
}

func (s *source) pos(offset int) Pos {
	i := s.lineIndex(offset)
	return Pos{File: s.file, Line: i + 1, Column: 1}.After(s.text[s.lineStarts[i]:offset])
}

func (s *source) fail(offset int, format string, args ...any) {
	s.failures++
	s.errors = s.add(s.errors, offset, fmt.Sprintf(format, args...))
}

func (s *source) warn(offset int, format string, args ...any) {
	s.warnings = s.add(s.warnings, offset, fmt.Sprintf(format, args...))
}

// A misspelt key cannot be known to be secret, so lines are redacted by their looks. A webhook's url is one.
var (
	secretValue = lazy.Regexp(`(?i)((?:^\s*--\s*url|header\.[\w-]+|body|cookie|pas+w|pwd|secret|token|credential|authorization|(?:api|access|private)[_.-]?key|identified by)\w*\s*[=:'"]).+`)
	urlPassword = lazy.Regexp(`(://[^/\s:]*:)\S*@`)
	urlQuery    = lazy.Regexp(`([/}][^\s?]*\?)[^\s"]+`)
)

func redactURLs(text string) string {
	return urlQuery().ReplaceAllString(urlPassword().ReplaceAllString(text, "$1…@"), "$1…")
}

func redactLine(line string) string { return secretValue().ReplaceAllString(redactURLs(line), "$1…") }

// longestLine is the most bytes of a line that a Diagnostic keeps.
const longestLine = 10_000

func (s *source) add(list []Diagnostic, offset int, message string) []Diagnostic {
	switch {
	case len(list) > maxDiagnostics:
		return list
	case len(list) == maxDiagnostics:
		return append(list, Diagnostic{Pos: s.pos(len(s.text)), Message: "there are more problems than these"})
	}
	const longestMessage = 1000
	if len(message) > longestMessage { // it quotes a long value
		message = strings.ToValidUTF8(message[:longestMessage/2]+"…"+message[len(message)-longestMessage/2:], "")
	}
	d := Diagnostic{Pos: s.pos(offset), Message: redactURLs(message)}
	if line := s.restOfLine(s.lineStart(offset)); len(line) <= longestLine {
		if cut := s.unknownValue - s.lineStart(offset); s.unknownValue > offset && cut < len(line) {
			line = line[:cut] + "…"
		}
		d.Line = redactLine(line)
	}
	return append(list, d)
}
