package text

import (
	"errors"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// javaMethod stands in for the few methods that jobs call because Spark 3.3 has no function for them.
func javaMethod(call *expr.Call) (expr.Value, error) {
	literal := func(i int) string {
		if call.Args[i].Literal == nil {
			return ""
		}
		return *call.Args[i].Literal
	}
	count := len(call.Args)
	onText := (count == 3 || count == 4 && strings.EqualFold(literal(3), "UTF-8")) && call.Args[2].Type.Kind == expr.String
	coded := func(f rowwise.Func) (expr.Value, error) {
		return rowwise.Function{Name: call.Name, Variant: literal(1), Result: stringType, SeesNulls: true, Start: rowwise.Stateless(f)}.Call(call, call.Args[2]), nil
	}
	switch method := literal(0) + "." + literal(1); {
	case method == "java.util.UUID.randomUUID" && count == 2:
		return uuid(call)
	case method == "java.net.URLDecoder.decode" && onText:
		return coded(decodeURL)
	case method == "java.net.URLEncoder.encode" && onText:
		return coded(encodeURL)
	}
	return expr.Value{}, errors.New("there is no JVM here; the only methods are java.util.UUID.randomUUID, " +
		"and java.net.URLDecoder.decode and java.net.URLEncoder.encode of a string in UTF-8")
}

var (
	errNullForJava = errors.New("the method fails on NULL, as it does in Spark; use coalesce")
	// javaMarks covers the two marks on which Java and net/url disagree.
	javaMarks = strings.NewReplacer("~", "%7E", "%2A", "*")
)

func decodeURL(out *rows.Builder, row *rowwise.Row) error {
	if row.IsNull(0) {
		return errNullForJava
	}
	decoded, err := url.QueryUnescape(string(row.Bytes(0)))
	if err != nil {
		return err
	}
	if !utf8.ValidString(decoded) {
		return errors.New("the escapes in a value are not UTF-8")
	}
	out.Text(decoded)
	return nil
}

func encodeURL(out *rows.Builder, row *rowwise.Row) error {
	if row.IsNull(0) {
		return errNullForJava
	}
	out.Text(javaMarks.Replace(url.QueryEscape(string(row.Bytes(0)))))
	return nil
}
