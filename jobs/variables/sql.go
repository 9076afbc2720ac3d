package variables

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/sql"
)

// Expanded is SQL with its variables written in.
type Expanded struct {
	Text string
	// Shown is for logs: it leaves Queried and Fetched values unexpanded.
	Shown string

	source   string
	at       parser.Pos // of source
	replaced []replacement
}

// replacement says that source[from:to], which has variables, became Text[start:end].
type replacement struct{ from, to, start, end int }

// Locate turns a *sql.SyntaxError in a script that has Text at the offset start
// into an error at the user's own text. It returns any other error as it is.
func (e Expanded) Locate(err error, start int) error {
	fault, ok := errors.AsType[*sql.SyntaxError](err)
	if !ok || e.source == "" {
		return err
	}
	inText := max(0, fault.Offset-start)
	offset := inText
	for _, r := range e.replaced {
		if inText >= r.end {
			offset = r.to + inText - r.end
		} else if inText >= r.start {
			offset = r.from
		}
	}
	return e.at.Diagnose(e.source, min(offset, len(e.source)), err.Error())
}

// SQL expands text, which starts at at and will be run in dialect. A value is
// escaped in a string or quoted name, and checked as a fragment outside one.
// Comments stay as they are.
func (s *Set) SQL(text string, at parser.Pos, dialect sql.Dialect) (Expanded, error) {
	if !strings.Contains(text, "${") {
		return Expanded{Text: text, Shown: text, source: text, at: at}, nil
	}
	e := &expansion{set: s, dialect: dialect}
	expanded, err := e.run(text, at)
	if err != nil {
		return Expanded{}, err
	}
	shown, err := (&expansion{set: s, dialect: dialect, forLog: true}).run(text, at)
	return Expanded{Text: expanded, Shown: shown, source: text, at: at, replaced: e.replaced}, err
}

// expansion writes one script, and notes what the result has to lex as.
type expansion struct {
	set     *Set
	dialect sql.Dialect
	forLog  bool

	out strings.Builder
	// outline is the delimited tokens of out, and filled those that hold a value.
	outline, filled []delimited
	uses            []use
	replaced        []replacement
	// raw says that a value has opted out, so that outline may be wrong.
	raw bool
}

// use is a reference and the offset in the result where it took effect.
type use struct {
	reference
	offset int
}

func (e *expansion) run(text string, at parser.Pos) (string, error) {
	var (
		lexer    = e.dialect.NewLexer(text)
		refs     = references(inSQL(), text, at)
		copied   int // text[:copied] is dealt with
		previous sql.Token
	)
	for token := range lexer.Tokens() {
		var err error
		inside := 0
		for inside < len(refs) && refs[inside].start < token.End() {
			inside++
		}
		here, written := refs[:inside], e.out.Len()
		refs = refs[inside:]
		switch {
		case token.End() <= copied:
		case token.Kind == sql.String || token.Kind == sql.QuotedName:
			err = e.quoted(token, previous, here)
			copied = token.End()
		case token.IsComment() || len(here) == 0:
			e.outline = appendDelimited(e.outline, token, e.out.Len())
			e.code(token.Text, len(e.uses) > 0 && e.uses[len(e.uses)-1].end == token.Offset)
			copied = token.End()
		default: // the token ends with the reference's dollar sign
			e.out.WriteString(text[token.Offset:here[0].start])
			err = e.fragment(here[0])
			copied = here[0].end
		}
		if err != nil {
			return "", err
		}
		if len(here) > 0 && !token.IsComment() {
			e.replaced = append(e.replaced, replacement{token.Offset, copied, written, e.out.Len()})
		}
		if !token.IsBlank() {
			previous = token
		}
	}
	if syntax, ok := errors.AsType[*sql.SyntaxError](lexer.Err()); ok {
		return "", parser.Diagnostic{Pos: at.After(text[:syntax.Offset]), Message: syntax.Message}
	}
	if e.forLog || len(e.uses) == 0 {
		return e.out.String(), nil
	}
	return e.out.String(), e.verify()
}

// code writes text. At a seam with a value, it keeps two minus signs from making a comment.
func (e *expansion) code(text string, atSeam bool) {
	if atSeam && strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "--") && strings.HasSuffix(e.out.String(), "-") {
		e.out.WriteByte(' ')
	}
	e.out.WriteString(text)
}

// value returns what ref stands for, and whether to write that just as it is.
func (e *expansion) value(ref reference) (v variable, verbatim bool, err error) {
	v, err = e.set.resolve(ref)
	switch {
	case err != nil:
		return v, false, err
	case e.forLog && (v.origin != Supplied || v.secret):
		return variable{value: ref.written()}, true, nil
	case strings.ContainsRune(v.value, 0) || !utf8.ValidString(v.value):
		return v, false, ref.fault("holds a NUL or bytes that are not UTF-8, which SQL text cannot carry")
	}
	e.uses = append(e.uses, use{ref, e.out.Len()})
	e.raw = e.raw || ref.raw
	return v, ref.raw, nil
}

func (e *expansion) fragment(ref reference) error {
	v, verbatim, err := e.value(ref)
	if err != nil || verbatim {
		e.out.WriteString(v.value)
		return err
	}
	tokens, problem := lexFragment(v, e.dialect)
	if problem != "" {
		return ref.fault("stands outside quotes, and its value " + problem + "; write '" + ref.written() + "' for text" + rawHint(ref))
	}
	e.code(v.value, true)
	start := e.out.Len() - len(v.value)
	for _, token := range tokens {
		e.outline = appendDelimited(e.outline, token, start+token.Offset)
		e.filled = appendDelimited(e.filled, token, start+token.Offset)
	}
	return nil
}

// quoted writes a string or quoted name with the values of refs in it.
func (e *expansion) quoted(token, previous sql.Token, refs []reference) error {
	start, end := token.Offset+len(token.Open), token.End()-len(token.Close)
	// The last dollar sign of $$ starts no variable.
	refs = slices.DeleteFunc(refs, func(ref reference) bool { return ref.start < start || ref.end > end })
	if len(refs) > 0 {
		body, err := e.body(token, previous, refs, start, end)
		if err != nil {
			return err
		}
		for n := 0; token.Close[0] == '$' && strings.Index(body+token.Close, token.Close) < len(body); n++ {
			token.Open = "$v" + strconv.Itoa(n) + "$"
			token.Close = token.Open
		}
		token.Text = token.Open + body + token.Close
		if slices.ContainsFunc(refs, func(ref reference) bool { return !ref.raw }) {
			e.filled = appendDelimited(e.filled, token, e.out.Len())
		}
	}
	e.outline = appendDelimited(e.outline, token, e.out.Len())
	e.out.WriteString(token.Text)
	return nil
}

func (e *expansion) body(token, previous sql.Token, refs []reference, start, end int) (string, error) {
	text := refs[0].text
	// Postgres parses these strings once more, as code.
	if e.dialect == sql.Postgres && token.Close[0] == '$' && slices.ContainsFunc([]string{"do", "as", "plpgsql", "execute"}, previous.Is) {
		e.uses = append(e.uses, use{refs[0], e.out.Len()})
		inner := expansion{set: e.set, dialect: e.dialect, forLog: e.forLog}
		return inner.run(token.Body(), refs[0].at.After(text[:start]))
	}
	return substitute(text, start, end, refs, func(ref reference) (string, error) {
		v, verbatim, err := e.value(ref)
		if err != nil || verbatim {
			return v.value, err
		}
		escaped, problem := escape(v.value, token, text[start:ref.start])
		if problem != "" {
			return "", ref.fault(problem)
		}
		return escaped, nil
	})
}

// verify lexes the result, to catch a value that has joined with its neighbours
// into a comment or a string, or has changed the prefix of one.
func (e *expansion) verify() error {
	lexer := e.dialect.NewLexer(e.out.String())
	var found []delimited
	for token := range lexer.Tokens() {
		found = appendDelimited(found, token, token.Offset)
	}
	if syntax, ok := errors.AsType[*sql.SyntaxError](lexer.Err()); ok {
		found = append(found, delimited{start: syntax.Offset})
	}
	expected := e.outline
	if e.raw {
		expected = e.filled
		found = slices.DeleteFunc(found, func(d delimited) bool {
			_, isFilled := slices.BinarySearchFunc(expected, d.start, func(f delimited, start int) int { return f.start - start })
			return !isFilled
		})
	}
	if slices.Equal(found, expected) {
		return nil
	}
	last := delimited{start: e.out.Len()}
	found, expected = append(found, last), append(expected, last)
	first := 0
	for first < min(len(found), len(expected))-1 && found[first] == expected[first] {
		first++
	}
	offset := min(found[first].start, expected[first].start)
	nearest := slices.MinFunc(e.uses, func(a, b use) int {
		return max(a.offset-offset, offset-a.offset) - max(b.offset-offset, offset-b.offset)
	})
	return nearest.fault("joins with the text beside it to open or close a string or comment; put spaces around it")
}
