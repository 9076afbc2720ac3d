package relational

import (
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/sql"
)

const namePart = "(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.\"`][^.]*)"

var namePattern = lazy.Regexp(`^(?:` + namePart + `\.)?` + namePart + `$`)

// ParseName reads "table" or "schema.table". A part that holds a dot stands in
// double quotes or backticks. A name without a schema is given defaultSchema.
func ParseName(text, defaultSchema string) (Name, error) {
	parts := namePattern().FindStringSubmatch(text)
	if parts == nil {
		return Name{}, fmt.Errorf("tableName %q is not a name or schema.name; put a part that holds a dot in double quotes", text)
	}
	name := Name{Schema: defaultSchema, Table: unquote(parts[2])}
	if parts[1] != "" {
		name.Schema = unquote(parts[1])
	}
	return name, nil
}

func unquote(part string) string {
	quote := part[:1]
	if quote != `"` && quote != "`" {
		return part
	}
	return strings.ReplaceAll(part[1:len(part)-1], quote+quote, quote)
}

// Quote writes the name for a statement.
func (n Name) Quote(dialect sql.Dialect) string {
	if n.Schema == "" {
		return dialect.QuoteName(n.Table)
	}
	return dialect.QuoteName(n.Schema) + "." + dialect.QuoteName(n.Table)
}

// String writes the name for a message.
func (n Name) String() string {
	if n.Schema == "" {
		return n.Table
	}
	return n.Schema + "." + n.Table
}
