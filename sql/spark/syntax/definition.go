package syntax

import (
	"slices"
	"strings"
)

var databaseWords = []string{"database", "schema", "namespace"}

func (p *parser) ifExists() bool { return p.accept("if", "exists") }

func (p *parser) ifNotExists() bool { return p.accept("if", "not", "exists") }

func (p *parser) create() Statement {
	at := p.here()
	p.next++
	if p.acceptOne(databaseWords...) != "" {
		return p.createDatabase(at)
	}
	replace, global := p.accept("or", "replace"), p.accept("global")
	temporary := p.acceptOne("temporary", "temp") != ""
	if p.accept("view") {
		return p.createView(&CreateView{At: at, Replace: replace, Temporary: temporary}, global)
	}
	external := p.accept("external")
	if global || temporary || !p.accept("table") {
		p.refuseStatement(at)
	}
	return p.createTable(&CreateTable{At: at, Replace: replace, External: external, IfNotExists: p.ifNotExists(), Name: p.tableName()})
}

func (p *parser) createDatabase(at At) *CreateDatabase {
	database := &CreateDatabase{At: at, IfNotExists: p.ifNotExists(), Name: p.name()}
	for {
		switch {
		case p.accept("comment"):
			database.Comment = p.string()
		case p.accept("location"):
			database.Location = p.string()
		case p.accept("with"):
			p.expectOne("dbproperties", "properties")
			database.Properties = p.properties()
		default:
			return database
		}
	}
}

func (p *parser) createView(view *CreateView, global bool) *CreateView {
	view.IfNotExists, view.Name = p.ifNotExists(), p.tableName()
	switch {
	case global && !view.Temporary:
		p.fail(view.At, "only a TEMPORARY view can be GLOBAL")
	case view.Temporary && view.Name.Database != "":
		p.fail(view.Name.At, "a temporary view cannot be in a database")
	case view.IfNotExists && (view.Replace || view.Temporary):
		p.fail(view.At, "IF NOT EXISTS goes with neither OR REPLACE nor TEMPORARY")
	case global:
		view.Name.Database = "global_temp"
	}
	if p.at("(") {
		view.Columns = bracketed(p, func() string {
			name := p.name()
			p.comment()
			return name
		})
	}
	if view.Comment = p.comment(); p.accept("tblproperties") {
		p.properties()
	}
	if p.at("using") {
		p.unsupported(p.here(), "a view USING a data source (read it in a step with source=)")
	}
	p.expect("as")
	return p.viewQuery(view)
}

func (p *parser) viewQuery(view *CreateView) *CreateView {
	at := p.here()
	view.Query = p.query()
	view.Text = p.since(at)
	return view
}

func (p *parser) createTable(table *CreateTable) *CreateTable {
	if p.accept("like") {
		table.Like = new(p.tableName())
	} else if p.at("(") && !p.atBracketedQuery() {
		table.Columns = bracketed(p, p.columnDefinition)
	}
	for seen := []string{}; ; {
		at, clause := p.here(), p.peek(0).key
		if !p.tableClause(table) {
			break
		}
		if slices.Contains(seen, clause) {
			p.fail(at, "this table has a %s clause already", strings.ToUpper(clause))
		}
		seen = append(seen, clause)
	}
	if table.Like == nil && (p.accept("as") || p.peek(0).in("select", "with", "values", "from", "(")) {
		table.Query = p.query()
	}
	return table
}

func (p *parser) tableClause(table *CreateTable) bool {
	switch at := p.here(); {
	case p.accept("using"):
		table.Using = strings.ToLower(strings.Join(p.qualifiedName().Parts, "."))
	case p.accept("options"):
		table.Options = p.properties()
	case p.accept("tblproperties"):
		table.Properties = p.properties()
	case p.accept("location"):
		table.Location = p.string()
	case p.accept("comment"):
		table.Comment = p.string()
	case p.accept("partitioned", "by"):
		table.PartitionedBy = bracketed(p, func() string { return p.partitionColumn(table) })
	case p.accept("clustered", "by"):
		if table.BucketedBy = bracketed(p, p.name); p.accept("sorted", "by") {
			bracketed(p, p.sortItem)
		}
		p.expect("into")
		p.integer()
		p.expect("buckets")
	case p.accept("row", "format"):
		p.rowFormat()
		table.RowFormat = p.since(at)
	case p.accept("stored", "as", "inputformat"):
		table.StoredAs = p.string()
		p.expect("outputformat")
		p.string()
	case p.accept("stored", "as"):
		table.StoredAs = strings.ToLower(p.name())
	case p.acceptOne("stored", "skewed") != "":
		p.refuseStatement(at)
	default:
		return false
	}
	return true
}

func (p *parser) partitionColumn(table *CreateTable) string {
	if p.peek(1).key == "(" {
		p.unsupported(p.here(), "partitioning by a function")
	}
	if p.peek(1).in(",", ")") {
		return p.name()
	}
	column := p.columnDefinition()
	table.Columns = append(table.Columns, column)
	return column.Name
}

func (p *parser) rowFormat() {
	if p.expectOne("serde", "delimited") == "serde" {
		if p.string(); p.accept("with", "serdeproperties") {
			p.properties()
		}
		return
	}
	for _, option := range []string{
		"fields terminated by", "escaped by", "collection items terminated by", "map keys terminated by", "lines terminated by", "null defined as",
	} {
		if p.accept(strings.Fields(option)...) {
			p.string()
		}
	}
}

func (p *parser) properties() []Property {
	return bracketed(p, func() Property {
		property := Property{Key: p.propertyKey()}
		if p.accept("=") || !p.peek(0).in(",", ")") {
			property.Value = p.constant().Text
		}
		return property
	})
}

func (p *parser) propertyKey() string {
	if p.atString(0) {
		return p.string()
	}
	return strings.Join(p.qualifiedName().Parts, ".")
}

func (p *parser) constant() *Literal {
	literal := p.literal()
	if literal == nil {
		p.expected("a constant such as a string or number")
	}
	return literal
}

// partition reads a PARTITION clause, if one comes next.
func (p *parser) partition() []PartitionValue {
	if !p.accept("partition") {
		return nil
	}
	var seen []string
	return bracketed(p, func() PartitionValue {
		value := PartitionValue{At: p.here(), Column: p.name()}
		if slices.Contains(seen, strings.ToLower(value.Column)) {
			p.fail(value.At, "the partition column %s is given twice", value.Column)
		}
		seen = append(seen, strings.ToLower(value.Column))
		if p.peek(0).in("<", "<=", ">", ">=", "<>", "!=") {
			p.fail(p.here(), "Spark 3.3 chooses partitions by = only")
		}
		if p.acceptOne("=", "==") != "" {
			value.Value = p.constant()
		}
		return value
	})
}

func (p *parser) partitions() (partitions []Partition) {
	for len(partitions) == 0 || p.accept(",") || p.at("partition") {
		if !p.at("partition") {
			p.expected("PARTITION")
		}
		partition := Partition{At: p.here(), Values: p.partition()}
		if p.accept("location") {
			partition.Location = p.string()
		}
		partitions = append(partitions, partition)
	}
	return partitions
}

func (p *parser) drop() Statement {
	at := p.here()
	p.next++
	if p.acceptOne(databaseWords...) != "" {
		return &DropDatabase{At: at, IfExists: p.ifExists(), Name: p.name(), Cascade: p.acceptOne("restrict", "cascade") == "cascade"}
	}
	return &Drop{At: at, View: p.tableOrView(at) == "view", IfExists: p.ifExists(), Name: p.tableName(), Purge: p.accept("purge")}
}

func (p *parser) tableOrView(statement At) string {
	what := p.acceptOne("table", "view")
	if what == "" {
		p.refuseStatement(statement)
	}
	return what
}

func (p *parser) alter() Statement {
	at := p.here()
	p.next++
	what, table := p.tableOrView(at), p.tableName()
	switch {
	case p.accept("rename", "to"):
		return &Rename{at, table, p.tableName()}
	case p.accept("set", "tblproperties"):
		return &SetProperties{At: at, Table: table, Set: p.properties()}
	case p.accept("unset", "tblproperties"):
		p.ifExists()
		return &SetProperties{At: at, Table: table, Unset: bracketed(p, p.propertyKey)}
	case what == "view":
		p.accept("as")
		return p.viewQuery(&CreateView{At: at, Name: table, Replace: true})
	case p.accept("recover", "partitions"):
		return &Repair{At: at, Table: table, Add: true}
	case p.accept("add", "columns") || p.accept("add", "column"):
		if p.at("(") {
			return &AddColumns{at, table, bracketed(p, p.columnDefinition)}
		}
		return &AddColumns{at, table, list(p, p.columnDefinition)}
	case p.peek(1).in("if", "partition") && p.accept("add"):
		return &AddPartitions{at, table, p.ifNotExists(), p.partitions()}
	case p.peek(1).in("if", "partition") && p.accept("drop"):
		drop := &DropPartitions{at, table, p.ifExists(), p.partitions()}
		p.accept("purge")
		return drop
	case p.peek(0).isName():
		p.unsupported(p.here(), strings.TrimSpace(strings.ToUpper("ALTER TABLE … "+p.peek(0).key+" "+p.peek(1).key)))
	}
	p.expected("ADD, DROP, RENAME or SET")
	return nil
}
