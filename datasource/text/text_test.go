package text

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func splitLine(t rapid.TB, l *layout, line string) []string {
	fields, err := l.split(nil, []byte(line))
	if err != nil {
		t.Fatal(err)
	}
	texts := make([]string, len(fields))
	for i, field := range fields {
		texts[i] = string(field)
	}
	return texts
}

func layoutOf(t rapid.TB, separator, widths, encoding string) *layout {
	k := Keys{Separator: separator, Widths: strings.Fields(widths)}
	if err := k.Encoding.UnmarshalText([]byte(encoding)); err != nil {
		t.Fatal(err)
	}
	l, err := k.layout()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestSplit(t *testing.T) {
	for _, c := range []struct{ separator, widths, encoding, line, want string }{
		{`\t`, "", "", "a\t\tb\t", "a//b/"},
		{`|`, "", "", "a|b", "a/b"},
		{`\|`, "", "", "a|b", "a/b"},
		{`||`, "", "", "a|b||c", "a|b/c"},
		{`.`, "", "", "a.b", "a/b"},
		{`\u0001`, "", "", "a\x01b", "a/b"},
		{`\s+`, "", "", "a \t b", "a/b"},
		{"", "4 2", "GBK", "中文 7", "中文/7"},
		{"", "6 2", "", "中文7 rest", "中文/7/rest"},
		{"", "4 2", "UTF-16", "中a7", "中a/7"},
		{"", "2 2", "", "abc", "ab"},
	} {
		if got := strings.Join(splitLine(t, layoutOf(t, c.separator, c.widths, c.encoding), c.line), "/"); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	layouts := []*layout{layoutOf(t, "|", "", ""), layoutOf(t, "||", "", ""), layoutOf(t, "a|a", "", ""), layoutOf(t, "", "3 4 5", "GBK")}
	layouts[2].pattern = nil
	values := rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("a|中")), 0, 3, -1), 3, 3)
	for seed := range 500 {
		fields := values.Example(seed)
		for _, l := range layouts {
			var line []byte
			var err error
			for i := 0; i < len(fields) && err == nil; i++ {
				line, err = l.finish(append(line, fields[i]...), len(line), i, i == len(fields)-1)
			}
			if got := splitLine(t, l, string(line)); err == nil && !slices.Equal(got, fields) {
				t.Fatalf("%q became %q and then %q", fields, line, got)
			}
		}
	}
}
