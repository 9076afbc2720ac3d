package syntax

import (
	"slices"
	"strconv"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
)

var plainTypes = map[string]expr.Kind{
	"void": expr.Null, "boolean": expr.Boolean, "tinyint": expr.Byte, "byte": expr.Byte, "smallint": expr.Short, "short": expr.Short,
	"int": expr.Int, "integer": expr.Int, "bigint": expr.Long, "long": expr.Long, "float": expr.Float, "real": expr.Float,
	"double": expr.Double, "string": expr.String, "binary": expr.Binary, "date": expr.Date, "timestamp": expr.Timestamp,
}

func (p *parser) dataType() expr.Type {
	defer p.unnest(p.nest())
	if p.peek(0).Kind != sql.Word {
		p.expected("a type")
	}
	at, word := p.here(), p.take()
	switch word.key {
	case "decimal", "dec", "numeric":
		return p.decimalType(at)
	case "char", "character", "varchar":
		if !p.accept("(") {
			p.fail(at, "%s needs a length in Spark; write string", word.key)
		}
		p.integer()
		p.expect(")")
		return expr.String.Type()
	case "interval":
		return p.intervalType()
	case "array":
		p.expect("<")
		element := p.dataType()
		p.expect(">")
		return expr.ArrayOf(element)
	case "map":
		p.expect("<")
		key := p.dataType()
		p.expect(",")
		value := p.dataType()
		p.expect(">")
		return expr.MapOf(key, value)
	case "struct":
		if p.accept("<>") || p.accept("<", ">") {
			return expr.StructOf()
		}
		p.expect("<")
		fields := list(p, p.field)
		p.expect(">")
		return expr.StructOf(fields...)
	}
	kind, known := plainTypes[word.key]
	if !known {
		p.fail(at, "Spark 3.3 has no type %.60q", word.Text)
	}
	return kind.Type()
}

func (p *parser) decimalType(at At) expr.Type {
	precision, scale := 10, 0
	if p.accept("(") {
		if precision = p.integer(); p.accept(",") {
			scale = p.integer()
		}
		p.expect(")")
	}
	if precision < 1 || precision > 38 || scale > precision {
		p.fail(at, "a decimal has a precision from 1 to 38, and a scale no greater than that")
	}
	return expr.DecimalOf(precision, scale)
}

func (p *parser) intervalType() expr.Type {
	kind, fields := expr.DayTimeInterval, []string{"day", "hour", "minute", "second"}
	if p.peek(0).in("year", "month") {
		kind, fields = expr.YearMonthInterval, []string{"year", "month"}
	}
	from := p.acceptOne(fields...)
	if from == "" {
		return expr.CalendarInterval.Type()
	}
	to := from
	if smaller := fields[slices.Index(fields, from)+1:]; len(smaller) > 0 && p.accept("to") {
		to = p.expectOne(smaller...)
	}
	return expr.Type{Kind: kind, From: from, To: to}
}

func (p *parser) integer() int {
	n, err := strconv.Atoi(p.peek(0).Text)
	if err != nil {
		p.expected("a whole number")
	}
	p.next++
	return n
}

func (p *parser) field() expr.Field {
	column := p.columnDefinition()
	return expr.Field{Name: column.Name, Type: column.Type}
}

func (p *parser) columnDefinition() ColumnDefinition {
	column := ColumnDefinition{At: p.here(), Name: p.name()}
	p.accept(":")
	if p.peek(0).in("char", "character", "varchar") {
		column.Length, _ = strconv.Atoi(p.peek(2).Text) // dataType checks it.
		column.Padded = !p.at("varchar")
	}
	column.Type = p.dataType()
	column.NotNull = p.accept("not", "null")
	column.Comment = p.comment()
	return column
}

func (p *parser) comment() string {
	if !p.accept("comment") {
		return ""
	}
	return p.string()
}
