package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/testserver"
)

type row = conformance.Row

const null = conformance.Null

func TestConformance(t *testing.T) {
	t.Parallel()
	conform(t, testserver.Postgres(t), false)
}

func conform(t *testing.T, url string, pooled bool) {
	conformance.Run(t, conformance.Subject{
		Connector: Connector,
		URL:       url,
		Pooled:    pooled,
		Keys:      func(name string) []string { return []string{"connectionName=db", "tableName=" + name} },
		Native: []rows.Kind{
			rows.Text, rows.Bool, rows.Int16, rows.Int32, rows.Int64, rows.Float32, rows.Float64, rows.Decimal, rows.Numeric,
			rows.Binary, rows.JSON, rows.UUID, rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ, rows.Interval,
		},
		MayRefuse: []string{"NUL character", "nanoseconds"},
	})
}

// database is an empty database, the connector, and a session that bypasses the connector.
type database struct {
	*conformance.Harness
	t   testing.TB
	url string
	// ctx ends a test that deadlocks.
	ctx   context.Context
	plain *pgconn.PgConn
}

// newDatabase saves the time of TLS, which TestConformance and TestConnecting use.
func newDatabase(t testing.TB) *database {
	address, _, _ := strings.Cut(testserver.Postgres(t), "?")
	return openDatabase(t, address+"?sslmode=disable")
}

func openDatabase(t testing.TB, url string) *database {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	plain, err := pgconn.Connect(ctx, url)
	must(t, err)
	t.Cleanup(func() { _ = plain.Close(ctx) })
	return &database{Harness: conformance.Subject{Connector: Connector, URL: url}.Harness(t), t: t, url: url, ctx: ctx, plain: plain}
}

// sql returns what the last statement gives, as "a|b" for each row, joined by commas.
func (d *database) sql(statements string) string {
	d.t.Helper()
	results, err := d.plain.Exec(d.ctx, statements).ReadAll()
	must(d.t, err)
	var lines []string
	for _, values := range results[len(results)-1].Rows {
		cells := make([]string, len(values))
		for i, value := range values {
			if cells[i] = string(value); value == nil {
				cells[i] = null
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, ",")
}

func (d *database) expect(query, want string) {
	d.t.Helper()
	if got := d.sql(query); got != want {
		d.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// await waits for a query about other sessions to give want.
func (d *database) await(query, want string) {
	d.t.Helper()
	for deadline := time.Now().Add(10 * time.Second); d.sql(query) != want && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	d.expect(query, want)
}

func (d *database) open(query string, settings ...string) (rows.Stream, error) {
	return d.Read(d.ctx, datasource.Read{SQL: query}, append(settings, "connectionName=db")...)
}

func (d *database) read(query string, settings ...string) (rows.Schema, []row, error) {
	return d.ReadAll(d.ctx, datasource.Read{SQL: query}, append(settings, "connectionName=db")...)
}

func (d *database) write(mode datasource.WriteMode, table string, in rows.Stream, settings ...string) error {
	_, err := d.Write(d.ctx, mode, in, append(settings, "connectionName=db", "tableName="+table)...)
	return err
}

func (d *database) rows(columns string, data ...row) rows.Stream {
	return conformance.Stream(d.t, conformance.Schema(d.t, columns), time.UTC, data...)
}

type opener func(query string, settings ...string) rows.Stream

// eachPath runs test with rows that are forwarded, and with rows that are decoded and encoded.
func (d *database) eachPath(test func(open opener)) {
	for _, decode := range []bool{false, true} {
		test(func(query string, settings ...string) rows.Stream {
			d.t.Helper()
			in, err := d.open(query, settings...)
			must(d.t, err)
			if decode {
				return struct{ rows.Stream }{in}
			}
			return in
		})
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got error %v, want one with %q", err, parts)
	}
}

func wantValueError(t testing.TB, err error, row int64, column, part string) {
	t.Helper()
	wantError(t, err, part)
	if bad, ok := errors.AsType[*rows.ValueError](err); !ok || bad.Row != row || bad.Column != column {
		t.Errorf("got error %v, want a ValueError for row %d, column %s", err, row, column)
	}
}
