package csv

import (
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		Connector:  Connector,
		Keys:       func(name string) []string { return []string{"filePath=" + name + ".csv"} },
		SourceKeys: []string{"emptyRows=keep"},
	})
}

// folder is a project with CSV files in it.
type folder struct {
	*conformance.Harness
	t testing.TB
}

func newFolder(t testing.TB) folder {
	return folder{conformance.Subject{Connector: Connector}.Harness(t), t}
}

func (f folder) withChunks(size int) folder {
	connector := *Connector
	connector.NewSource = func() datasource.Source { return &source{SkipRows: findHeader, chunkBytes: size} }
	return folder{&conformance.Harness{Connector: &connector, Env: f.Env}, f.t}
}

func (f folder) put(name, content string) {
	if err := os.WriteFile(filepath.Join(f.Env.Dir, name), []byte(content), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// show returns "name type, …: value|value / …" for a.csv, or the error.
func (f folder) show(declared string, settings ...string) string {
	var read datasource.Read
	if declared != "" {
		read.Declared = conformance.Schema(f.t, declared)
	}
	schema, all, err := f.ReadAll(f.t.Context(), read, append([]string{"filePath=a.csv"}, settings...)...)
	if err != nil {
		return err.Error()
	}
	var columns, lines []string
	for _, column := range schema {
		columns = append(columns, strings.TrimSuffix(column.Name+" "+column.Type.String(), " varchar"))
	}
	for _, row := range all {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(columns, ", ") + ": " + strings.Join(lines, " / ")
}

type readCase struct{ name, content, keys, declared, want string }

func (c readCase) run(t *testing.T, matches func(got, want string) bool) {
	t.Run(c.name, func(t *testing.T) {
		f := newFolder(t)
		f.put("a.csv", c.content)
		for _, size := range []int{chunkBytes, 1 + len(c.content)/7} {
			if got := f.withChunks(size).show(c.declared, strings.FieldsFunc(c.keys, func(r rune) bool { return r == '&' })...); !matches(got, c.want) {
				t.Fatalf("in chunks of %d:\ngot  %.400s\nwant %.400s", size, got, c.want)
			}
		}
	})
}

func TestRead(t *testing.T) {
	const clean = "id bigint, price decimal(18,2), day date: 1|1234.50|2025-04-03 / 2|0.10|2025-04-13"
	for _, c := range []readCase{
		{name: "postcodes", content: "zip\n04109\n80331\n", want: "zip: 04109 / 80331"},
		{name: "late decimal", content: "n\n" + strings.Repeat("7\n", 30_000) + "2.6\n", want: "n decimal(18,1): " + strings.Repeat("7.0 / ", 30_000) + "2.6"},
		{name: "one column", content: "note\nfine\nred;blue\n", want: "note: fine / red;blue"},
		{name: "one column of lists", content: "tags\nred;blue\nx;y\n", want: "tags: red;blue / x;y"},
		{name: "long decimal", content: "n\n700000000000000123.45\n", want: "n decimal(38,2): 700000000000000123.45"},
		{name: "instant", content: "at\n2025-02-03T09:15Z\n", want: "at timestamptz: 2025-02-03 09:15:00+00"},
		{name: "clean", content: "id,price,day\n1,1234.50,2025-04-03\n2,0.10,2025-04-13", want: clean},
		{name: "from Excel", content: "\ufeffSales, April;;;\r\n;;;\r\nid;price ;day;\r\n1;1.234,50;03.04.2025;\r\n;;;\r\n\r\n2;0,10;13.04.2025;\r\n;;;\r\n", want: clean},
		{name: "from Excel into a table", content: "ID;price;day\r\n1;1.234;3.4.2025\r\n2;0,1;13.4.2025\r\n", declared: "day date, id int, price decimal(9,2)", want: "ID integer, price decimal(9,2), day date: 1|1234.00|2025-04-03 / 2|0.10|2025-04-13"},
		{name: "CR", content: "id\tprice\tday\r1\t1234.50\t2025-04-03\r2\t0.10\t2025-04-13\r", want: clean},
		{name: "CR CR LF", content: "a,b\r\r\nx,\"y\"\r\r\n", want: "a, b: x|y"},
		{name: "sep line", content: "sep=:\r\na:b\r\nx,y:z\r\n", want: "a, b: x,y|z"},
		{name: "typed by hand", content: "a, b\n1, \"x, y\"\n2, z \n", want: "a bigint, b: 1|x, y / 2|z "},
		{name: "text is exact", content: "a,b\n x ,5\" disk\n", want: "a, b:  x |5\" disk"},
		{name: "trimmed", content: "a,b\n x , \" y \" \n", keys: "ignoreLeadingWhiteSpace=true&ignoreTrailingWhiteSpace=true", want: "a, b: x| y "},
		{name: "quotes", content: "a,b\n\"x\r\n\"\"y\"\"\",\"1\"\n\"\",\"\"\n,2\n", keys: "multiLine=false", want: "a, b bigint: x\r\n\"y\"|1 / |∅ / ∅|2"},
		{name: "escape", content: `a,b` + "\n" + `"x\"y\\","c:\d"`, keys: `escape=\`, want: `a, b: x"y\|c:\d`},
		{name: "other quote", content: "a,b\n'x,''y',\"\n", keys: "quote='", want: "a, b: x,'y|\""},
		{name: "no quote", content: "a\tb\n\"x\ty\n", keys: `quote=none&sep=\t`, want: "a, b: \"x|y"},
		{name: "long separator", content: "a||b\nx|y||\"||\"\n", keys: "sep=||", want: "a, b: x|y|||"},
		{name: "null value", content: "a,b\nNA,\"NA\"\n1,\n", keys: "nullValue=NA", want: "a bigint, b: ∅|NA / 1|∅"},
		{name: "NULL rows of one column", content: "a\n\nx\n\"\"\n\n", want: "a: ∅ / x /  / ∅"},
		{name: "a database's NULL rows", content: "a,b\n,\n\n1,2\n,\n", keys: "emptyRows=keep", want: "a bigint, b bigint: ∅|∅ / 1|2 / ∅|∅"},
		{name: "empty rows after a mark", content: "\ufeffa,b\r\n,\r\n1,2\r\n,", want: "a bigint, b bigint: 1|2"},
		{name: "empty rows with semicolons", content: "a;b\r\n1;2\r\n;\r\n", want: "a bigint, b bigint: 1|2"},
		{name: "empty rows below a title", content: "Sales,\r\n,\r\na,b\r\n1,2\r\n,\r\n", want: "a bigint, b bigint: 1|2"},
		{name: "empty rows below a title with LF", content: "Sales,\n,\na,b\n1,2\n,\n", want: "a bigint, b bigint: 1|2"},
		{name: "kept empty rows", content: "a,b\r\n,\r\n1,2\r\n", keys: "emptyRows=keep", want: "a bigint, b bigint: ∅|∅ / 1|2"},
		{name: "skipped empty rows", content: "a,b\n,\n1,2\n", keys: "emptyRows=skip", want: "a bigint, b bigint: 1|2"},
		{name: "rows end in a separator", content: "a|b\nx|y|\nz|w|\n", want: "a, b: x|y / z|w"},
		{name: "header ends in a separator", content: "a,b,\nx,y\n", want: "a, b: x|y"},
		{name: "list in a value", content: "a,b|c\nx,y|z\n", want: "a, b|c: x|y|z"},
		{name: "other separator in quotes", content: "a,\"b;c\"\nx,y;z\n", want: "a, b;c: x|y;z"},
		{name: "names", content: ",a,A\nx,y,z\n", want: "_c0, a, A_2: x|y|z"},
		{name: "skipRows", content: "made by,\"me\nx\na,b\n1,2\n", keys: "skipRows=2", want: "a bigint, b bigint: 1|2"},
		{name: "skipRows 0", content: "a,b\n,kg\nx,1\n", keys: "skipRows=0", want: "a, b: ∅|kg / x|1"},
		{name: "total skipped", content: "a,b\n1,2\nTotal,2\n", keys: "totalRow=skip", want: "a bigint, b bigint: 1|2"},
		{name: "total kept", content: "a,b\n1,2\nTotal,2\n", keys: "totalRow=keep", want: "a, b bigint: 1|2 / Total|2"},
		{name: "no header", content: "1;x;\n", keys: "header=false", want: "_c0 bigint, _c1, _c2: 1|x|∅"},
		{name: "no header, columns", content: "1|007|\n", keys: "header=false&columns=a text, b int", want: "a, b integer: 1|7"},
		{name: "no header, table", content: "1,2\n", keys: "header=false", declared: "a text, b int, c date", want: "a, b integer: 1|2"},
		{name: "columns beat the table", content: "a,b,c\n1,2,3\n", keys: "columns=B text", declared: "a double, b int", want: "a double, b, c bigint: 1|2|3"},
		{name: "no inference", content: "a,b\n03/04/2025,1\n", keys: "inferSchema=false", want: "a, b: 03/04/2025|1"},
		{name: "dateFormat", content: "a\n03/04/2025\n", keys: "dateFormat=dd/MM/yyyy", want: "a date: 2025-04-03"},
		{name: "encoding", content: "n\xe4me\n\x80\n", keys: "encoding=windows-1252", want: "näme: €"},
		{name: "header only", content: "a;b", want: "a, b: "},
		{name: "empty", keys: "allowNoFiles=true", want: ": "},
		{name: "blank", content: "\n\n", keys: "allowNoFiles=true", want: ": "},
		{name: "long rows", content: "a,b\n" + strings.Repeat("x", 3*chunkBytes) + ",\"" + strings.Repeat("y\n", chunkBytes) + "\"\n", want: "a, b: " + strings.Repeat("x", 3*chunkBytes) + "|" + strings.Repeat("y\n", chunkBytes)},
	} {
		c.run(t, func(got, want string) bool { return strings.ReplaceAll(got, "+00:00", "+00") == want })
	}
}

func TestRefuse(t *testing.T) {
	for _, c := range []readCase{
		{name: "wider rows", content: strings.Repeat("a,b\n", 50) + strings.Repeat("1,2,3\n", 500), want: "a.csv, line 51, column 3: the number of fields is 3 in this row, but 2 in the table"},
		{name: "short row", content: "a,b\n\"x\ny\",1\nz\n", want: `a.csv, line 4, column "b": the number of fields is 1`},
		{name: "separator in a value", content: "a,b\nx,y\nSmith, J,\n", want: "line 3, column 3: the number of fields is 3"},
		{name: "decimal commas in one column", content: "price\n12,5\n3,75\n", want: "line 2, column 2"},
		{name: "ambiguous dates", content: "id,day\n1,03/04/2025\n", want: `a.csv, line 2, column "day": "03/04/2025" is ambiguous, and no date in the column shows whether the day or the month comes first: set dateFormat=`},
		{name: "ambiguous dates for a table", content: "day\n2025-01-01\n03/04/2025\n", declared: "day date", want: `a.csv, line 3, column "day": "03/04/2025" is ambiguous`},
		{name: "ambiguous numbers for a table", content: "a;b\nx;1.234\n", declared: "a text, b double", want: `line 2, column "b": "1.234" is ambiguous: set decimalSeparator`},
		{name: "date serial", content: "day\n45352\n", declared: "day date", want: `line 2, column "day": "45352" looks like a spreadsheet's serial number`},
		{name: "first misfit", content: "a,b\n1,2\n3,2.6\nx,4\n5\n", declared: "a int, b int", want: `a.csv, line 3, column "b": "2.6" is not a whole number`},
		{name: "unclosed quote", content: "a,b\n1,2\n3,\"x\n4,5\n", want: `a.csv, line 3, column "b": the quote that opens here is never closed`},
		{name: "unclosed quote in the header", content: "a,\"b\n1,2\n", want: "a.csv, line 1, column 2: the quote that opens here is never closed"},
		{name: "text after a quote", content: "a,b\n1,\"x\n2,\"y\"\n", want: `line 2, column "b": the quote that opens here is closed on line 3, but text follows it`},
		{name: "value without a name", content: "a,b,\n" + strings.Repeat("1,2,\n", 200) + "1,2,3\n", want: `line 202, column 3: "3" stands in a column that has no name`},
		{name: "not UTF-8", content: "a,b\nx,y\nx,\xe4\n", want: `line 3, column "b": "\xe4" is not UTF-8; set encoding`},
		{name: "two separators", content: "1,5;2,5\n", keys: "header=false", want: "set sep=, or sep=;"},
		{name: "title over text", content: "Report\na;b\nc;d\ne;f\n", want: "line 2: every row from here on holds \";\", but the first does not: set skipRows=1"},
		{name: "empty or NULL with CRLF", content: "a,b\r\n1,2\r\n,\r\n", want: "a.csv, line 3: the row has nothing but separators; set emptyRows=skip"},
		{name: "empty or NULL with LF", content: "a,b\n1,2\n,\n3,4\n", want: "a.csv, line 3: the row has nothing but separators; set emptyRows=skip"},
		{name: "NULL row appended to a sheet", content: "a;b\r\n;\r\n1;2\r\n;\n", want: "a.csv, line 4: the row has nothing but separators"},
		{name: "two headers", content: "Who,,Values\nid,name,n\n1,x,2\n", want: "a.csv, line 1: this row leaves columns without a name"},
		{name: "total", content: "a,b\nx,1\ny,2\nTotal,3\n,\n", keys: "emptyRows=keep", want: "a.csv, line 4: the last row looks like a total"},
		{name: "total for a table", content: "a,b\n1,1\nTotal,1\n", declared: "a int, b int", want: "set totalRow=skip"},
		{name: "unknown column", content: "a,b\n", keys: "columns=c int", want: `the key columns names "c", but the header has only a, b`},
		{name: "too few columns", content: "1,2\n", keys: "header=false&columns=c int", want: "line 1: the row has 2 fields, but the key columns names 1"},
		{name: "too many columns", content: strings.Repeat("a,", maxColumns), want: "the limit is 20000"},
		{name: "workbook", content: "PK\x03\x04", want: "source=excel"},
		{name: "bad quote key", keys: "quote=ab", want: "one ASCII character"},
	} {
		c.run(t, strings.Contains)
	}
}

func TestRowLimit(t *testing.T) {
	f := newFolder(t)
	start := "a,b\n" + strings.Repeat("1,2\n", 200)
	for content, want := range map[string]string{
		"3,\"" + strings.Repeat("x,y\n", maxRecordBytes/4+chunkBytes): `line 202, column "b": the quote that opens here is not closed within 32 MiB`,
		strings.Repeat("x", maxRecordBytes+chunkBytes):                `line 202, column "a": the row is longer than the limit of 32 MiB`,
	} {
		f.put("a.csv", start+content)
		if got := f.show(""); !strings.Contains(got, want) {
			t.Errorf("got %.200s, want %s", got, want)
		}
	}
}

func TestSeveralFiles(t *testing.T) {
	f := newFolder(t)
	f.put("1.csv", "n,day,zip\n1.5,03/04/2025,80331\n")
	f.put("2.csv", "ZIP;day;n;note\n04109;13/04/2025;2,25;x\n")
	f.put("3.csv", "")
	const want = "n decimal(18,2), day date, zip, note: 1.50|2025-04-03|80331|∅ / 2.25|2025-04-13|04109|x"
	for _, declared := range []string{"", "n decimal(18,2), day date, zip text, note text"} {
		if got := f.show(declared, "filePath=*.csv"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCutArchive(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	for i := range 50_000 {
		fmt.Fprintf(w, "%d,x\n", i)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	f := newFolder(t)
	f.put("a.csv.gz", packed.String()[:packed.Len()-1000])
	if got := f.show("", "filePath=a.csv.gz"); !strings.HasPrefix(got, "a.csv.gz, line 49") || !strings.Contains(got, "cut short") {
		t.Errorf("got %.200s", got)
	}
}

func TestRescanSkipsOtherColumns(t *testing.T) {
	f := newFolder(t)
	f.put("a.csv", "a,b,c\n1,not a number,x\n")
	in, err := f.Read(t.Context(), datasource.Read{}, "filePath=a.csv", "columns=a int, b int, c text")
	if err != nil {
		t.Fatal(err)
	}
	defer in.Close()
	some, err := in.(rows.Rescanner).Rescan([]int{2, 0})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := conformance.Collect(some, f.Env.Zone); err != nil || fmt.Sprint(got) != "[[x 1]]" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLogsWhatIsSkipped(t *testing.T) {
	f := newFolder(t)
	var log bytes.Buffer
	f.Env.Log = slog.New(slog.NewTextHandler(&log, nil))
	f.put("a.csv", "Sales,\n\na,b,c\n€1,n/a,5 kg\n,,\n€2,3,6 kg\n")
	f.show("")
	for _, want := range []string{"line=1 text=Sales", "rows=1", "line=4 column=b value=n/a", "column=a value=€1", `column=c value="5 kg"`} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("no %q in %s", want, &log)
		}
	}
}
