package value

import (
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/jsonscan"
	"github.com/etl-run/etl/internal/rows"
)

var (
	errNotUTF8   = errors.New("JSON cannot hold a string that is not UTF-8")
	errNotFinite = errors.New("JSON cannot hold NaN or an infinity")
)

// AppendJSON appends v as JSON on one line; absent is null. What was decoded
// and not changed is copied as written, less its white space.
func (v *Value) AppendJSON(dst []byte) ([]byte, error) {
	out, err := v.appendJSON(dst, len(dst)+MaxBytes, 0)
	if err != nil {
		return dst, err
	}
	return out, nil
}

func (v *Value) appendJSON(dst []byte, limit, depth int) (_ []byte, err error) {
	switch v.Kind() {
	case Absent, Null:
		return append(dst, "null"...), nil
	case Bool:
		return strconv.AppendBool(dst, v.Bool()), nil
	case Number:
		return v.appendNumber(dst), nil
	case Double, Float:
		if f := v.float(); math.IsNaN(f) || math.IsInf(f, 0) {
			return nil, errNotFinite
		}
		return v.appendFloat(dst), nil
	case String:
		if v.flags&plain != 0 {
			return append(append(append(dst, '"'), v.text...), '"'), nil
		}
		if v.flags&escaped != 0 {
			return append(dst, v.box.body...), nil
		}
		return AppendJSONString(dst, v.text)
	}
	if v.flags&spaced != 0 {
		return appendCompact(dst, v.text), nil
	}
	if v.text != nil {
		return append(dst, v.text...), nil
	}
	if depth == MaxDepth {
		return nil, ErrTooDeep
	}
	opener := byte('[')
	if v.kind == Object {
		opener = '{'
	}
	dst = append(dst, opener)
	first := len(dst)
	for i := range v.box.members {
		m := &v.box.members[i]
		if m.value == nil {
			continue
		}
		if len(dst) > first {
			dst = append(dst, ',')
		}
		if v.kind == Object {
			if dst, err = AppendJSONString(dst, m.name); err != nil {
				return nil, err
			}
			dst = append(dst, ':')
		}
		if dst, err = m.value.appendJSON(dst, limit, depth+1); err != nil {
			return nil, err
		}
		if len(dst) > limit {
			return nil, ErrTooLarge
		}
	}
	return append(dst, opener+2), nil
}

// AppendJSONString appends text, which must be UTF-8, in quotes and escaped.
func AppendJSONString(dst, text []byte) ([]byte, error) {
	switch {
	case jsonscan.PlainEnd(text, 0) == len(text):
		return append(append(append(dst, '"'), text...), '"'), nil
	case !utf8.Valid(text):
		return nil, errNotUTF8
	}
	return rows.AppendJSONString(dst, text), nil
}

// appendCompact appends checked JSON without the white space between its tokens.
func appendCompact(dst, text []byte) []byte {
	start, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c <= ' ' && !quoted:
			dst, start = append(dst, text[start:i]...), i+1
		}
	}
	return append(dst, text[start:]...)
}
