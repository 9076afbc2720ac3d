package javaregex

import (
	"slices"
	"strconv"
	"strings"
)

const lineEnds = "\n\n\r\r\u0085\u0085\u2028\u2029"

// translator writes a pattern with no flags, names or shorthands, so that every engine reads it alike.
type translator struct {
	scanner
	// forRE2 says to write $ and \b as RE2 has them, which is right only for some inputs.
	forRE2 bool

	names                               []string // of the groups from the first on; empty for one without
	backtracks                          bool
	looksBack, hasLineEnd, hasWordBreak bool
}

// piece is a translated part of a pattern.
type piece struct {
	text       string
	mayBeEmpty bool
}

func (t *translator) whole(pattern string) piece {
	t.rest = unquote(pattern)
	result := t.alternatives()
	if t.peek() != end {
		t.fail("a ) closes nothing")
	}
	return result
}

func (t *translator) alternatives() (result piece) {
	var b strings.Builder
	for {
		mayBeEmpty := true
		for c := t.peek(); c != end && c != '|' && c != ')'; c = t.peek() {
			next := t.repeated(t.atom())
			if b.WriteString(next.text); b.Len() > maxTranslatedBytes {
				t.fail("it is too large")
			}
			mayBeEmpty = mayBeEmpty && next.mayBeEmpty
		}
		result.mayBeEmpty = result.mayBeEmpty || mayBeEmpty
		if !t.take("|") {
			result.text = b.String()
			return result
		}
		b.WriteByte('|')
	}
}

func (t *translator) repeated(atom piece) piece {
	var quantifier string
	var optional bool
	switch c := t.peek(); {
	case atom.text == "":
		return atom
	case c == '*' || c == '+' || c == '?':
		quantifier, optional = string(t.raw()), c != '+'
	case t.take("{"):
		from, to, open := strings.Cut(t.until("}"), ",")
		least, err := strconv.ParseUint(from, 10, 31)
		if err != nil {
			t.fail(`a { starts no count; write \{ for the character`)
		}
		if quantifier, optional = "{"+strconv.FormatUint(least, 10), least == 0; open {
			quantifier += ","
		}
		if to != "" {
			most, err := strconv.ParseUint(to, 10, 31)
			if err != nil || most < least {
				t.fail("{%s,%s} is no count", from, to)
			}
			quantifier += strconv.FormatUint(most, 10)
		}
		quantifier += "}"
	default:
		return atom
	}
	if atom.mayBeEmpty {
		// RE2 leaves such a loop at another point than Java.
		atom.text, t.backtracks = "(?:"+atom.text+")", t.backtracks || quantifier != "?"
	}
	text := atom.text + quantifier
	if t.take("?") {
		text += "?"
	} else if t.take("+") {
		text, t.backtracks = "(?>"+text+")", true
	}
	return piece{text, atom.mayBeEmpty || optional}
}

func (t *translator) atom() piece {
	switch c := t.peek(); {
	case t.take("("):
		return t.group()
	case t.take("["):
		return piece{text: t.class().String()}
	case t.take("."):
		if t.flags&dotAll != 0 {
			return piece{text: set(nil).negated().String()}
		}
		return piece{text: t.lineEnds().negated().String()}
	case strings.ContainsRune("*+?{", c):
		t.fail(`a %c repeats nothing; write \%[1]c for the character`, c)
		return piece{}
	case t.take(`\R`):
		return piece{text: `(?:\r\n|` + spans(shorthands['v']).String() + ")"}
	case t.take(`\k<`):
		return t.backReference(slices.Index(t.names, t.until(">")) + 1)
	case c == '\\' && len(t.rest) > 1 && '1' <= t.rest[1] && t.rest[1] <= '9':
		var number int
		number, t.rest = groupNumber(t.rest[1:], len(t.names))
		return t.backReference(number)
	}
	if text := t.anchor(); text != "" {
		return piece{text, true}
	}
	if class, ok := t.shorthand(); ok {
		return piece{text: class.String()}
	}
	c := t.character()
	return piece{text: t.cased(span{c, c}).String()}
}

// groupNumber reads a digit, and more for as long as there is such a group.
func groupNumber(text string, groups int) (number int, rest string) {
	number, rest = int(text[0]-'0'), text[1:]
	for rest != "" && isDigit(rune(rest[0])) && number*10+int(rest[0]-'0') <= groups {
		number, rest = number*10+int(rest[0]-'0'), rest[1:]
	}
	return number, rest
}

func (t *translator) backReference(number int) piece {
	if t.backtracks = true; number == 0 {
		t.fail(`\k names no group`)
	} else if t.flags&ignoreCase != 0 {
		t.fail("a back-reference under (?i) is not supported")
	}
	return piece{`(?:\` + strconv.Itoa(number) + ")", true}
}

func (t *translator) lineEnds() set {
	if t.flags&unixLines != 0 {
		return spans("\n\n")
	}
	return spans(lineEnds)
}

// anchor reads what matches a place, if that comes next.
func (t *translator) anchor() string {
	lineEnd, lastBreak, notInBreak := t.lineEnds().String(), `\n`, ""
	if t.flags&unixLines == 0 {
		lastBreak, notInBreak = `\r\n|`+lineEnd, `(?!(?<=\r)\n)`
	}
	switch lines := t.flags&multiline != 0; {
	case lines && t.take("^"):
		t.backtracks = true
		return `(?:\A|(?<=` + lineEnd + `))(?!\z)` + notInBreak
	case lines && t.take("$"):
		t.backtracks = true
		return `(?=` + lineEnd + `|\z)` + notInBreak
	case t.take("^"), t.take(`\A`):
		t.looksBack = true
		return `\A`
	case t.take(`\z`):
		return `\z`
	case t.take("$"), t.take(`\Z`):
		if t.hasLineEnd = true; t.forRE2 {
			return `\z`
		}
		return `(?=(?:` + lastBreak + `)?\z)` + notInBreak
	case t.take(`\b`):
		return t.wordBreak(`\b`, "(?!", "(?=")
	case t.take(`\B`):
		return t.wordBreak(`\B`, "(?=", "(?!")
	}
	return ""
}

// wordBreak follows Java up to 18, where the letters and digits of all scripts, and the marks on them, make words.
func (t *translator) wordBreak(inRE2, afterWord, afterOther string) string {
	if t.looksBack, t.hasWordBreak = true, true; t.forRE2 {
		return inRE2
	}
	const (
		before = `(?:_|[\p{L}\p{Nd}]\p{Mn}*)`
		after  = `(?:[_\p{L}\p{Nd}]|(?<=[\p{L}\p{Nd}]\p{Mn}*)\p{Mn})`
	)
	return "(?:(?<=" + before + ")" + afterWord + after + ")|(?<!" + before + ")" + afterOther + after + "))"
}

// group reads what follows a (.
func (t *translator) group() piece {
	defer t.nest()()
	outer, opener, looks := t.flags, "(", false
	kinds := []string{"?>", "?=", "?!", "?<=", "?<!"}
	switch kind := slices.IndexFunc(kinds, t.take); {
	case kind >= 0:
		opener, looks, t.backtracks = "("+kinds[kind], kind > 0, true
	case t.take("?<"):
		name := t.until(">")
		if name == "" || !isLetter(rune(name[0])) || strings.ContainsFunc(name, func(c rune) bool { return !isLetter(c) && !isDigit(c) }) || slices.Contains(t.names, name) {
			t.fail("a group's name has to be new, and of letters and digits")
		}
		t.names = append(t.names, name)
	case t.take("?"):
		if t.readFlags(); t.take(")") {
			return piece{mayBeEmpty: true}
		}
		if opener = "(?:"; !t.take(":") {
			t.fail("(?%.1s is not supported", t.rest)
		}
	default:
		t.names = append(t.names, "")
	}
	inside := t.alternatives()
	if !t.take(")") {
		t.fail("a ) is missing")
	}
	t.flags = outer
	return piece{opener + inside.text + ")", inside.mayBeEmpty || looks}
}

func (t *translator) readFlags() {
	for on := true; ; t.raw() {
		switch i := strings.IndexRune(flagLetters, t.peek()); {
		case on && t.peek() == '-':
			on = false
		case i < 0:
			return
		case on:
			t.flags |= 1 << i
		default:
			t.flags &^= 1 << i
		}
	}
}
