package duckdb

import (
	"errors"
	"time"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

// lingerTime is how long a file stays open for a next step. Closing writes a
// checkpoint, which takes far longer than a small write, but until then other processes are locked out.
const lingerTime = time.Second

// linger keeps the file open without a step. The caller holds the lock of files.
func (f *file) linger() {
	engine, err := embedded.Open(embedded.Config{Path: f.path})
	if err != nil {
		return // The file is closed as usual.
	}
	f.users++
	spare := &handle{Engine: engine, file: f}
	f.spare = spare
	spare.expiry = time.AfterFunc(lingerTime, func() {
		files.Lock()
		defer files.Unlock()
		if f.spare == spare {
			_ = f.dropSpare() // All is committed, and only a scratch folder may be left.
		}
	})
}

// dropSpare ends the lingering. The caller holds the lock of files.
func (f *file) dropSpare() error {
	spare := f.spare
	if spare == nil {
		return nil
	}
	f.spare = nil
	spare.expiry.Stop()
	return spare.depart()
}

// CloseIdle closes the files that are open only because of Env.KeepsFiles, so
// that each is whole without its write-ahead log and others can open it.
func CloseIdle() (err error) {
	files.Lock()
	defer files.Unlock()
	for _, f := range files.byPath {
		err = errors.Join(err, f.dropSpare())
	}
	return err
}

var opensFile = lazy.Regexp(`(?i)\battach\b|read_duckdb|read_blob|\.(duck|d)?db['"]`)

// MayOpenFile reports whether DuckDB's SQL may open a database file by itself.
func MayOpenFile(script string) bool { return opensFile().MatchString(script) }

// leavesNoSetting reports whether script only reads and changes what is stored. Any
// other may attach a database or change a setting, which must not outlast its step.
func leavesNoSetting(script string) bool {
	statements, err := sql.DuckDB.Split(script)
	for _, statement := range statements {
		if !relational.Starts(sql.DuckDB, statement.Text, "select", "from", "with", "insert", "update", "delete", "merge", "truncate",
			"create table", "create or replace table", "drop table", "create view", "create or replace view", "drop view") {
			return false
		}
	}
	return err == nil && !MayOpenFile(script)
}
