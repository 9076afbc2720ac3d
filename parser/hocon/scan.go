package hocon

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/etl-run/etl/parser"
)

// scanner takes tokens from the front of a text.
type scanner struct {
	rest string
	pos  parser.Pos
}

func (s *scanner) at(prefix string) bool { return strings.HasPrefix(s.rest, prefix) }

func (s *scanner) take(n int) string {
	text := s.rest[:n]
	s.rest, s.pos = s.rest[n:], s.pos.After(text)
	return text
}

func (s *scanner) accept(prefix string) bool {
	found := s.at(prefix)
	if found {
		s.take(len(prefix))
	}
	return found
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || 0x1c <= r && r <= 0x1f }

// space takes white space within the line.
func (s *scanner) space() string {
	return s.take(len(s.rest) - len(strings.TrimLeftFunc(s.rest, func(r rune) bool { return r != '\n' && isSpace(r) })))
}

func (s *scanner) atComment() bool { return s.at("#") || s.at("//") }

// blank takes white space and comments, and reports whether a line has ended.
func (s *scanner) blank() (newline bool) {
	for {
		s.space()
		if s.atComment() {
			comment, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(comment))
		}
		if !s.accept("\n") {
			return newline
		}
		newline = true
	}
}

// word takes unquoted text, which in a path also ends at a dot.
func (s *scanner) word(inPath bool) string {
	const reserved = "$\"{}[]:=,+#`^?!@*&\\"
	n := 0
	if !inPath {
		n = len(exponent().FindString(s.rest))
	}
	for n < len(s.rest) && !strings.HasPrefix(s.rest[n:], "//") {
		r, width := utf8.DecodeRuneInString(s.rest[n:])
		if isSpace(r) || strings.ContainsRune(reserved, r) || inPath && r == '.' {
			break
		}
		n += width
	}
	return s.take(n)
}

// quoted takes a string in single or triple quotation marks, and says where its text starts.
func (s *scanner) quoted() (string, parser.Pos, error) {
	start := s.pos
	if s.accept(`"""`) {
		end := strings.Index(s.rest, `"""`)
		if end < 0 {
			return "", start, problem(start, `this """ is never closed`)
		}
		for strings.HasPrefix(s.rest[end+1:], `"""`) {
			end++
		}
		return s.take(end + 3)[:end], start.After(`"""`), nil
	}
	for i := 1; i < len(s.rest) && s.rest[i] != '\n'; i++ {
		switch s.rest[i] {
		case '\\':
			i++
		case '"':
			var text string
			if json.Unmarshal([]byte(strings.ReplaceAll(s.take(i+1), "\t", `\t`)), &text) != nil {
				return "", start, problem(start, `this string has an escape or a control character that JSON does not allow; write a backslash as \\, or use """…"""`)
			}
			return text, start.After(`"`), nil
		}
	}
	return "", start, problem(start, `this string is not closed on its line; add a ", or use """…""" for several lines`)
}

// path takes a key or the name in a substitution.
func (s *scanner) path() ([]string, error) {
	var path []string
	for {
		var element strings.Builder
		start, empty := s.pos, true
		for {
			space := s.space()
			if empty && path == nil {
				space = ""
			}
			text := s.word(true)
			if text == "" && s.at(`"`) {
				var err error
				if text, _, err = s.quoted(); err != nil {
					return nil, err
				}
			} else if text == "" {
				break
			}
			element.WriteString(space + text)
			empty = false
		}
		if empty {
			return nil, problem(start, "a key is missing here; if this is part of a value, put the value in double quotes")
		}
		if path = append(path, element.String()); len(path) > maxDepth {
			return nil, tooDeep(start)
		}
		if !s.accept(".") {
			return path, nil
		}
	}
}

func tooDeep(at parser.Pos) parser.Diagnostic {
	return problem(at, "values are nested more than %d deep", maxDepth)
}
