package text

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/javaregex"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// maxRE2Group is the last group that DuckDB's functions can name.
const maxRE2Group = 9

// searchFunc is a rowwise.Func whose second argument has been compiled.
type searchFunc func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error

// regexFunction is a function of a text, a pattern and more.
type regexFunction struct {
	result expr.Type
	// native returns the call of DuckDB's function, with verbs for the text and
	// the pattern and then for extra, or "" where that would differ from Spark's.
	native func(p *javaregex.Pattern) (format string, extra []any)
	start  func() searchFunc
}

func (f regexFunction) translate(call *expr.Call) (expr.Value, error) {
	backtrack := func(text expr.Value) expr.Value {
		call.Args[0] = text
		return callGo(call, f.result, func([]arrow.Array) rowwise.Func {
			var matcher javaregex.Matcher
			patterns, search := rowwise.Memo[*javaregex.Pattern]{Make: javaregex.Compile}, f.start()
			return func(out *rows.Builder, row *rowwise.Row) error {
				pattern, err := patterns.Of(row.Bytes(1))
				if err != nil {
					return err
				}
				return search(out, row, &matcher, pattern)
			}
		})
	}
	if call.Args[1].Literal == nil {
		return backtrack(call.Args[0]), nil
	}
	p, err := javaregex.Compile(*call.Args[1].Literal)
	if err != nil {
		return expr.Value{}, err
	}
	format, extra := f.native(p)
	if format == "" || p.RE2 == "" {
		return backtrack(call.Args[0]), nil
	}
	native := func(text expr.Value) expr.Value {
		return expr.Of(f.result, format, append([]any{text, expr.Text(p.RE2)}, extra...)...)
	}
	if p.Exceptions == "" {
		return native(call.Args[0]), nil
	}
	return expr.Let(call, call.Args[0], func(text expr.Value) expr.Value {
		return expr.Of(f.result, "(case when regexp_matches(%s, %s) then %s else %s end)", text, expr.Text(p.Exceptions), backtrack(text), native(text))
	}), nil
}

func stateless(f searchFunc) func() searchFunc { return func() searchFunc { return f } }

func rlike(call *expr.Call) (expr.Value, error) {
	return regexFunction{
		result: booleanType,
		native: func(*javaregex.Pattern) (string, []any) { return "regexp_matches(%s, %s)", nil },
		start: stateless(func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error {
			found := false
			err := m.Each(p, row.Bytes(0), func() bool { found = true; return false })
			out.Bool(found)
			return err
		}),
	}.translate(call)
}

func regexpReplace(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 3, expr.Integer(1))
	position, known := literalInt(call.Args[3])
	if !known || position < 1 {
		return expr.Value{}, errors.New("the position has to be a positive whole number, written as a constant")
	}
	if replacement := call.Args[2].Literal; replacement != nil && strings.Contains(*replacement, "${") {
		return expr.Value{}, errors.New("${…} in the replacement is a variable to Spark; name the group by its number, as in $1")
	}
	native := func(p *javaregex.Pattern) (string, []any) {
		if call.Args[2].Literal == nil || position > 1 || p.MayBeEmpty {
			return "", nil
		}
		// A bad replacement is an error only once there is a match.
		parts, err := p.Replacement(*call.Args[2].Literal)
		if err != nil || p.Groups() > maxRE2Group {
			return "", nil
		}
		var rewrite strings.Builder
		for _, part := range parts {
			if rewrite.WriteString(strings.ReplaceAll(part.Text, `\`, `\\`)); part.Group >= 0 {
				rewrite.WriteString(`\` + strconv.Itoa(part.Group))
			}
		}
		return "regexp_replace(%s, %s, %s, 'g')", []any{expr.Text(rewrite.String())}
	}
	return regexFunction{stringType, native, replaceMatches}.translate(call)
}

func replaceMatches() searchFunc {
	var last *javaregex.Pattern
	var replacements rowwise.Memo[[]javaregex.Part]
	return func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error {
		if p != last {
			last, replacements = p, rowwise.Memo[[]javaregex.Part]{Make: p.Replacement}
		}
		whole := row.Bytes(0)
		skipped := 0
		for units := row.Int(3) - 1; units > 0 && skipped < len(whole); units-- {
			size := len(characters.first(whole[skipped:], 1))
			skipped, units = skipped+size, units-size/4 // The position counts UTF-16 units.
		}
		if skipped > 0 && skipped == len(whole) {
			out.Bytes(whole)
			return nil
		}
		text, replaced, done := whole[skipped:], row.Scratch[:0], 0
		replaced = append(replaced, whole[:skipped]...)
		var problem error
		err := m.Each(p, text, func() bool {
			var parts []javaregex.Part
			parts, problem = replacements.Of(row.Bytes(2))
			from, to := m.Span(0)
			replaced, done = append(replaced, text[done:from]...), to
			for _, part := range parts {
				if replaced = append(replaced, part.Text...); part.Group >= 0 {
					replaced = append(replaced, m.Group(part.Group)...)
				}
			}
			if len(replaced) > len(whole)+maxResultBytes {
				problem = errTooLong
			}
			return problem == nil
		})
		return errors.Join(err, problem, emit(out, row, append(replaced, text[done:]...)))
	}
}

// nativeGroup returns the group that a call extracts, if DuckDB can.
func nativeGroup(call *expr.Call, p *javaregex.Pattern) (int, bool) {
	group, known := literalInt(call.Args[2])
	return group, known && 0 <= group && group <= min(p.Groups(), maxRE2Group)
}

// extract adds a group of the first match, or of all. Like Spark, it minds a wrong group only once there is a match.
func extract(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern, all bool) (problem error) {
	err := m.Each(p, row.Bytes(0), func() bool {
		group := row.Int(2)
		if group < 0 || group > p.Groups() {
			problem = fmt.Errorf("%s has no group %d; group 0 is the whole match", rows.Quote(row.Bytes(1)), group)
			return false
		}
		out.Bytes(m.Group(group))
		return all
	})
	return errors.Join(err, problem)
}

func regexpExtract(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Integer(1))
	return regexFunction{
		result: stringType,
		native: func(p *javaregex.Pattern) (string, []any) {
			if group, ok := nativeGroup(call, p); ok {
				return "regexp_extract(%s, %s, %d)", []any{group}
			}
			return "", nil
		},
		start: stateless(func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error {
			err := extract(out, row, m, p, false)
			if out.Len() == row.Index {
				out.Bytes(nil)
			}
			return err
		}),
	}.translate(call)
}

func regexpExtractAll(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Integer(1))
	return regexFunction{
		result: stringsType,
		native: func(p *javaregex.Pattern) (string, []any) {
			if group, ok := nativeGroup(call, p); ok && !p.MayBeEmpty {
				return "list_transform(regexp_extract_all(%s, %s, %d), lambda %s: coalesce(%[4]s, ''))", []any{group, call.Fresh()}
			}
			return "", nil
		},
		start: stateless(func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error {
			defer out.EndNested()
			return extract(out.Child(0), row, m, p, true)
		}),
	}.translate(call)
}

func split(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Integer(-1))
	return regexFunction{
		result: stringsType,
		native: func(p *javaregex.Pattern) (string, []any) {
			switch limit, known := literalInt(call.Args[2]); {
			case !known || limit > 0 || p.MayBeEmpty || p.LooksBack:
				return "", nil
			case p.Literal != "":
				return "string_split(%s, %[3]s)", []any{expr.Text(p.Literal)}
			}
			return "string_split_regex(%s, %s)", nil
		},
		start: stateless(func(out *rows.Builder, row *rowwise.Row, m *javaregex.Matcher, p *javaregex.Pattern) error {
			defer out.EndNested()
			return eachPart(m, p, row.Bytes(0), row.Int(2), out.Child(0).Bytes)
		}),
	}.translate(call)
}

// eachPart splits text at the matches of p, into at most limit parts if that is positive.
func eachPart(m *javaregex.Matcher, p *javaregex.Pattern, text []byte, limit int, found func(part []byte)) error {
	done := 0
	err := m.Each(p, text, func() bool {
		if from, to := m.Span(0); to > 0 && limit != 1 {
			found(text[done:from])
			done, limit = to, limit-1
		}
		return limit != 1
	})
	found(text[done:])
	return err
}

func strToMap(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 1, expr.Text(","), expr.Text(":"))
	return callGo(call, expr.MapOf(stringType, stringType), func([]arrow.Array) rowwise.Func {
		var matcher javaregex.Matcher
		entryPatterns := rowwise.Memo[*javaregex.Pattern]{Make: javaregex.Compile}
		keyPatterns := entryPatterns
		var entries [][]byte
		var seen rowwise.Keys
		return func(out *rows.Builder, row *rowwise.Row) error {
			betweenEntries, err1 := entryPatterns.Of(row.Bytes(1))
			afterKey, err2 := keyPatterns.Of(row.Bytes(2))
			if err := errors.Join(err1, err2); err != nil {
				return err
			}
			entries = entries[:0]
			if err := eachPart(&matcher, betweenEntries, row.Bytes(0), -1, func(entry []byte) { entries = append(entries, entry) }); err != nil {
				return err
			}
			seen.Reset()
			for _, entry := range entries {
				var parts [2][]byte
				count := 0
				if err := eachPart(&matcher, afterKey, entry, 2, func(part []byte) { parts[count], count = part, count+1 }); err != nil {
					return err
				}
				if err := seen.Add(parts[0]); err != nil {
					return err
				}
				pair := out.Child(0)
				if pair.Child(0).Bytes(parts[0]); count == 2 {
					pair.Child(1).Bytes(parts[1])
				} else {
					pair.Child(1).Null()
				}
				pair.EndNested()
			}
			out.EndNested()
			return nil
		}
	}), nil
}
