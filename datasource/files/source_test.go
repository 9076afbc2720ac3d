package files_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

func TestChoosingFiles(t *testing.T) {
	content := tree{"in/empty.bar": "", "in/_SUCCESS": "x", "in/.hidden.bar": "x", "in/.etl-staging-1/new/a.bar": "x", "in/~$a.bar": "x", "delta/_delta_log/0": ""}
	for _, name := range []string{"b.bar", "a.bar", "a1.bar", "a[1].bar", "_c.bar", "notes.txt", "old/z.bar", "old/er/y.bar"} {
		content["in/"+name] = "n\n" + name + "\n"
	}
	for settings, want := range map[string]string{
		"filePath=in/a.bar":                            "a.bar",
		"filePath=in/a[1].bar":                         "a[1].bar",
		"filePath=in/a[0-9].bar":                       "a1.bar",
		"filePath=in/{b,a}.bar":                        "a.bar b.bar",
		"filePath=in/*":                                "_c.bar a.bar a1.bar a[1].bar b.bar notes.txt",
		"filePath=in/**/[yz].bar":                      "old/er/y.bar old/z.bar",
		"filePath=in":                                  "_c.bar a.bar a1.bar a[1].bar b.bar old/er/y.bar old/z.bar",
		"filePaths=in/b.bar,in/?.bar":                  "b.bar a.bar",
		"filePaths=in/old,link":                        "old/er/y.bar old/z.bar",
		"fileDir=in fileNamePattern=a.*1":              "a1.bar a[1].bar",
		"filePaths=in/b.bar,in/*.no allowNoFiles=true": "b.bar",
	} {
		t.Run(settings, func(t *testing.T) {
			p := newProject(t, content)
			p.must(os.Symlink("in/old", p.path("link")))
			p.expectRead("n\n"+strings.ReplaceAll(want, " ", "\n")+"\n", strings.Fields(settings)...)
		})
	}
	p := newProject(t, content)
	for settings, want := range map[string]string{
		"":                                   "set filePath",
		"filePath=in/*.csv":                  "no file matches " + p.path("in/*.csv"),
		"filePath=in/x.bar":                  "x.bar does not exist",
		"filePath=in/[a.bar":                 "syntax error in pattern",
		"filePath=in/empty.bar":              "in/empty.bar is empty",
		"filePath=delta":                     "Delta Lake",
		"fileDir=in fileNamePattern=^q":      "fileNamePattern=^q",
		"fileDir=in fileNamePattern=*.bar":   "is a regular expression",
		"filePath=in/a.bar encoding=klingon": "not a known encoding",
		"filePaths=in/a.bar,in/x.bar allowNoFiles=true": "x.bar does not exist",
	} {
		_, err := p.read(strings.Fields(settings)...)
		p.fails(err, want)
	}
	p.expectRead("\n", "filePath=nowhere/*.bar", "allowNoFiles=true")
	p.expectRead("\n", "filePath=in/empty.bar", "allowNoFiles=true")
	p.expectRead("\n", "filePath=nowhere.bar", "allowNoFiles=true")
}

func TestUnionAndColumnsFromPaths(t *testing.T) {
	p := newProject(t, tree{
		"t/zip=007/n=1/day=2024-03-01/a_20240229.bar":                    "x|y\n1|2\n",
		"t/zip=a%2Fb/n=-2/day=__HIVE_DEFAULT_PARTITION__/b_20240301.bar": "z|x\n3|4\n5|6\n",
	})
	var reported []string
	p.Env.FilesRead = func(paths []string) { reported = paths }
	settings := []string{"filePath=t", "includeFileName=true", `parseTimeFromFileNameRegex=_(\d+)`, "parseTimeFormatPattern=yyyyMMdd"}
	p.expectRead("x|y|z|zip|n|day|file_name|parsedTime\n"+
		"1|2|∅|007|1|2024-03-01|a_20240229.bar|2024-02-29 00:00:00\n"+
		"4|∅|3|a/b|-2|∅|b_20240301.bar|2024-03-01 00:00:00\n"+
		"6|∅|5|a/b|-2|∅|b_20240301.bar|2024-03-01 00:00:00\n", settings...)
	if len(reported) != 2 {
		t.Errorf("reported %q", reported)
	}

	in, err := p.Read(t.Context(), datasource.Read{}, settings...)
	p.must(err)
	defer in.Close()
	if got, want := in.Schema()[3:6], conformance.Schema(t, "zip varchar, n bigint, day date"); !got.Equal(want) {
		t.Errorf("the partition columns are %v", rows.StructOf(got))
	}
	again, err := in.(rows.Rescanner).Rescan([]int{4, 1})
	p.must(err)
	table, err := conformance.Collect(again, time.UTC)
	if p.must(err); bars(table) != "1|2\n-2|∅\n-2|∅\n" {
		t.Errorf("rescanned %q", table)
	}
	p.expectRead("x|y|n|day\n1|2|1|2024-03-01\n", "filePath=t/zip=007/*")
}

func TestEncodings(t *testing.T) {
	for _, c := range []struct{ encoding, bytes, want, problem string }{
		{encoding: "utf8", bytes: "\xef\xbb\xbfé\n", want: "é\n"},
		{encoding: "UTF-8", bytes: "\xff\xfe\xe9\x00\n\x00", want: "é\n"},
		{encoding: "UTF-16", bytes: "\xfe\xff\xff\xfd\x00\n", want: "\ufffd\n"},
		{encoding: "cp1252", bytes: "\x80\n", want: "€\n"},
		{encoding: "GBK", bytes: "\xd6\xd0\n", want: "中\n"},
		{encoding: "windows-1252", bytes: "a\x81\n", problem: "not valid windows-1252"},
		{encoding: "Shift_JIS", bytes: "a\x82", problem: "not valid Shift_JIS"},
		{encoding: "UTF-8", bytes: "\xff\xfe\x00\xd8a\x00", problem: "not valid UTF-16LE"},
	} {
		p := newProject(t, tree{"a.bar": c.bytes})
		if settings := []string{"filePath=a.bar", "encoding=" + c.encoding}; c.problem == "" {
			p.expectRead(c.want, settings...)
		} else {
			_, err := p.read(settings...)
			p.fails(err, c.problem)
		}
	}
}

func TestCompressedFileCutAnywhereIsAnError(t *testing.T) {
	for _, name := range []string{"a.bar.gz", "a.bar.zst"} {
		p := newProject(t, nil)
		p.must(p.write(datasource.Overwrite, "n\n1\n2", "filePath="+name))
		whole := p.content()[name]
		p.must(p.write(datasource.Append, "n\n3", "filePath="+name))
		p.expectRead("n\n1\n2\n3\n", "filePath="+name)
		for size := range len(whole) {
			p.put(name, whole[:size])
			_, err := p.read("filePath=" + name)
			p.fails(err, "cut short")
		}
	}
}
