package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/cluster/wire"
	"github.com/etl-run/etl/sql/spark/expr"
)

func schemaOf(record *wire.Type) (rows.Schema, error) {
	fields := record.GetStruct().GetFields()
	schema := make(rows.Schema, len(fields))
	for i, field := range fields {
		t, err := typeOf(field.GetType())
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.GetName(), err)
		}
		schema[i] = rows.Column{Name: field.GetName(), Type: t, Untyped: field.GetType().GetNull() != nil}
	}
	return schema, nil
}

func typeOf(t *wire.Type) (rows.Type, error) {
	switch {
	case t.Decimal != nil:
		return rows.DecimalOf(int(t.Decimal.GetPrecision()), int(t.Decimal.GetScale())), nil
	case t.Array != nil:
		element, err := typeOf(t.Array.GetElement())
		return rows.ListOf(element), err
	case t.Map != nil:
		key, keyErr := typeOf(t.Map.GetKey())
		value, err := typeOf(t.Map.GetValue())
		return rows.MapOf(key, value), errors.Join(keyErr, err)
	case t.Struct != nil:
		fields, err := schemaOf(t)
		return rows.StructOf(fields), err
	}
	for _, simple := range []struct {
		mark *wire.Empty
		kind rows.Kind
	}{
		{t.Null, rows.Text}, {t.String_, rows.Text}, {t.Char, rows.Text}, {t.Varchar, rows.Text}, {t.Binary, rows.Binary}, {t.Boolean, rows.Bool},
		{t.Byte, rows.Int8}, {t.Short, rows.Int16}, {t.Integer, rows.Int32}, {t.Long, rows.Int64}, {t.Float, rows.Float32}, {t.Double, rows.Float64},
		{t.Date, rows.Date}, {t.Timestamp, rows.TimestampTZ}, {t.TimestampNtz, rows.Timestamp},
		{t.CalendarInterval, rows.Interval}, {t.YearMonthInterval, rows.Interval}, {t.DayTimeInterval, rows.Interval},
	} {
		if simple.mark != nil {
			return rows.Of(simple.kind), nil
		}
	}
	return rows.Type{}, errors.New("its type, such as variant, exists only in Spark; cast it to string")
}

// mapLeaves returns t with change applied to each type in it that is not nested.
func mapLeaves(t rows.Type, change func(rows.Type) rows.Type) rows.Type {
	if !t.Kind.IsNested() {
		return change(t)
	}
	t.Fields = slices.Clone(t.Fields)
	for i, field := range t.Fields {
		t.Fields[i].Type = mapLeaves(field.Type, change)
	}
	return t
}

// inDialect returns the type that SQL sees for t. As in Spark 3.3, every timestamp is an instant.
func inDialect(t rows.Type) rows.Type { return expr.FromRows(t).Rows() }

// onCluster is inDialect, but leaves a timestamp without a zone as it is, which Spark can store.
func onCluster(t rows.Type) rows.Type {
	return mapLeaves(t, func(leaf rows.Type) rows.Type {
		if leaf.Kind == rows.Timestamp || leaf.Kind == rows.TimestampNS {
			return rows.Of(rows.Timestamp)
		}
		return inDialect(leaf)
	})
}

// TypeName spells the type in which the cluster holds t.
func TypeName(t rows.Type) string {
	switch t.Kind {
	case rows.List:
		return "array<" + TypeName(t.Element()) + ">"
	case rows.Map:
		entry := t.Element().Fields
		return "map<" + TypeName(entry[0].Type) + ", " + TypeName(entry[1].Type) + ">"
	case rows.Struct:
		return "struct<" + columnList(t.Fields) + ">"
	case rows.Timestamp, rows.TimestampNS:
		return "timestamp_ntz"
	default:
		return expr.FromRows(t).String()
	}
}

func columnList(schema rows.Schema) string {
	columns := make([]string, len(schema))
	for i, column := range schema {
		columns[i] = sql.Spark.QuoteName(column.Name) + " " + TypeName(column.Type)
	}
	return strings.Join(columns, ", ")
}

// cast returns the rows of f with the types that change makes of theirs.
func (f frame) cast(change func(column int, t rows.Type) rows.Type) frame {
	schema, items := slices.Clone(f.schema), positions(len(f.schema))
	for i, column := range f.schema {
		to := change(i, column.Type)
		if to.Equal(column.Type) {
			continue
		}
		schema[i].Type = to
		if column.Type.Kind == rows.Timestamp { // Shifting infinity by the zone's offset would overflow.
			items[i] = fmt.Sprintf("if(abs(year(%s)) > 290000, timestamp_micros(bigint(sign(year(%[1]s))) * %d), cast(%[1]s as timestamp))", items[i], rows.InfiniteTimestamp)
		} else {
			items[i] = "cast(" + items[i] + " as " + TypeName(to) + ")"
		}
	}
	if !schema.Equal(f.schema) {
		f.plan, f.schema = renamed(project(renamed(f.plan, positions(len(items))), items...), schema.Names()), schema
	}
	return f
}
