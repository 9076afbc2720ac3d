package sql

// IsQuery reports whether script is one statement that starts as a select does.
func (d Dialect) IsQuery(script string) bool {
	statements, err := d.Split(script)
	if err != nil || len(statements) != 1 {
		return false
	}
	first, _ := d.NewLexer(statements[0].Text).Next()
	return first.isOneOf("select", "with", "from", "values", "table", "pivot", "(")
}
