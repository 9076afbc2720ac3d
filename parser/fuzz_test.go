package parser

import (
	"testing"
	"time"
)

func FuzzParse(f *testing.F) {
	f.Add("-- job=a\n--  period=1d\n--  defaultStart=2024-03-01\n--  schedule=0 3 * * *\n\n-- step=1\n-- source=csv\n--  filePath=${A}.csv\n-- target=temp\n--  tableName=t\n-- checks\n--  notNull=a, b\n--  maxRejects=5%\nselect 'a' from input;\n")
	f.Add("\ufeff-- workflow=a\r\n--  period=1440\r\n--  loadType=incremental\r\n-- step=1\r\n-- source=postgres\r\n--  dbName=x\r\n--  options\r\n--   a=b\r\n-- target=postgres\r\n--  tableName=t\r\n-- writeMode=append\r\n-- loopOver=t\r\n/* x */ select 1")
	f.Fuzz(func(t *testing.T, text string) {
		job, warnings, err := Parse("a.sql", []byte(text), connectors)
		if err == nil && job == nil || err != nil && err.Error() == "" {
			t.Fatalf("got %v, %v", job, err)
		}
		for _, warning := range warnings {
			_ = warning.Error()
		}
	})
}

func FuzzSetting(f *testing.F) {
	for _, seed := range []string{"15m", "1mo", "2024-03-01 10:00:00+01:00", "20240301", "*/5 1-3 * * MON", "@daily", "TZ=UTC 0 0 * * *", "2.5%", `a, "b c"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if period, err := ParsePeriod(text); err == nil && period.Fixed < 0 {
			t.Fatalf("got %+v", period)
		}
		_, _ = ParseSchedule(text)
		_, _ = ParseTime(text, time.UTC)
		_, _ = ParseThreshold(text)
		_, _ = ParseColumns(text)
		_, _ = ParseRowCount(text)
	})
}
