package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// set is characters as ranges, sorted and apart.
type set []span

type span struct{ low, high rune }

// spans returns the set whose bounds are the characters of pairs, two by two.
func spans(pairs string) (s set) {
	for bounds := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, span{bounds[0], bounds[1]})
	}
	return s.union(nil)
}

func fromTables(tables ...*unicode.RangeTable) (s set) {
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for c := low; c <= high; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return s.union(nil)
}

func (s set) union(other set) set {
	all := slices.Concat(s, other)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	merged := all[:0]
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && next.low <= merged[last].high+1 {
			merged[last].high = max(merged[last].high, next.high)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s set) negated() (rest set) {
	var from rune
	for _, r := range s {
		if r.low > from {
			rest = append(rest, span{from, r.low - 1})
		}
		from = r.high + 1
	}
	if from <= unicode.MaxRune {
		rest = append(rest, span{from, unicode.MaxRune})
	}
	return rest
}

func (s set) intersection(other set) set { return s.negated().union(other.negated()).negated() }

// ignoringCase returns the characters that Java takes for r under (?i): ASCII's, or with (?u) all.
func (r span) ignoringCase(beyondASCII bool) set {
	s := set{r}
	if beyondASCII && r.low == r.high {
		folded := unicode.ToLower(unicode.ToUpper(r.low))
		r = span{folded, folded}
	}
	has := func(c rune) bool { return r.low <= c && c <= r.high }
	for _, cased := range unicode.CaseRanges {
		if !beyondASCII && cased.Lo > unicode.MaxASCII {
			break
		}
		for c := rune(cased.Lo); c <= rune(cased.Hi); c++ {
			if upper := unicode.ToUpper(c); has(upper) || has(unicode.ToLower(upper)) {
				s = append(s, span{c, c})
			}
		}
	}
	return s.union(nil)
}

// String spells the set so that RE2 and the backtracking engine read it alike.
func (s set) String() string {
	switch {
	case len(s) == 0:
		return `[^\x{0}-\x{10ffff}]`
	case len(s) == 1 && s[0].low == s[0].high:
		return spell(s[0].low)
	}
	var b strings.Builder
	b.WriteByte('[')
	if s[0].low == 0 && s[len(s)-1].high == unicode.MaxRune && len(s) > 1 {
		b.WriteByte('^')
		s = s.negated()
	}
	for _, r := range s {
		if b.WriteString(spell(r.low)); r.high > r.low {
			b.WriteString("-" + spell(r.high))
		}
	}
	return b.String() + "]"
}

func spell(c rune) string {
	if isLetter(c) || isDigit(c) {
		return string(c)
	}
	return fmt.Sprintf(`\x{%x}`, c)
}

func isLetter(c rune) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
func isDigit(c rune) bool  { return '0' <= c && c <= '9' }

// shorthands are \d and its like, and posixClasses \p{Alpha} and its like, as the argument of spans.
var (
	shorthands = map[rune]string{
		'd': "09", 's': "\t\r  ", 'w': "09AZ__az", 'v': "\n\r\u0085\u0085\u2028\u2029",
		'h': "\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000",
	}
	posixClasses = map[string]string{
		"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz", "Punct": "!/:@[`{~",
		"Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f", "XDigit": "09AFaf", "Space": "\t\r  ",
	}
)

// property returns the set that \p{name} stands for.
func property(name string, ignoreCase bool) (set, bool) {
	if pairs, ok := posixClasses[name]; ok {
		if ignoreCase && (name == "Lower" || name == "Upper") {
			pairs = posixClasses["Alpha"]
		}
		return spans(pairs), true
	}
	category := strings.TrimPrefix(name, "Is")
	if ignoreCase && (category == "Lu" || category == "Ll" || category == "Lt") {
		category = "LC"
	}
	if table := unicode.Categories[category]; table != nil {
		return fromTables(table), true
	}
	switch name {
	case "IsAlphabetic":
		return fromTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic), true
	case "IsLetter":
		return fromTables(unicode.L), true
	case "IsDigit":
		return fromTables(unicode.Nd), true
	case "IsPunctuation":
		return fromTables(unicode.P), true
	}
	for script, table := range unicode.Scripts {
		for _, prefix := range []string{"Is", "sc=", "script="} {
			if rest, ok := strings.CutPrefix(name, prefix); ok && strings.EqualFold(rest, script) {
				return fromTables(table), true
			}
		}
	}
	return nil, false
}
