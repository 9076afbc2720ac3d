package rows

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

var errHalfCharacter = errors.New("holds half of a surrogate pair, which is no character")

func nestedParser(t Type, zone *time.Location) Parser {
	fromJSON := containerParser(t, zone)
	var fromLiteral Parser
	if t.Kind == List {
		fromLiteral = arrayLiteralParser(t, zone)
	}
	return func(b *Builder, text []byte) (err error) {
		length := b.length
		switch text = bytes.TrimSpace(text); {
		case t.Kind == List && bytes.HasPrefix(text, []byte("{")):
			err = fromLiteral(b, text)
		case validJSON(text):
			err = fromJSON(b, text)
		default:
			err = misfit(text, t, errSyntax)
		}
		if err != nil {
			b.Truncate(length)
		}
		return err
	}
}

// jsonValueParser reads one valid JSON value, null included. A string may spell any type.
func jsonValueParser(t Type, zone *time.Location) Parser {
	var parse Parser
	if t.Kind.IsNested() {
		parse = containerParser(t, zone)
	} else {
		parse = NewParser(t, zone)
	}
	return func(b *Builder, value []byte) (err error) {
		switch {
		case value[0] == 'n':
			b.Null()
			return nil
		case value[0] == '"' && t.Kind != JSON && !t.Kind.IsNested():
			if value, err = unquoteJSON(value); err != nil {
				return err
			}
		}
		return parse(b, value)
	}
}

// containerParser reads a valid JSON array or object. On error the builder's children may hold a part of it.
func containerParser(t Type, zone *time.Location) Parser {
	opening, fill := byte('{'), Parser(nil)
	switch t.Kind {
	case List:
		opening, fill = '[', listFiller(t, zone)
	case Map:
		fill = mapFiller(t, zone)
	default:
		fill = structFiller(t, zone)
	}
	return func(b *Builder, value []byte) error {
		if value[0] != opening {
			return misfit(value, t, errSyntax)
		}
		if err := fill(b, value); err != nil {
			return err
		}
		b.EndNested()
		return nil
	}
}

func listFiller(t Type, zone *time.Location) Parser {
	parse := jsonValueParser(t.Element(), zone)
	return func(b *Builder, array []byte) error {
		for _, element := range members(array) {
			if err := parse(b.Child(0), element); err != nil {
				return err
			}
		}
		return nil
	}
}

func mapFiller(t Type, zone *time.Location) Parser {
	entry := t.Element().Fields
	parseKey, parseValue := NewParser(entry[0].Type, zone), jsonValueParser(entry[1].Type, zone)
	return func(b *Builder, object []byte) error {
		entries, seen := b.Child(0), map[string]bool{}
		for quoted, value := range members(object) {
			key, err := unquoteJSON(quoted)
			if err != nil {
				return err
			}
			if seen[string(key)] {
				return fmt.Errorf("%s has the key %s twice", Quote(object), Quote(key))
			}
			seen[string(key)] = true
			if err := parseKey(entries.Child(0), key); err != nil {
				return err
			}
			if err := parseValue(entries.Child(1), value); err != nil {
				return err
			}
			entries.EndNested()
		}
		return nil
	}
}

func structFiller(t Type, zone *time.Location) Parser {
	parsers, positions := make([]Parser, len(t.Fields)), map[string]int{}
	for i, field := range t.Fields {
		parsers[i], positions[field.Name] = jsonValueParser(field.Type, zone), i
	}
	return func(b *Builder, object []byte) error {
		for quoted, value := range members(object) {
			key, err := unquoteJSON(quoted)
			if err != nil {
				return err
			}
			i, exact := positions[string(key)]
			if !exact {
				i = t.Fields.Index(string(key))
			}
			switch {
			case i < 0:
				return fmt.Errorf("the field %s has no place in %s", Quote(key), t)
			case b.Child(i).length > b.length:
				return fmt.Errorf("%s has the field %s twice", Quote(object), Quote(key))
			}
			if err := parsers[i](b.Child(i), value); err != nil {
				return fmt.Errorf("field %s: %w", Quote(key), err)
			}
		}
		for _, child := range b.children {
			if child.length == b.length {
				child.Null()
			}
		}
		return nil
	}
}

// members ranges over the quoted keys and the values of a valid JSON object,
// or over the elements of an array with nil for their keys.
func members(container []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for rest := container[1 : len(container)-1]; len(rest) > 0; {
			var key, value []byte
			if container[0] == '{' {
				key, rest, _ = cutOutside(rest, ':', "[{", "]}")
			}
			if value, rest, _ = cutOutside(rest, ',', "[{", "]}"); len(value) == 0 || !yield(key, value) {
				return
			}
		}
	}
}

// cutOutside cuts text around the first separator that stands outside double
// quotes and brackets, and trims what comes before it.
func cutOutside(text []byte, separator byte, opening, closing string) (before, after []byte, found bool) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == opening[0] || c == opening[len(opening)-1]:
			depth++
		case c == closing[0] || c == closing[len(closing)-1]:
			depth--
		case c == separator && depth == 0:
			return bytes.Trim(text[:i], asciiSpace), text[i+1:], true
		}
	}
	return bytes.Trim(text, asciiSpace), nil, false
}

const asciiSpace = " \t\n\v\f\r"

// unquoteJSON returns what a valid JSON string holds. Unlike encoding/json it
// does not put U+FFFD in the place of a broken escape.
func unquoteJSON(quoted []byte) ([]byte, error) {
	text := quoted[1 : len(quoted)-1]
	if bytes.IndexByte(text, '\\') < 0 {
		return text, nil
	}
	unit := func(escape []byte) rune {
		if !bytes.HasPrefix(escape, []byte(`\u`)) {
			return utf8.RuneError
		}
		code, _ := strconv.ParseUint(string(escape[2:6]), 16, 16)
		return rune(code)
	}
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		switch {
		case text[0] != '\\':
			plain, text = append(plain, text[0]), text[1:]
		case text[1] != 'u':
			plain, text = append(plain, "\"\\/\b\f\n\r\t"[bytes.IndexByte([]byte(`"\/bfnrt`), text[1])]), text[2:]
		case !utf16.IsSurrogate(unit(text)):
			plain, text = utf8.AppendRune(plain, unit(text)), text[6:]
		default:
			r := utf16.DecodeRune(unit(text), unit(text[6:]))
			if r == utf8.RuneError {
				return nil, misfit(quoted[1:len(quoted)-1], Of(Text), errHalfCharacter)
			}
			plain, text = utf8.AppendRune(plain, r), text[12:]
		}
	}
	return plain, nil
}

// arrayLiteralParser reads Postgres's {1,NULL,"a b"}.
func arrayLiteralParser(t Type, zone *time.Location) Parser {
	parse := NewParser(t.Element(), zone)
	return func(b *Builder, text []byte) error {
		if len(text) < 2 || text[len(text)-1] != '}' {
			return misfit(text, t, errSyntax)
		}
		rest := bytes.Trim(text[1:len(text)-1], asciiSpace)
		for more := len(rest) > 0; more; {
			var element []byte
			if element, rest, more = cutOutside(rest, ',', "{", "}"); isWord(element, "null") {
				b.Child(0).Null()
				continue
			}
			ok := true
			if t.Element().Kind != List || !bytes.HasPrefix(element, []byte("{")) {
				element, ok = unquoteElement(element)
			}
			if !ok {
				return misfit(text, t, errSyntax)
			}
			if err := parse(b.Child(0), element); err != nil {
				return err
			}
		}
		b.EndNested()
		return nil
	}
}

func unquoteElement(element []byte) (plain []byte, ok bool) {
	if len(element) < 2 || element[0] != '"' || element[len(element)-1] != '"' {
		return element, len(element) > 0 && !bytes.ContainsAny(element, `"{}\`)
	}
	element = element[1 : len(element)-1]
	if !bytes.ContainsAny(element, `"\`) {
		return element, true
	}
	for i := 0; i < len(element); i++ {
		if element[i] == '"' || element[i] == '\\' && i == len(element)-1 {
			return nil, false
		}
		if element[i] == '\\' {
			i++
		}
		plain = append(plain, element[i])
	}
	return plain, true
}
