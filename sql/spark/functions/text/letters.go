package text

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func upper(s expr.Session, v expr.Value) expr.Value {
	return changeCase(s, v, "upper", 'a', cases.Upper)
}
func lower(s expr.Session, v expr.Value) expr.Value {
	return changeCase(s, v, "lower", 'A', cases.Lower)
}

// changeCase leaves ASCII to DuckDB, which maps one character to one where Java makes SS of ß.
// The letters that change in ASCII start at first.
func changeCase(s expr.Session, v expr.Value, name string, first byte, newCaser func(language.Tag, ...cases.Option) cases.Caser) expr.Value {
	if v.Literal != nil {
		return expr.Text(newCaser(language.Und).String(*v.Literal))
	}
	full := rowwise.Function{Name: name, Result: stringType, Start: func([]arrow.Array) rowwise.Func {
		var caser transform.Transformer = newCaser(language.Und)
		return func(out *rows.Builder, row *rowwise.Row) error {
			if text := row.Bytes(0); !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf }) {
				row.Scratch = append(row.Scratch[:0], text...)
				for i, c := range text {
					if c-first < 26 {
						row.Scratch[i] ^= 0x20
					}
				}
				return emit(out, row, row.Scratch)
			}
			// With room for any result there is one pass, which a final sigma needs.
			changed, _, err := transform.Append(caser, slices.Grow(row.Scratch[:0], 3*len(row.Bytes(0))), row.Bytes(0))
			if err != nil {
				return err
			}
			return emit(out, row, changed)
		}
	}}
	if v.Name == "" { // It is no column, so the CASE would compute it three times.
		return full.Call(s, v)
	}
	return expr.Let(s, v, func(v expr.Value) expr.Value {
		return expr.Of(stringType, "(case when strlen(%s) > length(%[1]s) then %s else %s(%[1]s) end)", v, full.Call(s, v), name)
	})
}

func initcap(call *expr.Call) (expr.Value, error) {
	call.Args[0] = lower(call, call.Args[0])
	return callGo(call, stringType, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		titled, previous := row.Scratch[:0], ' '
		for _, c := range string(row.Bytes(0)) {
			if previous == ' ' && c <= 0xffff { // Spark looks at one UTF-16 unit.
				c = unicode.ToTitle(c)
			}
			titled, previous = utf8.AppendRune(titled, c), c
		}
		return emit(out, row, titled)
	})), nil
}

// reverse turns strings round by character. DuckDB's keeps accents and \r\n together.
func reverse(call *expr.Call) (expr.Value, error) {
	if v := call.Args[0]; isArray(v) {
		return expr.Of(v.Type, "cast(list_reverse(%s) as %s)", v, v.Type.DuckDB()), nil
	}
	if err := call.Coerce(expr.String); err != nil {
		return expr.Value{}, err
	}
	return callGo(call, stringType, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		reversed := row.Scratch[:0]
		for rest := row.Bytes(0); len(rest) > 0; {
			c, size := utf8.DecodeLastRune(rest)
			reversed, rest = utf8.AppendRune(reversed, c), rest[:len(rest)-size]
		}
		return emit(out, row, reversed)
	})), nil
}

// levenshtein counts characters, where DuckDB's counts bytes.
func levenshtein(call *expr.Call) (expr.Value, error) {
	return callGo(call, intType, func([]arrow.Array) rowwise.Func {
		var target []rune
		var costs []int32 // from the source so far to each prefix of target
		return func(out *rows.Builder, row *rowwise.Row) error {
			target, costs = target[:0], append(costs[:0], 0)
			for _, c := range string(row.Bytes(1)) {
				target, costs = append(target, c), append(costs, int32(len(costs)))
			}
			for _, c := range string(row.Bytes(0)) {
				diagonal := costs[0]
				costs[0]++
				for i, other := range target {
					if c != other {
						diagonal++
					}
					diagonal, costs[i+1] = costs[i+1], min(diagonal, costs[i]+1, costs[i+1]+1)
				}
			}
			out.Int32(costs[len(target)])
			return nil
		}
	}), nil
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }

func soundex(out *rows.Builder, row *rowwise.Row) error {
	// A 0 parts two equal sounds, and a dash (H, W) does not.
	const sounds = "0123012-02245501262301-202"
	text := row.Bytes(0)
	if len(text) == 0 || !isLetter(text[0]) {
		out.Bytes(text)
		return nil
	}
	code, last := row.Scratch[:0], sounds[text[0]|0x20-'a']
	code = append(code, text[0]&^0x20)
	for _, c := range text[1:] {
		sound := byte('0')
		if isLetter(c) {
			sound = sounds[c|0x20-'a']
		}
		if sound == '-' {
			continue
		}
		if sound != '0' && sound != last {
			code = append(code, sound)
		}
		last = sound
	}
	return emit(out, row, append(code, "000"...)[:4])
}
