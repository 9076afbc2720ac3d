package syntax

import (
	"strings"

	"github.com/etl-run/etl/sql"
)

func (p *parser) statement() Statement {
	at := p.here()
	switch p.peek(0).key {
	case "select", "values", "table", "(", "with", "from", "insert", "merge":
		return p.dataStatement()
	case "update":
		p.next++
		update := &Update{At: at, Table: p.table()}
		p.expect("set")
		update.Assignments, update.Where = list(p, p.assignment), p.where()
		return update
	case "delete":
		p.expect("delete", "from")
		return &Delete{at, p.table(), p.where()}
	case "set":
		return p.set()
	case "reset":
		p.next++
		return &Reset{at, p.rawUntil(";")}
	case "use":
		if p.next++; p.peek(1).isName() {
			p.acceptOne(databaseWords...)
		}
		return &Use{at, p.name()}
	case "cache", "uncache", "refresh", "analyze", "clear":
		return p.maintenance()
	case "create":
		return p.create()
	case "drop":
		return p.drop()
	case "alter":
		return p.alter()
	case "truncate":
		p.expect("truncate", "table")
		return &Truncate{at, p.tableName(), p.partition()}
	case "msck":
		p.expect("msck", "repair", "table")
		repair, mode := &Repair{At: at, Table: p.tableName()}, p.acceptOne("add", "drop", "sync")
		if mode != "" {
			p.expect("partitions")
		}
		repair.Add, repair.Drop = mode != "drop", mode == "drop" || mode == "sync"
		return repair
	case "show":
		return p.show()
	case "describe", "desc":
		return p.describe()
	case "explain", "grant", "revoke", "optimize", "vacuum", "restore", "convert", "commit", "rollback", "start", "lock", "unlock", "export", "import", "dfs":
		p.next++
		p.unsupported(at, strings.ToUpper(p.since(at)))
	case "load", "add", "list", "comment", "replace":
		p.next++
		p.refuseStatement(at)
	}
	p.expected("a statement such as SELECT, INSERT or CREATE")
	return nil
}

// refuseStatement names a statement by its words up to the next one.
func (p *parser) refuseStatement(at At) {
	if p.peek(0).Kind != sql.Word {
		p.expected("a keyword")
	}
	p.next++
	p.unsupported(at, strings.ToUpper(strings.Join(strings.Fields(p.since(at)), " ")))
}

// dataStatement reads the statements that may start with WITH or FROM.
func (p *parser) dataStatement() Statement {
	at, with := p.here(), p.with()
	if p.at("merge") {
		return p.merge(with)
	}
	var from Relation
	if start := p.next; p.at("from") {
		if from = p.from(); !p.at("insert") {
			p.next, from = start, nil
		}
	}
	if !p.at("insert") {
		return p.queryAfter(at, with, nil)
	}
	insert := p.insertInto()
	if insert.Query = p.queryAfter(p.here(), append(with, p.with()...), from); p.at("insert") {
		p.unsupported(p.here(), "a second INSERT in one statement")
	}
	return insert
}

func (p *parser) insertInto() *Insert {
	insert := &Insert{At: p.here()}
	p.expect("insert")
	insert.Overwrite = p.expectOne("into", "overwrite") == "overwrite"
	if p.at("local", "directory") || p.at("directory") && (p.atString(1) || p.peek(1).key == "using") {
		p.unsupported(insert.At, "INSERT OVERWRITE DIRECTORY")
	}
	p.accept("table")
	insert.Table, insert.Partition, insert.IfNotExists = p.tableName(), p.partition(), p.ifNotExists()
	if p.at("(") && !p.atBracketedQuery() {
		insert.Columns = bracketed(p, p.name)
	}
	return insert
}

func (p *parser) assignment() Assignment {
	column := p.qualifiedName()
	p.expectOne("=", "==")
	return Assignment{column, p.expression()}
}

func (p *parser) merge(with []CTE) *Merge {
	merge := &Merge{At: p.here(), With: with}
	p.expect("merge", "into")
	merge.Table = p.table()
	p.expect("using")
	merge.Source = p.relation()
	p.expect("on")
	merge.On = p.expression()
	for len(merge.Clauses) == 0 || p.at("when") {
		merge.Clauses = append(merge.Clauses, p.mergeClause())
	}
	return merge
}

func (p *parser) mergeClause() MergeClause {
	clause := MergeClause{At: p.here()}
	p.expect("when")
	unmatched := p.accept("not")
	if p.expect("matched"); p.at("by") {
		p.fail(p.here(), "Spark 3.3 has no MATCHED BY")
	}
	if p.accept("and") {
		clause.Condition = p.expression()
	}
	switch p.expect("then"); {
	case unmatched:
		p.expect("insert")
		if clause.Action = MergeInsert; p.accept("*") {
			break
		}
		columns := bracketed(p, p.qualifiedName)
		p.expect("values")
		values := bracketed(p, p.expression)
		if len(values) != len(columns) {
			p.fail(clause.At, "this INSERT has %d columns and %d values", len(columns), len(values))
		}
		for i, column := range columns {
			clause.Assignments = append(clause.Assignments, Assignment{column, values[i]})
		}
	case p.expectOne("update", "delete") == "delete":
		clause.Action = MergeDelete
	default:
		if p.expect("set"); !p.accept("*") {
			clause.Assignments = list(p, p.assignment)
		}
	}
	return clause
}

func (p *parser) set() Statement {
	at := p.here()
	p.next++
	if p.accept("time", "zone") {
		if p.accept("local") {
			return &Reset{at, TimeZoneKey}
		}
		if p.at("interval") {
			p.unsupported(at, "SET TIME ZONE INTERVAL (write an offset such as '+08:00')")
		}
		return &Set{at, TimeZoneKey, new(p.string())}
	}
	set := &Set{At: at, Key: p.rawUntil("=")}
	if p.accept("=") {
		set.Value = new(p.rawUntil(";"))
	}
	if strings.ContainsAny(set.Key, " \t\r\n") || set.Key == "" && set.Value != nil {
		p.fail(at, "expected SET key=value")
	}
	return set
}

// rawUntil returns the text up to key or the statement's end as it stands, or the name if it is just one.
func (p *parser) rawUntil(key string) string {
	at, start := p.here(), p.next
	for !p.atStatementEnd() && !p.at(key) {
		p.next++
	}
	if p.next == start+1 && p.token(start).isName() {
		p.next--
		return p.name()
	}
	return p.since(at)
}

func (p *parser) maintenance() Statement {
	m := &Maintenance{At: p.here(), Verb: p.take().key}
	switch m.Verb {
	case "clear":
		p.expect("cache")
	case "uncache":
		p.expect("table")
		m.IfExists, m.Table = p.ifExists(), p.tableName()
	case "cache":
		p.accept("lazy")
		p.expect("table")
		if m.Table = p.tableName(); p.accept("options") {
			p.properties()
		}
		if !p.atStatementEnd() {
			p.accept("as")
			return p.viewQuery(&CreateView{At: m.At, Name: m.Table, Temporary: true})
		}
	default:
		if p.accept("table") {
			m.Table = p.tableName()
		}
		p.rawUntil(";") // A path, or which statistics to compute.
	}
	return m
}

func (p *parser) show() *Show {
	show := &Show{At: p.here()}
	p.next++
	switch show.What = p.acceptOne("databases", "schemas", "namespaces", "tables", "views", "partitions", "columns"); show.What {
	case "":
		p.refuseStatement(show.At)
	case "partitions":
		show.Table, show.Partition = p.tableName(), p.partition()
		return show
	case "columns":
		p.expectOne("from", "in")
		show.Table = p.tableName()
	case "schemas", "namespaces":
		show.What = "databases"
	}
	if show.What != "databases" && p.acceptOne("from", "in") != "" {
		show.Table.At, show.Table.Database = p.here(), p.name()
	}
	if show.What != "columns" && (p.accept("like") || p.atString(0)) {
		show.Like = new(p.string())
	}
	return show
}

func (p *parser) describe() *Describe {
	describe := &Describe{At: p.here()}
	p.next++
	if p.peek(0).in("function", "database", "schema", "namespace", "history", "detail") && p.peek(1).isName() {
		p.refuseStatement(describe.At)
	}
	if p.accept("query") || p.peek(0).in("select", "with", "values", "from", "(") {
		describe.Query = p.query()
		return describe
	}
	p.accept("table")
	describe.Extended = p.acceptOne("extended", "formatted") != ""
	if describe.Table = p.tableName(); !p.atStatementEnd() {
		p.unsupported(p.here(), "DESCRIBE of a partition or column")
	}
	return describe
}
