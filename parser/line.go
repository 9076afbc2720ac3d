package parser

import (
	"slices"
	"strings"
	"unicode"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/suggest"
)

// directive is a line that has the form of one, whether or not it is meant as one.
type directive struct {
	// marker is what stands for the "--", and separator for the "=". Either may be empty.
	marker, separator string
	name, value       string
	// written is the value before it was trimmed and unquoted.
	written string
	// spaced says that a space stands beside the separator.
	spaced          bool
	indent          int
	nameAt, valueAt int
}

func (d directive) is(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, d.name) })
}

func (d directive) isWellFormed() bool { return d.marker == "--" && d.separator == "=" }

func (d directive) opensBlock() bool {
	return d.marker == "--" && d.value == "" && d.is(blockNames...)
}

var (
	structureNames = []string{"job", "workflow", "step", "source", "target"}
	blockNames     = []string{"options", "conf", "notify", checkBlockName}
	obsoleteNames  = []string{"sourceConfig", "targetConfig", "dataSourceType"}
)

// vocabulary returns the names of the directives of a job that uses these connectors.
func vocabulary(connectors []*datasource.Connector) []string {
	names := slices.Concat(structureNames, blockNames, obsoleteNames, keyNames(headerKeys), keyNames(stepKeys), keyNames(notifyKeys), checkVocabulary())
	for _, connector := range connectors {
		for _, role := range []role{asSource, asTarget} {
			if config := role.newConfig(connector); config != nil {
				names = append(names, keyNames(keys.Of(config))...)
			}
		}
	}
	return names
}

func keyNames(declared []keys.Key) []string {
	var names []string
	for _, key := range declared {
		names = append(append(names, key.Name), key.Aliases...)
	}
	return names
}

// isBlank includes the spaces that arrive by pasting from a web page.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' }

func trim(text string) string     { return strings.TrimFunc(text, isBlank) }
func trimLeft(text string) string { return strings.TrimLeftFunc(text, isBlank) }

const blank = `[\s\pZ\x{200b}\x{feff}]`

var (
	directiveForm   = lazy.Regexp(`^` + blank + `*(-{1,3}|[–—]-?|#|//|)` + blank + `*(\pL[\pL\pN_.-]*)(` + blank + `*)([=:＝]?)`)
	spacedName      = lazy.Regexp(`^(?: \pL+){1,4}=`)
	trailingComment = lazy.Regexp(blank + `--(?:` + blank + `|$)`)
)

// directiveAt reads the text from offset to the end of its line as a directive.
func (p *parser) directiveAt(offset int) (directive, bool) {
	line := p.restOfLine(offset)
	m := directiveForm().FindStringSubmatchIndex(line)
	if m == nil {
		return directive{}, false
	}
	d := directive{marker: line[m[2]:m[3]], name: line[m[4]:m[5]], separator: line[m[8]:m[9]], written: line[m[1]:], nameAt: offset + m[4]}
	if words := spacedName().FindString(line[m[5]:]); words != "" {
		// "write mode=append" is a misspelling, and "where x=1" is not.
		if name := d.name + words[:len(words)-1]; slices.ContainsFunc(p.vocabulary(), func(known string) bool {
			return strings.EqualFold(known, strings.ReplaceAll(name, " ", ""))
		}) {
			d.name, d.separator, d.written = name, "=", line[m[5]+len(words):]
		}
	}
	for _, r := range line[:m[4]] {
		d.indent++
		if r == '\t' {
			d.indent += 3
		}
	}
	value := trimLeft(d.written)
	d.spaced = m[7] > m[6] && !strings.Contains(d.name, " ") || len(value) < len(d.written)
	d.valueAt = offset + len(line) - len(value)

	// Quotes keep spaces and "--" in a value. Around a table's name they are SQL's own.
	for _, quotes := range [][2]string{{`"`, `"`}, {"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		inner, opened := strings.CutPrefix(value, quotes[0])
		inner, rest, closed := strings.Cut(inner, quotes[1])
		if opened && closed && withoutComment(rest) == "" && (quotes[0] != `"` || !d.is("tableName")) {
			d.value, d.valueAt = inner, d.valueAt+len(quotes[0])
			return d, true
		}
	}
	d.value = withoutComment(d.written)
	return d, true
}

func withoutComment(text string) string {
	if m := trailingComment().FindStringIndex(text); m != nil {
		text = text[:m[0]]
	}
	return trim(text)
}

// resembles returns the directive that d is probably meant as, given that it is
// malformed or out of place, or "" if it reads as an ordinary comment or as SQL.
func (p *parser) resembles(d directive, names []string) string {
	name := ""
	if i := slices.IndexFunc(names, func(known string) bool { return d.is(known) }); i >= 0 {
		name = names[i]
	} else if d.separator == "=" && !d.spaced {
		name = suggest.Closest(d.name, names)
	}
	if name == "" || name == "comment" {
		return ""
	}
	var (
		written = withoutComment(d.written)
		oneWord = !strings.ContainsFunc(d.value, isBlank)
		// No prose has a word such as writeMode, or a value such as 1d or true.
		coined  = name != strings.ToLower(name)
		setting = oneWord && d.value != "" && (unicode.IsDigit(rune(d.value[0])) || d.value == "true" || d.value == "false")
		likely  bool
	)
	switch {
	case name == "source" || name == "target":
		likely = slices.Contains(p.typeNames(), strings.ToLower(written)) || d.separator == "=" && !d.spaced && oneWord && written == d.value
	case d.separator == "=" || d.separator == "＝":
		looksLikeSQL := len(written) > 1 && (written[0] == '\'' || strings.ContainsAny(written[len(written)-1:], ",;"))
		likely = coined && d.is(name) || !looksLikeSQL && (!d.spaced || oneWord)
	case d.value == "":
		likely = coined || d.name == name && slices.Contains(blockNames, name)
	case d.separator == ":":
		likely = coined || oneWord && d.name == name || setting && name != "step"
	default:
		likely = coined && oneWord || setting && name != "step" && name != "job"
	}
	if !likely {
		return ""
	}
	return name
}
