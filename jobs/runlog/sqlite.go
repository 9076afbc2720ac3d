package runlog

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	mysqldriver "github.com/go-sql-driver/mysql"
	"github.com/gofrs/flock"
	"github.com/jmoiron/sqlx"
	"github.com/mattn/go-sqlite3"
	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"

	"github.com/etl-run/etl/internal/digest"
)

const (
	fileName   = "runlog.db"
	lockFolder = "locks"
)

// fileStore is a log in SQLite, with a file for each lock.
type fileStore struct {
	db  *sqlx.DB
	dir string
}

func openFile(dir string, create bool) (*Log, error) {
	l := &Log{name: filepath.Join(dir, fileName)}
	path, err := filepath.Abs(l.name)
	if err == nil && create {
		err = createFile(path)
	}
	if err != nil {
		return nil, l.wrap(err)
	}
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "mode=rw&_busy_timeout=30000&_synchronous=normal&_txlock=immediate&_stmt_cache_size=32"}
	switch {
	case create:
	case isMissing(path):
		address.RawQuery = "mode=memory"
	case isMissing(path+"-wal") && (unix.Access(dir, unix.W_OK) != nil || unix.Access(path, unix.W_OK) != nil):
		// SQLite would need to create files beside it, even to read.
		address.RawQuery = "immutable=1"
	}
	return l, l.wrap(l.useSQLite(address.String(), filepath.Dir(path)))
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (l *Log) useSQLite(address, dir string) (err error) {
	if l.db, err = sqlx.Open("sqlite3", address); err != nil {
		return err
	}
	l.db.SetMaxOpenConns(1)
	l.dialect, l.store = goose.DialectSQLite3, fileStore{l.db, dir}
	return nil
}

// becomeEmpty swaps the log for one that has no runs and takes none.
func (l *Log) becomeEmpty(ctx context.Context) error {
	if err := errors.Join(l.db.Close(), l.useSQLite(":memory:", os.DevNull)); err != nil {
		return err
	}
	if err := l.applyMigrations(ctx); err != nil {
		return err
	}
	_, err := l.db.ExecContext(ctx, "pragma query_only = on")
	return err
}

// createFile makes a database that only its owner can read. SQLite gives the
// files beside it the same mode.
func createFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Never a file that exists: closing it would drop this process's locks on it.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// setUp sets a mode that the file keeps. Two processes that set it at once would not wait for each other.
func (s fileStore) setUp(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, "pragma journal_mode = wal")
	return err
}

// durably syncs the write-ahead log, which also secures every earlier record.
// Other commits survive a crash of the process only.
func (s fileStore) durably(ctx context.Context, work func(*sqlx.Tx) error) (err error) {
	conn, err := s.db.Connx(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "pragma synchronous = full"); err != nil {
		return err
	}
	defer func() {
		_, resetErr := conn.ExecContext(context.WithoutCancel(ctx), "pragma synchronous = normal")
		err = errors.Join(err, resetErr)
	}()
	tx, err := conn.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	return inTransaction(tx, work)
}

func (s fileStore) lockPath(job string) string {
	return filepath.Join(s.dir, lockFolder, digest.Of(job))
}

func (s fileStore) latch(_ context.Context, job string) (latch, error) {
	path := s.lockPath(job)
	return fileLatch{flock.New(path)}, os.MkdirAll(filepath.Dir(path), 0o700)
}

func (s fileStore) abandoned(_ context.Context, job string) (bool, error) {
	file := flock.New(s.lockPath(job), flock.SetFlag(os.O_RDONLY))
	defer file.Close()
	free, err := file.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return free, err
}

// fileLatch is never removed, since another process may have opened it already.
type fileLatch struct{ file *flock.Flock }

func (f fileLatch) try(context.Context) (bool, error) { return f.file.TryLock() }
func (f fileLatch) close()                            { _ = f.file.Close() }

func (f fileLatch) check(context.Context) error {
	locked, lockedErr := f.file.Stat()
	named, namedErr := os.Stat(f.file.Path())
	if lockedErr != nil || namedErr != nil || !os.SameFile(locked, named) {
		return errors.New("its file was removed")
	}
	return nil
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
	case errors.Is(err, mysqldriver.ErrInvalidConn):
		return "; the server has closed it, or stopped answering"
	}
	return ""
}
