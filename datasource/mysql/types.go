package mysql

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// column is a column of a table.
type column struct {
	rows.Column
	declared  relational.Declaration
	takesNull bool
	generated bool
	// mayNeedValue says that it is NOT NULL, with no default or an empty one.
	mayNeedValue bool
}

// isLarge reports whether the column is a TEXT or BLOB, which cannot be indexed whole.
func (c column) isLarge() bool {
	return strings.HasSuffix(c.declared.Name, "text") || strings.HasSuffix(c.declared.Name, "blob")
}

// typeOf maps a type as SHOW COLUMNS spells it.
func typeOf(native string) rows.Type {
	declared := relational.ParseDeclaration(native)
	integer := func(signed, unsigned rows.Kind) rows.Type {
		if strings.Contains(native, "unsigned") {
			return rows.Of(unsigned)
		}
		return rows.Of(signed)
	}
	clock := func(kind rows.Kind) rows.Type {
		if declared.Size >= 6 {
			return rows.Of(kind)
		}
		return rows.Type{Kind: kind, Tick: int64(math.Pow10(6 - declared.Size))}
	}
	switch declared.Name {
	case "tinyint":
		return integer(rows.Int8, rows.Uint8)
	case "smallint":
		return integer(rows.Int16, rows.Uint16)
	case "mediumint", "int":
		return integer(rows.Int32, rows.Uint32)
	case "bigint":
		return integer(rows.Int64, rows.Uint64)
	case "year":
		return rows.Of(rows.Int16)
	case "bit":
		return rows.Of(rows.Uint64)
	case "float":
		return rows.Of(rows.Float32)
	case "double":
		return rows.Of(rows.Float64)
	case "decimal":
		return declared.Decimal()
	case "date":
		return rows.Of(rows.Date)
	case "time":
		return clock(rows.Time)
	case "datetime":
		return clock(rows.Timestamp)
	case "timestamp":
		return clock(rows.TimestampTZ)
	case "json":
		return rows.Of(rows.JSON)
	case "uuid":
		return rows.Of(rows.UUID)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring",
		"polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection":
		return rows.Of(rows.Binary)
	default:
		return rows.Of(rows.Text)
	}
}

var columnTypes = map[rows.Kind]string{
	rows.Bool: "boolean", rows.Float32: "float", rows.Float64: "double",
	rows.Int8: "tinyint", rows.Int16: "smallint", rows.Int32: "int", rows.Int64: "bigint",
	rows.Uint8: "tinyint unsigned", rows.Uint16: "smallint unsigned", rows.Uint32: "int unsigned", rows.Uint64: "bigint unsigned",
	rows.Numeric: "decimal(65,30)", rows.UUID: "char(36) collate ascii_bin",
	rows.Date: "date", rows.Time: "time(6)", rows.Timestamp: "datetime(6)", rows.TimestampNS: "datetime(6)", rows.TimestampTZ: "timestamp(6)",
}

// maxScale is the most digits after the point in one of MySQL's decimals.
const maxScale = 30

// exactCollation tells 'a' from 'A', and unlike utf8mb4_bin from 'a ' too.
func (c *conn) exactCollation() string {
	if c.system == "mariadb" {
		return " collate utf8mb4_nopad_bin"
	}
	return " collate utf8mb4_0900_bin"
}

// exact compares bytes, since most collations overlook letter case and trailing spaces.
func exact(t rows.Type, value string) string {
	if t.Kind == rows.Text || t.Kind == rows.JSON || t.Kind == rows.Binary {
		return "cast(" + value + " as binary)"
	}
	return value
}

// columnType gives keys 255 characters, so that three of them fit InnoDB's 3072 bytes.
func (c *conn) columnType(t rows.Type, key bool) (string, error) {
	collation := c.exactCollation()
	switch fixed, ok := columnTypes[t.Kind]; {
	case ok:
		return fixed, nil
	case t.Kind == rows.Decimal && t.Scale <= maxScale:
		return t.String(), nil
	case t.Kind == rows.Binary && key:
		return "varbinary(1020)", nil
	case t.Kind == rows.Binary:
		return "longblob", nil
	case key:
		return "varchar(255)" + collation, nil
	case t.Kind == rows.JSON, len(t.Fields) > 0 && !t.Contains(rows.Decimal) && !t.Contains(rows.Numeric):
		// A json column would make doubles of decimals.
		return "json", nil
	default:
		return "longtext" + collation, nil
	}
}

// columns works for temporary tables too, which information_schema leaves out.
func (c *conn) columns(ctx context.Context, name relational.Name) ([]column, error) {
	found, err := c.Lookup(ctx, "show full columns from "+name.Quote(sql.MySQL))
	columns := make([]column, len(found))
	for i, row := range found {
		field, native, collation, null, fallback, extra := row[0], row[1], row[2], row[3], row[5], row[6]
		columns[i] = column{
			Column:    rows.Column{Name: field, Type: typeOf(native), Native: rows.Native{System: c.system, Type: native}},
			declared:  relational.ParseDeclaration(native),
			takesNull: null == "YES",
			generated: strings.Contains(extra, "VIRTUAL GENERATED") || strings.Contains(extra, "STORED GENERATED"),
		}
		columns[i].mayNeedValue = null != "YES" && fallback == "" && !columns[i].generated && !strings.Contains(extra, "auto_increment")
		if collation != "" {
			columns[i].Native.Type += " collate " + collation
		}
	}
	return columns, err
}

// keepDeclarations gives a whole table's result the lengths, members and
// collations that a result does not report.
func keepDeclarations(result rows.Schema, table []column) {
	for _, column := range table {
		if i := result.Index(column.Name); i >= 0 && !column.isLarge() {
			result[i].Native = column.Native
		}
	}
}

func (c *conn) Describe(ctx context.Context, name relational.Name) (*relational.Table, error) {
	if c.driver.DBName == "" && name.Schema != "" {
		// A temporary table needs a database too. There is no way back to none.
		c.spoilt = true
		if err := c.run(ctx, "use "+sql.MySQL.QuoteName(name.Schema)); err != nil {
			return nil, err
		}
	}
	columns, err := c.columns(ctx, name)
	if hasCode(err, codeUnknownTable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	name.Schema = cmp.Or(name.Schema, c.driver.DBName)
	table := &relational.Table{Name: name}
	for _, column := range columns {
		if !column.generated {
			table.Columns = append(table.Columns, column.Column)
		}
	}
	if name.Temporary {
		c.leftovers = append(c.leftovers, "drop temporary table "+name.Quote(sql.MySQL))
		return table, nil
	}
	if table.PrimaryKey, err = c.keyColumns(ctx, name, "PRIMARY"); err != nil {
		return nil, err
	}
	return table, c.refuseUnsafe(ctx, name)
}

func (c *conn) Locate(ctx context.Context, name relational.Name) (schema string, exists bool, err error) {
	schema = cmp.Or(name.Schema, c.driver.DBName)
	found, err := c.Lookup(ctx, fmt.Sprintf("select 1 from information_schema.tables where table_schema = %s and table_name = %s",
		sql.MySQL.QuoteString(schema), sql.MySQL.QuoteString(name.Table)))
	return schema, len(found) > 0, err
}

func (c *conn) keyColumns(ctx context.Context, table relational.Name, key string) (names []string, err error) {
	found, err := c.Lookup(ctx, "show keys from "+table.Quote(sql.MySQL)+" where Key_name = "+sql.MySQL.QuoteString(key))
	for _, row := range found {
		names = append(names, row[4])
	}
	return names, err
}

// indexOn takes a prefix of any long column. Adding the index later would copy the table.
func indexOn(key rows.Schema) string {
	const prefix = 100
	parts := make([]string, len(key))
	for i, part := range key {
		c := column{declared: relational.ParseDeclaration(part.Native.Type)}
		if parts[i] = sql.MySQL.QuoteName(part.Name); c.isLarge() || c.declared.Size > prefix && strings.HasPrefix(c.declared.Name, "var") {
			parts[i] += fmt.Sprintf("(%d)", prefix)
		}
	}
	return "index (" + strings.Join(parts, ", ") + ")"
}

// A sort, and on MariaDB a window's partition, looks at only max_sort_length bytes of a value,
// by default 1024. sortBytes of them hold longestSorted characters, the most that an index does.
const (
	longestSorted = 3072
	sortBytes     = 16384
)

func unsortable(of rows.Column) string {
	c := column{declared: relational.ParseDeclaration(of.Native.Type)}
	if !c.isLarge() && c.declared.Size <= longestSorted {
		return ""
	}
	return fmt.Sprintf("char_length(%s) > %d", sql.MySQL.QuoteName(of.Name), longestSorted)
}
