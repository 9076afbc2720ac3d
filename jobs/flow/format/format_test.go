package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/parser/flowfile"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

type fataler interface{ Fatalf(string, ...any) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func avroOf(schemas ...string) Codec {
	f := flowfile.Format{Type: "avro"}
	for i, text := range schemas {
		f.Schemas = append(f.Schemas, flowfile.AvroSchema{FileName: fmt.Sprint("file", i), Text: text})
	}
	return must(New(f))
}

func csvOf(separator rune, names ...string) Codec {
	return must(New(flowfile.Format{Type: "csv", Separator: separator, FieldNames: names}))
}

// read returns the body of e as JSON.
func read(c Codec, e *event.Event) (string, error) {
	body, err := c.Decode(&value.Arena{}, e)
	if err != nil {
		return "", err
	}
	text, err := body.AppendJSON(nil)
	return string(text), err
}

func write(c Codec, text string) (string, error) {
	out, err := c.Encode([]byte("kept"), must(new(value.Arena).DecodeJSON([]byte(text))), &event.Event{}, &event.Event{})
	if err != nil {
		return "", err
	}
	return string(out[len("kept"):]), nil
}

// expect takes a want that starts with ! as a part of the error.
func expect(t fataler, input, got string, err error, want string) {
	if part, fails := strings.CutPrefix(want, "!"); fails && (err == nil || !strings.Contains(err.Error(), part)) || !fails && (err != nil || got != want) {
		t.Fatalf("%.200q: got %.300q, %v; want %q", input, got, err, want)
	}
}

const (
	linked = `{"type":"record","name":"Link","namespace":"a.b","fields":[{"name":"next","type":["null","Link"]}]}`
	money  = `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`
	order  = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"long"},
		{"name":"state","type":{"type":"enum","name":"State","symbols":["NEW","PAID"]},"default":"PAID"},
		{"name":"was","type":["State","null"],"default":"NEW"},
		{"name":"note","type":["null","string"]},{"name":"lines","type":{"type":"array","items":"int"},"default":[7]}]}`
)

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		codec      Codec
		body, want string
	}{
		{csvOf(';', "a", "b"), "007;\"x;\"\"y\"\"\r\n\"\r\n", `{"a":"007","b":"x;\"y\"\r\n"}`},
		{csvOf('§'), `1§§5" disk§`, `["1","","5\" disk",""]`},
		{csvOf(',', "a", "b"), "1,2,3", "!2 columns, and the record 3"},
		{csvOf(','), "1\n2", "!one record"},
		{csvOf(','), `1,"2`, "!column 2: its quote"},
		{csvOf(','), `"1"2`, "!follows its closing quote"},
		{xmlCodec{}, "<?xml version=\"1.0\"?>\n<o id='1' xmlns:p='u'>\n <l>a</l> <p:n/> <l k='&lt;'> b</l><!-- c --><l><![CDATA[<&]]></l></o>\n",
			`{"o":{"@id":"1","@xmlns:p":"u","l":["a",{"@k":"<","#text":" b"},"<&"],"p:n":null}}`},
		{xmlCodec{}, "<?xml version='1.0' encoding='windows-1251'?><a>\xe4\xe0</a>", `{"a":"да"}`},
		{xmlCodec{}, `<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>`, "!a DTD"},
		{xmlCodec{}, `<a>&e;</a>`, "!not well-formed"},
		{xmlCodec{}, `<a>`, "!not well-formed"},
		{xmlCodec{}, ``, "!not well-formed"},
		{xmlCodec{}, `<a></b>`, "!does not match"},
		{xmlCodec{}, `<a/><a/>`, "!second root"},
		{xmlCodec{}, `<a/>x`, "!outside the root"},
		{xmlCodec{}, `<a b="" b=""/>`, "!twice"},
		{xmlCodec{}, strings.Repeat("<a>", 1e5), "!nested"},
		{avroOf(order), "\x02\x00\x02\x02\x02x\x03\x04\x02\x04\x00", `{"id":1,"state":"NEW","was":null,"note":"x","lines":[1,2]}`},
		{avroOf(order), "\x02\x04", `!field "state": the index`},
		{avroOf(money), "\x04\xfb\x1e", `-12.50`},
		{avroOf(`"long"`), "\x02\x00", "!1 bytes follow"},
		{avroOf(`"int"`), "\x80\x80\x80\x80\x10", "!32 bits"},
		{avroOf(`"string"`), "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f", "!ends too early"},
		{avroOf(`"bytes"`), "\x01", "!ends too early"},
		{avroOf(`{"type":"array","items":"null"}`), "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f", "!more than 64 MiB"},
		{avroOf(linked), strings.Repeat("\x02", 1e5), "!nested"},
	} {
		got, err := read(c.codec, &event.Event{Body: []byte(c.body)})
		expect(t, c.body, got, err, c.want)
	}
}

func TestEncode(t *testing.T) {
	logical := func(base, name string) Codec { return avroOf(`{"type":"` + base + `","logicalType":"` + name + `"}`) }
	for _, c := range []struct {
		codec      Codec
		body, want string
	}{
		{csvOf(',', "b", "a", "c", "d"), `{"a":1.50,"b":"x,y","d":[1,"2"]}`, `"x,y",1.50,,"[1,""2""]"`},
		{csvOf(',', "a"), `[null]`, `""`},
		{csvOf(',', "a"), `{"b":1}`, `!field "b": it is not among`},
		{csvOf(',', "a"), `[1,2]`, "!2 items"},
		{xmlCodec{}, `{"o":{"l":[1.50,null],"@id":"\"\n","#text":"</o>"}}`, `<o id="&quot;&#10;"><l>1.50</l><l/>&lt;/o&gt;</o>`},
		{xmlCodec{}, `{"a":1,"b":true}`, `<root><a>1</a><b>true</b></root>`},
		{xmlCodec{}, `{"a":[1,[2]]}`, `<root><a>1</a><a><item>2</item></a></root>`},
		{xmlCodec{}, `{"a":{"b><c":1}}`, `!field "a.b><c": XML does not allow`},
		{xmlCodec{}, `{"a":{"@b='' c":1}}`, "!XML does not allow"},
		{xmlCodec{}, `{"a":["\u0000"]}`, `!field "a[0]": XML cannot hold the character U+0000`},
		{avroOf(order), `{"id":"1"}`, "\x02\x02\x00\x00\x00\x02\x0e\x00"},
		{avroOf(order), `{}`, `!field "id": it is missing`},
		{avroOf(order), `{"id":1,"lines":[1,2147483648]}`, `!field "lines[1]": the Avro int cannot hold`},
		{avroOf(order), `{"id":1.5}`, "!cannot hold"},
		{avroOf(order), `{"id":1,"state":"LOST"}`, "!no symbol"},
		{avroOf(order), `{"id":1,"extra":1}`, `!field "extra"`},
		{avroOf(money), `-12.5`, "\x04\xfb\x1e"},
		{avroOf(money), `0.125`, "!decimal(4,2) cannot hold"},
		{avroOf(money), `100`, "!decimal(4,2) cannot hold"},
		{avroOf(`"double"`), `0.10000000000000001`, "\x9a\x99\x99\x99\x99\x99\xb9\x3f"},
		{avroOf(`"double"`), `9007199254740993`, "!cannot hold"},
		{avroOf(`"double"`), `1e-999`, "!cannot hold"},
		{avroOf(`"float"`), `1234567.89`, "!cannot hold"},
		{avroOf(`["string","double","int"]`), `1`, "\x04\x02"},
		{avroOf(`["int","bytes","string"]`), `"1234"`, "\x04\x081234"},
		{avroOf(`["null","int"]`), `[]`, "!union [null int]"},
		{logical("int", "date"), `"1969-12-31"`, "\x01"},
		{logical("int", "time-millis"), `"00:00:00.002"`, "\x04"},
		{logical("long", "timestamp-millis"), `"1970-01-01T02:00:00.003+02:00"`, "\x06"},
		{logical("long", "timestamp-millis"), `"1970-01-01T00:00:00.0031Z"`, "!cannot hold"},
	} {
		got, err := write(c.codec, c.body)
		expect(t, c.body, got, err, c.want)
	}
}

func withHeaders(body string, pairs ...string) *event.Event {
	e := &event.Event{Body: []byte(body)}
	for _, pair := range pairs {
		name, text, _ := strings.Cut(pair, "=")
		e.Headers = append(e.Headers, event.Header{Name: name, Value: []byte(text)})
	}
	return e
}

func shown(e *event.Event) (text string) {
	for _, h := range e.Headers {
		text += fmt.Sprintf("%s=%s ", h.Name, h.Value)
	}
	return text + string(e.Body)
}

func TestAvroSchemaName(t *testing.T) {
	for name, want := range map[string]string{"": "0", "file1": `{"next":null}`, "Link": `{"next":null}`, "a.b.Link": `{"next":null}`, "Other": "!no schema"} {
		got, err := read(avroOf(`"int"`, linked), withHeaders("\x00", "schemaName="+name))
		expect(t, name, got, err, want)
	}
	e := withHeaders("", "schemaName=Order")
	_, err := avroOf(linked).Encode(nil, new(value.Arena).Object(), e, withHeaders("", "schemaName=Order"))
	expect(t, "an inherited name", shown(e), err, "schemaName=a.b.Link ")
}

func TestCloudEvents(t *testing.T) {
	const start, wrapped = `{"specversion":"1.0","id":"1","source":"s","type":"t"`, contentType + "=" + structuredType + " "
	binary := func(body string, more ...string) *event.Event {
		return withHeaders(body, append([]string{"ce_specversion=1.0", "ce_id=1", "ce_source=s", "ce_type=t"}, more...)...)
	}
	for _, c := range []struct {
		input     *event.Event
		data, set string
		want      string // empty for the input
	}{
		{input: binary(`{"a":1.50}`), data: `{"a":1.50}`},
		{input: binary(`<a>1</a>`, "trace=x", "content-type=text/xml; charset=utf-8"), data: `{"a":"1"}`},
		{input: binary(``), data: `null`},
		{binary(`{"a":1}`, "content-type=application/json"), `{"a":1}`, "ce_datacontenttype=application/xml", shown(binary("<a>1</a>", "content-type=application/xml"))},
		{binary(`1`), `1`, "content-type=application/cloudevents+json", wrapped + start + `,"data":1}`},
		{binary(`1`), `1`, "ce_id=", "!set Headers.ce_id"},
		{input: withHeaders(start+`,"hops":2,"data":{"a":1.50}}`, wrapped[:len(wrapped)-1]), data: `{"a":1.50}`},
		{input: withHeaders(start+`,"datacontenttype":"application/xml","data":"<a>1</a>"}`, wrapped[:len(wrapped)-1]), data: `{"a":"1"}`},
		{input: withHeaders(start+`,"datacontenttype":"image/png","data_base64":"aGk="}`, wrapped[:len(wrapped)-1]), data: `"hi"`},
		{withHeaders(start + `}`), `null`, "ce_note=\"", wrapped + start + `,"note":"\""}`},
		{withHeaders(start + `}`), `null`, "ce_data=1", "!place of the data"},
		{input: withHeaders(`{"specversion":"1.0"}`), data: "!lacks the attribute id"},
		{input: withHeaders(`[]`), data: "!one JSON object"},
	} {
		codec, before, e := &cloudEventCodec{}, shown(c.input), *c.input
		body, err := codec.Decode(&value.Arena{}, &e)
		if expect(t, before, string(must(body.AppendJSON(nil))), err, c.data); err != nil {
			continue
		}
		if c.set != "" {
			e.Headers = slices.Concat(e.Headers, withHeaders("", c.set).Headers)
		}
		if c.want == "" {
			c.want = before
		}
		e.Body, err = codec.Encode(nil, body, &e, c.input)
		expect(t, before, shown(&e), err, c.want)
		expect(t, "the input", shown(c.input), nil, before)
	}
}

func TestCSVRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a;§\" \n"))), 1, 4).Draw(t, "fields")
		separator := rapid.SampledFrom([]rune(";§")).Draw(t, "separator")
		text := string(must(json.Marshal(fields)))
		record := must(write(csvOf(separator, []string{"a", "b", "c", "d"}[:len(fields)]...), text))
		got, err := read(csvOf(separator), withHeaders(record))
		expect(t, record, got, err, text)
		other := csv.NewReader(strings.NewReader(record))
		other.Comma = separator
		if theirs := must(other.Read()); !slices.Equal(theirs, fields) {
			t.Fatalf("encoding/csv reads %q as %q", record, theirs)
		}
	})
}

func TestXMLRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := &value.Arena{}
		var element func(depth int) *value.Value
		element = func(depth int) *value.Value {
			text := a.String([]byte(rapid.StringOfN(rapid.RuneFrom([]rune("a<>&\"' \t\r\n]я😀")), 1, 8, -1).Draw(t, "text")))
			shape := rapid.IntRange(0, min(3, 1+depth)).Draw(t, "shape")
			if shape < 2 {
				return []*value.Value{value.Nil, text}[shape]
			}
			object, list := a.Object(), a.Array()
			list.Append(element(depth - 1))
			list.Append(element(depth - 1))
			object.Set([]byte("@p:id"), text)
			object.Set([]byte("имя"), []*value.Value{list, list.Index(0)}[shape-2])
			return object
		}
		text := `{"a":` + string(must(element(3).AppendJSON(nil))) + `}`
		got, err := read(xmlCodec{}, withHeaders(must(write(xmlCodec{}, text))))
		expect(t, text, got, err, text)
	})
}

// The library's own encoder is the judge: what it writes comes back, through JSON, byte for byte.
func TestAvroRoundTrip(t *testing.T) {
	const schema = `{"type":"record","name":"All","fields":[{"name":"long","type":"long"},{"name":"float","type":"float"},
		{"name":"double","type":"double"},{"name":"bytes","type":"bytes"},{"name":"either","type":["null","boolean","string"]},
		{"name":"map","type":{"type":"map","values":{"type":"array","items":"int"}}},
		{"name":"decimal","type":{"type":"bytes","logicalType":"decimal","precision":40,"scale":3}},
		{"name":"fixed","type":{"type":"fixed","name":"F","size":17,"logicalType":"decimal","precision":40,"scale":3}},
		{"name":"big","type":{"type":"bytes","logicalType":"big-decimal"}},
		{"name":"uuid","type":{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}}]}`
	codec, judge := avroOf(schema), avro.MustParse(schema)
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "long")
		decimal := new(big.Rat).Mul(big.NewRat(n, 1000), big.NewRat(rapid.Int64().Draw(t, "factor"), 1))
		datum := must(judge.Encode(map[string]any{
			"long": n, "float": rapid.Float32Range(-math.MaxFloat32, math.MaxFloat32).Draw(t, "float"),
			"double":  rapid.Float64Range(-math.MaxFloat64, math.MaxFloat64).Draw(t, "double"),
			"bytes":   rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "bytes"),
			"either":  rapid.SampledFrom([]any{nil, true, "true", "é"}).Draw(t, "either"),
			"map":     map[string][]int32{rapid.String().Draw(t, "key"): rapid.SliceOf(rapid.Int32()).Draw(t, "ints")},
			"decimal": decimal, "fixed": decimal, "big": decimal,
			"uuid": [16]byte(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "uuid")),
		}))
		text := must(read(codec, &event.Event{Body: datum}))
		if !strings.HasPrefix(text, fmt.Sprintf(`{"long":%d,`, n)) || !strings.Contains(text, `"fixed":`+decimal.FloatString(3)+",") {
			t.Fatalf("%s lacks %d or %s", text, n, decimal.FloatString(3))
		}
		got, err := write(codec, text)
		expect(t, text, got, err, string(datum))

		damaged := bytes.Clone(datum)
		damaged[rapid.IntRange(0, len(datum)-1).Draw(t, "place")] = rapid.Byte().Draw(t, "damage")
		_, _ = read(codec, &event.Event{Body: damaged}) // It may be valid, and must not panic.
		if _, err := read(codec, &event.Event{Body: datum[:rapid.IntRange(0, len(datum)-1).Draw(t, "cut")]}); err == nil {
			t.Fatalf("a cut datum was read")
		}
	})
}
