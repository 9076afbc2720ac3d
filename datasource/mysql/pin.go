package mysql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// stamps are the lower-case names that may be TIMESTAMP columns in a statement.
// A name maps to true if it can be nothing else.
type stamps map[string]bool

// code is a statement and its tokens, without the blank ones.
type code struct {
	text   string
	tokens []sql.Token
}

func codeOf(statement string) code {
	tokens, _ := sql.MySQL.Lex(statement) // The server reports a syntax error better.
	return code{statement, slices.DeleteFunc(tokens, sql.Token.IsBlank)}
}

// at returns the zero token beyond either end.
func (c code) at(i int) sql.Token {
	if i < 0 || i >= len(c.tokens) {
		return sql.Token{}
	}
	return c.tokens[i]
}

func (c code) is(i int, words ...string) bool { return slices.ContainsFunc(words, c.at(i).Is) }

func (c code) has(words ...string) bool {
	return slices.ContainsFunc(c.tokens, func(t sql.Token) bool { return slices.ContainsFunc(words, t.Is) })
}

// touchesValues is false for a statement that only defines or maintains something.
func (c code) touchesValues() bool {
	switch {
	case c.is(0, "create"):
		return c.has("table") && c.has("select", "default")
	case c.is(0, "alter"):
		return c.has("modify", "change", "default")
	}
	return !c.is(0, "drop", "truncate", "rename", "grant", "revoke", "analyze", "optimize", "show")
}

var endsInOffset = lazy.Regexp(`:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)$`)

func (c code) hasOffsetLiteral() bool {
	return slices.ContainsFunc(c.tokens, func(t sql.Token) bool { return t.Kind == sql.String && endsInOffset().MatchString(t.Body()) })
}

// nameOf returns the name that a token may be, or "".
func nameOf(token sql.Token) string {
	switch token.Kind {
	case sql.Word:
		return token.Text
	case sql.QuotedName:
		return strings.ReplaceAll(token.Body(), "``", "`")
	default:
		return ""
	}
}

func (c code) name(i int) string { return strings.ToLower(nameOf(c.at(i))) }

// quotedNames lists every name as a string literal.
func (c code) quotedNames() string {
	names := []string{"''"}
	for _, token := range c.tokens {
		names = append(names, sql.MySQL.QuoteString(nameOf(token)))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}

// pin returns the statement for a session at a fixed offset, with the literals
// that are compared to TIMESTAMP columns moved to that offset. Obstacle names
// the first thing that may still mean something else there. It errs on that side:
// a TIMESTAMP column may only be selected, sorted, counted, tested for NULL, and
// compared with a literal or the present time.
func (c code) pin(found stamps, z *zones) (pinned, obstacle string) {
	p := &pinner{code: c, stamps: found, zones: z, respelt: map[int]string{}}
	p.plainQuery = c.is(0, "select", "with") && !c.has("union", "intersect", "except", "update", "delete")
	p.addAliases()
	for i := range c.tokens {
		obstacle = cmp.Or(obstacle, p.obstacleAt(i))
	}
	var text strings.Builder
	done := 0
	for i, token := range c.tokens {
		if literal, ok := p.respelt[i]; ok {
			text.WriteString(c.text[done:token.Offset] + literal)
			done = token.End()
		}
	}
	return text.String() + c.text[done:], obstacle
}

type pinner struct {
	code
	stamps stamps
	zones  *zones
	// plainQuery says that the outer select list reaches us unconverted.
	plainQuery bool
	depth      int
	// respelt are new texts of tokens, by position.
	respelt map[int]string
}

func (p *pinner) isStamp(i int) bool {
	_, ok := p.stamps[p.name(i)]
	return ok && !p.is(i+1, ".", "(")
}

// addAliases marks the names that the statement defines and that either stand for a column or hide one.
func (p *pinner) addAliases() {
	for i := range p.tokens {
		switch aliased := p.isStamp(i-2) || p.is(i-2, ")") && p.isStamp(i-3) && p.is(i-5, "min", "max"); {
		case !p.is(i-1, "as") || p.name(i) == p.name(i-2):
		case aliased, p.isStamp(i):
			p.stamps[p.name(i)] = false
		}
	}
}

var (
	comparisons = []string{"=", "<", "<=", ">", ">=", "<>", "!=", "<=>"}
	clauseEnds  = []string{",", ")", "from", "where", "group", "having", "order", "limit", "for"}
	operandEnds = append([]string{"and", "or", "then", "union", "join", "left", "inner"}, clauseEnds...)
)

func (p *pinner) obstacleAt(i int) string {
	switch {
	case p.is(i, "("):
		p.depth++
	case p.is(i, ")"):
		p.depth--
	case i == 0 && p.is(i, "call"):
		return "a procedure perhaps"
	case p.is(i, "from_unixtime"), p.is(i, "time_zone") && p.depth > 0,
		p.is(i, "unix_timestamp") && !p.is(i+2, ")") && !p.stamps[p.name(p.columnEnd(i+2))]:
		return p.at(i).Text
	case p.isStamp(i):
		if !p.usedSafely(i) {
			return fmt.Sprintf("this use of the TIMESTAMP column %s", nameOf(p.at(i)))
		}
	case len(p.stamps) > 0 && !p.plainQuery && p.is(i, "*") && p.is(i-1, "select", "distinct", ",", "."),
		len(p.stamps) > 0 && i == 0 && p.is(i, "insert", "replace", "load") && !p.listsColumns():
		return "copying whole rows with a TIMESTAMP column"
	}
	return ""
}

// columnEnd skips the qualifiers of the name that starts at i.
func (p *pinner) columnEnd(i int) int {
	for p.is(i+1, ".") {
		i += 2
	}
	return i
}

// listsColumns reports whether an insert names its columns.
func (p *pinner) listsColumns() bool {
	i := slices.IndexFunc(p.tokens, func(t sql.Token) bool {
		return slices.ContainsFunc([]string{"(", "set", "values", "value", "select", "with"}, t.Is)
	})
	return p.is(i, "set") || p.is(i, "(") && !p.is(i+1, "select", "with")
}

// usedSafely judges the TIMESTAMP column whose name is token i.
func (p *pinner) usedSafely(i int) bool {
	before, after, depth := i-1, i+1, p.depth
	for p.is(before, ".") {
		before -= 2
	}
	if p.is(before, "(") && p.is(after, ")") {
		if p.is(before-1, "count", "unix_timestamp") {
			return true
		}
		if p.is(before-1, "min", "max") {
			before, after, depth = before-2, after+1, depth-1
		}
	}
	ends := after == len(p.tokens) || p.is(after, clauseEnds...)
	opensCondition := p.is(before, "where", "and", "or", "not", "on", "having", "when", "set", ",", "(")
	switch {
	case p.is(before, "as"), p.is(after, "is"), p.is(after, "asc", "desc"):
		return true
	case p.is(before, "by") && ends:
		return true
	case p.is(before, "select", "distinct", ",") && (ends || p.is(after, "as")):
		return depth == 0 && p.plainQuery
	case !opensCondition || !p.stamps[p.name(i)]:
		return false
	case p.is(after, comparisons...):
		return p.endsOperand(p.moment(after + 1))
	case p.is(after, "between"):
		and := p.moment(after + 1)
		return p.is(and, "and") && p.endsOperand(p.moment(and+1))
	}
	return false
}

func (p *pinner) endsOperand(i int) bool { return i == len(p.tokens) || p.is(i, operandEnds...) }

// moment returns the position after the literal or the present time at i, or
// -1 if there is neither. It respells the literal.
func (p *pinner) moment(i int) int {
	switch {
	case p.is(i, "now", "current_timestamp") && p.is(i+1, "("):
		return i + slices.IndexFunc(p.tokens[i:], func(t sql.Token) bool { return t.Is(")") }) + 1
	case p.is(i, "current_timestamp", "null"):
		return i + 1
	case p.is(i, "timestamp"):
		i++
	}
	literal := p.at(i)
	if literal.Kind != sql.String {
		return -1
	}
	if strings.HasPrefix(literal.Body(), "0000-00-00") {
		return i + 1
	}
	instant := rows.Of(rows.TimestampTZ)
	value := rows.NewBuilder(instant)
	if rows.NewParser(instant, p.zones.job)(value, []byte(literal.Body())) != nil {
		return -1
	}
	micros := rows.Fixed[int64](value.Finish())[0]
	p.respelt[i] = "'" + time.UnixMicro(micros).In(p.zones.offset).Format(wallClock) + "'"
	return i + 1
}
