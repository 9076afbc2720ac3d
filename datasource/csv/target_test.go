package csv

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
)

func TestWrite(t *testing.T) {
	const null = conformance.Null
	for _, test := range []struct {
		name, old, columns string
		data               []conformance.Row
		keys               []string
		want, wantErr      string
	}{
		{name: "quotes only where needed", columns: `n int, "a,b" text`, data: []conformance.Row{{"1", ""}, {"2", null}, {null, "x\"y"}, {"3", "=1+1; ok"}, {"4", "a\nb"}},
			want: "n,\"a,b\"\n1,\"\"\n2,\n,\"x\"\"y\"\n3,=1+1; ok\n4,\"a\nb\"\n"},
		{name: "one column", columns: "a text", data: []conformance.Row{{null}, {""}, {"x;y"}, {`\.`}, {null}}, want: "a\n\n\"\"\n\"x;y\"\n\"\\.\"\n\n"},
		{name: "row of NULLs", columns: "a text, n int", data: []conformance.Row{{null, null}}, want: "a,n\n,\n"},
		{name: "keys", columns: "a text, n int", data: []conformance.Row{{"NA", null}, {"é\t", "1"}}, keys: []string{"header=false", `sep=\t`, "quote='", "nullValue=NA", "encoding=latin1"},
			want: "'NA'\tNA\n'\xe9\t'\t1\n"},
		{name: "separator in a date", columns: "d date, n int", data: []conformance.Row{{"2025-01-02", "1"}}, keys: []string{"sep=-"}, want: "d-n\n\"2025-01-02\"-1\n"},
		{name: "no quotes", columns: "n int, a text", data: []conformance.Row{{"1", "\"x"}, {"2", "x,y"}}, keys: []string{"quote=none"}, wantErr: `row 2, column "a"`},
		{name: "append by name", old: "b,a\r\nx,1", columns: "a int, b text", data: []conformance.Row{{"2", "y"}}, want: "b,a\r\nx,1\ny,2\n"},
		{name: "append inside a quote", old: "a,b\n1,\"x\n", columns: "a int, b text", data: []conformance.Row{{"2", "y"}}, wantErr: "never closed"},
		{name: "append to padded fields", old: "a, b\n1, x\n", columns: "a int, b text", data: []conformance.Row{{"2", " y"}}, want: "a, b\n1, x\n2,\" y\"\n"},
		{name: "append to another dialect", old: "a;b\n", columns: "a int, b text", data: []conformance.Row{{"2", "y"}}, wantErr: "set sep=;"},
		{name: "append without a header", old: "1,2,3\n", columns: "a int, b text", data: []conformance.Row{{"2", "y"}}, keys: []string{"header=false"}, wantErr: "3 fields"},
	} {
		t.Run(test.name, func(t *testing.T) {
			f, mode := newFolder(t), datasource.Overwrite
			if test.old != "" {
				f.put("a.csv", test.old)
				mode = datasource.Append
			}
			in := conformance.Stream(t, conformance.Schema(t, test.columns), f.Env.Zone, test.data...)
			_, err := f.Write(t.Context(), mode, in, append(test.keys, "filePath=a.csv")...)
			if (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Fatalf("got error %v, want %q", err, test.wantErr)
			}
			if got, _ := os.ReadFile(filepath.Join(f.Env.Dir, "a.csv")); err == nil && string(got) != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
