package interpreter

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// KeyTag is the tag that holds the key, in a struct that stands for an emitted map.
const KeyTag = "mapKey"

// emittedMap lowers the argument of Emit to a struct, in the order of the keys,
// if it is a map literal with constant keys. That is much cheaper to make and read.
func (l *lowering) emittedMap(args []ast.Expr) (code string, ok bool) {
	if len(args) != 1 {
		return "", false
	}
	literal, ok := ast.Unparen(args[0]).(*ast.CompositeLit)
	if !ok {
		return "", false
	}
	keys := l.constantKeys(literal, l.info.TypeOf(literal))
	if keys == nil {
		return "", false
	}
	fields, tags, items := make([]*types.Var, len(keys)), make([]string, len(keys)), make([]string, len(keys))
	sorted := slices.Sorted(slices.Values(keys))
	for from, element := range literal.Elts {
		i, value := slices.Index(sorted, keys[from]), l.rowValue(element)
		fields[i] = types.NewField(literal.Pos(), l.pkg, fmt.Sprint("F", i), value.typ, false)
		tags[i], items[i] = KeyTag+":"+strconv.Quote(keys[from]), value.code
	}
	return l.temp("%s{%s}", l.typ(types.NewStruct(fields, tags)), strings.Join(items, ", ")), true
}

// constantKeys returns nil unless e is a map[string]any whose keys are all constants.
func (l *lowering) constantKeys(e *ast.CompositeLit, t types.Type) (keys []string) {
	if !is[*types.Map](t) || l.typ(t) != "map[string]interface{}" {
		return nil
	}
	for _, element := range e.Elts {
		key := l.info.Types[element.(*ast.KeyValueExpr).Key].Value
		if key == nil {
			return nil
		}
		keys = append(keys, constant.StringVal(key))
	}
	return keys
}

// rowValue lowers the value of an entry. A plain one keeps its type, and any other becomes an any.
func (l *lowering) rowValue(entry ast.Expr) operand {
	value := l.operand(entry.(*ast.KeyValueExpr).Value)
	if _, plain := value.typ.(*types.Basic); !plain || value.code == "nil" {
		return operand{l.convert(value, anyType), anyType}
	}
	return value
}
