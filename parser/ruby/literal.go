package ruby

import (
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
)

var (
	keywords = map[string]Kind{"nil": Nil, "true": True, "false": False}
	// A leading zero, which means octal in Ruby, is left for the caller to refuse.
	numberPattern = lazy.Regexp(`^-?(0|[1-9](_?\d)*)(\.\d(_?\d)*)?([eE][-+]?\d{1,3})?`)
)

// literal returns nil if no literal comes next.
func (r *reader) literal() *Literal {
	name := namePattern().FindString(r.rest)
	if kind, found := keywords[name]; found {
		r.adjacent(name)
		return &Literal{Kind: kind}
	}
	if number := numberPattern().FindString(r.rest); number != "" {
		r.adjacent(number)
		kind := Integer
		if strings.ContainsAny(number, ".eE") {
			kind = Float
		}
		return &Literal{kind, strings.ReplaceAll(number, "_", "")}
	}
	for _, quote := range []string{`'`, `"`} {
		if strings.HasPrefix(r.rest, quote) {
			return &Literal{String, r.quoted(quote)}
		}
	}
	return nil
}

func (r *reader) quoted(quote string) string {
	var text strings.Builder
	opening := r.rest
	r.adjacent(quote)
	for !r.adjacent(quote) {
		switch {
		case r.rest == "":
			r.rest = opening
			r.fail("this string has no closing %s", quote)
			return ""
		case r.adjacent(`\\`):
			text.WriteByte('\\')
		case r.adjacent(`\` + quote):
			text.WriteString(quote)
		case quote == `"` && r.rest[0] == '\\':
			text.WriteRune(r.escape())
		case quote == `"` && len(r.rest) > 1 && r.rest[0] == '#' && strings.ContainsAny(r.rest[1:2], "{$@"):
			r.fail("a string inside Ruby code cannot interpolate: put it in single quotes to mean the text itself")
		default:
			text.WriteByte(r.rest[0])
			r.rest = r.rest[1:]
		}
	}
	return text.String()
}

// escape reads a backslash and what follows it in double quotes.
func (r *reader) escape() rune {
	const letters, meanings = `ntrs'#`, "\n\t\r '#"
	for i := range letters {
		if r.adjacent(`\` + letters[i:i+1]) {
			return rune(meanings[i])
		}
	}
	char, _, rest, err := strconv.UnquoteChar(r.rest, '"')
	if err != nil || !strings.HasPrefix(r.rest, `\u`) {
		r.fail(`this escape is not supported: use one of \n \t \r \s \\ \" \' \# \uXXXX`)
		return 0
	}
	r.rest = rest
	return char
}
