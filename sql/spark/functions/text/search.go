package text

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

func replace(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Text(""))
	return expr.Of(stringType, "replace(%s)", expr.Join(call.Args)), nil
}

func locate(call *expr.Call) (expr.Value, error) {
	if len(call.Args) == 2 {
		return expr.Of(intType, "cast(instr(%s, %s) as integer)", call.Args[1], call.Args[0]), nil
	}
	find := func(out *rows.Builder, row *rowwise.Row) error {
		switch sought, text, from := row.Bytes(0), row.Bytes(1), row.Int(2); {
		case !row.IsNull(2) && (row.IsNull(0) || row.IsNull(1)):
			out.Null()
		case row.IsNull(2) || from < 1:
			out.Int32(0)
		case len(sought) == 0:
			out.Int32(1)
		default:
			rest := text[len(characters.first(text, from-1)):]
			if before, _, found := bytes.Cut(rest, sought); found {
				out.Int32(int32(from + utf8.RuneCount(before)))
			} else {
				out.Int32(0)
			}
		}
		return nil
	}
	return rowwise.Function{Name: call.Name, Result: intType, SeesNulls: true, Start: rowwise.Stateless(find)}.Call(call, call.Args...), nil
}

func findInSet(out *rows.Builder, row *rowwise.Row) error {
	var position int32
	for item := range bytes.SplitSeq(row.Bytes(1), []byte(",")) {
		if position++; bytes.Equal(item, row.Bytes(0)) {
			out.Int32(position)
			return nil
		}
	}
	out.Int32(0)
	return nil
}

func contains(call *expr.Call) (expr.Value, error) {
	name, test := "contains", bytes.Contains
	switch call.Name {
	case "startswith":
		name, test = "prefix", bytes.HasPrefix
	case "endswith":
		name, test = "suffix", bytes.HasSuffix
	}
	if binary, err := stringsOrBinary(call, 0, 1); !binary {
		return expr.Of(booleanType, "%s(%s)", name, expr.Join(call.Args)), err
	}
	return callGo(call, booleanType, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		out.Bool(test(row.Bytes(0), row.Bytes(1)))
		return nil
	})), nil
}

func like(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Text(`\`))
	text, pattern, escape := call.Args[0], call.Args[1], call.Args[2]
	if escape.Literal == nil || len(*escape.Literal) != 1 {
		return expr.Value{}, errors.New("the escape has to be one ASCII character, written as a constant")
	}
	if call.Name == "ilike" {
		text, pattern = lower(call, text), lower(call, pattern)
	}
	if pattern.Literal != nil && !strings.Contains(*pattern.Literal, *escape.Literal) {
		return expr.Of(booleanType, "(%s like %s)", text, pattern), nil
	}
	valid := fmt.Sprintf(`^(?:[^\x%02x]|\x%02[1]x[%%_\x%02[1]x])*$`, (*escape.Literal)[0])
	problem := fmt.Sprintf("in a LIKE pattern, %s has to stand before %%, _ or itself: ", *escape.Literal)
	if pattern.Literal == nil {
		pattern = expr.Let(call, pattern, func(p expr.Value) expr.Value {
			return expr.Of(stringType, "(case when contains(%s, %s) and not regexp_matches(%[1]s, %[3]s) then error(%s || %[1]s) else %[1]s end)",
				p, escape, expr.Text(valid), expr.Text(problem))
		})
	} else if !regexp.MustCompile(valid).MatchString(*pattern.Literal) {
		return expr.Value{}, errors.New(problem + *pattern.Literal)
	}
	return expr.Of(booleanType, "(%s like %s escape %s)", text, pattern, escape), nil
}
