package runlog

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"
)

const (
	fileName = "runlog.db"
	lockName = "runlog.lock"
)

// Open opens the log in dir, and creates or migrates it as needed.
func Open(ctx context.Context, dir string) (*Log, error) {
	l := &Log{name: filepath.Join(dir, fileName)}
	var err error
	if l.db, err = openFile(l.name); err != nil {
		return nil, l.wrap(err)
	}
	err = migrate(ctx, l.db, goose.DialectSQLite3, func(apply func() error) error {
		return whileLocked(ctx, filepath.Join(dir, lockName), func() error {
			// The file keeps this mode. Two processes that set it at once would not wait for each other.
			if _, err := l.db.ExecContext(ctx, "pragma journal_mode = wal"); err != nil {
				return err
			}
			return apply()
		})
	})
	if err != nil {
		return nil, l.wrap(errors.Join(err, l.db.Close()))
	}
	return l, nil
}

// openFile opens a database that only its owner can read. SQLite gives the
// files beside it the same mode.
func openFile(path string) (*sqlx.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// Never a file that exists: closing it would drop this process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "_busy_timeout=30000&_synchronous=normal&_txlock=immediate"}
	db, err := sqlx.Open("sqlite3", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// whileLocked runs work inside a write transaction on the empty database at
// path: a lock that works wherever the log does, and ends with its process.
func whileLocked(ctx context.Context, path string, work func() error) error {
	db, err := openFile(path)
	if err != nil {
		return err
	}
	defer db.Close()
	lock, err := db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return err
	}
	return errors.Join(work(), lock.Rollback())
}

// durably runs work in a transaction and syncs the write-ahead log, which also
// secures every earlier record. Other commits survive a crash of the process only.
func (l *Log) durably(ctx context.Context, work func(*sqlx.Tx) error) (err error) {
	conn, err := l.db.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "pragma synchronous = full"); err != nil {
		return err
	}
	defer func() {
		_, resetErr := conn.ExecContext(ctx, "pragma synchronous = normal")
		err = errors.Join(err, resetErr)
	}()
	tx, err := conn.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// advice ends the message of an error that the user can mend.
func advice(err error) string {
	cause, _ := errors.AsType[sqlite3.Error](err)
	switch {
	case cause.Code == sqlite3.ErrNotADB, cause.Code == sqlite3.ErrCorrupt:
		return "; restore the file, or move it away to start an empty log"
	case cause.Code == sqlite3.ErrReadonly, cause.Code == sqlite3.ErrCantOpen,
		errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return "; make the folder and its files writable, or set ETL_HOME to a folder that is"
	}
	return ""
}
