package cassandra

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/etl-run/etl/internal/rows"
)

// maxRowBytes is the largest mutation that Cassandra takes by default.
const maxRowBytes = 16 << 20

type table struct {
	name    string // quoted, with its keyspace
	columns []column
	byName  map[string]int
}

type column struct {
	name string
	// label is the name as INSERT JSON needs it to keep its case: quoted twice.
	label   []byte
	cqlType cqlType
	isKey   bool
	clock   clock
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// describe finds the table by its names as they are written, and else as CQL folds them.
func describe(ctx context.Context, session *gocql.Session, c *SinkConfig, zone *time.Location) (*table, error) {
	const query = "SELECT column_name, kind, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?"
	for _, keyspace := range spellings(c.Keyspace) {
		for _, name := range spellings(c.Table) {
			t := &table{name: quote(keyspace) + "." + quote(name), byName: map[string]int{}}
			found := session.Query(query, keyspace, name).Consistency(gocql.One).IterContext(ctx)
			for name, kind, cql := "", "", ""; found.Scan(&name, &kind, &cql); {
				t.byName[name] = len(t.columns)
				t.columns = append(t.columns, column{
					name: name, label: append(rows.AppendJSONString(nil, []byte(`"`+name+`"`)), ':'), cqlType: parseType(cql),
					isKey: kind == "partition_key" || kind == "clustering", clock: clock{zone: zone},
				})
			}
			if err := found.Close(); err != nil {
				return nil, classify(fmt.Errorf("look up the table %s: %w", t.name, err))
			} else if t.columns != nil {
				return t, t.expect(c.Fields, c.Seconds)
			}
		}
	}
	return nil, fmt.Errorf("there is no table %s.%s; create it first", c.Keyspace, c.Table)
}

func spellings(name string) []string {
	if exact := strings.Trim(name, `"`); exact != name {
		return []string{exact}
	}
	return slices.Compact([]string{name, strings.ToLower(name)})
}

func (t *table) find(name string) (int, error) {
	i, ok := t.byName[name]
	if !ok {
		if i, ok = t.byName[strings.ToLower(name)]; !ok {
			return 0, fmt.Errorf("the table %s has no column %s", t.name, rows.Quote(name))
		}
	}
	return i, nil
}

// expect checks that rows with these fields, if they are known, can be inserted.
func (t *table) expect(fields, seconds []string) error {
	given := make([]bool, len(t.columns))
	for _, field := range fields {
		i, err := t.find(field)
		if err != nil {
			return fmt.Errorf("%w; add it, or leave it out of the rows", err)
		}
		given[i], t.columns[i].clock.seconds = true, slices.Contains(seconds, field)
	}
	for i, c := range t.columns {
		if c.cqlType.name == "counter" {
			return fmt.Errorf("the table %s has counters, which INSERT cannot write", t.name)
		} else if c.isKey && !given[i] && len(fields) > 0 {
			return fmt.Errorf("the rows lack %s, which is in the primary key of %s", c.name, t.name)
		}
	}
	return nil
}

// encode returns a JSON object as Cassandra reads it exactly. Rows with the same
// primary key get the same key, and a few others do too.
func (t *table) encode(object []byte) (key, body []byte, err error) {
	if len(object) > maxRowBytes {
		return nil, nil, fmt.Errorf("the row is larger than %d MB", maxRowBytes>>20)
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return nil, nil, errors.New("the row is not a JSON object")
	}
	values := make([][]byte, len(t.columns))
	for name, value := range fields {
		i, err := t.find(name)
		if err != nil {
			return nil, nil, err
		} else if values[i] != nil {
			return nil, nil, fmt.Errorf("two fields name the column %s", t.columns[i].name)
		}
		values[i] = value
	}
	body = make([]byte, 0, len(object)+8*len(fields))
	for i, value := range values {
		c := &t.columns[i]
		if c.isKey && (value == nil || value[0] == 'n') {
			return nil, nil, fmt.Errorf("the key column %s is null", c.name)
		} else if value == nil {
			continue
		}
		body = append(append(body, ','), c.label...)
		start := len(body)
		if body, err = c.cqlType.appendValue(body, value, c.clock); err != nil {
			return nil, nil, fmt.Errorf("column %s: %w", c.name, err)
		}
		if c.isKey && c.cqlType.hasOneSpelling() {
			key = append(append(key, bytes.ToLower(bytes.TrimLeft(bytes.Trim(body[start:], `"`), "+-0"))...), ',')
		}
	}
	body[0] = '{'
	return key, append(body, '}'), nil
}
