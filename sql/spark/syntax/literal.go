package syntax

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
)

// literal reads a constant, or returns nil if none comes next.
func (p *parser) literal() *Literal {
	at, t := p.here(), p.peek(0)
	switch {
	case t.Kind == sql.Number:
		return &Literal{at, Number, p.take().Text}
	case t.key == "-" && p.peek(1).Kind == sql.Number:
		p.next++
		return &Literal{at, Number, "-" + p.take().Text}
	case p.atString(0):
		var joined strings.Builder
		for p.atString(0) {
			joined.WriteString(p.string())
		}
		return &Literal{at, String, joined.String()}
	case t.Kind == sql.String:
		return &Literal{at, Binary, p.take().Body()}
	case p.accept("null"):
		return &Literal{At: at}
	case t.in("true", "false"):
		return &Literal{at, Boolean, p.take().key}
	case t.key == "interval":
		return p.interval()
	}
	kind, typed := typedLiterals[t.key]
	if !typed || !p.atString(1) {
		return nil
	}
	p.next++
	return &Literal{at, kind, p.string()}
}

var typedLiterals = map[string]LiteralKind{"date": Date, "timestamp": Timestamp, "x": Binary}

// atString reports whether a token is a string other than X'…'.
func (p *parser) atString(ahead int) bool {
	t := p.peek(ahead)
	return t.Kind == sql.String && t.Open[0]|0x20 != 'x'
}

func (p *parser) string() string {
	if !p.atString(0) {
		p.expected("a string")
	}
	t := p.take()
	if t.Escaping == 0 || !strings.Contains(t.Text, `\`) {
		return t.Body()
	}
	return escape().ReplaceAllStringFunc(t.Body(), unescape)
}

var (
	// A run of \u escapes is one match, since two of them may be a surrogate pair.
	escape        = lazy.Regexp(`(?s)(?:\\u[[:xdigit:]]{4})+|\\U[[:xdigit:]]{8}|\\[01][0-7]{2}|\\.`)
	simpleEscapes = map[string]string{`\0`: "\x00", `\b`: "\b", `\n`: "\n", `\r`: "\r", `\t`: "\t", `\Z`: "\x1a", `\%`: `\%`, `\_`: `\_`}
)

func unescape(written string) string {
	number := func(digits string, base int) uint64 {
		n, _ := strconv.ParseUint(digits, base, 32) // The pattern has checked them.
		return n
	}
	switch simple, known := simpleEscapes[written]; {
	case known:
		return simple
	case len(written) == 2 || written[1] >= 0x80:
		return written[1:]
	case written[1] == 'U':
		return string(rune(number(written[2:], 16)))
	case written[1] != 'u':
		return string(rune(number(written[1:], 8)))
	}
	var units []uint16
	for digits := range strings.SplitSeq(written[2:], `\u`) {
		units = append(units, uint16(number(digits, 16)))
	}
	return string(utf16.Decode(units))
}

var intervalUnits = []string{"year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}

// interval reads INTERVAL and its parts. It returns nil where the word is a column.
func (p *parser) interval() *Literal {
	at := p.here()
	p.next++
	var parts []string
	for part := p.intervalPart(); part != ""; part = p.intervalPart() {
		parts = append(parts, part)
	}
	switch {
	case len(parts) == 1 && p.accept("to"):
		parts = append(parts, "to", p.expectOne("month", "hour", "minute", "second"))
	case len(parts) > 0:
	case p.atString(0):
		parts = []string{p.string()}
	case p.peek(0).Kind == sql.Number:
		p.next++
		p.expected("a unit of time such as DAY")
	case p.at("(") || p.peek(0).isName() && isIntervalUnit(p.peek(1)):
		p.fail(at, "INTERVAL takes only constants; multiply one, as in n * interval 1 day")
	default:
		p.next--
		return nil
	}
	return &Literal{at, Interval, strings.Join(parts, " ")}
}

func isIntervalUnit(t *token) bool {
	return slices.Contains(intervalUnits, strings.TrimSuffix(t.key, "s"))
}

// intervalPart reads a signed amount and its unit, if they come next.
func (p *parser) intervalPart() string {
	start := p.next
	part := strings.TrimPrefix(p.acceptOne("-", "+"), "+")
	switch {
	case !isIntervalUnit(p.peek(1)):
	case p.peek(0).Kind == sql.Number:
		return part + p.take().Text + " " + p.take().key
	case p.atString(0):
		return part + sql.Spark.QuoteString(p.string()) + " " + p.take().key
	}
	p.next = start
	return ""
}
