package offload

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
)

// Database is how the cluster connects to one: the options of Spark's JDBC source, with the login among them.
type Database map[string]secret.Value

// Set adds an option, unless value is empty.
func (d Database) Set(name, value string) {
	if value != "" {
		d[name] = secret.New(value)
	}
}

// Location is a table, or a query in brackets, with further options as names and values.
func (d Database) Location(table string, options ...string) sql.Location {
	all := maps.Clone(d)
	all.Set("dbtable", table)
	for i := 0; i < len(options); i += 2 {
		all.Set(options[i], options[i+1])
	}
	return sql.Location{Format: "jdbc", Options: all}
}

// JDBCError adds what to do to an error of the cluster's JDBC, which may be nil.
func JDBCError(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("the Spark cluster, using JDBC: %w; if it cannot reach the database or lacks the driver, set %s=false to pass the rows through etl", err, JDBCKey)
}

// Read is a query that the cluster runs by JDBC. Every value travels as text that
// the database has written, so no driver's or JVM's idea of a type or zone counts.
type Read struct {
	Database Database
	// Setup readies each of the cluster's connections.
	Setup string
	// Parts are queries that together have each row once. Their columns are c0, c1
	// and so on. A binary value is in hexadecimal, and an instant is the time in UTC.
	Parts  []string
	Schema rows.Schema
}

// Readable reports whether Read can carry the columns, and tells the user if not.
func Readable(env *datasource.Env, schema rows.Schema) bool {
	for _, column := range schema {
		switch column.Type.Kind {
		case rows.Numeric, rows.Time, rows.Interval, rows.TimestampNS, rows.List, rows.Map, rows.Struct:
			Decline(env, "JDBC would change the values of column %q, which is %s", column.Name, column.Type)
			return false
		}
	}
	return true
}

// doubtMark is raised at a value that Spark has no exact place for, such as infinity.
const doubtMark = "etl-doubts-a-value"

// Run reads all rows at once, while the caller keeps their snapshot. Its result is that of sql.Movable.
func (r Read) Run(ctx context.Context, env *datasource.Env, on sql.Cluster) (rows.Stream, error) {
	options := []string{"sessionInitStatement", r.Setup, "fetchsize", "8192", "pushDownPredicate", "false"}
	query := r.Parts[0]
	if count := strconv.Itoa(len(r.Parts)); len(r.Parts) > 1 {
		// Spark gives each task one value of part, and the database then skips the other queries.
		numbered := make([]string, len(r.Parts))
		for i, part := range r.Parts {
			numbered[i] = fmt.Sprintf("select %d as part, p.* from (%s) as p", i, part)
		}
		query = strings.Join(numbered, " union all ")
		options = append(options, "partitionColumn", "part", "lowerBound", "0", "upperBound", count, "numPartitions", count)
	}
	texts, err := on.Read(ctx, r.Database.Location("("+query+") as parts", options...))
	if err != nil {
		return nil, JDBCError(ctx, err)
	}
	items := make([]string, len(r.Schema))
	for i, column := range r.Schema {
		items[i] = parse("c"+strconv.Itoa(i), column.Type) + " as " + sql.Spark.QuoteName(column.Name)
	}
	typed, err := Query(ctx, on, "select "+strings.Join(items, ", ")+" from texts", sql.Input{Name: "texts", Rows: texts})
	if err != nil {
		return nil, err
	}
	defer typed.Close()
	fixed, err := on.Fix(ctx, typed)
	if err != nil && strings.Contains(err.Error(), doubtMark) {
		Decline(env, "Spark cannot read one of the values from text")
		return nil, nil //nolint:nilnil // See sql.Movable.
	}
	if err == nil {
		Accept(env, "reads them by JDBC", "connections", len(r.Parts))
	}
	return fixed, JDBCError(ctx, err)
}

func parse(text string, t rows.Type) string {
	value := fmt.Sprintf("try_cast(%s as %s)", text, cluster.TypeName(t))
	switch t.Kind {
	case rows.Text, rows.JSON, rows.UUID:
		return "string(" + text + ")"
	case rows.Binary:
		value = "unhex(" + text + ")"
	case rows.TimestampTZ:
		value = "try_cast(" + text + " || 'Z' as timestamp)"
	case rows.Date: // Spark would overlook the BC of "0044-03-15 BC".
		value = fmt.Sprintf("if(length(%s) = 10, %s, null)", text, value)
	}
	return fmt.Sprintf("if(%s is null, null, coalesce(%s, raise_error('%s')))", text, value, doubtMark)
}
