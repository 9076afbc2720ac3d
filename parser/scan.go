package parser

import (
	"errors"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/sql"
)

const keepAsComment = `; to keep it as a comment, start it with "-- --"`

// readDirectives returns the directives of the header or of one step. It stops
// at the next step or at SQL.
func (p *parser) readDirectives(inHeader bool) []directive {
	var list []directive
	for !p.atEnd() {
		line := p.restOfLine(p.offset)
		content := trimLeft(line)
		contentAt := p.offset + len(line) - len(content)
		if strings.HasPrefix(content, "/*") && p.skipBlockComment(contentAt) {
			continue
		}
		d, ok := p.meantDirectiveAt(p.offset)
		switch {
		case !ok && content != "" && !strings.HasPrefix(content, "--"):
			p.offset = contentAt
			return list
		case ok && (inHeader && d.is("step", "source", "target") || len(list) > 0 && d.is("step")):
			return list
		}
		p.offset += len(line) + 1
		if !ok {
			continue
		}
		p.sawStructure = p.sawStructure || d.is(structureNames...)
		switch {
		case len(list) == maxDirectives:
			p.fail(d.nameAt, "a step or header has at most %d keys", maxDirectives)
			p.offset = len(p.text)
		case d.is(obsoleteNames...):
			p.fail(d.nameAt, `%s is an obsolete spelling; write "-- source=TYPE" or "-- target=TYPE", with its keys below it`, d.name)
		case !d.isWellFormed() && !d.opensBlock():
			p.fail(d.nameAt, `write this directive as "-- %s=VALUE"`+keepAsComment, p.resembles(d, p.vocabulary()))
			d.separator = "" // so that it causes no further errors
			fallthrough
		default:
			p.readContinuation(&d)
			list = append(list, d)
		}
	}
	return list
}

// meantDirectiveAt returns the line at offset if, standing among directives, it is meant as one.
func (p *parser) meantDirectiveAt(offset int) (directive, bool) {
	d, ok := p.directiveAt(offset)
	switch {
	case !ok || d.opensBlock():
		return d, ok
	case d.isWellFormed():
		isFormula := d.spaced && strings.ContainsFunc(d.value, isBlank) && !strings.Contains(d.name, ".")
		return d, !isFormula || suggest.Closest(d.name, p.vocabulary()) != ""
	case d.marker != "--" && d.separator != "=":
		return d, false
	}
	return d, p.resembles(d, p.vocabulary()) != ""
}

// atStructure reports whether the next line starts a step, or would if it had its "-- step=".
func (p *parser) atStructure() bool {
	d, ok := p.meantDirectiveAt(p.offset)
	return ok && d.is("step", "source", "target")
}

// Only a /* that stands apart nests, so that a comment may mention data/*.csv.
var commentMark = lazy.Regexp(`\s/\*|\*/`)

// skipBlockComment moves past the comment at offset, unless it is a hint or never ends.
func (p *parser) skipBlockComment(offset int) bool {
	offset += len("/*")
	if strings.HasPrefix(p.text[offset:], "!") || strings.HasPrefix(p.text[offset:], "M!") {
		return false
	}
	for depth := 1; depth > 0; {
		m := commentMark().FindStringIndex(p.text[offset:])
		if m == nil {
			return false
		}
		depth++
		if p.text[offset+m[0]] == '*' {
			depth -= 2
		}
		offset += m[1]
	}
	p.offset = offset
	return true
}

var continuation = lazy.Regexp(`^` + blank + `*--` + blank + `*\|`)

// readContinuation completes a value of "|" with the lines that follow it.
func (p *parser) readContinuation(d *directive) {
	var lines []string
	for d.value == "|" {
		line := p.restOfLine(p.offset)
		prefix := continuation().FindString(line)
		if prefix == "" {
			break
		}
		if lines == nil {
			d.valueAt = p.offset + len(prefix)
		}
		lines = append(lines, line[len(prefix):])
		p.offset += len(line) + 1
	}
	if lines != nil {
		d.value = trim(strings.Join(lines, "\n"))
		return
	}
	if len(d.value) < 2 || !strings.ContainsAny(d.value[len(d.value)-1:], ",;") || d.is("comment") {
		return
	}
	if next, ok := p.directiveAt(p.offset); ok && next.marker == "--" && next.separator != "=" && next.indent > d.indent {
		p.fail(next.nameAt, `this line seems to continue %s; join the two, or write "%[1]s=|" and start each line of the value with "--  |"`, d.name)
	}
}

// body is a step's SQL, without the comments around it.
type body struct {
	text string
	at   int
}

var stepLine = lazy.Regexp(`(?im)^[ \t]*--[ \t]*step[ \t]*=`)

// readSQL reads up to the next step. Among the comments, names are those of the
// directives that must not go unnoticed.
func (p *parser) readSQL(dialect sql.Dialect, names []string) body {
	start := min(p.offset, len(p.text))
	if d, ok := p.meantDirectiveAt(start); ok && d.is("step") {
		return body{at: start}
	}
	end, hasCode := start, false
	swallowing := -1 // the first string that runs across a step's line
	for !p.atEnd() {
		base, lexer := p.offset, dialect.NewLexer(p.text[p.offset:])
		p.offset = len(p.text)
		atLineStart := false
		for token := range lexer.Tokens() {
			at := base + token.Offset
			if token.Kind == sql.Space {
				atLineStart = atLineStart || strings.Contains(token.Text, "\n")
				continue
			}
			if trim(token.Text) == "" {
				continue
			}
			// A line that starts with -- is a comment even where MySQL would want a space.
			ownLine := (atLineStart || at == base) && strings.HasPrefix(p.text[at:], "--")
			atLineStart = false
			if ownLine || token.Kind == sql.LineComment {
				d, ok := p.directiveAt(at)
				if ok && ownLine && d.isWellFormed() && d.is("step") {
					p.offset = at
					return p.bodyOf(start, end, hasCode)
				}
				if ok && (ownLine || d.separator == "=") {
					p.checkComment(d, names)
				}
				if token.Kind != sql.LineComment {
					p.offset = at + len(p.restOfLine(at))
					break
				}
			}
			if token.IsComment() {
				continue
			}
			end, hasCode = base+token.End(), hasCode || !token.Is(";")
			if token.Open != "" && swallowing < 0 && strings.Contains(token.Text, "\n") && stepLine().MatchString(token.Text) {
				swallowing = at
			}
		}
		if syntax, ok := errors.AsType[*sql.SyntaxError](lexer.Err()); ok {
			if dialect == sql.DuckDB && strings.Contains(p.text[start:base+syntax.Offset], `\'`) {
				syntax.Message += "; a backslash escapes no quote here, so " + SparkHint
			}
			p.recoverFrom(base+syntax.Offset, syntax.Message, swallowing)
			return body{text: p.text[start:], at: start}
		}
	}
	return p.bodyOf(start, end, hasCode)
}

func (p *parser) bodyOf(start, end int, hasCode bool) body {
	if !hasCode {
		return body{at: start}
	}
	return body{text: p.text[start:end], at: start}
}

// recoverFrom reports a quote that is never closed, and moves on to the next step.
func (p *parser) recoverFrom(offset int, message string, swallowing int) {
	if swallowing >= 0 {
		offset, message = swallowing, "this quote is not closed before the next step"
	}
	p.fail(offset, "%s", message)
	if m := stepLine().FindStringIndex(p.text[offset:]); m != nil {
		p.offset = offset + m[0]
	}
}

// checkComment reports a comment within SQL that looks like a directive.
func (p *parser) checkComment(d directive, names []string) {
	name := p.resembles(d, names)
	switch {
	case name == "":
	case name == "step":
		p.fail(d.nameAt, `to start a step, write "-- step=ID" on a line of its own`+keepAsComment)
	case slices.Contains(structureNames, name) && d.separator == "=":
		p.fail(d.nameAt, `%s stands after SQL; move it up, or put a "-- step=" line before it`+keepAsComment, d.name)
	case isKey(headerKeys, name) || name == "notify":
		p.lenient(d.nameAt, `%s has no effect here; move it above the first step`+keepAsComment, name)
	default:
		p.lenient(d.nameAt, `%s has no effect after the SQL has begun; move it above the SQL, as "-- %s=VALUE"`+keepAsComment, d.name, name)
	}
}
