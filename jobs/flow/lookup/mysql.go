package lookup

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/mysql"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/jobs/flow/value"
	"github.com/etl-run/etl/sql"
)

var mysqlSetUp = []string{
	"set session transaction read only",
	fmt.Sprintf("set autocommit = 1, time_zone = '+00:00', group_concat_max_len = 1073741824, sql_select_limit = %d", maxRows+1),
}

// The most digits that a DECIMAL has in all, and after the point.
const (
	mysqlPrecision = 65
	mysqlScale     = 30
)

func mysqlSystem(env *datasource.Env, connection config.Connection) (system, error) {
	settings, err := mysql.Config(connection, nil, env.Dir)
	if err != nil {
		return system{}, err
	}
	connector, err := mysqldriver.NewConnector(settings)
	return system{
		dialect:   sql.MySQL,
		transient: func(err error) bool { return mysql.Connector.Transient(err) || mysqlLost(err) },
		connect: func(ctx context.Context) (conn, error) {
			if settings.Timeout > 0 { // The driver does not apply it to the handshake.
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, settings.Timeout)
				defer cancel()
			}
			opened, err := connector.Connect(ctx)
			if err != nil {
				return nil, err
			}
			for _, statement := range mysqlSetUp {
				if _, err := opened.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
					return nil, errors.Join(err, opened.Close())
				}
			}
			return newDriverConn(opened, mysqlFlavour{}), nil
		},
	}, err
}

type mysqlFlavour struct{}

// exact casts, because the server compares a string with a number as two doubles.
func (mysqlFlavour) exact(number *value.Value) (string, driver.Value, error) {
	r, scale, err := number.Rat()
	if err != nil {
		return "", nil, err
	}
	text := r.FloatString(scale)
	if scale > mysqlScale || len(strings.TrimPrefix(text, "-"))-min(scale, 1) > mysqlPrecision {
		return "", nil, fmt.Errorf("MySQL takes numbers of %d digits, %d of them after the point; round the value", mysqlPrecision, mysqlScale)
	}
	return fmt.Sprintf("cast(? as decimal(%d,%d))", mysqlPrecision, scale), text, nil
}

func (mysqlFlavour) columnTypes(rows driver.Rows) []string {
	types := make([]string, len(rows.Columns()))
	for i := range types {
		types[i] = rows.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(i)
	}
	return types
}

func (mysqlFlavour) bytes(arena *value.Arena, columnType string, b []byte) (*value.Value, error) {
	switch columnType {
	case "DECIMAL", "UNSIGNED BIGINT":
		return arena.Number(b), nil
	case "BIT":
		return arena.Number(new(big.Int).SetBytes(b).Append(nil, 10)), nil
	case "JSON":
		return arena.DecodeJSON(b)
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return hexString(arena, b), nil
	case "DATETIME":
		b = bytes.Replace(b, []byte(" "), []byte("T"), 1)
	case "TIMESTAMP":
		b = append(bytes.Replace(b, []byte(" "), []byte("T"), 1), "+00:00"...)
	}
	return arena.String(b), nil
}

// mysqlValueCodes are text that a column's character set lacks (four codes), a wrong DATE or DATETIME, and a statement timeout (two).
var mysqlValueCodes = []uint16{1267, 1300, 3854, 3988, 1525, 1969, 3024}

func (mysqlFlavour) aboutValues(err error) bool {
	server, ok := errors.AsType[*mysqldriver.MySQLError](err)
	return ok && (slices.Contains([]string{"21", "22", "45"}, string(server.SQLState[:2])) || slices.Contains(mysqlValueCodes, server.Number))
}

// mysqlLost picks a broken connection, and the codes of a server that stops or has killed it.
func mysqlLost(err error) bool {
	server, ok := errors.AsType[*mysqldriver.MySQLError](err)
	return errors.Is(err, mysqldriver.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || ok && (server.Number == 1053 || server.Number == 1927)
}
