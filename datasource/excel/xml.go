package excel

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"html"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// maxToken is the longest tag or run of text: room for a full cell with every character escaped.
const maxToken = 1 << 20

var errLongText = fmt.Errorf("a cell holds more than %d bytes, far more than Excel allows", maxToken)

// scanner steps through the tags of a sheet or of the shared strings without
// allocating, which encoding/xml does several times for each cell.
type scanner struct {
	in  *bufio.Reader
	err error

	// The current tag. Its name has no namespace prefix.
	name, attributes []byte
	opens, closes    bool
	prefixed         bool
	start, end       int64
}

func newScanner(in io.Reader) *scanner { return &scanner{in: bufio.NewReaderSize(in, maxToken)} }

func (s *scanner) readThrough(delimiter byte) []byte {
	if s.err != nil {
		return nil
	}
	text, err := s.in.ReadSlice(delimiter)
	s.end += int64(len(text))
	switch {
	case err == nil:
		return text[:len(text)-1]
	case errors.Is(err, bufio.ErrBufferFull):
		s.err = errLongText
	case errors.Is(err, io.EOF):
		s.err = damaged(errors.New("its XML ends early"))
	default:
		s.err = damaged(err)
	}
	return nil
}

// next moves to the next tag. It adds the text on the way to *text unless that is nil.
func (s *scanner) next(text *[]byte) bool {
	for {
		if between := s.readThrough('<'); text != nil {
			if *text = appendUnescaped(*text, between); len(*text) > maxToken {
				s.err = errLongText
			}
		}
		s.start = s.end - 1
		switch tag := s.readThrough('>'); {
		case s.err != nil:
			return false
		case len(tag) == 0:
			s.err = damaged(errors.New("its XML has an empty tag"))
		case tag[0] == '!':
			s.section(tag, text)
		case tag[0] != '?':
			s.split(tag)
			return true
		}
	}
}

// section reads the rest of a comment or of CDATA, either of which may hold '>'.
func (s *scanner) section(start []byte, text *[]byte) {
	content, isData := bytes.CutPrefix(bytes.Clone(start), []byte("![CDATA["))
	closing := []byte("--")
	if isData {
		closing = []byte("]]")
	}
	for s.err == nil && !bytes.HasSuffix(content, closing) {
		if content = append(append(content, '>'), s.readThrough('>')...); len(content) > maxToken {
			s.err = errLongText
		}
	}
	if isData && text != nil {
		*text = append(*text, bytes.TrimSuffix(content, closing)...)
	}
}

func (s *scanner) split(tag []byte) {
	s.opens = tag[0] != '/'
	s.closes, s.prefixed = !s.opens || tag[len(tag)-1] == '/', false
	start := 0
	if !s.opens {
		start = 1
	}
	end := start
	for ; end < len(tag) && tag[end] > ' ' && tag[end] != '/'; end++ {
		if tag[end] == ':' {
			start, s.prefixed = end+1, true
		}
	}
	s.name, s.attributes = tag[start:end], tag[end:]
}

func (s *scanner) is(name string) bool { return string(s.name) == name }

// within moves to the next tag that opens inside the element, and reports false at its end.
func (s *scanner) within(element string) bool {
	for s.next(nil) {
		if s.opens {
			return true
		}
		if s.is(element) {
			break
		}
	}
	return false
}

// attribute takes the current tag's next attribute. Its name is nil after the last.
func (s *scanner) attribute() (name, value []byte) {
	rest := s.attributes
	for i, c := range rest {
		if c != '"' && c != '\'' {
			continue
		}
		length := bytes.IndexByte(rest[i+1:], c)
		if length < 0 {
			break
		}
		start, end := 0, i
		for start < end && rest[start] <= ' ' {
			start++
		}
		for end > start && (rest[end-1] == '=' || rest[end-1] <= ' ') {
			end--
		}
		s.attributes = rest[i+length+2:]
		return rest[start:end], rest[i+1:][:length]
	}
	return nil, nil
}

// find returns the value of one attribute of the current tag, or nil.
func (s *scanner) find(wanted string) []byte {
	for {
		if name, value := s.attribute(); name == nil || string(name) == wanted {
			return value
		}
	}
}

// appendText adds the text of the element that has just opened.
func (s *scanner) appendText(dst []byte) []byte {
	if !s.closes {
		s.next(&dst)
	}
	return dst
}

// appendString adds a string made of runs, without the reading aids of Japanese text.
func (s *scanner) appendString(dst []byte, element string) []byte {
	for open := !s.closes; open && s.within(element); {
		if start := len(dst); s.is("t") {
			dst = decodeEscapes(s.appendText(dst), start)
		} else if s.is("rPh") && !s.closes {
			for s.within("rPh") {
			}
		}
	}
	return dst
}

// finish reads past the last tag, where the archive verifies its checksum.
func (s *scanner) finish() error {
	if s.err != nil {
		return s.err
	}
	if _, err := io.Copy(io.Discard, s.in); err != nil {
		return damaged(err)
	}
	return nil
}

// appendUnescaped resolves references, and makes each line end a line feed as XML demands.
func appendUnescaped(dst, text []byte) []byte {
	if bytes.IndexByte(text, '&') < 0 && bytes.IndexByte(text, '\r') < 0 {
		return append(dst, text...)
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '&':
			reference, _, _ := bytes.Cut(text[i+1:], []byte(";"))
			dst, i = appendReference(dst, reference), i+len(reference)+1
		case c != '\r':
			dst = append(dst, c)
		case i+1 == len(text) || text[i+1] != '\n':
			dst = append(dst, '\n')
		}
	}
	return dst
}

func appendReference(dst, reference []byte) []byte {
	digits, numeric := bytes.CutPrefix(reference, []byte("#"))
	base := 10
	if rest, hexadecimal := bytes.CutPrefix(digits, []byte("x")); hexadecimal {
		digits, base = rest, 16
	}
	if numeric { // HTML would take 128 to 159 for Windows-1252.
		if code, err := strconv.ParseUint(string(digits), base, 21); err == nil {
			return utf8.AppendRune(dst, rune(code))
		}
	}
	return append(dst, html.UnescapeString("&"+string(reference)+";")...)
}

// escapeLength is that of _x000D_, the form of characters that XML cannot hold.
const escapeLength = len("_x000D_")

func escapeAt(text []byte) (unit rune, ok bool) {
	if len(text) < escapeLength || text[0] != '_' || text[1] != 'x' || text[6] != '_' {
		return 0, false
	}
	code, err := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(code), err == nil
}

// decodeEscapes rewrites text from start on, in place.
func decodeEscapes(text []byte, start int) []byte {
	if !bytes.Contains(text[start:], []byte("_x")) {
		return text
	}
	plain := text[:start]
	for rest := text[start:]; len(rest) > 0; {
		r, ok := escapeAt(rest)
		length := escapeLength
		if ok && utf16.IsSurrogate(r) {
			low, _ := escapeAt(rest[escapeLength:])
			r, length = utf16.DecodeRune(r, low), 2*escapeLength
			ok = r != utf8.RuneError
		}
		if ok {
			plain, rest = utf8.AppendRune(plain, r), rest[length:]
		} else {
			plain, rest = append(plain, rest[0]), rest[1:]
		}
	}
	return plain
}

// appendEscaped writes text so that appendString reads it back.
func appendEscaped(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		r, size := rune(text[i]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text[i:])
		}
		switch {
		case r == '&':
			dst = append(dst, "&amp;"...)
		case r == '<':
			dst = append(dst, "&lt;"...)
		case r == '>':
			dst = append(dst, "&gt;"...)
		case r == '\r':
			dst = append(dst, "&#13;"...)
		case r < ' ' && r != '\t' && r != '\n', r == 0xfffe, r == 0xffff, r == '_' && startsEscape(text[i:]):
			dst = fmt.Appendf(dst, "_x%04X_", r)
		default:
			dst = append(dst, text[i:i+size]...)
		}
		i += size
	}
	return dst
}

// startsEscape ignores the closing underscore, which escaping the next character may supply.
func startsEscape(text []byte) bool {
	if len(text) < escapeLength {
		return false
	}
	candidate := [escapeLength]byte(text)
	candidate[escapeLength-1] = '_'
	_, ok := escapeAt(candidate[:])
	return ok
}
