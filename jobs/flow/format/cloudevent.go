package format

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
)

// The names of the CloudEvents binding for Kafka, and of its JSON format.
const (
	attributePrefix = "ce_"
	specVersion     = "ce_specversion"
	dataType        = "ce_datacontenttype"
	contentType     = "content-type"
	structuredType  = "application/cloudevents+json; charset=UTF-8"
	dataField       = "data"
	base64Field     = "data_base64"
)

var requiredAttributes = []string{specVersion, "ce_id", "ce_source", "ce_type"}

// cloudEventCodec gives rules the data as the body, and each attribute as a header, in either mode.
type cloudEventCodec struct{ arena value.Arena }

func declaresStructured(e *event.Event) bool {
	media, _ := header(e, contentType)
	return bytes.HasPrefix(bytes.ToLower(media), []byte("application/cloudevents"))
}

// isBinary is false for an event without headers, such as the line of a file.
func isBinary(e *event.Event) bool {
	_, found := header(e, specVersion)
	return found && !declaresStructured(e)
}

// dataCodec returns the codec for a datacontenttype.
func dataCodec(mediaType []byte) Codec {
	mediaType, _, _ = bytes.Cut(mediaType, []byte(";"))
	mediaType = bytes.ToLower(bytes.TrimSpace(mediaType))
	switch subtype := mediaType[bytes.LastIndexAny(mediaType, "/+")+1:]; {
	case len(mediaType) == 0, string(subtype) == "json":
		return jsonCodec{}
	case string(subtype) == "xml":
		return xmlCodec{}
	default:
		return rawCodec{isText: bytes.HasPrefix(mediaType, []byte("text/"))}
	}
}

// rawCodec is data of a type that is not taken apart: one string of its bytes.
type rawCodec struct{ isText bool }

func (rawCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	return arena.String(e.Body), nil
}

func (rawCodec) Encode(dst []byte, body *value.Value, _, _ *event.Event) ([]byte, error) {
	if body.Kind() >= value.Array {
		return nil, fmt.Errorf("the data is %s, and its datacontenttype is neither JSON nor XML; set Headers.%s", body.Kind(), dataType)
	}
	return body.AppendText(dst)
}

func missingAttribute(e *event.Event) string {
	for _, name := range requiredAttributes {
		if text, _ := header(e, name); len(text) == 0 {
			return name
		}
	}
	return ""
}

func (c *cloudEventCodec) Decode(arena *value.Arena, e *event.Event) (*value.Value, error) {
	var envelope *value.Value
	if !isBinary(e) {
		var err error
		if envelope, err = unwrap(arena, e); err != nil {
			return nil, err
		}
	} else if media, found := header(e, contentType); found {
		e.Headers = append(without(e.Headers, dataType), event.Header{Name: dataType, Value: media})
	}
	if name := missingAttribute(e); name != "" {
		return nil, fmt.Errorf("it is no CloudEvent, as it lacks the attribute %s", name[len(attributePrefix):])
	}
	media, _ := header(e, dataType)
	codec, data := dataCodec(media), e.Body
	switch inline, encoded := envelope.Field(dataField), envelope.Field(base64Field); {
	case envelope == nil:
	case !inline.IsEmpty() && !encoded.IsEmpty():
		return nil, errors.New("it has both data and data_base64")
	case !encoded.IsEmpty():
		var err error
		if data, err = base64.StdEncoding.AppendDecode(nil, encoded.Bytes()); err != nil || encoded.Kind() != value.String {
			return nil, errors.New("data_base64 is not Base64")
		}
	case inline.IsEmpty():
		return value.Nil, nil
	case codec == jsonCodec{} || inline.Kind() != value.String:
		return inline, nil
	default:
		data = inline.Bytes()
	}
	if _, raw := codec.(rawCodec); len(data) == 0 && !raw {
		return value.Nil, nil
	}
	body, err := codec.Decode(arena, &event.Event{Body: data})
	if err != nil {
		return nil, fmt.Errorf("its data: %w", err)
	}
	return body, nil
}

// unwrap returns a structured event, whose attributes it makes the headers of e.
func unwrap(arena *value.Arena, e *event.Event) (*value.Value, error) {
	envelope, err := arena.DecodeJSON(e.Body)
	if err == nil && envelope.Kind() != value.Object {
		err = fmt.Errorf("it is %s", envelope.Kind())
	}
	if err != nil {
		return nil, fmt.Errorf("a CloudEvent has the header %s or is one JSON object: %w", specVersion, err)
	}
	e.Headers = slices.DeleteFunc(slices.Clone(e.Headers), describesCloudEvent)
	for name, attribute := range envelope.All() {
		if isData(string(name)) || attribute.IsEmpty() {
			continue
		}
		text, err := attribute.AppendText([]byte{}) // A header outlives the arena.
		if err != nil {
			return nil, err
		}
		e.Headers = append(e.Headers, event.Header{Name: attributePrefix + string(name), Value: text})
	}
	return envelope, nil
}

func isData(name string) bool { return name == dataField || name == base64Field }

func describesCloudEvent(h event.Header) bool {
	return h.Name == contentType || strings.HasPrefix(h.Name, attributePrefix)
}

func (c *cloudEventCodec) Encode(dst []byte, body *value.Value, e, input *event.Event) ([]byte, error) {
	structured := declaresStructured(e) || !isBinary(input)
	media, typed := header(e, dataType)
	// Rules may have set either header.
	if now, found := header(e, contentType); found && !declaresStructured(e) {
		if before, _ := header(input, contentType); !bytes.Equal(now, before) {
			media, typed = now, true
		}
	}
	e.Headers = without(e.Headers, contentType, dataType)
	if _, found := header(e, specVersion); !found {
		e.Headers = slices.Insert(e.Headers, 0, event.Header{Name: specVersion, Value: []byte("1.0")})
	}
	if name := missingAttribute(e); name != "" {
		return nil, fmt.Errorf("a CloudEvent needs the attribute %s; set Headers.%s", name[len(attributePrefix):], name)
	}
	if structured {
		if typed {
			e.Headers = append(e.Headers, event.Header{Name: dataType, Value: media})
		}
		return c.wrap(dst, body, dataCodec(media), e, input)
	}
	if typed {
		e.Headers = append(e.Headers, event.Header{Name: contentType, Value: media})
	}
	if body.IsEmpty() {
		return dst, nil
	}
	return dataCodec(media).Encode(dst, body, e, input)
}

// wrap writes a structured event, and takes its attributes out of the headers of e.
func (c *cloudEventCodec) wrap(dst []byte, body *value.Value, codec Codec, e, input *event.Event) ([]byte, error) {
	a := &c.arena
	a.Reset()
	var original *value.Value
	if !isBinary(input) {
		original, _ = a.DecodeJSON(input.Body) // An input of another format has no attributes.
	}
	envelope := a.Object()
	for _, h := range e.Headers {
		name, found := strings.CutPrefix(h.Name, attributePrefix)
		if !found || h.Value == nil {
			continue
		}
		if isData(name) {
			return nil, fmt.Errorf("the header %s would take the place of the data; rename it", h.Name)
		}
		attribute := a.String(h.Value)
		// An extension that is a number or a boolean stays one.
		if was := original.Field(name); original.Field("specversion") != nil && !was.IsEmpty() {
			if text, _ := a.Text(was); bytes.Equal(text, h.Value) {
				attribute = was
			}
		}
		envelope.Set(a.CopyString(name), attribute)
	}
	e.Headers = append(slices.DeleteFunc(e.Headers, describesCloudEvent), event.Header{Name: contentType, Value: []byte(structuredType)})
	switch {
	case body.IsEmpty():
	case codec == jsonCodec{}:
		envelope.Set([]byte(dataField), body)
	default:
		data, err := codec.Encode(nil, body, e, input)
		if err != nil {
			return nil, err
		}
		if codec == (rawCodec{isText: false}) || !utf8.Valid(data) {
			envelope.Set([]byte(base64Field), a.String(base64.StdEncoding.AppendEncode(nil, data)))
		} else {
			envelope.Set([]byte(dataField), a.String(data))
		}
	}
	return envelope.AppendJSON(dst)
}
