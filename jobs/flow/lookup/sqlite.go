package lookup

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"path/filepath"
	"strconv"

	"github.com/mattn/go-sqlite3"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/sql"
)

func sqliteSystem(env *datasource.Env, connection config.Connection) (system, error) {
	named := &datasource.Env{Dir: env.Dir, Connection: func(_, _ string) (config.Connection, error) { return connection, nil }}
	path, err := relational.FileKeys{ConnectionName: "database"}.Path(named, "sqlite")
	// The wait for a lock is short, as it cannot be cancelled.
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "mode=ro&_busy_timeout=100"}
	return system{
		dialect:   sql.SQLite,
		transient: func(err error) bool { return sqliteCode(err) == sqlite3.ErrBusy },
		connect: func(context.Context) (conn, error) {
			opened, err := new(sqlite3.SQLiteDriver).Open(address.String())
			if err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			return newDriverConn(opened, sqliteFlavour{}), nil
		},
	}, err
}

func sqliteCode(err error) sqlite3.ErrNo {
	failure, _ := errors.AsType[sqlite3.Error](err)
	return failure.Code
}

type sqliteFlavour struct{}

// exact binds as text what neither an integer nor a double can stand for.
func (sqliteFlavour) exact(number *value.Value) (string, driver.Value, error) {
	if n, whole := number.Int64(); whole {
		return "?", n, nil
	}
	r, scale, err := number.Rat()
	if err != nil {
		return "", nil, err
	}
	f, _ := r.Float64()
	if back, ok := new(big.Rat).SetString(strconv.FormatFloat(f, 'g', -1, 64)); ok && back.Cmp(r) == 0 {
		return "?", f, nil
	}
	return "?", r.FloatString(scale), nil
}

// columnTypes clears the slice by which the driver would convert dates and booleans, so that we get what is stored.
func (sqliteFlavour) columnTypes(rows driver.Rows) []string {
	declared := rows.(*sqlite3.SQLiteRows).DeclTypes()
	clear(declared)
	return declared
}

func (sqliteFlavour) bytes(arena *value.Arena, _ string, b []byte) (*value.Value, error) {
	return hexString(arena, b), nil
}

func (sqliteFlavour) aboutValues(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.ErrError || code == sqlite3.ErrMismatch || code == sqlite3.ErrTooBig
}
