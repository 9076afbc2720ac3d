package text

import (
	"strings"
	"testing"
)

func FuzzSplit(f *testing.F) {
	f.Add("", "4 2", []byte("中文 7"))
	f.Add(`\s+|\u0001`, "", []byte("a \t b"))
	f.Fuzz(func(t *testing.T, separator, widths string, line []byte) {
		for _, encoding := range []string{"", "GBK", "UTF-16"} {
			k := Keys{Separator: separator, Widths: strings.Fields(widths)}
			if err := k.Encoding.UnmarshalText([]byte(encoding)); err != nil {
				t.Fatal(err)
			}
			if l, err := k.layout(); err == nil && k.IsSet() {
				_, _ = l.split(nil, line)
			}
		}
	})
}
