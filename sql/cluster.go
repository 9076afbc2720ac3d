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
	// Fix computes the rows of in now, and returns a stream that it Holds. The caller closes both.
	Fix(ctx context.Context, in rows.Stream) (rows.Stream, error)
	// With runs work under other settings, and then puts the session's own back.
	With(ctx context.Context, settings map[string]string, work func() error) error
	// KeepsZone reports whether the session's time zone is still the job's, which a conf block may change.
	KeepsZone() bool
	// NewTicket names a statement before it starts, in letters, digits and hyphens.
	NewTicket() Ticket
	// ExecAs runs the one statement of a ticket.
	ExecAs(ctx context.Context, ticket Ticket, statement string) error
	// Outlast waits for the statement of a ticket, which goes on when its process
	// dies, and sees to it that one that has not started never does.
	Outlast(ctx context.Context, ticket Ticket) error
}

// Ticket names a statement on a Cluster, to any process.
type Ticket string

// HolderOf returns the Cluster that Holds in, or nil.
func HolderOf(in rows.Stream) Cluster {
	if result, ok := in.(interface{ Holder() Cluster }); ok {
		return result.Holder()
	}
	return nil
}

// Movable is a stream whose rows a Cluster may be able to fetch by itself. The
// cluster asks when it is handed the stream, so a plain copy never involves it.
type Movable interface {
	rows.Stream
	// MoveTo returns the rows as a stream that cluster holds, in the types that an
	// upload would give them. If they might differ it returns nil, and stays unread.
	MoveTo(ctx context.Context, cluster Cluster) (rows.Stream, error)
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
