package sql

import (
	"context"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/secret"
)

// Cluster is an Engine on other machines, which can read and write where the data is.
type Cluster interface {
	Engine
	// Read returns a stream that, like one from Query, does no work until it is
	// read, and stays on the cluster if it is handed back unread.
	Read(ctx context.Context, from Location) (rows.Stream, error)
	// Holds reports whether in is such a stream of this cluster's, still unread.
	Holds(in rows.Stream) bool
	// Write has the cluster store in, and counts the rows. It is not atomic, so
	// its place is one that the caller then publishes. The caller closes in.
	Write(ctx context.Context, in rows.Stream, to Location) (int64, error)
}

// Location is data in the terms of Spark's readers and writers.
type Location struct {
	// Format is such as parquet, csv or jdbc.
	Format string
	Paths  []string
	// Options travel beside the plan, never in SQL text.
	Options map[string]secret.Value
	// Schema, if set, is what to read the data as.
	Schema rows.Schema
	// PartitionBy is for writing.
	PartitionBy []string
}
