package variables

import (
	"regexp"

	"github.com/etl-run/etl/parser"
)

// Pattern expands a regular expression that chooses files. A value matches
// only itself, unless it is Supplied and the whole expression.
func (s *Set) Pattern(text string, at parser.Pos) (string, error) {
	return substitute(text, 0, len(text), references(inKey(), text, at), func(ref reference) (string, error) {
		switch v, err := s.resolve(ref); {
		case err != nil || ref.raw || ref.name == dollar:
			return v.value, err
		case v.value == "":
			return "", ref.fault("is empty, and so would choose other files" + rawHint(ref))
		case v.origin == Supplied && ref.written() == text:
			return v.value, nil
		default:
			return regexp.QuoteMeta(v.value), nil
		}
	})
}
