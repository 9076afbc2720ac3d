package mapping

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/ruby"
)

// methods are those without an argument.
var methods = map[string]converter{
	"to_s": toString,
	"to_i": toInteger,
	"nil?": func(_ *scope, v *value.Value) (*value.Value, error) { return value.Boolean(v.IsEmpty()), nil },
	"length": func(s *scope, v *value.Value) (*value.Value, error) {
		n, err := length(v, "length")
		return s.arena.Int(int64(n)), err
	},
	"empty?": func(_ *scope, v *value.Value) (*value.Value, error) {
		n, err := length(v, "empty?")
		return value.Boolean(n == 0), err
	},
	"upcase":   changeCase("upcase", 'a', cases.Upper),
	"downcase": changeCase("downcase", 'A', cases.Lower),
}

func noMethod(v *value.Value, method string) error {
	return fmt.Errorf("%s has no method %s; call to_s first", v.Kind(), method)
}

func length(v *value.Value, method string) (int, error) {
	switch v.Kind() {
	case value.String:
		return utf8.RuneCount(v.Bytes()), nil
	case value.Array, value.Object:
		return v.Len(), nil
	}
	return 0, noMethod(v, method)
}

// changeCase changes the ASCII letters from first on, and leaves other text to Unicode's full rules.
func changeCase(method string, first byte, caser func(language.Tag, ...cases.Option) cases.Caser) converter {
	return func(s *scope, v *value.Value) (*value.Value, error) {
		if v.Kind() != value.String {
			return nil, noMethod(v, method)
		}
		text := s.arena.Copy(v.Bytes())
		for i, c := range text {
			if c >= utf8.RuneSelf {
				return s.arena.String(caser(language.Und, cases.HandleFinalSigma(false)).Bytes(v.Bytes())), nil
			} else if c-first < 26 {
				text[i] ^= 'a' - 'A'
			}
		}
		return s.arena.String(text), nil
	}
}

func toInteger(s *scope, v *value.Value) (*value.Value, error) {
	switch v.Kind() {
	case value.Null, value.String:
		return leadingInteger(s, v.Bytes()), nil
	case value.Number:
		if n, scale, ok := v.Small(); ok {
			for ; scale > 0; scale-- {
				n /= 10
			}
			return s.arena.Int(n), nil
		}
		exact, _, err := v.Rat()
		if err != nil {
			return nil, err
		}
		return s.arena.Number(new(big.Int).Quo(exact.Num(), exact.Denom()).Append(nil, 10)), nil
	}
	return nil, noMethod(v, "to_i")
}

// leadingInteger reads the digits that text starts with, which single underscores may separate.
func leadingInteger(s *scope, text []byte) *value.Value {
	digits := s.arena.Buffer(len(text))
	if text = bytes.TrimLeft(text, " \t\n\v\f\r"); len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		digits, text = append(digits, text[0]), text[1:]
	}
	zero := true
	for i, c := range text {
		if c-'0' <= 9 {
			digits, zero = append(digits, c), zero && c == '0'
		} else if c != '_' || i == 0 || text[i-1] == '_' {
			break
		}
	}
	if zero {
		return s.arena.Int(0)
	}
	return s.arena.Number(digits)
}

func includes(whole, part *value.Value) (bool, error) {
	switch whole.Kind() {
	case value.String:
		if part.Kind() != value.String {
			return false, fmt.Errorf("include? on a string needs a string, not %s", part.Kind())
		}
		return bytes.Contains(whole.Bytes(), part.Bytes()), nil
	case value.Object:
		return part.Kind() == value.String && whole.Get(part.Bytes()) != nil, nil
	case value.Array:
		for i := range whole.Len() {
			if same, err := equal(whole.Index(i), part); same || err != nil {
				return same, err
			}
		}
		return false, nil
	}
	return false, noMethod(whole, "include?")
}

func slice(s *scope, v *value.Value, e *ruby.Slice) (*value.Value, error) {
	n, err := length(v, "[]")
	if err != nil || v.Kind() == value.Object {
		return nil, noMethod(v, "[]")
	}
	from, to := e.From, e.To
	if from < 0 {
		from += n
	}
	if e.Single {
		to = from
	} else if to < 0 {
		to += n
	}
	if !e.Exclusive {
		to++
	}
	switch to = max(min(to, n), from); {
	case from < 0 || from > n || from == n && e.Single:
		return value.Nil, nil
	case v.Kind() == value.String:
		rest := skipCharacters(v.Bytes(), from)
		return s.arena.String(slices.Clip(rest[:len(rest)-len(skipCharacters(rest, to-from))])), nil
	case e.Single:
		return v.Index(from), nil
	}
	part := s.arena.Array()
	for i := from; i < to; i++ {
		part.Append(v.Index(i))
	}
	return part, nil
}

func skipCharacters(text []byte, count int) []byte {
	for range count {
		_, size := utf8.DecodeRune(text)
		text = text[size:]
	}
	return text
}
