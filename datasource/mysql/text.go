package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/etl-run/etl/datasource/relational"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
)

// textCheck returns what refuses the text that c would alter without a warning, or nil.
func textCheck(c column) func(text string) error {
	switch c.declared.Name {
	case "char":
		return func(text string) error {
			if strings.HasSuffix(text, " ") {
				return fmt.Errorf("a char column drops the spaces that end %s; use rtrim() or a varchar column", rows.Quote(text))
			}
			return nil
		}
	case "enum":
		// The server would also take another letter case, or a member's number.
		members := membersOf(c)
		return func(text string) error {
			if !slices.Contains(members, text) {
				return fmt.Errorf("%s is not one of %q", rows.Quote(text), members)
			}
			return nil
		}
	case "set":
		members := membersOf(c)
		return func(text string) error {
			rest := members
			for item := range strings.SplitSeq(text, ",") {
				i := slices.Index(rest, item)
				if i < 0 && text != "" {
					return fmt.Errorf("%s is not a list of %q, each at most once and in that order", rows.Quote(text), members)
				}
				rest = rest[i+1:]
			}
			return nil
		}
	case "json":
		return checkJSON
	}
	return nil
}

var memberEscapes = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")

func membersOf(c column) (members []string) {
	for _, token := range codeOf(c.Native.Type).tokens {
		if token.Kind == sql.String {
			members = append(members, memberEscapes.Replace(token.Body()))
		}
	}
	return members
}

// checkJSON refuses a valid document that MySQL's binary form would change:
// that keeps a number as a 64-bit integer or a double, and one value for a key.
func checkJSON(text string) error {
	keys, opens := make([]string, 0, 32), make([]int, 0, 8)
	var last string
	for i := 0; i < len(text); i++ {
		switch start, c := i, text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			last = text[start : i+1]
		case c == ':':
			keys = append(keys, last)
		case c == '{':
			opens = append(opens, len(keys))
		case c == '}':
			own := keys[opens[len(opens)-1]:]
			slices.Sort(own)
			for k := 1; k < len(own); k++ {
				if own[k] == own[k-1] {
					return fmt.Errorf("a json column keeps only one value of the repeated key %s; use a longtext column", own[k])
				}
			}
			keys, opens = keys[:len(keys)-len(own)], opens[:len(opens)-1]
		case c == '-' || '0' <= c && c <= '9':
			for i+1 < len(text) && strings.IndexByte("0123456789+-.eE", text[i+1]) >= 0 {
				i++
			}
			if number := text[start : i+1]; !keptInJSON(number) {
				return fmt.Errorf("a json column would round the number %.60s; write it as a string, or use a longtext column", number)
			}
		}
	}
	return nil
}

func keptInJSON(number string) bool {
	if _, ok := relational.AsDouble([]byte(number)); ok {
		return true
	}
	_, signed := strconv.ParseInt(number, 10, 64)
	_, unsigned := strconv.ParseUint(number, 10, 64)
	return signed == nil || unsigned == nil
}
