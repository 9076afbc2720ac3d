package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	m.Run()
}

// standard converts v to what encoding/json decodes with UseNumber.
func standard(v *Value) any {
	switch v.Kind() {
	case Bool:
		return v.Bool()
	case Number:
		return json.Number(v.appendNumber(nil))
	case String:
		return string(v.Bytes())
	case Array:
		items := []any{}
		for i := range v.Len() {
			items = append(items, standard(v.Index(i)))
		}
		return items
	case Object:
		fields := map[string]any{}
		for name, field := range v.All() {
			fields[string(name)] = standard(field)
		}
		return fields
	}
	return nil
}

func decodeStandard(body []byte) (v any) {
	d := json.NewDecoder(bytes.NewReader(body))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		return err
	}
	return v
}

// checkAgainstStandard compares validity, single fields, the whole tree, and its encodings as read and as rebuilt.
func checkAgainstStandard(t rapid.TB, body []byte) {
	var a Arena
	v, err := a.DecodeJSON(body)
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	if valid := json.Valid(body) && utf8.Valid(body); valid != (err == nil) && !errors.Is(err, ErrTooDeep) {
		t.Fatalf("%q: valid is %v, got %v", body, valid, err)
	}
	if err != nil {
		return
	}
	want := decodeStandard(body)
	fields, _ := want.(map[string]any)
	for name, field := range fields {
		if got := standard(v.Field(name)); !reflect.DeepEqual(got, field) {
			t.Fatalf("%q: field %q is %v", body, name, got)
		}
	}
	if _, has := fields["a"]; has != (v.Field("a") != nil) {
		t.Fatalf("%q: wrong presence of a", body)
	}
	if got := standard(v); !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: got %v", body, got)
	}
	for _, v := range []*Value{v, a.Clone(v)} {
		out, err := v.AppendJSON(nil)
		if err != nil || bytes.ContainsAny(out, "\r\n") || !reflect.DeepEqual(decodeStandard(out), want) {
			t.Fatalf("%q: encoded as %q, %v", body, out, err)
		}
	}
}

func drawJSON(t *rapid.T, depth int) string {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	space := func() string { return pick("", "", "", " ", "\r\n\t") }
	text := func() string {
		s := `"`
		for range rapid.IntRange(0, 3).Draw(t, "") {
			s += pick("a", "a", "b", "eight ch", "é", "😀", `\"`, `\\`, `\/`, `\n`, `\u0061`, `\u0000`, `\ud83d\uDE00`, `\ud83d`, "\x7f")
		}
		return s + `"`
	}
	kind := rapid.IntRange(0, min(5, 2+3*depth)).Draw(t, "")
	switch kind {
	case 0:
		return pick("true", "false", "null")
	case 1:
		return pick("", "-") + pick("0", "7", "9223372036854775808") + pick("", ".0", ".250") + pick("", "", "e5", "E-07", "e+999")
	case 2:
		return text()
	}
	parts := make([]string, rapid.IntRange(0, 5).Draw(t, ""))
	for i := range parts {
		if parts[i] = space() + drawJSON(t, depth-1) + space(); kind > 3 {
			parts[i] = space() + text() + space() + ":" + parts[i]
		}
	}
	if kind == 3 {
		return "[" + strings.Join(parts, ",") + space() + "]"
	}
	return "{" + strings.Join(parts, ",") + space() + "}"
}

func TestJSONAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		body := []byte(drawJSON(t, 3))
		checkAgainstStandard(t, body)
		i := rapid.IntRange(0, len(body)-1).Draw(t, "place")
		checkAgainstStandard(t, body[:i])
		body[i] = rapid.SampledFrom([]byte("\x00\x1f\xff\xc3 \"\\,:[]{}0-.eE+u")).Draw(t, "damage")
		checkAgainstStandard(t, body)
	})
}

func FuzzJSON(f *testing.F) {
	for _, seed := range []string{string(order), "", "\x00", "1\x00", "[1,]", `{"a":1,"\u0061":2}`, "\ufeff{}", "-", "01", "1.", "1e", "[tru]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) { checkAgainstStandard(t, body) })
}

func TestWideObject(t *testing.T) {
	fields := map[string]int{}
	for i := range 2000 {
		fields[string(rune('a'+i))] = i
	}
	body, _ := json.Marshal(fields)
	checkAgainstStandard(t, body)
}

func TestDecodeErrors(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":1 "b"}`: "invalid JSON at byte 8: expected a comma or }",
		`{"a":`:       "invalid JSON: it ends after 5 bytes, where a value should follow",
		"\"\xff\"":    "invalid JSON at byte 2: expected UTF-8 text",
		`{} {}`:       "invalid JSON at byte 4: expected nothing after the value",
		strings.Repeat("[", 501) + strings.Repeat("]", 501): "the value is nested more than 500 levels deep",
		strings.Repeat(" ", MaxBytes+1):                     ErrTooLarge.Error(),
	} {
		if _, err := new(Arena).DecodeJSON([]byte(body)); err == nil || err.Error() != want {
			t.Errorf("%.20q: got %v, want %s", body, err, want)
		}
	}
}

func TestEncoding(t *testing.T) {
	var a Arena
	for want, v := range map[string]*Value{
		"-9223372036854775808": a.Int(math.MinInt64), "-0.005": a.Decimal(-5, 3), "12.50": a.Decimal(1250, 2),
		"3.0": a.Double(3), "1e+21": a.Double(1e21), "0.1": a.Float(0.1),
		"7": a.Number([]byte("+007")), "-0.50": a.Number([]byte("-.50")), "null": a.Number([]byte("1,5")),
		`"\u0001\n\"<é"`: a.String([]byte("\x01\n\"<é")), errNotUTF8.Error(): a.String([]byte("\xff")), errNotFinite.Error(): a.Double(math.NaN()),
	} {
		got, err := v.AppendJSON(nil)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPicker(t *testing.T) {
	p := NewPicker([]string{"price", "name", "user", "price"})
	fields, err := p.Pick(order)
	if err != nil {
		t.Fatal(err)
	}
	var got []byte
	for _, field := range fields {
		got, _ = field.AppendJSON(append(got, ' '))
	}
	if want := ` 19.99 null {"id":48213,"name":"Ada Lovelace","country":"GB"} 19.99`; string(got) != want {
		t.Errorf("got %s", got)
	}
	if _, err := p.Pick([]byte("[]")); err == nil || err.Error() != "the JSON is an array, not an object" {
		t.Errorf("got %v", err)
	}
}

// The model of a store is its last snapshot.
func TestStoreUndoesAndRestores(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := NewStore()
		for i := range rapid.SampledFrom([]int{0, indexFrom - 1, indexFrom + 5}).Draw(t, "fields") {
			s.Root().Set([]byte{byte(i)}, True)
		}
		s.Commit()
		for range 4 {
			before := s.Snapshot()
			for range rapid.IntRange(0, 6).Draw(t, "edits") {
				name := []byte{byte(rapid.IntRange(indexFrom-4, indexFrom+8).Draw(t, "name"))}
				v := rapid.SampledFrom([]*Value{nil, nil, Nil, s.arena.Float(0.1), s.arena.Decimal(10, 2), s.arena.String([]byte("\xff")), s.arena.Array()}).Draw(t, "value")
				if s.Root().Set(name, v); s.Root().Get(name) != v {
					t.Fatal("a field is not what was set")
				}
			}
			if rapid.Bool().Draw(t, "fails") {
				if s.Rollback(); !bytes.Equal(s.Snapshot(), before) {
					t.Fatal("the rollback has left changes")
				}
			}
			s.Commit()
			saved, restored := s.Snapshot(), NewStore()
			if err := restored.Restore(saved); err != nil || !bytes.Equal(restored.Snapshot(), saved) {
				t.Fatalf("not restored: %v", err)
			}
			for i := range indexFrom + 9 {
				if name := []byte{byte(i)}; s.Root().Get(name).Kind() != restored.Root().Get(name).Kind() {
					t.Fatalf("field %d differs", i)
				}
			}
			if restored.Size() != s.Size() {
				t.Fatalf("the size %d became %d", s.Size(), restored.Size())
			}
			if NewStore().Restore(saved[:len(saved)-1]) == nil {
				t.Fatal("a cut snapshot was accepted")
			}
		}
	})
}
