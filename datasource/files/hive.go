package files

import (
	"fmt"
	"net/url"
	"strings"
)

// hiveNull is what Hive calls the folder of NULL.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partitionValue is one folder named column=value.
type partitionValue struct {
	column, text string
	null         bool
}

func (p partitionValue) folder() string {
	name, value := hiveEscape(p.column), hiveEscape(p.text)
	if strings.HasPrefix(name, ".") {
		name = "%2E" + name[1:] // or the folder would be hidden
	}
	switch {
	case p.null:
		value = hiveNull
	case strings.EqualFold(value, hiveNull), strings.EqualFold(value, "null"): // DuckDB reads the latter as NULL
		value = fmt.Sprintf("%%%02X%s", value[0], value[1:])
	}
	return name + "=" + value
}

func parseFolder(name string) (partitionValue, bool) {
	column, value, ok := strings.Cut(name, "=")
	return partitionValue{column: hiveUnescape(column), text: hiveUnescape(value), null: value == hiveNull}, ok && column != ""
}

func hiveEscape(text string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if c < ' ' || strings.IndexByte("\"#%'*/:=?\\\x7f{[]^", c) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return escaped.String()
}

// hiveUnescape takes text with a stray % as it is: nothing escaped it.
func hiveUnescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
