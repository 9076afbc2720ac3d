package runlog

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/etl-run/etl/internal/lazy"
)

// Each file is one migration for every system. MySQL commits each statement by
// itself, so a migration must bear being run again after a crash.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

const (
	versionTable      = "etl_schema_version"
	migrationPatience = 2 * time.Minute
)

// migrations returns the files in order; the first leads to version 1.
func migrations() []string {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // The pattern is valid.
	return names
}

// version returns 0 for a log that does not exist. Asking goose would create its table.
func (l *Log) version(ctx context.Context) (found int, err error) {
	err = l.db.GetContext(ctx, &found, "select coalesce(max(version_id), 0) from "+versionTable)
	if isMissingTable(err) {
		return 0, nil
	}
	if known := len(migrations()); found > known {
		err = fmt.Errorf("a newer etl has moved it to schema version %d, and this one knows version %d; upgrade etl, or use another run log", found, known)
	}
	return found, err
}

// migrate brings the schema up to date, while no other process does.
func (l *Log) migrate(ctx context.Context) error {
	latch, err := l.acquire(ctx, "", migrationPatience)
	if errors.Is(err, ErrLocked) {
		return fmt.Errorf("another process has been migrating it for %v; try again when that has ended", migrationPatience)
	} else if err != nil {
		return err
	}
	defer latch.close()
	version, err := l.version(ctx)
	if err != nil || version == len(migrations()) {
		return err
	}
	if version == 0 {
		if err := l.refuseForeignTables(ctx); err != nil {
			return err
		}
		if err := l.store.setUp(ctx); err != nil {
			return err
		}
		// After a crash the table may lack the first row, without which goose does not start.
		if _, err := l.db.ExecContext(ctx, "drop table if exists "+versionTable); err != nil {
			return err
		}
	}
	return l.applyMigrations(ctx)
}

func (l *Log) applyMigrations(ctx context.Context) error {
	var steps []*goose.Migration
	for i, name := range migrations() {
		apply := func(ctx context.Context, tx *sql.Tx) error { return l.applyFile(ctx, tx, name) }
		steps = append(steps, goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: apply}, nil))
	}
	provider, err := goose.NewProvider(l.dialect, l.db.DB, nil,
		goose.WithGoMigrations(steps...), goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

var textType = lazy.Regexp(`\btext\b`)

// exactTable makes keys differ by letter case and by trailing spaces. MySQL runs
// the first of the comments, and MariaDB the second.
const exactTable = " engine InnoDB row_format dynamic character set utf8mb4 /*!50700 collate utf8mb4_0900_bin */ /*M! collate utf8mb4_nopad_bin */"

func (l *Log) applyFile(ctx context.Context, tx *sql.Tx, name string) error {
	script, err := migrationFiles.ReadFile(name)
	if err != nil {
		return err
	}
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(script), ";\n"), ";\n") {
		if l.dialect == goose.DialectMySQL {
			if statement = textType().ReplaceAllString(statement, "longtext"); strings.Contains(statement, "create table") {
				statement += exactTable
			}
		}
		if _, err := tx.ExecContext(ctx, l.quoted(statement)); err != nil && !isMySQLError(err, indexExists) && !isMySQLError(err, columnExists) {
			return err
		}
	}
	return nil
}

// refuseForeignTables fails if a table has one of our names and is not ours.
func (l *Log) refuseForeignTables(ctx context.Context) error {
	for _, own := range []struct{ table, column string }{{"job_log", "series"}, {"step_log", "step_position"}, {"window_ledger", "series"}, {"quality_check_log", "on_fail"}} {
		columns, err := l.columns(ctx, own.table)
		if err != nil && !isMissingTable(err) {
			return err
		}
		if err == nil && !slices.Contains(columns, own.column) {
			return fmt.Errorf("its table %s belongs to SharpETL or another program, and is left as it is; give etl.runlog.url a database or schema of its own", own.table)
		}
	}
	return nil
}

func (l *Log) columns(ctx context.Context, table string) ([]string, error) {
	rows, err := l.db.QueryContext(ctx, "select * from "+table+" where 1 = 0")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	return columns, errors.Join(err, rows.Err())
}
