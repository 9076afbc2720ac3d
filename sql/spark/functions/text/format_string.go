package text

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// specifier is a conversion of java.util.Formatter, with the text before it.
type specifier struct {
	before, flags    string
	width, precision int // -1 if absent
	verb             byte
	upper            bool
	bits             int // of an integer argument
}

var specifierSyntax = lazy.Regexp(`%(?:(\d{1,4})\$)?([-+ 0,(<]*)(\d{0,4})(?:\.(\d{1,3}))?(.?)`)

// flagsOfVerb are the verbs and the flags that each allows.
var flagsOfVerb = map[byte]string{'s': "-", 'b': "-", 'c': "-", 'd': "-+ 0,(", 'x': "-0", 'o': "-0", 'f': "-+ 0,(", 'e': "-+ 0("}

func formatString(call *expr.Call) (expr.Value, error) {
	format, err := expr.ConstantText(call, call.Args[0], "the format")
	if format == nil {
		return expr.NullOf(stringType), err
	}
	var specifiers []specifier
	var operands []expr.Value
	text, done, next, position := "", 0, 1, 0
	for _, at := range specifierSyntax().FindAllStringSubmatchIndex(*format, -1) {
		group := func(i int) string { return (*format)[max(at[2*i], 0):max(at[2*i+1], 0)] }
		number := func(i int) int { n, _ := strconv.Atoi(cmp.Or(group(i), "-1")); return n }
		text, done = text+(*format)[done:at[0]], at[1]
		if plain := strings.NewReplacer("%%", "%", "%n", "\n").Replace(group(0)); len(group(0)) == 2 && len(plain) == 1 {
			text += plain
			continue
		}
		s := specifier{before: text, flags: strings.ReplaceAll(group(2), "<", ""), width: number(3), precision: number(4)}
		if !s.setVerb(group(5)) {
			return expr.Value{}, fmt.Errorf("the conversion %s is not supported", group(0))
		}
		if !strings.Contains(group(2), "<") {
			if position = number(1); position < 0 {
				position, next = next, next+1
			}
		}
		if position < 1 || position >= len(call.Args) {
			return expr.Value{}, fmt.Errorf("there is no argument for %s", group(0))
		}
		operand, err := s.operand(call, call.Args[position])
		if err != nil {
			return expr.Value{}, fmt.Errorf("%s: %w", group(0), err)
		}
		specifiers, operands, text = append(specifiers, s), append(operands, operand), ""
	}
	if text += (*format)[done:]; len(operands) == 0 {
		return expr.Value{SQL: expr.Text(text).SQL, Type: stringType}, nil
	}
	start := func([]arrow.Array) rowwise.Func {
		var d digits
		return func(out *rows.Builder, row *rowwise.Row) (err error) {
			formatted := row.Scratch[:0]
			for i := range specifiers {
				if formatted, err = specifiers[i].append(formatted, row, i, &d); err != nil {
					return err
				}
			}
			return emit(out, row, append(formatted, text...))
		}
	}
	return rowwise.Function{Name: call.Name, Variant: fmt.Sprintf("%#v%s", specifiers, text), Result: stringType, SeesNulls: true, Start: start}.Call(call, operands...), nil
}

func (s *specifier) has(flag string) bool { return strings.Contains(s.flags, flag) }

// setVerb reports whether Java allows the verb with the flags, width and precision of s.
func (s *specifier) setVerb(verb string) bool {
	if len(verb) != 1 || !isLetter(verb[0]) {
		return false
	}
	s.verb, s.upper = verb[0]|0x20, verb[0] < 'a'
	allowed, known := flagsOfVerb[s.verb]
	return known && strings.Trim(s.flags, allowed) == "" && !strings.ContainsAny(verb, "DOF") &&
		(s.precision < 0 || strings.IndexByte("sbfe", s.verb) >= 0) &&
		(s.width > 0 || !s.has("-") && !s.has("0")) && (!s.has("-") || !s.has("0")) && (!s.has("+") || !s.has(" "))
}

// operand returns v as a string, bigint or double, whichever the verb writes.
func (s *specifier) operand(session expr.Session, v expr.Value) (expr.Value, error) {
	// Java is handed Spark's inner form of these.
	switch v.Type.Kind {
	case expr.Date:
		v = expr.Of(intType, "cast(%s - date '1970-01-01' as integer)", v)
	case expr.Timestamp:
		v = expr.Of(expr.Long.Type(), "epoch_us(%s)", v)
	}
	switch kind := v.Type.Kind; {
	case s.verb == 'b' && kind != expr.Boolean:
		return expr.Of(stringType, "cast(%s is not null as varchar)", v), nil
	case s.verb == 'b':
		return expr.Of(stringType, "cast(%s is true as varchar)", v), nil
	case kind == expr.Null || s.verb == 's' && kind <= expr.String:
		return expr.Cast(session, v, stringType)
	case (s.verb == 'f' || s.verb == 'e') && (kind == expr.Float || kind == expr.Double):
		return expr.Cast(session, v, expr.Double.Type())
	case strings.IndexByte("dxo", s.verb) >= 0 && v.Type.IsIntegral(), s.verb == 'c' && v.Type.IsIntegral() && kind != expr.Long:
		s.bits = 8 << (kind - expr.Byte)
		return expr.Cast(session, v, expr.Long.Type())
	}
	return v, fmt.Errorf("it cannot write a value of type %s; cast the argument", v.Type)
}

func (s *specifier) append(dst []byte, row *rowwise.Row, argument int, d *digits) ([]byte, error) {
	dst = append(dst, s.before...)
	start := len(dst)
	longs, isLong := row.Columns[argument].(*array.Int64)
	doubles, isDouble := row.Columns[argument].(*array.Float64)
	switch {
	case row.IsNull(argument):
		dst = s.appendText(dst, []byte("null"))
	case isDouble:
		dst = s.appendDouble(dst, doubles.Value(row.Index), d)
	case !isLong:
		dst = s.appendText(dst, row.Bytes(argument))
	case s.verb != 'c':
		dst = s.appendLong(dst, longs.Value(row.Index), d)
	case utf8.ValidRune(rune(longs.Value(row.Index))):
		dst = utf8.AppendRune(dst, rune(longs.Value(row.Index)))
	default:
		return nil, fmt.Errorf("%d is no character", longs.Value(row.Index))
	}
	if s.upper {
		dst = append(dst[:start], bytes.ToUpper(bytes.ReplaceAll(dst[start:], []byte("ß"), []byte("SS")))...)
	}
	if s.has("-") {
		return s.fill(dst, start, len(dst), ' '), nil
	}
	return s.fill(dst, start, start, ' '), nil
}

// fill inserts c at index at until dst[start:] has the width, which counts UTF-16 units.
func (s *specifier) fill(dst []byte, start, at int, c byte) []byte {
	if s.width > 0 {
		for range s.width - utf16Length(dst[start:]) {
			dst = slices.Insert(dst, at, c)
		}
	}
	return dst
}

func utf16Length(text []byte) (n int) {
	for _, c := range string(text) {
		n += 1 + utf8.RuneLen(c)/4
	}
	return n
}

func (s *specifier) appendText(dst, text []byte) []byte {
	if s.precision < 0 {
		return append(dst, text...)
	}
	left := s.precision
	for _, c := range string(text) {
		if left == 0 {
			break
		}
		if left -= 1 + utf8.RuneLen(c)/4; left < 0 {
			return append(dst, '?') // half a surrogate pair
		}
		dst = utf8.AppendRune(dst, c)
	}
	return dst
}

// signed writes what magnitude appends, with its sign and leading zeros.
func (s *specifier) signed(dst []byte, negative, finite bool, magnitude func([]byte) []byte) []byte {
	start, opener, closer := len(dst), "", ""
	switch {
	case negative && s.has("("):
		opener, closer = "(", ")"
	case negative:
		opener = "-"
	case s.has("+"):
		opener = "+"
	case s.has(" "):
		opener = " "
	}
	if dst = append(magnitude(append(dst, opener...)), closer...); finite && s.has("0") {
		return s.fill(dst, start, start+len(opener), '0')
	}
	return dst
}

func (s *specifier) group() int {
	if s.has(",") {
		return 3
	}
	return 0
}

func (s *specifier) appendLong(dst []byte, v int64, d *digits) []byte {
	return s.signed(dst, v < 0 && s.verb == 'd', true, func(dst []byte) []byte {
		switch unsigned := uint64(v) & (1<<s.bits - 1); s.verb {
		case 'x':
			return strconv.AppendUint(dst, unsigned, 16)
		case 'o':
			return strconv.AppendUint(dst, unsigned, 8)
		}
		var buffer [20]byte
		d.read(bytes.TrimPrefix(strconv.AppendInt(buffer[:0], v, 10), []byte("-")))
		return d.appendWhole(dst, 1, s.group())
	})
}

// appendDouble rounds the shortest digits half up, as Java does, and not the binary value.
func (s *specifier) appendDouble(dst []byte, v float64, d *digits) []byte {
	if math.IsNaN(v) {
		return append(dst, "NaN"...)
	}
	return s.signed(dst, math.Signbit(v), !math.IsInf(v, 0), func(dst []byte) []byte {
		if math.IsInf(v, 0) {
			return append(dst, "Infinity"...)
		}
		places := s.precision
		if places < 0 {
			places = 6
		}
		if d.readFloat(v, -1); s.verb == 'f' {
			d.round(places, false)
			return d.appendFraction(d.appendWhole(dst, 1, s.group()), places)
		}
		exponent := 0
		if d.round(places+1-d.point, false); v != 0 {
			exponent, d.point = d.point-1, 1
		}
		return fmt.Appendf(d.appendFraction(d.appendWhole(dst, 1, 0), places), "e%+03d", exponent)
	})
}
