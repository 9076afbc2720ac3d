// Package javaregex runs Java's regular expressions: it translates them for
// RE2 where that gives the same matches, and backtracks where it does not.
package javaregex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/etl-run/etl/internal/rows"
)

const (
	maxDepth           = 200
	maxTranslatedBytes = 4 << 20
	maxStackSlots      = 8 << 20
	matchTimeout       = 30 * time.Second
	cachedPatterns     = 256
)

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	// RE2 is the expression for RE2, or empty if there is none.
	RE2 string
	// Literal, unless empty, is the one text that the pattern matches.
	Literal string
	// Exceptions, unless empty, matches the inputs on which RE2 may differ from Java.
	Exceptions string
	// MayBeEmpty says that a match may have no characters, after which engines go on differently.
	MayBeEmpty bool
	// LooksBack says that a match may depend on the text before it.
	LooksBack bool

	source string
	names  []string
	engine func() (*regexp2.Regexp, error)
}

var cache = struct {
	sync.Mutex
	patterns map[string]*Pattern
}{patterns: map[string]*Pattern{}}

// Compile reads a pattern in the syntax of java.util.regex.
func Compile(source string) (*Pattern, error) {
	cache.Lock()
	defer cache.Unlock()
	if p := cache.patterns[source]; p != nil {
		return p, nil
	}
	t := translator{forRE2: true}
	whole := t.whole(source)
	if t.err != nil {
		return nil, fmt.Errorf("the regular expression %s: %w", rows.Quote(source), t.err)
	}
	p := &Pattern{MayBeEmpty: whole.mayBeEmpty, LooksBack: t.looksBack, source: source, names: t.names}
	// Go's parser knows RE2's limit on counts.
	if tree, err := syntax.Parse(whole.text, syntax.Perl); err == nil && !t.backtracks && len(whole.text) < 1<<16 {
		if p.RE2 = whole.text; tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 && utf8.ValidRune(slices.Max(tree.Rune)) {
			p.Literal = string(tree.Rune)
		}
	}
	var exceptions []string
	if t.hasLineEnd {
		exceptions = append(exceptions, spans(lineEnds).String()+`\z`)
	}
	if t.hasWordBreak {
		exceptions = append(exceptions, `[^\x00-\x7f]`)
	}
	p.Exceptions = strings.Join(exceptions, "|")
	p.engine = sync.OnceValues(func() (*regexp2.Regexp, error) {
		var t translator
		text := t.whole(source).text
		if t.err != nil {
			return nil, t.err
		}
		engine, err := regexp2.Compile(text, regexp2.OptionMaxBacktrackingStackSize(maxStackSlots))
		if err == nil {
			engine.MatchTimeout = matchTimeout
		}
		return engine, err
	})
	if len(cache.patterns) == cachedPatterns {
		clear(cache.patterns)
	}
	cache.patterns[source] = p
	return p, nil
}

// Groups returns the number of capturing groups.
func (p *Pattern) Groups() int { return len(p.names) }

// Matcher finds matches, and keeps its buffers from one text to the next.
type Matcher struct {
	text    []byte
	runes   []rune
	offsets []int // of runes in text; empty if text is ASCII
	match   regexp2.MatchView
}

// Each calls found at each match of p in text, until it returns false.
func (m *Matcher) Each(p *Pattern, text []byte, found func() bool) error {
	m.decode(text)
	splitsPair := false
	engine, err := p.engine()
	if err == nil {
		err = engine.FindRunesMatches(m.runes, 0, func(match regexp2.MatchView) bool {
			if m.match = match; !found() {
				return false
			}
			at, length, _ := match.GroupRange(0)
			if length == 0 && at < len(m.runes) && m.runes[at] > 0xffff {
				splitsPair, _ = engine.MatchRunes(nil)
			}
			return !splitsPair
		})
	}
	switch {
	case splitsPair:
		err = errors.New("it matches an empty text, where Spark would cut a character such as an emoji in two")
	case errors.Is(err, regexp2.ErrMatchTimeout), errors.Is(err, regexp2.ErrBacktrackingStackLimit):
		err = errors.New("it backtracks too much; avoid repeats within repeats")
	case err == nil:
		return nil
	}
	return fmt.Errorf("the regular expression %s: %w", rows.Quote(p.source), err)
}

func (m *Matcher) decode(text []byte) {
	m.text, m.runes, m.offsets = text, m.runes[:0], m.offsets[:0]
	for _, c := range string(text) {
		m.runes = append(m.runes, c)
	}
	if len(m.runes) < len(text) {
		for i := range string(text) {
			m.offsets = append(m.offsets, i)
		}
		m.offsets = append(m.offsets, len(text))
	}
}

// Span returns a group's place in bytes, which is empty if the group took no part in the match.
func (m *Matcher) Span(group int) (from, to int) {
	at, length, _ := m.match.GroupRange(group)
	if len(m.offsets) == 0 {
		return at, at + length
	}
	return m.offsets[at], m.offsets[at+length]
}

// Group returns the text at Span.
func (m *Matcher) Group(group int) []byte {
	from, to := m.Span(group)
	return m.text[from:to]
}

// Part is a stretch of a replacement: Text, and then Group unless that is negative.
type Part struct {
	Text  string
	Group int
}

// Replacement reads a text with $1, ${name} and backslash escapes.
func (p *Pattern) Replacement(source string) (parts []Part, err error) {
	for rest := source; ; {
		i := strings.IndexAny(rest, `\$`)
		if i < 0 {
			return append(parts, Part{rest, -1}), nil
		}
		part, mark := Part{rest[:i], -1}, rest[i]
		switch rest = rest[i+1:]; {
		case mark == '\\' && rest != "":
			_, size := utf8.DecodeRuneInString(rest)
			part.Text, rest = part.Text+rest[:size], rest[size:]
		case rest != "" && isDigit(rune(rest[0])):
			if part.Group, rest = groupNumber(rest, p.Groups()); part.Group > p.Groups() {
				return nil, fmt.Errorf("the replacement %s: there is no group %d", rows.Quote(source), part.Group)
			}
		default:
			name, after, closed := strings.Cut(strings.TrimPrefix(rest, "{"), "}")
			if part.Group = slices.Index(p.names, name) + 1; !closed || rest[0] != '{' || name == "" || part.Group == 0 {
				return nil, fmt.Errorf(`the replacement %s: a %c stands for nothing; write \%[2]c for the character`, rows.Quote(source), mark)
			}
			rest = after
		}
		parts = append(parts, part)
	}
}
