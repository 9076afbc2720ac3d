// Package testserver gives each test its own database or mailbox on a real server.
//
// The servers are named by the variables that `.ci/servers` exports. A test
// whose server is missing is skipped, or fails if ETL_TEST_SERVERS=required.
package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers the pgx driver
)

// Postgres returns the URL of an empty PostgreSQL database, dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	return database(t, "ETL_TEST_POSTGRES")
}

// PooledPostgres is Postgres by way of a PgBouncer in transaction mode.
func PooledPostgres(t testing.TB) string {
	t.Helper()
	pooler := setting(t, "ETL_TEST_PGBOUNCER")
	address, _ := url.Parse(Postgres(t)) // It was made from a parsed one.
	address.Host = pooler
	return address.String()
}

// MySQL returns the URL of an empty MySQL database, dropped when the test ends.
func MySQL(t testing.TB) string {
	t.Helper()
	return database(t, "ETL_TEST_MYSQL")
}

// MariaDB returns the mysql:// URL of an empty MariaDB database, dropped when the test ends.
func MariaDB(t testing.TB) string {
	t.Helper()
	return database(t, "ETL_TEST_MARIADB")
}

// CAFile returns the path of the certificate that signed the servers' own,
// which are valid for localhost and 127.0.0.1.
func CAFile(t testing.TB) string {
	t.Helper()
	return setting(t, "ETL_TEST_CA")
}

func setting(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		stop := t.Skipf
		if os.Getenv("ETL_TEST_SERVERS") == "required" {
			stop = t.Fatalf
		}
		stop("%s is not set; `make test-servers` starts the servers", variable)
	}
	return value
}

func database(t testing.TB, variable string) string {
	t.Helper()
	address, drop, err := CreateDatabase(t.Context(), setting(t, variable))
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	t.Cleanup(func() {
		if err := drop(); err != nil {
			t.Errorf("%s: %v", variable, err)
		}
	})
	return address.String()
}

// CreateDatabase creates an empty database through the postgres:// or mysql:// URL
// of an administrator. It returns the database's URL and a function that drops it.
func CreateDatabase(ctx context.Context, adminURL string) (address *url.URL, drop func() error, err error) {
	admin, err := url.Parse(adminURL)
	if err != nil {
		return nil, nil, fmt.Errorf("parse the server's URL: %w", errors.Unwrap(err)) // the wrapper quotes the password
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	create, remove := "create database "+name+" character set utf8mb4", "drop database "+name
	if admin.Scheme != "mysql" {
		create, remove = "create database "+name, "drop database "+name+" with (force)"
	}
	if err := execute(ctx, admin, create); err != nil {
		return nil, nil, err
	}
	created := *admin
	created.Path = "/" + name
	return &created, func() error { return execute(context.WithoutCancel(ctx), admin, remove) }, nil
}

// Open connects to a postgres:// or mysql:// URL with a stock driver,
// to prepare and inspect tables independently of the connectors.
func Open(address *url.URL) (*sql.DB, error) {
	if address.Scheme != "mysql" {
		return sql.Open("pgx", address.String())
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", address.Host, strings.TrimPrefix(address.Path, "/")
	config.User = address.User.Username()
	config.Passwd, _ = address.User.Password()
	return sql.Open("mysql", config.FormatDSN())
}

func execute(ctx context.Context, address *url.URL, statement string) error {
	// A transaction that a test left open would block MySQL's drop for good.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	db, err := Open(address)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, statement); err != nil {
		return fmt.Errorf("%s: %w", statement, err)
	}
	return nil
}
