package cqlfake

import (
	"encoding/json"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// table has one key column, the first.
type table struct {
	names, types []string
	rows         map[string]map[string]cell
}

type cell struct {
	json      json.RawMessage
	timestamp uint64
}

var (
	create = regexp.MustCompile(`^CREATE TABLE (\S+) \((.*)\)$`)
	insert = regexp.MustCompile(`^INSERT INTO (\S+) JSON \? DEFAULT UNSET$`)
	local  = []resultColumn{
		{"data_center", typeText}, {"rack", typeText}, {"release_version", typeText}, {"partitioner", typeText},
		{"host_id", typeUUID}, {"rpc_address", typeInet}, {"native_port", typeInt}, {"tokens", typeTextSet},
	}
)

func resultColumns(statement string) []resultColumn {
	switch {
	case strings.Contains(statement, "system.local"), strings.Contains(statement, "system.peers"):
		return local
	case strings.HasPrefix(statement, "SELECT column_name, kind, type FROM system_schema.columns"):
		return []resultColumn{{"column_name", typeText}, {"kind", typeText}, {"type", typeText}}
	case strings.HasPrefix(statement, "SELECT JSON * FROM "):
		return []resultColumn{{"[json]", typeText}}
	}
	return nil
}

// fold resolves a name as CQL does: in lower case, unless it is quoted.
func fold(name string) string {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		if parts[i] = strings.Trim(part, `"`); parts[i] == part {
			parts[i] = strings.ToLower(part)
		}
	}
	return strings.Join(parts, ".")
}

func (s *Server) run(statement string, p parameters) (byte, frame) {
	columns, words := resultColumns(statement), strings.Fields(statement)
	var cells []string
	switch last := fold(words[len(words)-1]); {
	case strings.Contains(statement, "system.local"):
		address := netip.MustParseAddrPort(s.Address())
		cells = []string{
			"dc1", "rack1", "4.1.0", "org.apache.cassandra.dht.Murmur3Partitioner", "0123456789abcdef",
			string(address.Addr().AsSlice()), string(frame{}.int(int(address.Port()))), string(frame{}.int(1).bytes([]byte("0"))),
		}
	case strings.Contains(statement, "system.peers"):
	case strings.Contains(statement, "system_schema.columns"):
		if t := s.tables[p.values[0]+"."+p.values[1]]; t != nil {
			for i, name := range t.names {
				cells = append(cells, name, "regular", t.types[i])
			}
			cells[1] = "partition_key"
		}
	case columns != nil:
		cells = s.tables[last].selectJSON()
	case words[0] == "DROP":
		delete(s.tables, last)
	case create.MatchString(statement):
		parts, t := create.FindStringSubmatch(statement), &table{rows: map[string]map[string]cell{}}
		for definition := range strings.SplitSeq(parts[2], ", ") {
			words := strings.Fields(definition)
			t.names, t.types = append(t.names, fold(words[0])), append(t.types, words[1])
		}
		s.tables[fold(parts[1])] = t
	case insert.MatchString(statement):
		if s.refuse != nil {
			if code := s.refuse(p.values[0]); code != 0 {
				return failure(code, "refused on cue")
			}
		}
		if problem := s.tables[fold(words[2])].insert(p); problem != "" {
			return failure(Invalid, problem)
		}
	default:
		return failure(syntaxError, "the stand-in does not know "+statement)
	}
	if columns == nil {
		return opResult, frame{}.int(1)
	}
	return result(columns, cells...)
}

// insert keeps, for each cell, the value with the latest write time.
func (t *table) insert(p parameters) (problem string) {
	var given map[string]json.RawMessage
	if t == nil || json.Unmarshal([]byte(p.values[0]), &given) != nil {
		return "no such table, or bad JSON"
	}
	values := map[string]json.RawMessage{}
	for name, value := range given {
		values[fold(name)] = value
	}
	row := map[string]cell{}
	for i, name := range t.names {
		value := values[name]
		if value == nil {
			continue
		}
		text, bare := string(value), strings.Trim(string(value), `"`)
		_, notInt := strconv.ParseInt(bare, 10, 32)
		switch kind := t.types[i]; {
		case text == "null":
		case kind == "int" && notInt != nil, (kind == "text" || kind == "date" || kind == "time") && text == bare:
			return "Error decoding JSON value for " + name
		case kind == "decimal" && text == bare: // A bare number passes through a double.
			double, _ := strconv.ParseFloat(text, 64)
			value = strconv.AppendFloat(nil, double, 'f', -1, 64)
		case kind == "decimal":
			value = []byte(bare)
		}
		row[name] = cell{value, p.timestamp}
	}
	key := string(row[t.names[0]].json)
	if len(row) < len(values) || key == "" {
		return "an unknown column, or no key"
	}
	for name, old := range t.rows[key] {
		if old.timestamp >= row[name].timestamp {
			row[name] = old
		}
	}
	t.rows[key] = row
	return ""
}

func (t *table) selectJSON() (lines []string) {
	for _, row := range t.rows {
		object := map[string]json.RawMessage{}
		for _, name := range t.names {
			label := name
			if name != strings.ToLower(name) {
				label = `"` + name + `"`
			}
			object[label] = row[name].json
		}
		line, _ := json.Marshal(object) // The values came from valid JSON.
		lines = append(lines, string(line))
	}
	return lines
}
