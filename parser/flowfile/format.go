package flowfile

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/parser/hocon"
)

func (e entry) format() Format {
	o := e.objectOr("type")
	defer o.close()
	return e.complete(e.readFormat(o))
}

// complete reports a format that lacks its schema.
func (e entry) complete(f Format) Format {
	if f.Type == "avro" && len(f.Schemas) == 0 {
		e.must("name its Avro schema, as in { type: avro, schema: [{ path: order.avsc }] }")
	}
	return f
}

func (e entry) outputFormat() Format {
	f := e.format()
	if f.Type == "csv" && len(f.FieldNames) == 0 {
		e.must("name the columns to write, as in { type: csv, fieldNames: [id, total] }")
	}
	return f
}

func (l *loader) readFormat(o *object) Format {
	kind := o.need("type")
	kind.key = o.what
	f := Format{Type: kind.choice("json", "json", "xml", "csv", "avro", "cloudEvent")}
	switch f.Type {
	case "csv":
		f.Separator = o.get("columnSeparator").separator()
		seen := map[string]bool{}
		names := o.get("fieldNames", "filedNames")
		for _, e := range names.list() {
			name := e.name()
			if seen[name] && name != "" {
				l.fail(e.pos, "fieldNames has %s twice; give each column its own name", e.shown())
			}
			if !names.is(hocon.List) && strings.Contains(name, ",") {
				e.must("be a list, such as [id, total]")
			}
			seen[name], f.FieldNames = true, append(f.FieldNames, name)
		}
	case "avro":
		f.Schemas = l.schemas(o.get("schema"))
	case "":
		o.fields = nil
	}
	return f
}

func (e entry) separator() rune {
	x := e.expand()
	if !x.known {
		return ','
	}
	if x.text == `\t` {
		return '\t'
	}
	if utf8.RuneCountInString(x.text) != 1 || strings.ContainsAny(x.text, "\"\r\n\x00\ufffd") {
		e.must("be one character, other than a quotation mark or a line break")
	}
	r, _ := utf8.DecodeRuneInString(x.text)
	return r
}

func (l *loader) schemas(list entry) []AvroSchema {
	var schemas []AvroSchema
	hasDefault := false
	for _, e := range list.list() {
		o := e.objectOr("path")
		file, marked := l.location(o), o.get("default")
		o.close()
		if file.Pos.File != "" {
			l.checkJSON(file, "an Avro schema")
		}
		name := filepath.Base(file.Pos.File)
		at := len(schemas)
		if marked.boolean(false) {
			if hasDefault {
				l.fail(marked.pos, "only one schema can be the default; remove this mark")
			}
			at, hasDefault = 0, true
		}
		schemas = slices.Insert(schemas, at, AvroSchema{strings.TrimSuffix(name, filepath.Ext(name)), file.Text})
	}
	return schemas
}

func (f Format) equal(other Format) bool {
	return f.Type == other.Type && f.Separator == other.Separator && slices.Equal(f.FieldNames, other.FieldNames) && slices.Equal(f.Schemas, other.Schemas)
}
