package metastore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/offload"
	"github.com/etl-run/etl/internal/digest"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/sql"
)

// dynamicOverwrite holds whatever a job's conf blocks say.
var dynamicOverwrite = map[string]string{"spark.sql.sources.partitionOverwriteMode": "dynamic"}

// fileName starts the names of the files that a ticket's statement writes.
func fileName(ticket sql.Ticket) string { return "part-etl-" + digest.Of(string(ticket))[:16] }

// appendMark follows it in an append, which leaves the files of others alone.
const appendMark = "-added"

// insert stores the rows of query, which has the table's columns, in files named after owner.
func (c Catalog) insert(ctx context.Context, t *table, ticket, owner sql.Ticket, overwrites bool, query string) error {
	verb, name := "overwrite", fileName(owner)
	if !overwrites {
		verb, name = "into", name+appendMark
	}
	settings := map[string]string{
		"mapreduce.output.basename": name,
		// Hadoop would otherwise commit the files that a crashed write has left, along with ours.
		"mapreduce.job.application.attempt.id": strconv.Itoa(int(rand.Int32())),
	}
	maps.Copy(settings, dynamicOverwrite)
	return c.cluster.With(ctx, settings, func() error {
		return c.cluster.ExecAs(ctx, ticket, fmt.Sprintf("insert %s %s %s", verb, quoted(t.name), query))
	})
}

// finding is what a table shows of a statement that has ended.
type finding string

const (
	allFiles    finding = "all of its files are there"
	noFiles     finding = "none of its files is there"
	someFiles   finding = "only a part of it is in the table"
	untraceable finding = "the table's files do not show whether it took place"
)

// trace looks for the files of a statement that was to store rows, and began at a time in Unix milliseconds.
func (c Catalog) trace(ctx context.Context, t *table, ticket sql.Ticket, rows, began int64) (finding, error) {
	if !t.isPlain() {
		return untraceable, nil
	}
	visible, err := c.countRows(ctx, t, ticket)
	switch {
	case err != nil:
		return "", err
	case visible == rows && rows > 0:
		return allFiles, nil
	case visible > 0:
		return someFiles, nil
	}
	// The folder also shows files whose partition the metastore has not heard of.
	// Any later write but an append of ours may have moved the rows to other files.
	found, err := c.listFiles(ctx, t, fmt.Sprintf(`count_if(contains(path, %s)), count_if(unix_millis(modificationTime) >= %d and not path rlike %s)`,
		quote("/"+fileName(ticket)), began, quote(`/part-etl-\w+`+regexp.QuoteMeta(appendMark)+`[^/]*$`)))
	switch {
	case isClass(err, "PATH_NOT_FOUND"):
	case err != nil:
		return "", err
	case found[0][0] != "0":
		return someFiles, nil
	case found[0][1] != "0":
		return untraceable, nil
	}
	return noFiles, nil
}

// listFiles selects from the path and modificationTime of each file in a table's folder.
func (c Catalog) listFiles(ctx context.Context, t *table, items string) ([][]string, error) {
	listing, err := c.cluster.Read(ctx, sql.Location{
		Format: "binaryFile", Paths: []string{offload.EscapeGlob(t.details["Location"])},
		Options: map[string]secret.Value{"recursiveFileLookup": secret.New("true")},
	})
	if err != nil {
		return nil, err
	}
	return offload.Lookup(ctx, c.cluster, "select "+items+" from listing", sql.Input{Name: "listing", Rows: listing})
}

// countRows counts the table's rows that are in the files of a ticket.
func (c Catalog) countRows(ctx context.Context, t *table, ticket sql.Ticket) (int64, error) {
	// The session may have listed the files before another session changed them.
	if err := c.exec(ctx, "refresh table %s", quoted(t.name)); err != nil {
		return 0, err
	}
	found, err := c.lookup(ctx, "select count(1) from %s where startswith(_metadata.file_name, %s)", quoted(t.name), quote(fileName(ticket)))
	if isClass(err, "UNRESOLVED_COLUMN") { // Hive's own readers have to open every file.
		found, err = c.lookup(ctx, "select count(1) from %s where contains(input_file_name(), %s)", quoted(t.name), quote("/"+fileName(ticket)))
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(found[0][0], 10, 64)
}

// Spark empties a table without partitions before it writes the new rows, which
// may have come from the old. So they are first saved as a table, whose comment
// has their count and the ticket of the overwrite. It is dropped when that is done.
const copyPrefix = ownPrefix + "overwrite_"

// ErrRepaired stops a run that may have read a table which a crash had left incomplete.
var ErrRepaired = errors.New("an overwrite that had been cut off is now complete; run the job again, as it may have read the table before")

func copyOf(t *table) datasource.TableName {
	return datasource.TableName{Database: t.name.Database, Table: copyPrefix + digest.Of(strings.ToLower(t.name.Table))[:16]}
}

func (t *table) needsCopy() bool { return t.isPlain() && len(t.PartitionBy) == 0 }

func (c Catalog) overwriteWhole(ctx context.Context, t *table, ticket sql.Ticket, count int64, query string) error {
	identity, err := c.identity(ctx, t)
	if err != nil {
		return err
	}
	// A run that died while saving may have left files, but no table.
	saving := copyOf(t)
	saving.Table += "_" + fileName(ticket)[len("part-etl-"):]
	err = c.cluster.With(ctx, offload.ExactParquet, func() error {
		return c.exec(ctx, "create table %s using parquet comment '%s %d %s' as %s", quoted(saving), ticket, count, identity, query)
	})
	if err == nil {
		err = c.exec(ctx, "alter table %s rename to %s", quoted(saving), quoted(copyOf(t)))
	}
	// From here on the write has committed, so it is not cancelled.
	ctx = context.WithoutCancel(ctx)
	if err != nil {
		return errors.Join(err, c.exec(ctx, "drop table if exists %s purge", quoted(saving)))
	}
	if err := c.insert(ctx, t, ticket, ticket, true, "table "+quoted(copyOf(t))); err != nil {
		return fmt.Errorf("the write is committed but not complete; the next write of the table completes it from %s: %w", copyOf(t), err)
	}
	_ = c.exec(ctx, "drop table %s purge", quoted(copyOf(t))) // or the next write does
	return nil
}

// repair completes an overwrite whose copy is still there.
func (c Catalog) repair(ctx context.Context, t *table) error {
	if !t.needsCopy() {
		return nil
	}
	saved, err := c.find(ctx, copyOf(t))
	if errors.Is(err, datasource.ErrNoTable) {
		return nil
	} else if err != nil {
		return err
	}
	var ticket sql.Ticket
	var count int64
	var owner string
	if _, err := fmt.Sscan(saved.details["Comment"], &ticket, &count, &owner); err != nil {
		return fmt.Errorf("%s is in the way of the copy that an overwrite makes; drop it", saved.name)
	}
	if err := c.cluster.Outlast(ctx, ticket); err != nil {
		return err
	}
	identity, err := c.identity(ctx, t)
	if err != nil {
		return err
	}
	var outcome error
	if identity == owner {
		if outcome = c.complete(ctx, t, saved, ticket, count); outcome != nil && !errors.Is(outcome, ErrRepaired) {
			return fmt.Errorf("completing an overwrite of %s that had been cut off: %w; its rows are in %s, so drop that table to give it up", t.name, outcome, saved.name)
		}
	}
	return errors.Join(outcome, c.exec(ctx, "drop table if exists %s purge", quoted(saved.name)))
}

// complete returns ErrRepaired if it had to fill t from its saved copy.
func (c Catalog) complete(ctx context.Context, t, saved *table, ticket sql.Ticket, count int64) error {
	newest, err := c.listFiles(ctx, saved, "unix_millis(max(modificationTime))")
	if err != nil {
		return err
	}
	began, err := strconv.ParseInt(newest[0][0], 10, 64)
	if err != nil {
		return errors.New("its copy has no files")
	}
	switch found, err := c.trace(ctx, t, ticket, count, began); {
	case err != nil || found == allFiles:
		return err
	case found == untraceable:
		return errors.New("the table has been written since, and would lose those rows")
	}
	if err := c.insert(context.WithoutCancel(ctx), t, c.cluster.NewTicket(), ticket, true, "table "+quoted(saved.name)); err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", t.name, ErrRepaired)
}
