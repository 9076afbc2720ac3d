package variables

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser"
)

// encoder returns v as it has to be written between before, which is expanded,
// and after, which is not. If it cannot be, problem says why.
type encoder func(v variable, before, after string) (encoded, problem string)

func (s *Set) encode(text string, at parser.Pos, encode encoder) (string, error) {
	before, done := "", 0
	return substitute(text, 0, len(text), references(inKey(), text, at), func(ref reference) (string, error) {
		v, err := s.resolve(ref)
		before += text[done:ref.start]
		if err == nil && !ref.raw && ref.name != dollar {
			var problem string
			if v.value, problem = encode(v, before, text[ref.end:]); problem != "" {
				err = ref.fault(strings.ReplaceAll(problem, orRaw, rawHint(ref)))
			}
		}
		before, done = before+v.value, ref.end
		return v.value, err
	})
}

// orRaw stands in a problem for the advice to opt out.
const orRaw = "; ${raw}"

var (
	inAuthority = lazy.Regexp(`^[A-Za-z][A-Za-z0-9+.-]*:(/?|//[^/?#]*)$`)
	beforeHost  = lazy.Regexp(`^[^/?#]*@`)
	inScheme    = lazy.Regexp(`^[^/?#]*:(//|$)`)
	wholeURL    = lazy.Regexp(`^\s*([A-Za-z][A-Za-z0-9+.-]*://|/)`)
	segmentEnd  = lazy.Regexp(`^[^/?#]*`)
)

// URL expands a web address. A value becomes a part of one path segment or
// query value. Only a Supplied one may be the host, or a whole URL or path.
func (s *Set) URL(text string, at parser.Pos) (string, error) {
	return s.encode(text, at, func(v variable, before, after string) (string, string) {
		inHost := inAuthority().MatchString(before)
		switch {
		case strings.Contains(before, "?"), inHost && beforeHost().MatchString(after):
			return percentEncode(v.value), ""
		case v.origin == Supplied && (before == "" || inHost || strings.HasPrefix(v.value, "/") && !strings.HasSuffix(before, "/")):
			return v.value, ""
		case inHost, !strings.Contains(before, "/") && inScheme().MatchString(after), before == "" && wholeURL().MatchString(v.value):
			return "", "comes from data, and would choose the host or the whole path" + orRaw
		}
		switch before[strings.LastIndex(before, "/")+1:] + v.value + segmentEnd().FindString(after) {
		case "", ".", "..":
			return "", "is empty or only dots, and so would lead to another path"
		}
		return percentEncode(v.value), ""
	})
}

// percentEncode gives what means value in a path, a query and a form alike.
func percentEncode(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

// Body expands the content of a request, as JSON, a form or XML if it starts like one.
func (s *Set) Body(text string, at parser.Pos) (string, error) {
	return s.encode(text, at, func(v variable, before, _ string) (string, string) {
		switch mediaType := keys.Body(before).MediaType(); {
		case !utf8.ValidString(v.value):
			return "", "holds bytes that are not UTF-8"
		case mediaType == keys.JSON:
			return inJSON(v.value, before)
		case mediaType == keys.Form:
			return percentEncode(v.value), ""
		case mediaType == keys.XML:
			return html.EscapeString(v.value), ""
		}
		return v.value, ""
	})
}

const afterBackslash = "follows a backslash, which would change its first character"

func inJSON(value, before string) (encoded, problem string) {
	quote, escaped, brackets := openAt(before, `"`)
	switch {
	case escaped:
		return "", afterBackslash
	case quote != 0:
		quoted := rows.AppendJSONString(nil, []byte(value))
		return string(quoted[1 : len(quoted)-1]), ""
	case json.Valid([]byte(value)), strings.HasSuffix(brackets, "[") && json.Valid([]byte("["+value+"]")):
		return value, ""
	}
	return "", "stands outside quotes, and its value is not JSON; put it in double quotes for text" + orRaw
}

// openAt returns what is open at the end of text: one of quotes, an escape in it, and brackets.
func openAt(text, quotes string) (quote rune, escaped bool, brackets string) {
	for _, r := range text {
		switch {
		case escaped:
			escaped = false
		case quote == r:
			quote = 0
		case quote != 0:
			escaped = r == '\\'
		case strings.ContainsRune(quotes, r):
			quote = r
		case r == '[' || r == '{':
			brackets += string(r)
		case r == ']' || r == '}':
			brackets = brackets[:max(0, len(brackets)-1)]
		}
	}
	return quote, escaped, brackets
}

// Header expands the value of a header.
func (s *Set) Header(text string, at parser.Pos) (string, error) {
	return s.encode(text, at, func(v variable, _, _ string) (string, string) {
		if strings.ContainsFunc(v.value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return "", "holds a line break or another control character, which a header cannot carry"
		}
		return v.value, ""
	})
}

var nameOrNumber = lazy.Regexp(`^([\pL\pN_-]+|-?\d+\.\d+)$`)

// JSONPath expands a JSONPath. Outside quotes, only a Supplied value may be more than a name or a number.
func (s *Set) JSONPath(text string, at parser.Pos) (string, error) {
	return s.encode(text, at, func(v variable, before, _ string) (string, string) {
		switch quote, escaped, _ := openAt(before, `"'`); {
		case escaped:
			return "", afterBackslash
		case quote != 0:
			return strings.NewReplacer(`\`, `\\`, string(quote), `\`+string(quote)).Replace(v.value), ""
		case v.origin != Supplied && !nameOrNumber().MatchString(v.value):
			return "", "stands outside quotes, and its value is neither a name nor a number; put it in quotes" + orRaw
		}
		return v.value, ""
	})
}
