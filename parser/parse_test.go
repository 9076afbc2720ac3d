package parser

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/sql"
)

type tableKeys struct {
	TableName string `key:"tableName"`
}

type fileKeys struct {
	FilePath keys.Path `key:"filePath" required:"true"`
	Sep      string    `key:"sep"`
	Header   bool      `key:"header"`
}

type serverKeys struct {
	tableKeys
	Connection string       `key:"connectionName" alias:"dbName"`
	Options    keys.Options `key:"options"`
}

type (
	tempSource struct {
		datasource.Source
		tableKeys
	}
	tempTarget struct {
		datasource.Target
		tableKeys
	}
	fileSource struct {
		datasource.Source
		fileKeys
		SkipRows     int  `key:"skipRows"`
		AllowNoFiles bool `key:"allowNoFiles"`
	}
	fileTarget struct {
		datasource.Target
		fileKeys
	}
	serverSource struct {
		datasource.Source
		serverKeys
	}
	serverTarget struct {
		datasource.Target
		serverKeys
		PrimaryKeys []string `key:"primaryKeys"`
		OnNewColumn string   `key:"onNewColumn" oneof:"add,ignore,fail"`
	}
)

func (s *serverTarget) Validate(mode datasource.WriteMode) error {
	if mode != datasource.Execute && s.TableName == "" {
		return errors.New("tableName is missing")
	}
	return nil
}

var connectors = []*datasource.Connector{
	{Name: "temp", NewSource: func() datasource.Source { return &tempSource{} }, NewTarget: func() datasource.Target { return &tempTarget{} }},
	{Name: "console", NewTarget: func() datasource.Target { return &struct{ datasource.Target }{} }},
	{
		Name: "csv", Modes: []datasource.WriteMode{datasource.Overwrite, datasource.Append}, DefaultMode: datasource.Overwrite,
		NewSource: func() datasource.Source { return &fileSource{} }, NewTarget: func() datasource.Target { return &fileTarget{} },
	},
	{
		Name: "mysql", Dialect: sql.MySQL, Modes: []datasource.WriteMode{datasource.Append, datasource.Execute},
		NewSource: func() datasource.Source { return &serverSource{} }, NewTarget: func() datasource.Target { return &serverTarget{} },
	},
}

// describe parses text and writes its steps, one a line, and then its warnings.
func describe(text string) (string, error) {
	job, warnings, err := Parse("dir/j.sql", []byte(text), connectors)
	if err != nil {
		return "", err
	}
	endpoint := func(e Endpoint) string {
		var settings []string
		for _, s := range e.Settings {
			settings = append(settings, s.Key.Name+"="+s.Value)
		}
		return e.Connector.Name + "(" + strings.Join(settings, " ") + ")"
	}
	var lines []string
	for _, s := range job.Steps {
		line := fmt.Sprintf("%s: %s > %s %s", s.ID, endpoint(s.Source), endpoint(s.Target), s.Mode)
		for _, setting := range append(s.Conf, s.DerivedColumns...) {
			line += " " + setting.Name + ":" + setting.Value
		}
		lines = append(lines, strings.TrimSpace(line)+" ["+s.SQL+"]")
	}
	for _, warning := range warnings {
		lines = append(lines, warning.String())
	}
	return strings.Join(lines, "\n"), nil
}

const sample = `-- job=daily
--  period=1d

-- step=load
-- source=csv
--  filePath=in.csv
--  derivedColumns=a:x;b:12:30
-- target=temp
--  tableName=t

-- step=2
-- source=mysql
--  connectionName=shop
--  options
--   tls=true
-- target=csv
--  filePath=${out}
-- writeMode=append
-- conf
--  threads=2
select 'a' from t;

-- step=3
-- target=console
select 1
`

func TestWaysOfTypingAJob(t *testing.T) {
	const want = `load: csv(filePath=in.csv) > temp(tableName=t)  a:x b:12:30 []
2: mysql(connectionName=shop options=tls=true) > csv(filePath=${out}) append threads:2 [select 'a' from t;]
3: temp() > console() [select 1]`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	for name, text := range map[string]string{
		"plain":           sample,
		"BOM and CRLF":    "\ufeff" + replace("\n", "\r\n"),
		"UTF-16":          utf16,
		"no indent":       replace("--   ", "--", "--  ", "--", "-- ", "--"),
		"tabs":            replace("--   ", "--\t\t\t", "--  ", "--\t\t", "-- ", "--\t"),
		"pasted spaces":   replace("--  ", "\u00a0--\u00a0\u00a0", "-- ", "\u00a0--\u00a0"),
		"spaced":          replace("=", " = ", "\n", " \n  "),
		"capitals":        replace("step", "STEP", "=csv", "=CSV", "filePath", "filepath", "append", "Append"),
		"quoted":          replace("in.csv", `"in.csv"`, "shop", "'shop' -- the live one"),
		"alias":           replace("connectionName", "dbName"),
		"comment lines":   replace("\n", "\n-- it's a note, where x=1\n/* data/*.csv\n-- step=9 */\n", "t;\n", "t;\n--it's done\n", "select 1\n", "select 1 -- TODO: fix"),
		"prose":           replace("-- step=", "-- Step 2: tidy\n-- Source: the ERP\n-- total = price * count\n-- -- sep=;\n-- step="),
		"key before type": replace("-- source=csv\n--  filePath=in.csv", "--  filePath=in.csv\n-- source=csv", "-- writeMode=append\n", "", "step=2\n", "step=2\n--    writeMode=append\n"),
		"inert keys":      replace("-- conf\n", "-- persist=MEMORY_ONLY\n-- comment=x\n-- conf\n"),
	} {
		if got, err := describe(text); err != nil || got != want {
			t.Errorf("%s: got\n%s\n%v", name, got, err)
		}
	}
}

const (
	toConsole = "-- step=1\n-- target=console\n"
	fromCSV   = "-- step=1\n-- target=console\n-- source=csv\n--  filePath=a\n"
	toMySQL   = "-- step=1\n-- target=mysql\n--  tableName=t\n"
)

func TestAccepted(t *testing.T) {
	for text, want := range map[string]string{
		fromCSV + "--  sep= ":                                "sep= )",
		fromCSV + "--  sep=\"\t\"":                           "sep=\t)",
		fromCSV + "--  sep=|\n--  header=true":               "sep=| header=true)",
		fromCSV + "--  sep=\"\n":                             `sep=")`,
		fromCSV + "--  sep=|\n--  |a\n--  | b=1":             "sep=a\n b=1)",
		fromCSV + "--  options\n--   header=no":              "header=no)",
		fromCSV + "-- skipFollowStepWhenEmpty=true":          "allowNoFiles=true)",
		toConsole + `--  tableName="My Table"`:               `temp(tableName="My Table")`,
		toConsole + "select '\n-- step=2\n'":                 "[select '\n-- step=2\n']",
		toConsole + "select 1\n-- source = 'web'\n, 2":       "[select 1\n-- source = 'web'\n, 2]",
		toMySQL + "-- writeMode=execute\ncall p('\\''); # x": `execute [call p('\'');]`,
		"-- step=1\n-- target=csv\n--  filePath=a\n--  skipRows=1\n-- source=csv\n--  filePath=b": "csv(filePath=b skipRows=1) > csv(filePath=a) overwrite",
		"-- step=1\n-- target=temp\n-- writeMode=append\nselect 1":                                "3:4: writeMode has no effect",

		"-- workflow=w\n" + fromCSV + "--  onlyOneName=true":                              "allowNoFiles=true sep=,) > console() []\ndir/j.sql:6:5: source=csv has no key onlyOneName",
		"-- workflow=w\n" + fromCSV + "--  filePath=b":                                    "csv(filePath=b allowNoFiles=true sep=,) > console() []\ndir/j.sql:6:5: filePath is already set on line 5",
		"-- workflow=w\n--  dialect=duckdb\n" + toMySQL + "-- writeMode=append\nselect 1": "mysql(tableName=t onNewColumn=ignore)",
	} {
		if got, err := describe(text); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s\n got %q, %v\nwant %q", text, got, err, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{fromCSV + "--  hedaer=true", `5:5: source=csv has no key hedaer; did you mean "header"?`},
		{fromCSV + "--  header=maybe", `5:12: header: "maybe" is neither true nor false`},
		{fromCSV + "--  filePath=b", "5:5: filePath is already set on line 4"},
		{fromCSV + "--  period=1d", "5:5: period is a key of the header"},
		{fromCSV + "--  derivedColumns=a=1", "is not name:value"},
		{fromCSV + "--  header: true", `write this directive as "-- header=VALUE"`},
		{fromCSV + "— header=true", `write this directive as "-- header=VALUE"`},
		{fromCSV + "-- skipFollowStepWhenEmpty", "write this directive as"},
		{fromCSV + "-- source=csv", "5:4: the step already has a source, on line 3"},
		{fromCSV + fromCSV, `5:9: the step on line 1 has the ID "1" too`},
		{toMySQL + "select 1", "2:4: target=mysql needs a write mode"},
		{toMySQL + "-- writeMode: append\nselect 1", `4:4: write this directive as "-- writeMode=VALUE"`},
		{toMySQL + "-- writeMode=apend\nselect 1", `did you mean "append"?`},
		{toMySQL + "-- writeMode=delete\nselect 1", "target=mysql cannot delete; choose from append, execute"},
		{toMySQL + "-- writeMode=execute\n-- nothing\n;", "execute needs SQL"},
		{toMySQL + "--  primaryKeys=a,\n--    b\n-- writeMode=append\nselect 1", "5:7: this line seems to continue primaryKeys"},
		{"-- step=1\n-- target=mysql\n-- writeMode=append\nselect 1", "2:4: target=mysql: tableName is missing"},
		{"-- step=1\n-- target=csv\nselect 1", "2:4: target=csv needs filePath"},
		{"-- step=1\n-- target=csv\n--  filepth=a\nselect 1", `did you mean "filePath"?`},
		{"-- step=1\n--  sep=;\n-- source=csv\n--  filePath=a\n-- target=csv\n--  filePath=b", "2:5: both the source and the target have the key sep"},
		{"-- step=1\n-- target=cvs\n--  filePath=a\nselect 1", `2:11: "cvs" is not a type of target; did you mean "csv"?`},
		{"-- step=1\nselect 1", "1:4: the step has no target"},
		{"-- target=console\nselect 1", "1:4: a step starts with its ID"},
		{"select 1;\n" + fromCSV, "1:1: this text stands before the first step"},
		{toConsole, "nothing to read"},
		{toConsole + "-- source=console", "console cannot be a source"},
		{toConsole + "-- sourceConfig\nselect 1", "3:4: sourceConfig is an obsolete spelling"},
		{toConsole + "-- write mode=append\nselect 1", `did you mean "writeMode"?`},
		{toConsole + "select 1\n-- writeMode=append", "4:4: writeMode has no effect after the SQL"},
		{toConsole + "select 1\n-- conf\n--  threads=1", "4:4: conf has no effect after the SQL"},
		{toConsole + "select 1;\n-- setp=2\nselect 2", "4:4: to start a step"},
		{toConsole + "select 1; -- step=2\nselect 2", "3:14: to start a step"},
		{toConsole + "select 1;\n-- target=csv\nselect 2", "4:4: target stands after SQL"},
		{toConsole + "select 'é', 'a", "3:13: this string is never closed"},
		{toConsole + "select 'a\n-- step=2\n-- target=console\nselect 'b'", "3:8: this quote is not closed before the next step"},
		{toConsole + "select 'caf\xe9'", "3:12: the file is not UTF-8"},
		{"-- job=a\n-- workflow=b\n" + fromCSV, "2:4: the job is already named"},
		{"--  timezone=Berlin\n" + fromCSV, "1:14: timezone:"},
		{"--  defaultStart=2024-13-01\n" + fromCSV, "1:18: defaultStart:"},
		{"--  perod=1d\n" + fromCSV, `did you mean "period"?`},
		{strings.Repeat(" ", maxFileSize+1), "at most 16 MiB"},

		{toConsole + `select 'it\'s'`, "dialect=spark"},
		{"--  notify\n--   notifyCondition=ALWAYS\n" + fromCSV, "notify needs recipients"},
		{"--  notify\n--   connectionName=chat\n" + fromCSV, "notifyType=webhook"},
		{"--  notify\n--   notifyType=webhook\n" + fromCSV, "either connectionName or url"},
		{"--  notify\n--   notifyType=webhook\n--   recipients=a@example.com\n" + fromCSV, "a webhook has no recipients"},
		{fromCSV + "--  selectExpr=a from b", `5:18: selectExpr: expected nothing more, found "from"`},
		{fromCSV + "--  options\n--   a.qualityCheckRules=null check", "column.NAME.qualityCheckRules"},
		{toConsole + "-- source=csv\n--  filePath=s3://b/${x}", "it takes a local path, and no s3:// URL"},
		{toConsole + "-- source=kafka\n--  url=x\n--  timeout=1", "is not a type of source"},
		{toConsole + "-- source=oracle\nselect 1", "is not supported; export"},
	} {
		_, err := describe(c.text)
		if problems, _ := errors.AsType[Errors](err); len(problems) != 1 || !strings.Contains(problems[0].String(), c.want) {
			t.Errorf("%.200s\n got %v\nwant only %s", c.text, err, c.want)
		}
	}
}

func TestErrorsShowEveryPlaceAndNoSecret(t *testing.T) {
	_, err := describe(fromCSV + "--\theader=2\n--  pasword=CANARY\n--  skipRows=db://me:CANARY@db/x?key=CANARY")
	const want = `dir/j.sql:5:11: header: "2" is neither true nor false
    -- header=2
              ^
dir/j.sql:6:5: source=csv has no key pasword; its keys are filePath, sep, header, skipRows, allowNoFiles
    --  pasword=…
        ^
dir/j.sql:7:14: skipRows: "db://me:…@db/x?…" is not a whole number of 0 or more
    --  skipRows=db://me:…@db/x?…
                 ^`
	if err == nil || err.Error() != want {
		t.Errorf("got\n%v", err)
	}
}

func TestNoSteps(t *testing.T) {
	for _, text := range []string{"", "-- job=a", "-- version=3\ncreate table t (a int) comment 'it\\'s';"} {
		if _, err := describe(text); !errors.Is(err, ErrNoSteps) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestDefaultsOfEachKind(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	for header, want := range map[string]string{
		"--  period=60":                "j 1 UTC 0001-01-01T00:00:00Z true default",
		"--  period=60\n-- workflow=w": "w 2 Asia/Tokyo 2022-01-01T00:00:00+09:00 false default",
		"-- job=a b\n--  dialect=Spark\n--  defaultStart=20240301\n--  timezone=Europe/Paris\n--  options\n--   projectName=p": "a b 2 Europe/Paris 2024-03-01T00:00:00+01:00 true p",
	} {
		job, _, err := Parse("dir/j.sql", []byte(header+"\n"+fromCSV), connectors)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %d %s %s %t %s", job.Name, job.Dialect, job.Zone, job.DefaultStart.Format(time.RFC3339), job.ExplicitOverwrite, job.ProjectName); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSchedulingKeysReachTheModel(t *testing.T) {
	job, _, err := Parse("j.sql", []byte(`--  delay=90s
--  timeout=30
--  dependsOn=a, b
--  notify
--   recipients=x@example.com
--  notify
--   recipients=y@example.com
--   notifyCondition=always
--  retries=2
`+fromCSV), connectors)
	if err != nil {
		t.Fatal(err)
	}
	const want = "1m30s 30m0s [a b] 2 [{email [x@example.com]  [redacted] FAILURE j.sql:4:5} {email [y@example.com]  [redacted] ALWAYS j.sql:6:5}]"
	if got := fmt.Sprint(job.Delay, job.Timeout, job.DependsOn, job.Retries, job.Notify); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAnyTextGivesAJobOrPlacedErrors(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000"} {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	pieces := append(strings.SplitAfter(sample, "\n"), "-- workflow=w\n", "'", "/*", "*/", "--", "=", "|", "\n", "\u00a0", "-- step", "— step=1", ":", "-- notify\n", "--  sep=|\n--  |")
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12).Draw(t, "pieces"), "")
		if _, err := describe(text); err != nil && !strings.HasPrefix(err.Error(), "dir/j.sql:") {
			t.Fatal(err)
		}
	})
}
