package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// Fewer rows than this are faster in a pipeline, which takes one round trip.
const leastCopied = 32

// boundConn is a session and the script that it has prepared.
type boundConn struct {
	*session
	statements []boundStatement
	// copyable is the table and columns of a script that COPY can stand in for.
	copyable *relational.Table
}

type boundStatement struct {
	// name is empty behind a pooler, where it could be that of another client's statement.
	name, text string
	oids       []uint32
	fields     []field
	formats    []int16
}

// ConnectBound opens a session for statements with parameters.
func ConnectBound(ctx context.Context, env *datasource.Env, keys relational.ServerKeys) (relational.BoundConn, error) {
	server, err := findServer(env, keys)
	if err != nil {
		return nil, err
	}
	s, err := server.connect(ctx)
	if err != nil {
		return nil, err
	}
	return &boundConn{session: s}, nil
}

// AboutRecord picks data exceptions, violated constraints and limits, and what a routine raises.
func (c *boundConn) AboutRecord(err error) bool {
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && !transient(err) &&
		(slices.Contains([]string{"20", "21", "22", "23", "27", "44", "54", "P0"}, cause.Code[:2]) || cause.Routine == "exec_stmt_raise")
}

func (c *boundConn) Prepare(ctx context.Context, statements []*relational.BoundStatement) (relational.BoundScript, error) {
	for _, s := range c.statements {
		if s.name == "" {
			continue
		}
		if err := c.outcome(ctx, "", c.pg.Deallocate(ctx, s.name)); err != nil {
			return nil, err
		}
	}
	c.statements, c.copyable = nil, nil
	for _, s := range statements {
		table := &relational.Table{}
		if s.Table.Table != "" {
			if found, err := c.Describe(ctx, s.Table); err != nil {
				return nil, err
			} else if found != nil {
				table = found
			}
		}
		if err := c.prepare(ctx, s, table); err != nil {
			return nil, err
		}
		if len(statements) == 1 && s.Plain {
			return c, c.considerCopy(ctx, s, table)
		}
	}
	return c, nil
}

// prepare gives each parameter the type of its column, or else a type with which the server takes the statement.
func (c *boundConn) prepare(ctx context.Context, s *relational.BoundStatement, table *relational.Table) error {
	items, from := make([]string, len(s.Parameters)), ""
	for i, p := range s.Parameters {
		own, _ := columnType(p.Type, false) // It has one for every type.
		items[i] = "null::" + own
		if at := p.In(table.Columns); at >= 0 {
			items[i], from = sql.Postgres.QuoteName(table.Columns[at].Name), " from "+table.Name.Quote(sql.Postgres)
		}
	}
	fields, err := c.fields(ctx, "select "+strings.Join(items, ", ")+from)
	if err != nil {
		return err
	}
	text := s.Spell(1, func(i int) string { return "$" + strconv.Itoa(i+1) })
	prepared := boundStatement{text: text, fields: fields}
	if !c.pooled {
		prepared.name = "etl_" + strconv.Itoa(len(c.statements))
	}
	var described *pgconn.StatementDescription
	var first error
	for _, leftOpen := range []func(rows.Kind) bool{
		func(kind rows.Kind) bool { return kind == rows.Text || kind == rows.JSON }, // like a quoted literal
		func(rows.Kind) bool { return false },
		func(rows.Kind) bool { return true },
	} {
		oids := make([]uint32, len(fields))
		for i, p := range s.Parameters {
			if p.In(table.Columns) >= 0 || !leftOpen(p.Type.Kind) {
				oids[i] = fields[i].oid
			}
		}
		described, err = c.pg.Prepare(ctx, prepared.name, text, oids)
		if err = c.outcome(ctx, text, err); err == nil || transient(err) {
			break
		}
		if first == nil {
			first = err
		}
		err = first
	}
	if err != nil {
		return err
	}
	prepared.oids = described.ParamOIDs
	for i, oid := range prepared.oids {
		if fields[i].name = s.Parameters[i].Field; oid != fields[i].oid {
			if fields[i].pgType, err = c.resolve(ctx, typeRef{oid: oid, modifier: -1}); err != nil {
				return err
			}
		}
		format := int16(pgtype.BinaryFormatCode)
		if fields[i].asText {
			format = pgtype.TextFormatCode
		}
		prepared.formats = append(prepared.formats, format)
	}
	c.statements = append(c.statements, prepared)
	return nil
}

// considerCopy allows COPY unless rules, policies or triggers could tell it from single inserts.
func (c *boundConn) considerCopy(ctx context.Context, s *relational.BoundStatement, table *relational.Table) error {
	into := &relational.Table{Name: table.Name}
	for i, p := range s.Parameters {
		at := p.In(table.Columns)
		if at < 0 || c.statements[0].fields[i].asText {
			return nil
		}
		into.Columns = append(into.Columns, table.Columns[at])
	}
	facts, err := c.ask(ctx, `select relkind in ('r', 'p') and not relhasrules and not relrowsecurity and not exists (
		select from pg_catalog.pg_trigger where not tgisinternal and (tgrelid = c.oid or tgrelid in (select relid from pg_catalog.pg_partition_tree(c.oid))))
		from pg_catalog.pg_class c where oid = `+tableOID(table.Name))
	if len(facts) == 1 && facts[0][0] == "t" {
		c.copyable = into
	}
	return err
}

func (c *boundConn) Types() (types []rows.Type) {
	for _, s := range c.statements {
		for _, f := range s.fields {
			types = append(types, f.rows)
		}
	}
	return types
}

func (c *boundConn) Run(ctx context.Context, records arrow.RecordBatch) error {
	if c.copyable == nil || records.NumRows() < leastCopied {
		return c.pipeline(ctx, records)
	}
	fields := c.statements[0].fields
	in := rows.FromBatches(c.copyable.Columns, records)
	defer in.Close()
	_, err := c.Load(ctx, c.copyable, in, nil)
	if refusal, ok := errors.AsType[*serverError](err); ok && c.AboutRecord(err) {
		if place := copyPlace().FindStringSubmatch(refusal.cause.Where); place != nil {
			if row, _ := strconv.Atoi(place[1]); row <= int(records.NumRows()) {
				return &relational.RecordError{Row: row - 1, Err: refusal}
			}
		}
	} else if bad, ours := errors.AsType[*rows.ValueError](err); ours && !ok {
		name := fields[c.copyable.Columns.Index(bad.Column)].name
		return &relational.RecordError{Row: int(bad.Row - 1), Err: &relational.Refusal{Field: name, Err: bad.Err}}
	}
	return err
}

// pipeline sends all statements for all records, and only then reads the answers.
func (c *boundConn) pipeline(ctx context.Context, records arrow.RecordBatch) (err error) {
	var encoders []encoder
	for _, s := range c.statements {
		for _, f := range s.fields {
			encoders = append(encoders, newEncoder(f.pgType, records.Column(len(encoders))))
		}
	}
	var batch pgconn.Batch
	encoded, values := make([][]byte, len(encoders)), make([][]byte, len(encoders))
	for row := range int(records.NumRows()) {
		i := 0
		for _, s := range c.statements {
			for _, f := range s.fields {
				if encoded[i], err = encoders[i](encoded[i][:0], row); err != nil {
					return &relational.RecordError{Row: row, Err: &relational.Refusal{Field: f.name, Err: err}}
				}
				if values[i] = encoded[i][4:]; be.Uint32(encoded[i]) == nullLength {
					values[i] = nil
				}
				i++
			}
			if own := values[i-len(s.fields) : i]; s.name == "" {
				batch.ExecParams(s.text, own, s.oids, s.formats, nil)
			} else {
				batch.ExecPrepared(s.name, own, s.formats, nil)
			}
		}
	}
	done := 0
	results := c.pg.ExecBatch(ctx, &batch)
	for results.NextResult() {
		if _, err := results.ResultReader().Close(); err == nil {
			done++
		}
	}
	switch err = c.outcome(ctx, "", results.Close()); {
	case hasCode(err, codeEndsTransaction):
		return fmt.Errorf("%w: %w", relational.ErrEndsTransaction, err)
	case err != nil && done < len(c.statements)*int(records.NumRows()):
		return &relational.RecordError{Row: done / len(c.statements), Err: err}
	}
	return err
}
