package json

import (
	"encoding/json"
	"flag"
	"math/big"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
)

func check(t *testing.T, property func(*rapid.T)) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

func TestStrictScannerAgreesWithTheStandardLibrary(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"{", "}", "[", "]", ",", ":", " ", `"a":`, `{"k":[1,{}]}`, `[]`, `1,`, `"é😀\n\u00e9\ud83d\ude00"`, `"`, `\`, `"\u12"`,
		"0", "-", "12", ".5", "e3", "true", "nul", "null", "'x'", "\"\t\"",
	})
	check(t, func(t *rapid.T) {
		text := "[" + strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "pieces"), "") + "]"
		var s scanner
		var w writer
		s.start([]byte(text))
		w.copyValue(&s)
		var want, got json.RawMessage
		if err := json.NewDecoder(strings.NewReader(text)).Decode(&want); (err != nil) != (s.token == broken) {
			t.Fatalf("%s: broken is %t, and the library says %v", text, s.token == broken, err)
		}
		if got = w.out; s.token == broken {
			return
		}
		var a, b any
		if json.Unmarshal(want, &a) == nil && (json.Unmarshal(got, &b) != nil || !reflect.DeepEqual(a, b)) {
			t.Fatalf("%s is copied as %s", text, got)
		}
	})
}

func TestDecimalsRoundHalfUp(t *testing.T) {
	numbers := rapid.StringMatching(`-?[0-9]{1,7}(\.[059]{1,6})?(e-?[0-9])?`)
	check(t, func(t *rapid.T) {
		text, to := numbers.Draw(t, "number"), expr.DecimalOf(6, 2)
		exact, _ := new(big.Rat).SetString(text)
		want, _ := new(big.Int).SetString(strings.Replace(exact.FloatString(2), ".", "", 1), 10)
		out := rows.NewBuilder(to.Rows())
		if fits := addDecimal(out, to, []byte(text)); fits != (want.CmpAbs(big.NewInt(1e6)) < 0) {
			t.Fatalf("%s: fits is %t", text, fits)
		} else if fits && out.Finish().(*array.Decimal128).Value(0).BigInt().Cmp(want) != 0 {
			t.Fatalf("%s is not read as %s hundredths", text, want)
		}
	})
}

func TestDeepNestingNeedsNoStack(t *testing.T) {
	const depth = 1 << 20
	r := pathReader{}
	r.start([]byte(strings.Repeat("[", depth) + "7" + strings.Repeat("]", depth)))
	if !r.follow(parsePath("$[*][*]"), bare) || string(r.out) != "[7]" {
		t.Errorf("got %.20s", r.out)
	}
}

const event = `{"id":912837,"user":{"name":"Ann Lee","email":"ann@shop.example","tags":["new","mobile"]},` +
	`"items":[{"sku":"A-100","n":2,"price":19.99},{"sku":"B-7","n":1,"price":5.5}],"paid":true,"note":"leave at the door"}`

func BenchmarkPath(b *testing.B) {
	r, path, text := pathReader{}, parsePath("$.user.email"), []byte(event)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.out = r.out[:0]
		r.start(text)
		r.follow(path, bare)
	}
}

func BenchmarkFromJSON(b *testing.B) {
	field := func(name string, t expr.Type) expr.Field { return expr.Field{Name: name, Type: t} }
	item := expr.StructOf(field("sku", stringType), field("n", expr.Int.Type()), field("price", expr.DecimalOf(9, 2)))
	t := expr.StructOf(field("id", expr.Long.Type()), field("items", expr.ArrayOf(item)), field("note", stringType))
	d, out, text := &decoder{options: &options{}}, rows.NewBuilder(t.Rows()), []byte(event)
	read := d.root(t)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		d.start(text)
		if read(out); out.Len() == 2048 {
			out.Finish()
		}
	}
}
