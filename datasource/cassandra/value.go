package cassandra

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
)

// cqlType is a column's type. Its zero value stands for a field of a user-defined type.
type cqlType struct {
	name       string
	parameters []cqlType
}

// parseType reads a type as system_schema spells it: frozen<map<text, list<int>>>.
func parseType(text string) cqlType {
	name, inner, nested := strings.Cut(strings.TrimSpace(text), "<")
	t := cqlType{name: name}
	depth, start := 0, 0
	for i, c := range inner {
		switch {
		case depth == 0 && (c == ',' || c == '>'):
			t.parameters, start = append(t.parameters, parseType(inner[start:i])), i+1
		case c == '<':
			depth++
		case c == '>':
			depth--
		}
	}
	if nested && name == "frozen" {
		return t.item(0)
	}
	return t
}

// item returns the type of a collection's value at a position.
func (t cqlType) item(position int) cqlType {
	switch t.name {
	case "map":
		position = 1
	case "tuple":
	default:
		position = 0
	}
	if position < len(t.parameters) {
		return t.parameters[position]
	}
	return cqlType{}
}

// hasOneSpelling disregards case, quotes, signs and leading zeros.
func (t cqlType) hasOneSpelling() bool {
	switch t.name {
	case "text", "ascii", "tinyint", "smallint", "int", "bigint", "varint", "uuid", "timeuuid", "timestamp", "blob":
		return true
	}
	return false
}

// clock says how to read times: the zone of one without an offset, and the unit of a number.
type clock struct {
	zone    *time.Location
	seconds bool
}

// appendValue appends valid JSON in the form that Cassandra takes for t. The
// server reads a bare fraction as a double, so those travel as strings.
func (t cqlType) appendValue(dst, value []byte, c clock) ([]byte, error) {
	first := value[0]
	number := first == '-' || '0' <= first && first <= '9'
	switch {
	case first == 'n':
		return append(dst, value...), nil
	case t.name == "text" || t.name == "ascii":
		var text string
		if first != '"' {
			text = string(value)
		} else if bytes.IndexByte(value, '\\') < 0 {
			return append(dst, value...), nil
		} else if err := json.Unmarshal(value, &text); err != nil {
			return nil, err
		}
		return rows.AppendJSONString(dst, []byte(text)), nil
	case first == '[' || first == '{':
		return t.appendCollection(dst, value, c)
	case t.name == "timestamp", number && (t.name == "date" || t.name == "time"):
		return t.appendTime(dst, value, c)
	case t.name == "blob" && bytes.HasPrefix(value, []byte(`"\\x`)):
		return append(append(dst, `"0`...), value[3:]...), nil
	case number && (t.name == "float" && !fitsFloat(string(value), 32) || t.name == "double" && !fitsFloat(string(value), 64)):
		return nil, fmt.Errorf("a %s would round %s; round it first, or use a decimal column", t.name, rows.Quote(value))
	case number && bytes.ContainsAny(value, ".eE"):
		return rows.AppendJSONString(dst, value), nil
	}
	return append(dst, value...), nil
}

// fitsFloat reports whether the number comes back from a float of that size with the same digits.
func fitsFloat(number string, bits int) bool {
	float, err := strconv.ParseFloat(number, bits)
	if err != nil {
		return false
	} else if float == 0 {
		digits, _, _ := strings.Cut(strings.ToLower(number), "e")
		return strings.Trim(digits, "-0.") == ""
	}
	stored := strconv.FormatFloat(float, 'g', -1, bits)
	if stored == number {
		return true
	}
	given, ok := new(big.Rat).SetString(number)
	kept, _ := new(big.Rat).SetString(stored)
	return ok && given.Cmp(kept) == 0
}

func (t cqlType) appendCollection(dst, value []byte, c clock) (_ []byte, err error) {
	var items []json.RawMessage
	var names []string
	if value[0] == '[' {
		err = json.Unmarshal(value, &items)
	} else {
		var entries map[string]json.RawMessage
		err = json.Unmarshal(value, &entries)
		names = slices.Sorted(maps.Keys(entries))
		for _, name := range names {
			items = append(items, entries[name])
		}
	}
	dst = append(dst, value[0])
	for i := 0; i < len(items) && err == nil; i++ {
		if i > 0 {
			dst = append(dst, ',')
		}
		if names != nil {
			dst = append(rows.AppendJSONString(dst, []byte(names[i])), ':')
		}
		dst, err = t.item(i).appendValue(dst, items[i], c)
	}
	return append(dst, value[len(value)-1]), err
}

// The years 1 to 9999, in epoch milliseconds.
const firstMilli, lastMilli = -62135596800000, 253402300799999

func (t cqlType) appendTime(dst, value []byte, c clock) ([]byte, error) {
	millis, err := c.millis(value)
	if err != nil {
		return nil, err
	} else if millis < firstMilli || millis > lastMilli {
		return nil, fmt.Errorf("%s is outside the years 1 to 9999", rows.Quote(value))
	}
	switch t.name {
	case "date":
		return time.UnixMilli(millis).UTC().AppendFormat(dst, `"2006-01-02"`), nil
	case "time":
		return time.UnixMilli(millis).UTC().AppendFormat(dst, `"15:04:05.000"`), nil
	}
	return strconv.AppendInt(dst, millis, 10), nil
}

func (c clock) millis(value []byte) (int64, error) {
	text := bytes.Trim(value, `"`)
	if epoch, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		if c.seconds {
			epoch = min(max(epoch, firstMilli), lastMilli) * 1000
		}
		return epoch, nil
	}
	instant := rows.Type{Kind: rows.TimestampTZ}
	parsed := rows.NewBuilder(instant)
	if err := rows.NewParser(instant, c.zone)(parsed, text); err != nil {
		return 0, err
	}
	micros := rows.Fixed[int64](parsed.Finish())[0]
	if micros%1000 != 0 {
		return 0, fmt.Errorf("a timestamp holds whole milliseconds, and would cut %s; truncate it first", rows.Quote(text))
	}
	return micros / 1000, nil
}
