package csv

import (
	stdcsv "encoding/csv"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

// textOf draws up to most pieces, joined.
func textOf(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(parts []string) string { return strings.Join(parts, "") })
}

func TestRoundTrip(t *testing.T) {
	f := newFolder(t)
	f.Env.Log = slog.New(slog.DiscardHandler)
	value := rapid.OneOf(rapid.Just(conformance.Null), textOf(4, "a", "é", "1", " ", ",", ";", "|", "\t", "\"", "'", "\n", "\r", "\\", "NA", "\ufeff", "#", "sep=", "Total"))
	rapid.Check(t, func(r *rapid.T) {
		schema := make(rows.Schema, rapid.IntRange(1, 3).Draw(r, "columns"))
		for i := range schema {
			schema[i].Name = fmt.Sprint("c", textOf(2, ",", ";", "\"", "\r", " ").Draw(r, "name"), i)
		}
		want := rapid.SliceOfN(rapid.SliceOfN(value, len(schema), len(schema)), 1, 6).Draw(r, "rows")
		keys := append([]string{"filePath=a.csv"}, rapid.SampledFrom([][]string{
			nil, {"sep=;"}, {`sep=\t`}, {"sep=||"}, {`sep=\u0020`}, {"quote='"}, {"nullValue=NA"}, {"header=false", "sep=,"},
		}).Draw(r, "keys")...)
		if _, err := f.Write(t.Context(), datasource.Overwrite, conformance.Stream(t, schema, f.Env.Zone, want...), keys...); err != nil {
			r.Fatal(err)
		}
		read, got, err := f.ReadAll(t.Context(), datasource.Read{Declared: schema}, append(keys, "totalRow=keep", "emptyRows=keep")...)
		if err != nil || !read.Equal(schema) || !reflect.DeepEqual(got, want) {
			r.Fatalf("got %q %q, %v", read.Names(), got, err)
		}
	})
}

func TestTokenizerAgreesWithStandardLibrary(t *testing.T) {
	field := rapid.OneOf(textOf(3, "a", "é", "-", strings.Repeat("x", 30)),
		rapid.Map(textOf(5, "a", ",", "\n", `""`, strings.Repeat("x", 30)), func(s string) string { return `"` + s + `"` }))
	rapid.Check(t, func(t *rapid.T) {
		var text string
		for _, record := range rapid.SliceOfN(rapid.SliceOfN(field, 2, 12), 1, 5).Draw(t, "records") {
			text += strings.Join(record, ",") + rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		}
		text = text[:len(text)-rapid.IntRange(0, min(len(text)-1, 8)).Draw(t, "cut")]
		reference := stdcsv.NewReader(strings.NewReader(text))
		reference.FieldsPerRecord = -1
		want, wantErr := reference.ReadAll()

		tokens := tokenizer{dialect: dialect{sep: ",", quote: '"', escape: '"', newline: '\n'}}
		tokens.reset([]byte(text), 1, true)
		var got [][]string
		var err error
		for tokens.pos < len(text) && err == nil {
			tokens.starts = nil
			if err = tokens.record(); err == nil {
				got = append(got, tokens.texts(0, len(tokens.starts)-1))
			}
		}
		if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %q, %v; want %q, %v", text, got, err, want, wantErr)
		}
	})
}

func TestChunkSizeChangesNothing(t *testing.T) {
	f := newFolder(t)
	good := rapid.SampledFrom([]string{"1,x\n", "2,5\" disk\n", "3,\"a\n4,b\n\"\n", "\"5\",\"\"\"\n\"\"\"\r\n", ",\n", "\n", "\"6,5\",y\n", " 7 ,\n"})
	line := rapid.OneOf(good, good, good, good, good, good, textOf(6, "1", "x", ",", "\"", "\n", "\r", "\\", "\xff", "1.234"))
	rapid.Check(t, func(t *rapid.T) {
		f.put("a.csv", "a,b\n"+strings.Join(rapid.SliceOfN(line, 0, 20).Draw(t, "lines"), ""))
		declared := rapid.SampledFrom([]string{"", "a double, b text"}).Draw(t, "declared")
		key := rapid.SampledFrom([]string{"sep=,", `escape=\`}).Draw(t, "key")
		want := f.show(declared, key)
		if got := f.withChunks(rapid.IntRange(1, 40).Draw(t, "size")).show(declared, key); got != want || strings.Contains(got, "internal error") {
			t.Fatalf("got  %q\nwant %q", got, want)
		}
	})
}
