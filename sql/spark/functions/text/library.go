// Package text translates Spark's string, binary, regex, hash and URL functions.
package text

import (
	"fmt"
	"math"
	"strconv"

	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

const (
	many = -1
	// maxResultBytes bounds a value whose size an argument gives.
	maxResultBytes = 64 << 20
)

var (
	stringType  = expr.String.Type()
	intType     = expr.Int.Type()
	booleanType = expr.Boolean.Type()
	binaryType  = expr.Binary.Type()
	stringsType = expr.ArrayOf(stringType)

	errTooLong = fmt.Errorf("the result would be longer than %d MB", maxResultBytes>>20)
)

type translate = func(call *expr.Call) (expr.Value, error)

// Library holds the functions of this package.
var Library = library()

func library() expr.Library {
	const s, i, b = expr.String, expr.Int, expr.Binary
	all := expr.Library{}
	add := func(name string, least, most int, f translate, kinds ...expr.Kind) {
		all[name] = expr.Coercing(least, most, f, kinds...)
	}
	add("concat", 0, many, concat)
	add("concat_ws", 1, many, concatWS, s, expr.Null)
	add("elt", 2, many, elt, i, expr.Null)
	add("substring", 2, 3, substring, expr.Null, i)
	add("left", 2, 2, left, expr.Null, i)
	add("right", 2, 2, right, s, i)
	add("overlay", 3, 4, overlay, expr.Null, expr.Null, i)
	add("substring_index", 3, 3, inGo(stringType, substringIndex), s, s, i)
	add("split_part", 3, 3, inGo(stringType, splitPart), s, s, i)
	add("length", 1, 1, measure("length", 1))
	add("octet_length", 1, 1, measure("strlen", 1))
	add("bit_length", 1, 1, measure("strlen", 8))
	add("upper", 1, 1, plain(upper), s)
	add("lower", 1, 1, plain(lower), s)
	add("initcap", 1, 1, initcap, s)
	add("trim", 1, 2, trim, s)
	add("btrim", 1, 2, trim, s)
	add("lpad", 2, 3, pad, expr.Null, i, expr.Null)
	add("repeat", 2, 2, repeat, s, i)
	add("space", 1, 1, space, i)
	add("reverse", 1, 1, reverse)
	add("replace", 2, 3, replace, s)
	add("translate", 3, 3, expr.Native(stringType, "translate(%s, %s, %s)"), s)
	add("instr", 2, 2, expr.Native(intType, "cast(instr(%s, %s) as integer)"), s)
	add("locate", 2, 3, locate, s, s, i)
	add("find_in_set", 2, 2, inGo(intType, findInSet), s)
	add("contains", 2, 2, contains)
	add("ascii", 1, 1, expr.Native(intType, "ascii(%s)"), s)
	add("chr", 1, 1, expr.Native(stringType, "(case when %[1]s < 0 then '' else chr(cast(%[1]s & 255 as integer)) end)"), expr.Long)
	add("levenshtein", 2, 2, levenshtein, s)
	add("soundex", 1, 1, inGo(stringType, soundex), s)
	add("like", 2, 3, like, s)
	add("rlike", 2, 2, rlike, s)
	add("regexp_replace", 3, 4, regexpReplace, s, s, s, i)
	add("regexp_extract", 2, 3, regexpExtract, s, s, i)
	add("regexp_extract_all", 2, 3, regexpExtractAll, s, s, i)
	add("split", 2, 3, split, s, s, i)
	add("str_to_map", 1, 3, strToMap, s)
	add("format_string", 1, many, formatString, s, expr.Null)
	add("format_number", 2, 2, formatNumber)
	add("to_number", 2, 2, toNumber, s)
	add("base64", 1, 1, inGo(stringType, toBase64), b)
	add("unbase64", 1, 1, inGo(binaryType, fromBase64(false)), s)
	add("hex", 1, 1, toHex)
	add("unhex", 1, 1, inGo(binaryType, fromHex), s)
	add("encode", 2, 2, encode, s)
	add("to_binary", 1, 2, toBinary, s)
	add("md5", 1, 1, digest("md5"))
	add("sha1", 1, 1, digest("sha1"))
	add("sha2", 2, 2, sha2, expr.Null, i)
	add("crc32", 1, 1, inGo(expr.Long.Type(), checksum), b)
	add("hash", 1, many, hashOf(intType, murmur3))
	add("xxhash64", 1, many, hashOf(expr.Long.Type(), xxHash))
	add("uuid", 0, 0, uuid)
	add("aes_encrypt", 2, 4, aesCrypt, b, b, s)
	add("parse_url", 2, 3, parseURL, s)
	add("reflect", 2, many, javaMethod)
	// Each of these is translated by the same code as its value, which may look at the name.
	for name, same := range map[string]string{
		"substr": "substring", "char_length": "length", "character_length": "length", "ucase": "upper", "lcase": "lower",
		"ltrim": "trim", "rtrim": "trim", "rpad": "lpad", "position": "locate", "startswith": "contains", "endswith": "contains",
		"char": "chr", "ilike": "like", "regexp": "rlike", "regexp_like": "rlike", "printf": "format_string",
		"try_to_number": "to_number", "try_to_binary": "to_binary", "sha": "sha1", "aes_decrypt": "aes_encrypt",
		"java_method": "reflect",
	} {
		all[name] = all[same]
	}
	return all
}

// plain is the translation of a function of one argument that cannot fail.
func plain(f func(expr.Session, expr.Value) expr.Value) translate {
	return func(call *expr.Call) (expr.Value, error) { return f(call, call.Args[0]), nil }
}

func inGo(result expr.Type, f rowwise.Func) translate {
	return func(call *expr.Call) (expr.Value, error) { return callGo(call, result, rowwise.Stateless(f)), nil }
}

func callGo(call *expr.Call, result expr.Type, start rowwise.Start) expr.Value {
	return rowwise.Function{Name: call.Name, Result: result, Start: start}.Call(call, call.Args...)
}

// withDefaults fills in the arguments that were left out, from position first on.
func withDefaults(call *expr.Call, first int, defaults ...expr.Value) {
	call.Args = append(call.Args, defaults[len(call.Args)-first:]...)
}

// stringsOrBinary casts the arguments at these positions to strings, unless all are binary, which it reports.
func stringsOrBinary(call *expr.Call, positions ...int) (binary bool, err error) {
	binary = true
	for _, i := range positions {
		binary = binary && call.Args[i].Type.Kind == expr.Binary
	}
	for _, i := range positions {
		if !binary && err == nil {
			call.Args[i], err = expr.Implicit(call, call.Args[i], expr.String)
		}
	}
	return binary, err
}

// literalInt returns the value of an int that is written as a constant.
func literalInt(v expr.Value) (int, bool) {
	if v.Literal == nil {
		return 0, false
	}
	n, err := strconv.Atoi(*v.Literal)
	return n, err == nil && math.MinInt32 <= n && n <= math.MaxInt32
}
