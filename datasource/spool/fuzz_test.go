package spool

import (
	"bytes"
	"testing"
)

func FuzzValues(f *testing.F) {
	f.Add([]byte{}, bytes.Repeat([]byte{0x80}, 127))
	f.Fuzz(func(t *testing.T, key, body []byte) {
		chunk := appendValue(appendValue(appendValue(nil, key), nil), body)
		for _, want := range [][]byte{key, nil, body} {
			var got []byte
			if got, chunk = cutValue(chunk); !bytes.Equal(got, want) || (got == nil) != (want == nil) {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
