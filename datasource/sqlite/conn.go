package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
)

// begin takes the write lock at once, so that no later statement has to wait for it.
const begin = "begin immediate"

// conn is one session. A target's opens its file on first use.
type conn struct {
	env  *datasource.Env
	path string
	db   *sqlite3.SQLiteConn
	// file is what path named when it was opened.
	file fs.FileInfo
	// made are the file and the folders that this session created, innermost first.
	made []string
	mode datasource.WriteMode
}

// open has SQLite wait only briefly for a lock, since that wait cannot be cancelled.
func (c *conn) open(ctx context.Context, parameters string) error {
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(c.path), RawQuery: parameters + "&_busy_timeout=100&_sync=FULL&_mutex=no&_cache_size=-65536"}
	err := c.patiently(ctx, func() error {
		db, err := new(sqlite3.SQLiteDriver).Open(address.String())
		if err == nil {
			c.db = db.(*sqlite3.SQLiteConn)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	c.file, err = os.Stat(c.path)
	return errors.Join(err, c.addFunctions())
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (c *conn) openToWrite(ctx context.Context) error {
	if c.db != nil {
		return nil
	}
	c.made = nil
	for path := c.path; missing(path); path = filepath.Dir(path) {
		c.made = append(c.made, path)
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o777); err != nil {
		return err
	}
	return c.open(ctx, "mode=rwc&_foreign_keys=1")
}

// start runs a statement as far as its first row.
func (c *conn) start(ctx context.Context, statement string) (result *sqlite3.SQLiteRows, err error) {
	err = c.patiently(ctx, func() error {
		opened, err := c.db.QueryContext(ctx, statement, nil)
		if err == nil {
			result = opened.(*sqlite3.SQLiteRows)
		}
		return err
	})
	return result, err
}

func (c *conn) Lookup(ctx context.Context, query string) (table [][]string, err error) {
	err = c.patiently(ctx, func() (err error) {
		table, err = relational.Lookup(ctx, c.db, query)
		return err
	})
	return table, err
}

func (c *conn) Exec(ctx context.Context, statement string) (int64, error) {
	if err := c.openToWrite(ctx); err != nil {
		return 0, err
	}
	if verb, rest, _ := strings.Cut(statement, " "); c.mode != datasource.Execute && (verb == "insert" || verb == "update") {
		// A table's own ON CONFLICT clause would drop or replace rows in silence.
		statement = verb + " or abort " + rest
	}
	_, before, err := c.changes()
	if err != nil {
		return 0, err
	}
	err = c.drain(ctx, statement)
	c.hold(!c.db.AutoCommit())
	if statement == begin && !c.inPlace() {
		// While we waited, the run that had created the file failed and removed it.
		_ = c.db.Close()
		c.db = nil
		return c.Exec(ctx, statement)
	}
	if err != nil {
		return 0, err
	}
	last, after, err := c.changes()
	if after == before {
		return 0, err // Last is an earlier statement's.
	}
	return last, err
}

func (c *conn) drain(ctx context.Context, statement string) (err error) {
	result, err := c.start(ctx, statement)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, result.Close()) }()
	for values := make([]driver.Value, len(result.Columns())); err == nil; {
		err = result.Next(values)
	}
	if rows.Ended(err) {
		return nil
	}
	return err
}

// changes returns the rows changed by the last statement that can, and by all so far.
func (c *conn) changes() (last, total int64, err error) {
	found, err := relational.Lookup(context.Background(), c.db, "select changes(), total_changes()")
	if err != nil {
		return 0, 0, err
	}
	last, _ = strconv.ParseInt(found[0][0], 10, 64)
	total, _ = strconv.ParseInt(found[0][1], 10, 64)
	return last, total, nil
}

func (c *conn) inPlace() bool {
	now, err := os.Stat(c.path)
	return err == nil && os.SameFile(c.file, now)
}

// Close removes what the session created, unless anyone has written or is writing to it.
func (c *conn) Close() error {
	if c.db == nil {
		return nil
	}
	defer c.hold(false)
	unused := false
	if len(c.made) > 0 {
		_, _ = c.db.Exec("rollback", nil) // There may be no transaction.
		if _, err := c.db.Exec(begin, nil); err == nil {
			file, err := os.Stat(c.path)
			unused = err == nil && file.Size() == 0 && c.inPlace() && os.Remove(c.path) == nil
		}
	}
	err := c.db.Close()
	c.db = nil
	if unused {
		for _, folder := range c.made[1:] {
			_ = os.Remove(folder) // It stays if it holds something else.
		}
	}
	return err
}
