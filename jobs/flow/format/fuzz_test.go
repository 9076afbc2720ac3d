package format

import (
	"strings"
	"testing"

	"github.com/etl-run/etl/jobs/flow/value"
)

func FuzzDecode(f *testing.F) {
	const logical = `{"type":"map","values":["null","double",{"type":"array","items":"null"},{"type":"bytes","logicalType":"big-decimal"},
		{"type":"long","logicalType":"timestamp-nanos"},{"type":"int","logicalType":"date"},{"type":"fixed","name":"D","size":12,"logicalType":"duration"}]}`
	codecs := []Codec{xmlCodec{}, csvOf(',', "a", "b"), &cloudEventCodec{}, avroOf(order), avroOf(linked), avroOf(money), avroOf(logical)}
	for i, body := range []string{
		"<?xml version='1.0'?><o id='1'><l>a&lt;</l><l><![CDATA[x]]></l></o>", `1,"a""b"`,
		`{"specversion":"1.0","id":"1","source":"s","type":"t","time":"2024-03-01T10:00:00Z","data_base64":"e30="}`,
		"\x02\x02\x00\x00\x02\x02a\x02\x0e\x00", "\x02\x02\x00", "\x04\x04\xd2", "\x04\x02a\x06\x06\x02\x07\x02\x02b\x04\x06\x00\x00",
	} {
		f.Add(uint8(i), body, "")
	}
	f.Add(uint8(2), "<a/>", "ce_specversion=1.0 ce_id=1 ce_source=s ce_type=t content-type=text/xml")
	f.Fuzz(func(_ *testing.T, which uint8, body, headers string) {
		codec, e := codecs[int(which)%len(codecs)], withHeaders(body, strings.Fields(headers)...)
		if tree, err := codec.Decode(&value.Arena{}, e); err == nil {
			for _, other := range codecs {
				_, _ = other.Encode(nil, tree, new(*e), e)
			}
		}
	})
}
