package flowfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/hocon"
	"github.com/etl-run/etl/parser/ruby"
)

var (
	timeTypes   = []string{"date", "time", "timestamp"}
	numberTypes = slices.Concat([]string{"integer", "long", "decimal"}, timeTypes)
	basicTypes  = slices.Concat([]string{"boolean", "string"}, numberTypes)
	arrayTypes  = []string{"string[]", "short[]", "integer[]", "long[]", "float[]", "double[]", "boolean[]"}
	allTypes    = slices.Concat(basicTypes, []string{"json", "map"}, arrayTypes, []string{"decimal[]"})

	// sinkTypes are the types that a sink takes. One that is not here takes all.
	sinkTypes = map[string][]string{
		"kafka": basicTypes, "elasticsearch": basicTypes, "mysql": basicTypes, "sqlite": basicTypes,
		"postgresql": slices.Concat(basicTypes, []string{"json"}, arrayTypes),
		"cassandra":  slices.Concat(basicTypes, []string{"map"}, arrayTypes, []string{"decimal[]"}),
	}
	tagTypes = map[string][]string{"required": allTypes, "non_empty": {"string"}, "non_zero": numberTypes, "non_negative_integer": numberTypes}

	columnKinds = map[string]rows.Kind{
		"boolean": rows.Bool, "string": rows.Text, "short": rows.Int16, "integer": rows.Int32, "long": rows.Int64,
		"float": rows.Float32, "double": rows.Float64, "decimal": rows.Numeric,
		"date": rows.Date, "time": rows.Time, "timestamp": rows.TimestampTZ, "json": rows.JSON, "map": rows.JSON,
	}
)

// Schema returns the columns as which a sink on system (postgres, mysql or
// sqlite) binds fields. Times are in UTC, and on SQLite stay epoch numbers.
func Schema(fields []Field, system string) rows.Schema {
	var schema rows.Schema
	for _, f := range fields {
		element, isArray := strings.CutSuffix(f.Type, "[]")
		t := rows.Of(columnKinds[element])
		if system == "sqlite" && slices.Contains(timeTypes, element) {
			t = rows.Of(rows.Int64)
		}
		if isArray {
			t = rows.ListOf(t)
		}
		schema = append(schema, rows.Column{Name: f.Name, Type: t})
	}
	return schema
}

// eachField reads what metadata and mapping entries share, and leaves the rest to more.
func (l *loader) eachField(list entry, more func(*Field, *object)) []Field {
	var fields []Field
	seen := map[string]bool{}
	for _, e := range list.list() {
		o := e.object()
		o.what = "a field of the " + list.key
		name, precision := o.need("name"), o.get("precision")
		f := Field{Name: name.name(), Type: o.need("type").choice("", allTypes...)}
		f.Source, f.Seconds = f.Name, precision.choice("msec", "sec", "msec") == "sec"
		if precision.isSet() && f.Type != "" && !slices.Contains(timeTypes, f.Type) {
			f.Seconds = false
			l.warn(precision.pos, "precision has no effect on a field of type %s; it is for a timestamp", f.Type)
		}
		if seen[f.Name] && f.Name != "" {
			l.fail(name.pos, "the %s has the field %s twice; remove or rename one", list.key, name.shown())
		}
		more(&f, o)
		o.close()
		seen[f.Name], fields = true, append(fields, f)
	}
	return fields
}

func (l *loader) metadata(list entry) []Field { return l.eachField(list, func(*Field, *object) {}) }

// fields reads the mapping of a sink of this type.
func (l *loader) fields(list entry, sink string) []Field {
	types, copies := map[string]string{}, map[string]entry{}
	fields := l.eachField(list, func(f *Field, o *object) {
		types[f.Name] = f.Type
		if allowed := sinkTypes[sink]; allowed != nil && f.Type != "" && !slices.Contains(allowed, f.Type) {
			l.fail(o.get("type").pos, "a sink of type %s takes no %s; its types are %s", sink, f.Type, strings.Join(allowed, ", "))
		}
		if source := o.get("source"); source.isSet() {
			f.Source = source.name()
		}
		for _, e := range o.get("tag", "tags").list() {
			tag := e.choice("", "required", "non_empty", "non_zero", "non_negative_integer")
			if tag != "" && f.Type != "" && !slices.Contains(tagTypes[tag], f.Type) {
				l.fail(e.pos, "%s cannot check a field of type %s; it is for %s", tag, f.Type, strings.Join(tagTypes[tag], ", "))
			}
			f.Tags = append(f.Tags, tag)
		}
		if e := o.get("default"); e.isSet() && e.value.Tag == "!ref" {
			copies[f.Name] = e.tagged("field")
			f.DefaultFrom = copies[f.Name].name()
		} else if e.isSet() && f.Type != "" {
			f.Default = e.appendJSON(nil, f.Type)
		}
	})
	for _, f := range fields {
		switch other, mapped := types[f.DefaultFrom]; {
		case f.DefaultFrom == "" || len(l.errors) > maxDiagnostics:
		case !mapped || f.DefaultFrom == f.Name:
			e := copies[f.Name]
			l.fail(e.pos, "!ref must name another field of this mapping, and %s is none%s", e.shown(), e.hint(otherNames(fields, f.Name)))
		case other != f.Type && other != "" && f.Type != "":
			l.fail(copies[f.Name].pos, "!ref must name a field of the same type, %s, and this one is %s", f.Type, other)
		}
	}
	return fields
}

func otherNames(fields []Field, except string) []string {
	var names []string
	for _, f := range fields {
		if f.Name != except {
			names = append(names, f.Name)
		}
	}
	return names
}

var (
	// numberText captures a number without what JSON forbids before its digits.
	numberText  = lazy.Regexp(`^(?:\+|(-))?0*(\d+(?:\.\d+)?(?:[eE][-+]?\d{1,4})?)$`)
	integerBits = map[string]int{"short": 16, "integer": 32, "long": 64, "date": 64, "time": 64, "timestamp": 64}
)

// appendJSON writes a default as a JSON value of the field's type, from its text and so exactly.
func (e entry) appendJSON(out []byte, kind string) []byte {
	element, isArray := strings.CutSuffix(kind, "[]")
	switch {
	case !e.isSet() || !e.spend(entrySize, e.pos):
		return append(out, "null"...)
	case e.is(hocon.List) && (isArray || kind == "json"):
		out = append(out, '[')
		for i, item := range e.value.Items {
			if i > 0 {
				out = append(out, ',')
			}
			out = e.entry(e.key, item).appendJSON(out, element)
		}
		return append(out, ']')
	case e.is(hocon.Object) && (kind == "map" || kind == "json"):
		out = append(out, '{')
		for i, f := range e.object().fields {
			if i > 0 {
				out = append(out, ',')
			}
			out = e.entry(e.key, f.Value).appendJSON(append(appendString(out, f.Key), ':'), "json")
		}
		return append(out, '}')
	case isArray:
		e.must("be a list, as the field's type is %s", kind)
		return out
	case kind == "map":
		e.must("hold keys with values, as the field's type is map")
		return out
	}
	x := e.expand()
	switch {
	case !x.known:
		return append(out, "null"...)
	case kind == "boolean":
		return strconv.AppendBool(out, e.boolean(false))
	case kind == "json" && e.value.Bare && json.Valid([]byte(x.text)):
		return append(out, x.text...)
	case kind == "string" || kind == "json":
		return appendString(out, x.text)
	}
	number := numberText().FindStringSubmatch(strings.TrimSpace(x.text))
	if number == nil {
		e.must("be a number, as the field's type is %s", kind)
		return out
	}
	if bits := integerBits[kind]; bits > 0 {
		if _, err := strconv.ParseInt(number[1]+number[2], 10, bits); err != nil {
			e.must("be a whole number that fits %d bits, as the field's type is %s", bits, kind)
		}
	}
	return append(out, number[1]+number[2]...)
}

func appendString(out []byte, text string) []byte {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // A string always encodes.
	return append(out, strings.TrimSuffix(quoted.String(), "\n")...)
}

// checkMapped returns an error for each use of a field that is not among fields.
func checkMapped(uses []*ruby.Field, fields []Field) error {
	names, mapped := otherNames(fields, ""), map[string]bool{}
	for _, name := range names {
		mapped[name] = true
	}
	var problems parser.Errors
	for _, use := range uses {
		if !mapped[use.Name] && len(problems) < maxDiagnostics {
			message := fmt.Sprintf("the sink's mapping has no field %q; add it there%s", use.Name, suggest.Hint(use.Name, names))
			problems = append(problems, parser.Diagnostic{Pos: use.Pos, Message: message})
		}
	}
	if problems == nil {
		return nil
	}
	return problems
}

// condition reads a Ruby condition on fields.
func (e entry) condition(fields []Field) Code {
	return e.code(func(c Code) error {
		parsed, err := ruby.ParseCondition(c.Text, c.Pos)
		if err != nil {
			return err
		}
		return checkMapped(ruby.Fields(parsed), fields)
	})
}

// template reads a Ruby template on fields.
func (e entry) template(fields []Field) Code {
	return e.code(func(c Code) error {
		parsed, err := ruby.ParseTemplate(c.Text, c.Pos)
		if err != nil {
			return err
		}
		return checkMapped(parsed.Fields(), fields)
	})
}
