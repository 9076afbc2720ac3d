package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is the value of the key `encoding`. The zero Encoding is UTF-8.
type Encoding struct {
	name    string
	charset encoding.Encoding // nil for plain UTF-8
}

// EncodingKey is the key of a text format's source or target, to embed.
type EncodingKey struct {
	Encoding Encoding `key:"encoding" default:"UTF-8" help:"The text encoding, such as windows-1252, GBK, UTF-16 or UTF-8-BOM."`
}

const (
	utf8Mark    = "\ufeff"
	replacement = "\ufffd"
)

var (
	utf16LE = Encoding{"UTF-16LE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	utf16BE = Encoding{"UTF-16BE", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
)

// UnmarshalText looks an encoding up by its IANA or HTML name.
func (e *Encoding) UnmarshalText(text []byte) error {
	name := string(text)
	charset, _ := ianaindex.IANA.Encoding(name)
	if charset == nil {
		charset, _ = htmlindex.Get(name)
	}
	switch {
	case charset == unicode.UTF8 || name == "":
		*e = Encoding{}
	case strings.EqualFold(name, "UTF-8-BOM"):
		*e = Encoding{name, unicode.UTF8BOM}
	case charset == nil || charset == encoding.Replacement:
		return fmt.Errorf("%q is not a known encoding; use a name such as UTF-8, UTF-16, windows-1252, ISO-8859-1, GBK or Shift_JIS", name)
	default:
		*e = Encoding{name, charset}
	}
	return nil
}

func (e Encoding) String() string {
	if e.charset == nil {
		return "UTF-8"
	}
	return e.name
}

// Width returns how many bytes a character takes in the encoding. The function is not for concurrent use.
func (e Encoding) Width() func(rune) int {
	if e.charset == nil {
		return utf8.RuneLen
	}
	widths, encoder := make([]uint8, utf8.MaxRune+1), e.charset.NewEncoder()
	return func(char rune) int {
		if widths[char] == 0 {
			// The difference leaves out a byte order mark.
			once, _ := encoder.String(string(char))
			twice, _ := encoder.String(string(char) + string(char))
			widths[char] = uint8(max(1, len(twice)-len(once))) //nolint:gosec // A few bytes.
		}
		return int(widths[char])
	}
}

// after returns the encoding that continues a text which starts with head, without a second byte order mark.
func (e Encoding) after(head []byte) Encoding {
	switch {
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}):
		return utf16LE
	case bytes.HasPrefix(head, []byte(utf8Mark)):
		return Encoding{}
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}), e.charset == unicode.UTF16(unicode.BigEndian, unicode.UseBOM):
		return utf16BE
	case e.charset == unicode.UTF8BOM:
		return Encoding{}
	}
	return e
}

// decode returns r as UTF-8, and the encoding that r is in.
func (e Encoding) decode(r io.Reader) (io.Reader, Encoding) {
	peeked := bufio.NewReaderSize(r, len(utf8Mark)) // so small that reads pass it by
	head, _ := peeked.Peek(len(utf8Mark))           // an error comes again with the next read
	e = e.after(head)
	if e.charset == nil {
		if string(head) == utf8Mark {
			_, _ = peeked.Discard(len(head))
		}
		return peeked, e
	}
	genuine, _ := e.charset.NewEncoder().Bytes([]byte(replacement)) // nil if the encoding lacks it
	decoder := &strictDecoder{unicode.BOMOverride(e.charset.NewDecoder()), e, genuine}
	return transform.NewReader(bufio.NewReaderSize(peeked, 64<<10), decoder), e
}

// strictDecoder fails where x/text puts U+FFFD for bytes that it cannot decode.
type strictDecoder struct {
	transform.Transformer
	encoding Encoding
	genuine  []byte // U+FFFD itself in the encoding
}

func (d *strictDecoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = d.Transformer.Transform(dst, src, atEOF)
	replaced := bytes.Count(dst[:nDst], []byte(replacement))
	if replaced == 0 || (len(d.genuine) > 0 && replaced <= bytes.Count(src[:nSrc], d.genuine)) {
		return nDst, nSrc, err
	}
	return bytes.Index(dst[:nDst], []byte(replacement)), nSrc,
		fmt.Errorf("the bytes here are not valid %s; set encoding to the one that the file was saved in", d.encoding)
}

// encode returns a writer of UTF-8 to w. Closing it flushes and leaves w open.
func (e Encoding) encode(w io.Writer) io.WriteCloser {
	if e.charset == nil {
		return writeCloser{w, func() error { return nil }}
	}
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoded := transform.NewWriter(buffered, &explainedEncoder{Transformer: e.charset.NewEncoder(), encoding: e})
	return writeCloser{encoded, func() error { return errors.Join(encoded.Close(), buffered.Flush()) }}
}

// explainedEncoder names the character that x/text cannot encode.
type explainedEncoder struct {
	transform.Transformer
	encoding Encoding
	lines    int
}

func (e *explainedEncoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	nDst, nSrc, err = e.Transformer.Transform(dst, src, atEOF)
	e.lines += bytes.Count(src[:nSrc], []byte{'\n'})
	if err != nil && !errors.Is(err, transform.ErrShortDst) && !errors.Is(err, transform.ErrShortSrc) {
		char, _ := utf8.DecodeRune(src[nSrc:])
		err = fmt.Errorf("line %d of the output has %q (%U), which %s lacks; choose another encoding, such as UTF-8", e.lines+1, char, char, e.encoding)
	}
	return nDst, nSrc, err
}

type writeCloser struct {
	io.Writer
	close func() error
}

func (w writeCloser) Close() error { return w.close() }
