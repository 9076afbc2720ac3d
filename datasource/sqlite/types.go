package sqlite

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// affinity is what SQLite turns a column's values into where it can.
type affinity uint8

const (
	numericAffinity affinity = iota
	integerAffinity
	textAffinity
	blobAffinity
	realAffinity
)

// affinityOf applies SQLite's rules, in their order.
func affinityOf(declared string) affinity {
	declared = strings.ToLower(declared)
	has := func(part string) bool { return strings.Contains(declared, part) }
	switch {
	case has("int"):
		return integerAffinity
	case has("char"), has("clob"), has("text"):
		return textAffinity
	case has("blob"), declared == "":
		return blobAffinity
	case has("real"), has("floa"), has("doub"): //nolint:misspell // SQLite looks for just these letters.
		return realAffinity
	default:
		return numericAffinity
	}
}

// namedKinds are the declared types that say more than their affinity. Those
// that end in _text are ours: the word keeps SQLite from making a float of them.
var namedKinds = map[string]rows.Kind{
	"boolean": rows.Bool, "bool": rows.Bool, "uuid": rows.UUID, "json": rows.JSON,
	"date": rows.Date, "time": rows.Time, "datetime": rows.Timestamp, "timestamp": rows.Timestamp,
	"timestamp_ns": rows.TimestampNS, "timestamptz": rows.TimestampTZ,
	"json_text": rows.JSON, "unsigned_text": rows.Uint64, "duration_text": rows.Interval,
}

// typeOf returns the type that a declaration promises.
func typeOf(declared string) rows.Type {
	parts := relational.ParseDeclaration(declared)
	if kind, ok := namedKinds[parts.Name]; ok {
		if kind == rows.Timestamp && strings.Contains(strings.ToLower(declared), "with time zone") {
			kind = rows.TimestampTZ
		}
		return rows.Of(kind)
	}
	switch stored := affinityOf(declared); {
	case parts.Name == "decimal" || parts.Name == "numeric" || parts.Name == "number" || parts.Name == "decimal_text":
		return parts.Decimal()
	case stored == integerAffinity:
		return rows.Of(rows.Int64)
	case stored == realAffinity:
		return rows.Of(rows.Float64)
	case stored == blobAffinity && declared != "":
		return rows.Of(rows.Binary)
	default:
		return rows.Of(rows.Text)
	}
}

// doubleDigits is the most digits of which a double keeps every number.
const doubleDigits = 15

func columnType(t rows.Type, _ bool) (string, error) {
	switch t.Kind {
	case rows.Int8, rows.Int16, rows.Int32, rows.Int64, rows.Uint8, rows.Uint16, rows.Uint32:
		return "integer", nil
	case rows.Uint64:
		return "unsigned_text", nil
	case rows.Float32, rows.Float64:
		return "real", nil
	case rows.Decimal:
		if t.Precision > doubleDigits {
			return fmt.Sprintf("decimal_text(%d,%d)", t.Precision, t.Scale), nil
		}
	case rows.Numeric:
		return "decimal_text", nil
	case rows.Interval:
		return "duration_text", nil
	case rows.JSON, rows.List, rows.Struct, rows.Map:
		return "json_text", nil
	case rows.Text:
		return "text", nil
	}
	return t.String(), nil
}

// Describe leaves Native.Type empty for a column that takes values of any type.
func (c *conn) Describe(ctx context.Context, name relational.Name) (*relational.Table, error) {
	if c.db == nil && missing(c.path) {
		return nil, nil
	}
	if err := c.openToWrite(ctx); err != nil {
		return nil, err
	}
	schema := name.Schema
	if name.Temporary {
		schema = "temp"
	} else if schema == "" {
		schema = "main"
	}
	arguments := sql.SQLite.QuoteString(name.Table) + ", " + sql.SQLite.QuoteString(schema)
	found, err := c.Lookup(ctx, fmt.Sprintf(`select c.name, c.type, c.pk, t.strict,
			(select max(x.coll) from pragma_index_list(%s) as l, pragma_index_xinfo(l.name, t.schema) as x
				where l."unique" and x.key and x.name = c.name and upper(x.coll) <> 'BINARY')
		from pragma_table_info(%[1]s) as c, pragma_table_list(%s) as t where t.schema = %s collate nocase order by c.cid`,
		arguments, sql.SQLite.QuoteString(name.Table), sql.SQLite.QuoteString(schema)))
	if err != nil || found == nil {
		return nil, err
	}
	table, key := &relational.Table{Name: name}, map[string]string{}
	for _, row := range found {
		column, declared, keyPosition, strict, collation := row[0], row[1], row[2], row[3] == "1", row[4]
		if strict && strings.EqualFold(declared, "any") {
			declared = ""
		}
		described := rows.Column{Name: column, Type: typeOf(declared), Native: rows.Native{System: system, Type: declared}}
		if collation != "" && declared != "" {
			described.Native.Type += " collate " + sql.SQLite.QuoteName(collation)
		}
		table.Columns, key[keyPosition] = append(table.Columns, described), column
	}
	for position := 1; key[fmt.Sprint(position)] != ""; position++ {
		table.PrimaryKey = append(table.PrimaryKey, key[fmt.Sprint(position)])
	}
	return table, nil
}

func (c *conn) Locate(ctx context.Context, name relational.Name) (schema string, exists bool, err error) {
	schema = cmp.Or(name.Schema, "main")
	if c.db == nil && missing(c.path) {
		return schema, false, nil
	}
	if err := c.openToWrite(ctx); err != nil {
		return "", false, err
	}
	found, err := c.Lookup(ctx, fmt.Sprintf("select 1 from %s.sqlite_master where type in ('table', 'view') and name = %s collate nocase",
		sql.SQLite.QuoteName(schema), sql.SQLite.QuoteString(name.Table)))
	return schema, len(found) > 0, err
}
