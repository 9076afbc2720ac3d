package json

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

const maxExampleDepth = 500

func schemaOfJSON(call *expr.Call) (expr.Value, error) {
	example, err := constantText(call, call.Args[0], "the example")
	if err != nil {
		return expr.Value{}, err
	}
	settings, err := readOptions(call, 1)
	if err != nil {
		return expr.Value{}, err
	}
	s := scanner{leniency: settings.leniency}
	s.start([]byte(example))
	t := infer(&s)
	if s.token == broken {
		return expr.Value{}, errors.New("the example is not valid JSON, or is nested too deeply")
	}
	if canonical, ok := withoutEmpty(t); ok {
		t = canonical
	} else if t.Kind == expr.Array {
		t = expr.ArrayOf(expr.StructOf())
	} else {
		t = expr.StructOf()
	}
	return expr.Text(spellType(t)), nil
}

func infer(s *scanner) expr.Type {
	if len(s.outer) > maxExampleDepth {
		s.token = broken
	}
	switch s.token {
	case startObject:
		var fields []expr.Field
		for s.more() {
			name := string(s.text())
			s.next()
			fields = append(fields, expr.Field{Name: name, Type: infer(s)})
		}
		slices.SortStableFunc(fields, byName)
		return expr.StructOf(fields...)
	case startArray:
		var element expr.Type
		for s.more() {
			element = compatible(element, infer(s))
		}
		return expr.ArrayOf(element)
	case stringValue:
		if len(s.raw) > 0 {
			return stringType
		}
	case trueValue, falseValue:
		return expr.Boolean.Type()
	case wholeNumber:
		if _, err := strconv.ParseInt(string(s.raw), 10, 64); err == nil {
			return expr.Long.Type()
		}
		if digits := len(strings.TrimLeft(string(s.raw), "-0")); digits <= rows.MaxPrecision {
			return expr.DecimalOf(digits, 0)
		}
		fallthrough
	case realNumber:
		return expr.Double.Type()
	}
	return expr.Type{}
}

func byName(a, b expr.Field) int { return strings.Compare(a.Name, b.Name) }

// compatible returns a type for the values of both, which at worst is string.
func compatible(a, b expr.Type) expr.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	switch {
	case a.Kind == expr.Null || a.Equal(b) || a.IsNumeric() && b.Kind == expr.Double:
		return b
	case a.IsNumeric() && b.Kind == expr.Decimal:
		if a.Kind == expr.Long {
			a.Precision = len(strconv.FormatUint(math.MaxUint64, 10))
		}
		return expr.DecimalOf(max(a.Precision, b.Precision), 0)
	case a.Kind == expr.Array && b.Kind == expr.Array:
		return expr.ArrayOf(compatible(a.Element(), b.Element()))
	case a.Kind == expr.Struct:
		fields := slices.Clone(a.Fields)
		for _, field := range b.Fields {
			if i, found := slices.BinarySearchFunc(fields, field, byName); found {
				fields[i].Type = compatible(fields[i].Type, field.Type)
			} else {
				fields = slices.Insert(fields, i, field)
			}
		}
		return expr.StructOf(fields...)
	}
	return stringType
}

// withoutEmpty drops structs that have no fields, and reports whether anything is left.
func withoutEmpty(t expr.Type) (expr.Type, bool) {
	if t.Kind == expr.Null {
		return stringType, true
	}
	var kept []expr.Field
	for _, field := range t.Fields {
		if inner, ok := withoutEmpty(field.Type); ok && (field.Name != "" || t.Kind == expr.Array) {
			kept = append(kept, expr.Field{Name: field.Name, Type: inner})
		}
	}
	t.Fields = kept
	return t, t.Kind < expr.Array || kept != nil
}

func spellType(t expr.Type) string {
	if t.Kind < expr.Array {
		return strings.ToUpper(t.String())
	}
	parts := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		if parts[i] = spellType(field.Type); t.Kind == expr.Struct {
			name := field.Name
			if strings.Trim(name, "0123456789") == "" || strings.Trim(strings.ToLower(name), "0123456789_abcdefghijklmnopqrstuvwxyz") != "" {
				name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
			}
			parts[i] = name + ": " + parts[i]
		}
	}
	return strings.ToUpper(t.Kind.String()) + "<" + strings.Join(parts, ", ") + ">"
}
