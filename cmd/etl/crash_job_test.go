package main

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	crashWindows = 4
	rowsPerDay   = 200
)

// crashJob is a project whose job writes each day's rows in every mode. A row is an id and n, the number of its day.
type crashJob struct {
	dir string
	// db is nil where the targets are files.
	db    *proxy
	steps []crashStep
}

type crashStep struct {
	target, keys, mode, sql string
	// want is what the target holds in the end, or nil if a later step tells that.
	want []string
}

func newCrashJob(t *testing.T, target string) *crashJob {
	const (
		last = crashWindows - 1
		all  = "select id, n from today"
		// Each day shares half of its keys with the next.
		overlapping = "select id - n * 100 as id, n from today"
	)
	var everything, lastDay, upserted []string
	for id := range crashWindows * rowsPerDay {
		everything = append(everything, fmt.Sprintf("%d|%d", id, id/rowsPerDay))
	}
	lastDay = everything[last*rowsPerDay:]
	for id := range last*100 + rowsPerDay {
		upserted = append(upserted, fmt.Sprintf("%d|%d", id, min(id/100, last)))
	}

	job := &crashJob{dir: t.TempDir(), steps: []crashStep{
		{}, // fills the temp table
		{"appended.csv", "", "append", all, everything},
		{"appended", "partitionBy=part", "append", "select id, n, id % 3 as part from today", everything},
		{"shared.csv", "", "overwrite", all + " where id % 2 = 0", nil},
		{"shared.csv", "", "append", all + " where id % 2 = 1", lastDay},
		{"overwritten", "partitionBy=day,part", "overwrite", "select id, n, n as day, id % 2 as part from today", everything},
		{"latest.csv", "", "overwrite", all, lastDay},
	}}
	if target != "files" {
		// Writes before an append have a receipt, and those after the last have none.
		job.db, job.steps = newProxy(t, target), []crashStep{
			{},
			{"appended", "", "append", all, everything},
			{"upserted", "primaryKeys=id", "upsert", overlapping, upserted},
			{"shared", "", "overwrite", all + " where id % 2 = 0", nil},
			{"shared", "", "append", all + " where id % 2 = 1", lastDay},
			{"replaced", "windowColumn=stamp", "replace", "select * from today", everything},
			{"upserted_last", "primaryKeys=id", "upsert", overlapping, upserted},
		}
	}
	must(t, os.WriteFile(filepath.Join(job.dir, "job.sql"), []byte(job.text()), 0o666))
	return job
}

func (j *crashJob) text() string {
	text := fmt.Sprintf(`-- job=crash
--  period=1d
--  defaultStart=2024-03-01

-- step=1
-- target=temp
--  tableName=today
select * from (select id, id // %[1]d as n, timestamp '2024-03-01' + to_seconds(id * 86400 // %[1]d) as stamp from range(%[2]d) ids(id))
where stamp >= '${DATA_RANGE_START}' and stamp < '${DATA_RANGE_END}';
`, rowsPerDay, (crashWindows+1)*rowsPerDay)
	for i, step := range j.steps[1:] {
		target := "csv\n--  filePath=out/"
		if j.db != nil {
			target = j.db.system + "\n--  connectionName=db\n--  tableName="
		}
		text += fmt.Sprintf("\n-- step=%d\n-- target=%s%s\n--  %s\n-- writeMode=%s\n%s;\n", i+2, target, step.target, step.keys, step.mode, step.sql)
	}
	return text
}

// publishedBytes changes when a write to one of the single files, or the receipt of one to partitions, is committed.
func (j *crashJob) publishedBytes() (total int64) {
	for _, name := range []string{"appended.csv", "shared.csv", "appended/.etl-partitions.receipts"} {
		if info, err := os.Stat(filepath.Join(j.dir, "out", name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// check compares each target's rows, and looks for what a killed process has left behind.
func (j *crashJob) check(t *testing.T) {
	for _, step := range j.steps {
		if step.want == nil {
			continue
		}
		got, want := slices.Sorted(slices.Values(j.read(t, step.target))), slices.Sorted(slices.Values(step.want))
		if !slices.Equal(got, want) {
			t.Errorf("%s has %d rows, want %d:\n%.500s", step.target, len(got), len(want), strings.Join(got, " "))
		}
	}
	if j.db == nil {
		return
	}
	schema := map[string]string{"postgres": "current_schema()", "mysql": "database()"}[j.db.system]
	if left := queryLines(t, j.db.direct, "select table_name from information_schema.tables where left(table_name, 4) = '_etl' and table_schema = "+schema); len(left) > 0 {
		t.Errorf("staging tables are left: %v", left)
	}
}

func (j *crashJob) read(t *testing.T, target string) (rows []string) {
	if j.db != nil {
		return queryLines(t, j.db.direct, "select id, n from "+target)
	}
	must(t, filepath.WalkDir(filepath.Join(j.dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, filepath.Join(j.dir, "out")+"/")
		switch {
		case err != nil:
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fmt.Errorf("the staging folder %s is left", path)
		case filepath.Ext(name) != ".csv" || name != target && !strings.HasPrefix(name, target+"/"):
			return nil
		}
		text, err := os.ReadFile(path)
		rows = append(rows, strings.Fields(strings.ReplaceAll(strings.TrimPrefix(string(text), "id,n\n"), ",", "|"))...)
		return err
	}))
	return rows
}
