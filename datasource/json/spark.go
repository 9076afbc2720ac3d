package json

import (
	"maps"
	"slices"
)

// inferAsSpark turns a complete shape into the one that Spark infers, at every
// depth. Numbers that a double would round keep their exact type.
func (s *shape) inferAsSpark() {
	if s.numbers.scale > 0 && !s.numbers.overFloat64 {
		s.numbers.exponent = true
	}
	if s.element != nil {
		s.element.inferAsSpark()
	}
	found, fields := s.names.index, s.fields
	s.names, s.fields = names{}, nil
	for _, name := range slices.Sorted(maps.Keys(found)) {
		field := fields[found[name]]
		field.inferAsSpark()
		at := s.addField(name)
		s.fields[at] = field
	}
}
