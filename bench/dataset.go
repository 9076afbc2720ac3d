package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/internal/testserver"
)

//go:embed jobs
var jobFiles embed.FS

// dataset is a project folder with the jobs and lineitem.csv, and the databases that the jobs name.
type dataset struct {
	dir       string
	want      expected
	stream    stream
	databases map[connection]*url.URL
	loaded    map[connection]bool
	drops     []func() error
	// etl is the program, and printed the standard output of the tool that was timed last.
	etl, printed string
}

func newDataset(parent string, rows int) (*dataset, error) {
	dir, err := os.MkdirTemp(parent, "rows-")
	if err != nil {
		return nil, err
	}
	jobs, err := fs.Sub(jobFiles, "jobs")
	if err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, jobs); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, "lineitem.csv"))
	if err != nil {
		return nil, err
	}
	want, err := generate(file, rows)
	// Syncing keeps the file's write-back out of the first timed run.
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, err
	}
	return &dataset{dir: dir, want: want, databases: map[connection]*url.URL{}, loaded: map[connection]bool{}}, nil
}

func (d *dataset) close() error {
	err := os.RemoveAll(d.dir)
	for _, drop := range d.drops {
		err = errors.Join(err, drop())
	}
	return err
}

// connection is a database by its name in the jobs. PostgreSQL's source and
// target differ, so that no tool can copy inside the server.
type connection string

const (
	pgSource connection = "source"
	pgTarget connection = "target"
	mysqlDB  connection = "mysql"
)

// connect creates c's database on first use. TLS is off for every tool alike.
func (d *dataset) connect(ctx context.Context, c connection) error {
	if d.databases[c] != nil {
		return nil
	}
	variable, plaintext := "ETL_TEST_POSTGRES", "sslmode=disable"
	if c == mysqlDB {
		variable, plaintext = "ETL_TEST_MYSQL", "sslMode=DISABLED"
	}
	if os.Getenv(variable) == "" {
		return fmt.Errorf("%s is not set; `make bench` starts the servers", variable)
	}
	address, drop, err := testserver.CreateDatabase(ctx, os.Getenv(variable))
	if err != nil {
		return err
	}
	address.RawQuery = plaintext
	d.databases[c], d.drops = address, append(d.drops, drop)
	return nil
}

// url returns c's URL without its password, which environment keeps out of the process list.
func (d *dataset) url(c connection) string {
	address := *d.databases[c]
	address.User = url.User(address.User.Username())
	return address.String()
}

// environment is what every program gets beyond the benchmark's own.
func (d *dataset) environment() []string {
	env := []string{
		"ETL_HOME=" + filepath.Join(d.dir, "state"),
		"INGESTR_DISABLE_TELEMETRY=true",
		"SLING_DISABLE_TELEMETRY=true",
		"SLING_DUCKDB_COMPUTE=false", // or Sling downloads DuckDB
		"SLING_LOADED_AT_COLUMN=false",
		"SLING_HOME_DIR=" + filepath.Join(d.dir, "sling"),
		"SPARK_LOCAL_IP=127.0.0.1",
	}
	for c, address := range d.databases {
		variable := "PGPASSWORD="
		if c == mysqlDB {
			variable = "MYSQL_PWD="
		}
		password, _ := address.User.Password()
		env = append(env, variable+password, "ETL_CONN_"+strings.ToUpper(string(c))+"="+address.String())
	}
	return env
}

// client runs statements with c's own command-line client.
func (d *dataset) client(c connection, statements ...string) command {
	if c == mysqlDB {
		address := d.databases[c]
		return command{
			"mysql", "--no-defaults", "--host=" + address.Hostname(), "--port=" + address.Port(),
			"--user=" + address.User.Username(), "--ssl-mode=DISABLED", "--get-server-public-key",
			"--local-infile", "--quick", "--batch", "--skip-column-names",
			"--execute=" + strings.Join(statements, ";"), strings.TrimPrefix(address.Path, "/"),
		}
	}
	psql := command{"psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", d.url(c)}
	for _, statement := range statements {
		psql = append(psql, "--command="+statement)
	}
	return psql
}

// create returns the statements that make an empty table for lineitem.
func (c connection) create(table string) []string {
	create := "create table " + table + " (" + lineitem.list("NAME TYPE") + ")"
	if c != mysqlDB {
		create += " with (autovacuum_enabled = false)" // it would run during another tool's turn
	}
	return []string{"drop table if exists " + table, create}
}

// load returns the client's statement that bulk-loads lineitem.csv.
func (c connection) load(table string) string {
	if c == mysqlDB {
		return "load data local infile 'lineitem.csv' into table " + table +
			` fields terminated by ',' optionally enclosed by '"' ignore 1 lines`
	}
	return `\copy ` + table + ` from 'lineitem.csv' (format csv, header)`
}

// fill returns the statements that load a table and leave no work for its first reader.
func (c connection) fill(table string) []string {
	if c == mysqlDB {
		return []string{c.load(table), "analyze table " + table}
	}
	return []string{c.load(table), "vacuum (freeze, analyze) " + table, "checkpoint"}
}

// provide makes the table lineitem in c, once.
func (d *dataset) provide(ctx context.Context, c connection) error {
	if d.loaded[c] {
		return nil
	}
	if err := d.connect(ctx, c); err != nil {
		return err
	}
	d.loaded[c] = true
	_, _, err := d.run(ctx, d.client(c, append(c.create("lineitem"), c.fill("lineitem")...)...))
	return err
}
