// Package offload is what connectors share to keep rows on a Spark cluster.
//
// The cluster takes a read or write only where the outcome is sure to be the
// same. A type or value about which there is doubt sends the rows through this
// process after all, whose conversions and errors are the definition.
package offload

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster"
	"github.com/etl-run/etl/sql/spark/expr"
)

// Grace bounds a clean-up, which outlives cancellation.
const Grace = time.Minute

// Lasting returns the context for a clean-up.
func Lasting(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), Grace)
}

// Decline tells the user why rows pass through this process.
func Decline(env *datasource.Env, why string, args ...any) {
	env.Log.Info("the rows pass through etl, because " + fmt.Sprintf(why, args...))
}

// Accept tells the user that the cluster does something with the rows, such as "reads them by JDBC".
func Accept(env *datasource.Env, does string, attributes ...any) {
	env.Log.Info("the rows bypass etl: the cluster "+does, attributes...)
}

// InDialect returns the type as which Spark's SQL sees t.
func InDialect(t rows.Type) rows.Type { return expr.FromRows(t).Rows() }

// Pinned is rows that the cluster has computed, once, and keeps until Close.
type Pinned struct {
	Cluster sql.Cluster
	// View is their name in SQL.
	View   string
	Schema rows.Schema
	Count  int64
}

// Pin has the cluster keep in, whose columns have distinct names, in the types of the dialect.
func Pin(ctx context.Context, cluster sql.Cluster, in rows.Stream) (_ *Pinned, err error) {
	p := &Pinned{Cluster: cluster, View: "_etl_" + strings.ToLower(rand.Text())}
	// Store alone may leave a scan to be computed where it is read.
	fixed, err := cluster.Fix(ctx, in)
	if err != nil {
		return nil, err
	}
	defer fixed.Close()
	if p.Count, err = cluster.Store(ctx, p.View, fixed, &rows.Meter{}); err != nil {
		return nil, err
	}
	all, err := p.Select(ctx, "*")
	if err != nil {
		return nil, err
	}
	p.Schema = all.Schema()
	return p, all.Close()
}

// Close cannot fail a write: what it misses ends with the session.
func (p *Pinned) Close(ctx context.Context) {
	ctx, cancel := Lasting(ctx)
	defer cancel()
	_, _ = p.Cluster.Exec(ctx, "drop view "+p.View)
}

// Column writes the column at a position.
func (p *Pinned) Column(position int) string { return sql.Spark.QuoteName(p.Schema[position].Name) }

// Select returns a stream that the cluster holds.
func (p *Pinned) Select(ctx context.Context, items ...string) (rows.Stream, error) {
	return Query(ctx, p.Cluster, "select "+strings.Join(items, ", ")+" from "+p.View)
}

// Has reports whether any of the conditions is true of any row.
func (p *Pinned) Has(ctx context.Context, conditions []string) (bool, error) {
	if len(conditions) == 0 || p.Count == 0 {
		return false, nil
	}
	found, err := Lookup(ctx, p.Cluster, "select 1 from "+p.View+" where ("+strings.Join(conditions, ") or (")+") limit 1")
	return len(found) > 0, err
}

// Query runs SQL that no user wrote, so its errors have no place in the step's.
func Query(ctx context.Context, on sql.Cluster, query string, inputs ...sql.Input) (rows.Stream, error) {
	result, err := on.Query(cluster.Generated(ctx), query, inputs...)
	if fault, ok := errors.AsType[*sql.SyntaxError](err); ok {
		return nil, errors.New(fault.Message)
	}
	return result, err
}

// Exec is Query for a statement without a result.
func Exec(ctx context.Context, cluster sql.Cluster, statement string) error {
	result, err := Query(ctx, cluster, statement)
	if err != nil {
		return err
	}
	return result.Close()
}

// Lookup returns the whole of a small result as text. NULL is the empty string.
func Lookup(ctx context.Context, cluster sql.Cluster, query string, inputs ...sql.Input) (table [][]string, err error) {
	result, err := Query(ctx, cluster, query, inputs...)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for cells, err := range rows.TextRows(result, time.UTC) {
		if err != nil {
			return nil, err
		}
		row := make([]string, len(cells))
		for i, cell := range cells {
			if !cell.Null {
				row[i] = cell.Text
			}
		}
		table = append(table, row)
	}
	return table, nil
}
