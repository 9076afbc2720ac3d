package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

const maxNameBytes = 63

func parseRef(oid, modifier string) typeRef {
	// Both are the server's own printing of integers.
	o, _ := strconv.ParseUint(oid, 10, 32)
	m, _ := strconv.ParseInt(modifier, 10, 32)
	return typeRef{oid: uint32(o), modifier: int32(m)}
}

// resolve learns how a type travels. The common types need no question to the server.
func (s *session) resolve(ctx context.Context, ref typeRef) (*pgType, error) {
	if kind, ok := binaryKinds[ref.oid]; ok {
		return scalarType(ref, kind), nil
	}
	if t, ok := s.types[ref]; ok {
		return t, nil
	}
	t, err := s.lookUp(ctx, ref)
	if err == nil {
		s.types[ref] = t
	}
	return t, err
}

func (s *session) lookUp(ctx context.Context, ref typeRef) (*pgType, error) {
	// The reg* types are references to rows of this server's catalog.
	found, err := s.ask(ctx, fmt.Sprintf(`select typtype, typbasetype, typtypmod, typelem, typname like '\_%%' and typcategory = 'A',
		typsend::oid <> 0 and typtype in ('b', 'r', 'm') and typname !~ '^_?(reg|pg_|aclitem)'
		from pg_catalog.pg_type where oid = %d`, ref.oid))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("type %d was dropped while the step was starting", ref.oid)
	}
	row := found[0]
	class, base, elementOID, isArray := row[0], parseRef(row[1], row[2]), parseRef(row[3], "").oid, row[4] == "t"
	t := &pgType{typeRef: ref, asText: class != "e", portable: row[5] == "t" && ref.oid < firstUserOID}
	switch {
	case class == "d":
		return s.resolve(ctx, base)
	case isArray:
		element, err := s.resolve(ctx, typeRef{oid: elementOID, modifier: ref.modifier})
		if err != nil {
			return nil, err
		}
		t.portable = t.portable && element.portable
		if !element.asText && element.element == nil {
			t.rows, t.asText, t.element, t.elementOID = rows.ListOf(element.rows), false, element, elementOID
		}
	}
	return t, nil
}

// field is a column of a result or of a load.
type field struct {
	name string
	*pgType
}

// fields describes the result of a query without running it. In a transaction,
// the tables that it names stay locked against changes of shape.
func (s *session) fields(ctx context.Context, query string) ([]field, error) {
	described, err := s.pg.Prepare(ctx, "", query, nil)
	if err := s.outcome(ctx, query, err); err != nil {
		return nil, err
	}
	fields := make([]field, len(described.Fields))
	for i, column := range described.Fields {
		fields[i].name = column.Name
		if fields[i].pgType, err = s.resolve(ctx, typeRef{oid: column.DataTypeOID, modifier: column.TypeModifier}); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// typeName is the SQL that spells a type.
func typeName(ref typeRef) string {
	return fmt.Sprintf("pg_catalog.format_type(%d, %d)", ref.oid, ref.modifier)
}

// schema names the native type only where every database has it, so that a
// table can be created for an enum or an extension's type anywhere, as text.
func (s *session) schema(ctx context.Context, fields []field) (rows.Schema, error) {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = typeName(f.typeRef)
	}
	natives, err := s.ask(ctx, "select "+strings.Join(names, ", "))
	if err != nil {
		return nil, err
	}
	schema := make(rows.Schema, len(fields))
	for i, f := range fields {
		schema[i] = rows.Column{Name: f.name, Type: f.rows}
		if f.portable {
			schema[i].Native = rows.Native{System: system, Type: natives[0][i]}
		}
	}
	return schema, nil
}

// tableOID is the SQL for the OID of a table, or NULL.
func tableOID(name relational.Name) string {
	if name.Temporary {
		name.Schema = "pg_temp"
	}
	return "pg_catalog.to_regclass(" + sql.Postgres.QuoteString(name.Quote(sql.Postgres)) + ")"
}

// Locate implements relational.Conn.
func (s *session) Locate(ctx context.Context, name relational.Name) (schema string, exists bool, err error) {
	found, err := s.ask(ctx, fmt.Sprintf(`select s, exists (select from pg_catalog.pg_class where relname = %s
		and relnamespace = (select oid from pg_catalog.pg_namespace where nspname = s))
		from coalesce(nullif(%s, '')::name, pg_catalog.current_schema()) as s`, sql.Postgres.QuoteString(name.Table), sql.Postgres.QuoteString(name.Schema)))
	if err != nil {
		return "", false, err
	}
	return found[0][0], found[0][1] == "t", nil
}

const describeQuery = `select c.relkind, c.relname, (select nspname from pg_catalog.pg_namespace where oid = c.relnamespace),
	a.attname, a.atttypid, a.atttypmod, pg_catalog.format_type(a.atttypid, a.atttypmod),
	case when a.attcollation not in (0, 100) then a.attcollation::pg_catalog.regcollation end, a.attgenerated,
	(select pg_catalog.array_position(conkey, a.attnum) from pg_catalog.pg_constraint where conrelid = c.oid and contype = 'p'),
	pg_catalog.row_security_active(c.oid)
	from pg_catalog.pg_class c left join pg_catalog.pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
	where c.oid = coalesce(%s, %s, %s) order by a.attnum`

// Describe implements relational.Conn.
func (s *session) Describe(ctx context.Context, name relational.Name) (*relational.Table, error) {
	if len(name.Table) > maxNameBytes || len(name.Schema) > maxNameBytes {
		return nil, fmt.Errorf("the server would cut this name short; use one of at most %d bytes", maxNameBytes)
	}
	foldedTable, foldedBoth := name, name
	foldedTable.Table = foldName(name.Table)
	foldedBoth.Table, foldedBoth.Schema = foldedTable.Table, foldName(name.Schema)
	found, err := s.ask(ctx, fmt.Sprintf(describeQuery, tableOID(name), tableOID(foldedTable), tableOID(foldedBoth)))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	if !strings.ContainsAny(found[0][0], "rpvf") {
		return nil, fmt.Errorf("%s is a materialized view, sequence, index or type, and takes no rows; name a table or a view", found[0][1])
	}
	table := &relational.Table{Name: relational.Name{Schema: found[0][2], Table: found[0][1], Temporary: name.Temporary}}
	s.secured[table.Name] = found[0][10] == "t"
	for _, row := range found {
		column, ref, native, collation, generated := row[3], parseRef(row[4], row[5]), row[6], row[7], row[8] != ""
		if position, _ := strconv.Atoi(row[9]); position > 0 {
			table.PrimaryKey = slices.Grow(table.PrimaryKey, position)[:max(position, len(table.PrimaryKey))]
			table.PrimaryKey[position-1] = column
		}
		if column == "" || generated {
			continue
		}
		t, err := s.resolve(ctx, ref)
		if err != nil {
			return nil, err
		}
		if collation != "" {
			native += " collate " + collation
		}
		table.Columns = append(table.Columns, rows.Column{Name: column, Type: t.rows, Native: rows.Native{System: system, Type: native}})
	}
	return table, nil
}

// CanMerge implements relational.Merger. With a second unique index, an insert may need an update to come first.
func (s *session) CanMerge(ctx context.Context, table relational.Name) (bool, error) {
	found, err := s.ask(ctx, `select from pg_catalog.pg_class c where oid = `+tableOID(table)+`
		and pg_catalog.current_setting('server_version_num')::int >= 150000 and relkind = 'r' and not (relhasrules or relhassubclass or relrowsecurity)
		and not exists (select from pg_catalog.pg_index where indrelid = c.oid and (indisunique and not indisprimary or indisexclusion))`)
	return len(found) > 0, err
}
