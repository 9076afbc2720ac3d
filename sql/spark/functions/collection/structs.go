package collection

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
)

func newStruct(call *expr.Call) (expr.Value, error) {
	names := make([]string, len(call.Args))
	for i, argument := range call.Args {
		if names[i] = argument.Name; names[i] == "" {
			names[i] = "col" + strconv.Itoa(i+1)
		}
	}
	return record(names, call.Args...), distinctNames(names)
}

func namedStruct(call *expr.Call) (expr.Value, error) {
	keys, values, err := alternate(call.Args)
	if err != nil {
		return expr.Value{}, err
	}
	names := make([]string, len(keys))
	for i, key := range keys {
		name := key.Literal
		if name == nil && key.Constant {
			if name, err = call.Fold(key); err != nil {
				return expr.Value{}, err
			}
		}
		if name == nil || key.Type.Kind != expr.String {
			return expr.Value{}, fmt.Errorf("argument %d names a field, so it has to be a constant string", 2*i+1)
		}
		names[i] = *name
	}
	return record(names, values...), distinctNames(names)
}

// distinctNames fails for fields that Spark allows but DuckDB cannot hold.
func distinctNames(names []string) error {
	seen := map[string]bool{}
	for _, name := range names {
		switch folded := strings.ToLower(name); {
		case name == "":
			return errors.New("a field's name is empty")
		case seen[folded]:
			return fmt.Errorf("two fields are named %q; rename one", name)
		default:
			seen[folded] = true
		}
	}
	return nil
}

func record(names []string, values ...expr.Value) expr.Value {
	fields, parts := make([]expr.Field, len(values)), make([]string, len(values))
	for i, v := range values {
		fields[i], parts[i] = expr.Field{Name: names[i], Type: v.Type}, sql.DuckDB.QuoteName(names[i])+" := "+v.SQL
	}
	return expr.Value{SQL: "struct_pack(" + strings.Join(parts, ", ") + ")", Type: expr.StructOf(fields...), Volatile: anyVolatile(values)}
}

func fieldOf(v expr.Value, i int) expr.Value {
	field := v.Type.Fields[i]
	return expr.Of(field.Type, "struct_extract(%s, %s)", v, sql.DuckDB.QuoteString(field.Name))
}
