package text

import (
	"bytes"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/javaregex"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// The punctuation that RFC 2396 allows in each part.
const (
	userMarks     = "-_.!~*'();:&=+$,"
	registryMarks = userMarks + "@"
	pathMarks     = registryMarks + "/"
	queryMarks    = pathMarks + "?[]"
)

// uri is a URL as java.net.URI reads it, which is stricter than net/url and decodes nothing. A missing part is nil.
type uri struct {
	scheme, authority, user, host, path, query, file, fragment []byte
}

func parseURL(call *expr.Call) (expr.Value, error) {
	return callGo(call, stringType, func([]arrow.Array) rowwise.Func {
		var matcher javaregex.Matcher
		// Spark puts the key into a regular expression as it stands.
		keys := rowwise.Memo[*javaregex.Pattern]{Make: func(key string) (*javaregex.Pattern, error) {
			return javaregex.Compile("(&|^)" + key + "=([^&]*)")
		}}
		return func(out *rows.Builder, row *rowwise.Row) error {
			part := parseURI(row.Bytes(0)).part(row.Bytes(1))
			if len(row.Columns) == 3 && part != nil {
				query := part
				if part = nil; string(row.Bytes(1)) == "QUERY" {
					pattern, err := keys.Of(row.Bytes(2))
					if err != nil {
						return err
					}
					if err := matcher.Each(pattern, query, func() bool { part = matcher.Group(2); return false }); err != nil {
						return err
					}
				}
			}
			if part == nil {
				out.Null()
			} else {
				out.Bytes(part)
			}
			return nil
		}
	}), nil
}

func (u uri) part(name []byte) []byte {
	switch string(name) {
	case "PROTOCOL":
		return u.scheme
	case "AUTHORITY":
		return u.authority
	case "USERINFO":
		return u.user
	case "HOST":
		return u.host
	case "PATH":
		return u.path
	case "QUERY":
		return u.query
	case "FILE":
		return u.file
	case "REF":
		return u.fragment
	}
	return nil
}

// parseURI returns no parts for a malformed text.
func parseURI(text []byte) (u uri) {
	if len(text) == 0 {
		text = []byte{}
	}
	text, u.fragment, _ = bytes.Cut(text, []byte("#"))
	if !isEscaped(u.fragment, queryMarks) {
		return uri{}
	}
	if i := bytes.IndexAny(text, ":/?"); i >= 0 && text[i] == ':' {
		if u.scheme, text = text[:i], text[i+1:]; i == 0 || !isLetter(u.scheme[0]) || !isPlain(u.scheme, "+-.") || len(text) == 0 {
			return uri{}
		}
		if text[0] != '/' { // such as mailto:
			if !isEscaped(text, queryMarks) {
				return uri{}
			}
			return u
		}
	}
	if rest, ok := bytes.CutPrefix(text, []byte("//")); ok {
		end := bytes.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		if text = rest[end:]; end > 0 {
			if u.authority = rest[:end]; !u.readServer() && !isEscaped(u.authority, registryMarks) {
				return uri{}
			}
		} else if len(text) == 0 && u.fragment == nil {
			return uri{}
		}
	}
	u.file = text
	if u.path, u.query, _ = bytes.Cut(text, []byte("?")); !isEscaped(u.path, pathMarks) || !isEscaped(u.query, queryMarks) {
		return uri{}
	}
	return u
}

// readServer sets the user and host, if the authority has the form user@host:port.
func (u *uri) readServer() bool {
	user, host, found := bytes.Cut(u.authority, []byte("@"))
	if !found {
		user, host = nil, user
	}
	if i := bytes.LastIndexByte(host, ':'); i > bytes.LastIndexByte(host, ']') {
		if port := host[i+1:]; len(port) > 0 {
			if _, err := strconv.ParseUint(string(port), 10, 31); err != nil {
				return false
			}
		}
		host = host[:i]
	}
	if !isEscaped(user, userMarks) || !isHost(host) {
		return false
	}
	u.user, u.host = user, host
	return true
}

func isHost(host []byte) bool {
	if len(host) > 2 && host[0] == '[' && host[len(host)-1] == ']' {
		address, err := netip.ParseAddr(string(host[1 : len(host)-1]))
		return err == nil && address.Is6()
	}
	var last []byte
	labels, octets := 0, 0
	for label := range bytes.SplitSeq(bytes.TrimSuffix(host, []byte(".")), []byte(".")) {
		if len(label) == 0 || label[0] == '-' || label[len(label)-1] == '-' || !isPlain(label, "-") {
			return false
		}
		if last, labels = label, labels+1; isDigit(label[0]) {
			if _, err := strconv.ParseUint(string(label), 10, 8); err == nil {
				octets++
			}
		}
	}
	return labels == 1 || isLetter(last[0]) || labels == 4 && octets == 4 && host[len(host)-1] != '.'
}

// isPlain reports whether text has only ASCII letters, digits and marks.
func isPlain(text []byte, marks string) bool {
	for _, c := range text {
		if !isLetter(c) && !isDigit(c) && strings.IndexByte(marks, c) < 0 {
			return false
		}
	}
	return true
}

// isEscaped is isPlain, but allows %XX and what is visible beyond ASCII.
func isEscaped(text []byte, marks string) bool {
	for i, c := range string(text) {
		switch {
		case c == '%':
			if len(text) < i+3 || len(bytes.Trim(text[i+1:i+3], "0123456789abcdefABCDEF")) > 0 {
				return false
			}
		case c >= utf8.RuneSelf:
			if unicode.IsControl(c) || unicode.Is(unicode.Z, c) {
				return false
			}
		case !isPlain(text[i:i+1], marks):
			return false
		}
	}
	return true
}
