package csv

import (
	"log/slog"
	"reflect"
	"testing"

	"github.com/etl-run/etl/datasource"
)

// However a file is cut into chunks, it has the same rows.
func FuzzRead(f *testing.F) {
	f.Add("id,name,at\r\n007,\"a\"\"\nb\",2024-03-01 10:00:00\r\n2,,2024-03-02T10:00Z\r\n", uint8(0))
	f.Add("\ufeffsep=;\nReport\n\nn;d;p\n1.234,50;13/04/2025;5%\n(2,00);1 Mar 2024;$1\nTotal;;\n", uint8(1))
	f.Add("a||'b\\''\r1e5||true\r", uint8(2))
	keys := [][]string{nil, {"totalRow=skip", "emptyRows=keep"}, {"sep=||", "quote='", `escape=\`, "header=false"}}
	folder := newFolder(f)
	folder.Env.Log = slog.New(slog.DiscardHandler)
	f.Fuzz(func(t *testing.T, text string, which uint8) {
		folder.t = t
		folder.put("a.csv", text)
		settings := append([]string{"filePath=a.csv"}, keys[int(which)%len(keys)]...)
		schema, whole, err := folder.ReadAll(t.Context(), datasource.Read{}, settings...)
		cutSchema, cut, cutErr := folder.withChunks(16).ReadAll(t.Context(), datasource.Read{}, settings...)
		if (err == nil) != (cutErr == nil) || err == nil && (!schema.Equal(cutSchema) || !reflect.DeepEqual(whole, cut)) {
			t.Fatalf("whole: %v %q, %v\nin chunks: %v %q, %v", schema, whole, err, cutSchema, cut, cutErr)
		}
	})
}
