package format

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

const schemaHeader = "schemaName"

// avroCodec is a bare binary datum. The library reads schemas; data goes straight
// to and from a tree, since its maps would lose the order of fields and round floats.
type avroCodec struct {
	schemas []avroSchema // the default one first
	writer  avroWriter
}

type avroSchema struct {
	file string
	root *avroType
}

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroInt
	avroLong
	avroFloat
	avroDouble
	avroString
	avroBytes
	avroFixed
	avroEnum
	avroArray
	avroMap
	avroRecord
	avroUnion
)

var avroKindNames = []string{"null", "boolean", "int", "long", "float", "double", "string", "bytes", "fixed", "enum", "array", "map", "record", "union"}

// avroType is a node of a schema, with references resolved.
type avroType struct {
	*avro.SchemaNode
	kind     avroKind
	fullName string
	logical  string
	element  *avroType
	branches []*avroType
	fields   []avroField
}

type avroField struct {
	name []byte
	of   *avroType
	// fallback returns the default as it is written. It is nil without one.
	fallback func() ([]byte, error)
}

func newAvro(files []flowfile.AvroSchema) (Codec, error) {
	if len(files) == 0 {
		return nil, errors.New("the format avro needs a schema")
	}
	c := &avroCodec{}
	for _, file := range files {
		parsed, err := avro.Parse(file.Text)
		if err != nil {
			return nil, fmt.Errorf("the Avro schema %s: %w", file.FileName, err)
		}
		names := avroNames{types: map[string]*avroType{}}
		c.schemas = append(c.schemas, avroSchema{file.FileName, names.resolve(parsed.Root(), "")})
		if names.unknown != "" {
			return nil, fmt.Errorf("the Avro schema %s uses the type %s before it defines it", file.FileName, names.unknown)
		}
	}
	return c, nil
}

// avroNames are the named types that a schema has defined so far.
type avroNames struct {
	types   map[string]*avroType
	unknown string
}

func (n *avroNames) resolve(node *avro.SchemaNode, namespace string) *avroType {
	kind := slices.Index(avroKindNames, node.Type)
	if node.Type == "error" {
		kind = int(avroRecord)
	}
	if kind < 0 || kind == int(avroUnion) && node.Branches == nil {
		for _, name := range []string{namespace + "." + node.Type, strings.TrimPrefix(node.Type, ".")} {
			if t := n.types[name]; t != nil {
				return t
			}
		}
		n.unknown = node.Type
		return nil
	}
	t := &avroType{SchemaNode: node, kind: avroKind(kind)}
	if node.OkLogicalType() {
		t.logical = node.LogicalType
	}
	if t.kind == avroRecord || t.kind == avroEnum || t.kind == avroFixed {
		if t.fullName = node.Name; !strings.Contains(node.Name, ".") {
			t.fullName = node.Namespace + "." + node.Name
		}
		namespace, t.fullName = t.fullName[:strings.LastIndex(t.fullName, ".")], strings.TrimPrefix(t.fullName, ".")
		n.types[t.fullName] = t
	}
	switch t.kind {
	case avroArray:
		t.element = n.resolve(node.Items, namespace)
	case avroMap:
		t.element = n.resolve(node.Values, namespace)
	case avroUnion:
		for i := range node.Branches {
			t.branches = append(t.branches, n.resolve(&node.Branches[i], namespace))
		}
	case avroRecord:
		for i := range node.Fields {
			field := &node.Fields[i]
			t.fields = append(t.fields, avroField{name: []byte(field.Name), of: n.resolve(&field.Type, namespace), fallback: defaultOf(field)})
		}
	}
	return t
}

func defaultOf(field *avro.SchemaField) func() ([]byte, error) {
	if !field.HasDefault {
		return nil
	}
	return sync.OnceValues(func() ([]byte, error) {
		// A record of this field alone is written as the field is.
		alone, err := (&avro.SchemaNode{Type: "record", Name: "etl.FieldDefault", Fields: []avro.SchemaField{*field}}).Schema()
		if err != nil {
			return nil, err
		}
		return alone.Encode(map[string]any{})
	})
}

// String names the type for a message.
func (t *avroType) String() string {
	switch {
	case t.logical == "decimal":
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.logical != "":
		return t.logical
	case t.kind == avroFixed:
		return fmt.Sprintf("fixed(%d)", t.Size)
	case t.kind == avroUnion:
		return fmt.Sprint("union ", t.branches)
	default:
		return strings.TrimSpace(t.Type + " " + t.fullName)
	}
}

// schemaOf returns the schema that e names. A file's name goes first, as versions of a record share theirs.
func (c *avroCodec) schemaOf(e *event.Event) (*avroType, error) {
	name, _ := header(e, schemaHeader)
	if len(name) == 0 {
		return c.schemas[0].root, nil
	}
	for _, nameOf := range [...]func(avroSchema) string{
		func(s avroSchema) string { return s.file },
		func(s avroSchema) string { return s.root.fullName },
		func(s avroSchema) string { return s.root.fullName[strings.LastIndex(s.root.fullName, ".")+1:] },
		func(s avroSchema) string { return s.file + ".avsc" },
	} {
		for _, schema := range c.schemas {
			if nameOf(schema) == string(name) {
				return schema.root, nil
			}
		}
	}
	return nil, fmt.Errorf("the header %s is %.60q, and no schema has that record or file name", schemaHeader, name)
}

func (c *avroCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	schema, err := c.schemaOf(e)
	if err != nil {
		return nil, err
	}
	if len(e.Body) > value.MaxBytes {
		return nil, value.ErrTooLarge
	}
	r := avroReader{arena: arena, rest: e.Body, room: value.MaxValues}
	body, err := r.read(schema, 0)
	if err == nil && len(r.rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the datum; check that this is the writer's schema, and that the body has no registry or file header", len(r.rest))
	}
	return body, err
}

func (c *avroCodec) Encode(dst []byte, body *value.Value, e, input *event.Event) ([]byte, error) {
	schema, err := c.schemaOf(e)
	if err != nil {
		name, _ := header(e, schemaHeader)
		if inherited, _ := header(input, schemaHeader); len(c.schemas) > 1 || !bytes.Equal(name, inherited) {
			return nil, err
		}
		// The header is left over from the input, and there is no choice to make.
		schema = c.schemas[0].root
		e.Headers = without(e.Headers, schemaHeader)
		if schema.fullName != "" {
			e.Headers = append(e.Headers, event.Header{Name: schemaHeader, Value: []byte(schema.fullName)})
		}
	}
	w := &c.writer
	w.arena.Reset()
	w.out, w.limit, w.room = dst, len(dst)+value.MaxBytes, value.MaxValues
	if err = w.write(schema, body, 0); err == nil && len(w.out) > w.limit {
		err = value.ErrTooLarge
	}
	return w.out, err
}
