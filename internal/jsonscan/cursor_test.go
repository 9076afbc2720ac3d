package jsonscan

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func wideObject(last string) string {
	var text strings.Builder
	for i := range 12 {
		fmt.Fprintf(&text, `"k%d":%d,`, i, i)
	}
	return "{" + text.String() + `"` + last + `":0}`
}

var samples = []string{
	`{"a":[1,-0.5e+3,true,false,null,{}],"b":{"a":"é\n\u00e9\ud83d\ude00","\u0062":[[]]},"c":"\\u"}`,
	` [ { "a" : 1 , "b" : "}]\"" } , [ ] ] `,
	`{"a":1,"\u0061":2}`,
	"[" + wideObject("z") + "," + wideObject("z") + "," + wideObject("k1") + "]",
	strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth),
	strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1),
}

// agree checks a Cursor against the library whose messages stand for its errors.
func agree(t *testing.T, text []byte) {
	var c Cursor
	c.Reset(text, false)
	value, err := c.Value()
	valid := jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
	if got := err == nil && c.Ended(); got != valid {
		t.Fatalf("%.200q: valid is %v", text, got)
	}
	if err != nil && len(bytes.Trim(text, " \t\r\n")) > 0 && Explain(text, false, false) == nil {
		t.Fatalf("%.200q is refused without a cause", text)
	}
	if !valid || value[0] != '{' && value[0] != '[' {
		return
	}
	if repeats := !jsontext.Value(text).IsValid(); c.MayRepeatKey() != repeats {
		t.Fatalf("%.200q: MayRepeatKey is %v", text, !repeats)
	} else if compact, _ := jsontext.AppendFormat(nil, value); !repeats && c.IsCompact() && !bytes.Equal(compact, value) {
		t.Fatalf("%.200q is not compact", value)
	}
	if end := NestedEnd(value, 0); end != len(value) || NestedEnd(value[:end-1], 0) != -1 {
		t.Fatalf("%.200q ends at %d", value, end)
	}
}

func TestCursorAgreesWithTheLibrary(t *testing.T) {
	for _, sample := range samples {
		agree(t, []byte(sample))
	}
	const alphabet = "{}[]\",:\\ \nu01ad.e-\x00\xe9"
	random := rand.New(rand.NewPCG(1, 2))
	for range 100_000 {
		text := []byte(samples[random.IntN(4)])
		for range 1 + random.IntN(2) {
			at, c := random.IntN(len(text)), alphabet[random.IntN(len(alphabet))]
			switch random.IntN(3) {
			case 0:
				text[at] = c
			case 1:
				text = append(text[:at], text[at+1:]...)
			default:
				text = append(text[:at:at], append([]byte{c}, text[at:]...)...)
			}
		}
		agree(t, text)
	}
}

func FuzzCursor(f *testing.F) {
	for _, sample := range samples[:4] {
		f.Add([]byte(sample))
	}
	f.Fuzz(agree)
}
