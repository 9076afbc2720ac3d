package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// flowWork reads events from a file, and leaves in the folder out what the other flows of the benchmark do.
type flowWork struct {
	eventFiles
	events int
	// padding is further fields of each event, as JSON.
	padding string
	// respell, if set, turns a JSON event into the format of the input.
	respell func(event []byte) []byte
	// steps lead from the step named first to the one named write.
	steps, rules string
	// scanner and mapping are Bento's. Without a mapping, etl is timed alone.
	scanner, mapping string
}

var (
	jsonField = regexp.MustCompile(`"(\w+)":"?([^",{}]*)"?[,}]`)
	// asNumbers are the rules for formats whose values are all text.
	asNumbers = regexp.MustCompile(`\b(IN|this)\.(id|user|count|price|ts)\b`)
)

const eventFields = "id, user, type, item, count, price, country, ts, session, page, os, mobile"

func jobFile(name string) string {
	text, _ := jobFiles.ReadFile("jobs/" + name) // It is embedded.
	return string(text)
}

// wideFlowCases time every format and step of flows.
func wideFlowCases(rows int, only *regexp.Regexp) (cases []benchCase) {
	var fields strings.Builder
	for i := range 288 {
		fmt.Fprintf(&fields, `"c%d":"%s",`, i, strings.Trim(words[i%len(words)], ",."))
	}
	for _, work := range []struct {
		name string
		fill func(*flowWork)
	}{
		{"json", func(*flowWork) {}}, {"xml", (*flowWork).xml}, {"csv", (*flowWork).csv}, {"avro", (*flowWork).avro}, {"cloudevents", (*flowWork).cloudEvents},
		{"filter", (*flowWork).filter}, {"count", (*flowWork).count}, {"trigger", (*flowWork).trigger},
	} {
		for _, of := range []struct {
			name, padding string
			share         int
		}{{"narrow", "", 100}, {"columns", fields.String(), 2000}, {"long", `"body":"` + strings.Repeat("long text ", 100_000) + `",`, 200_000}} {
			for _, z := range sizes {
				if name := strings.Join([]string{"wide-flow", work.name, of.name, z.name}, "-"); only.MatchString(name) {
					w := &flowWork{events: z.of(rows / of.share), padding: of.padding, steps: mapStep("first", "json", "json", "write"),
						rules: jobFile("events/map.tr"), scanner: "lines: { max_buffer_size: 2000000 }", mapping: jobFile("events/map.blobl")}
					work.fill(w)
					cases = append(cases, benchCase{name: name, job: "wide", output: w, peers: w.peers()})
				}
			}
		}
	}
	return cases
}

func (w *flowWork) peers() []tool {
	if w.mapping == "" {
		return nil
	}
	return referenceOf(bento("wide"))
}

func mapStep(name, input, output, next string) string {
	return fmt.Sprintf("    - { name: %s, type: dsl, dsl: wide.tr, format: { input: %s, output: %s }, destination: %s }\n", name, input, output, next)
}

func (w *flowWork) xml() {
	w.respell = func(event []byte) []byte {
		flat := strings.NewReplacer("{", "", "}", "", `"device":`, "<device>").Replace(string(jsonField.ReplaceAll(event, []byte("<$1>$2</$1>"))))
		return []byte("<e>" + flat + "</device></e>")
	}
	w.steps, w.scanner = mapStep("first", "xml", "json", "write"), "xml_documents: { operator: to_json }"
	w.rules = strings.ReplaceAll(asNumbers.ReplaceAllString(w.rules, "toNumber($0)"), "IN.", "IN.e.")
	w.mapping = strings.ReplaceAll(asNumbers.ReplaceAllString(w.mapping, "$0.number()"), "this.", "this.e.")
}

func (w *flowWork) csv() {
	w.respell = func(event []byte) []byte {
		var values []string
		for _, field := range jsonField.FindAllSubmatch(event, -1) {
			values = append(values, string(field[2]))
		}
		return []byte(strings.Join(values, ","))
	}
	names := jsonField.ReplaceAllString(w.padding, "$1, ") + eventFields
	w.steps, w.rules = mapStep("first", "{ type: csv, fieldNames: ["+names+"] }", "json", "write"), asNumbers.ReplaceAllString(w.rules, "toNumber($0)")
	w.scanner, w.mapping = "csv: { parse_header_row: false }", asNumbers.ReplaceAllString(w.mapping, "$0.number()")
	for i, name := range strings.Split(names, ", ") {
		w.mapping = strings.ReplaceAll(w.mapping, "this."+name+".", fmt.Sprintf("this.index(%d).", i))
		w.mapping = regexp.MustCompile(`this\.`+name+`\b`).ReplaceAllString(w.mapping, fmt.Sprintf("this.index(%d)", i))
	}
}

// avro is written and read again between steps, since a file of lines cannot hold it.
func (w *flowWork) avro() {
	const format = "{ type: avro, schema: [wide.avsc] }"
	w.steps = strings.Replace(mapStep("first", "json", format, "map"), "wide.tr", "same.tr", 1) + mapStep("map", format, "json", "write")
	w.mapping = ""
}

func (w *flowWork) avroSchema() string {
	const own = `"id":"long","user":"long","type":"string","item":"string","count":"int","price":"double","country":"string","ts":"long","session":"string","page":"string",`
	fields := jsonField.ReplaceAllString(jsonField.ReplaceAllString(w.padding, `"$1":"string",`)+own, `{"name":"$1","type":"$2"},`)
	return `{"type":"record","name":"Event","fields":[` + fields +
		`{"name":"device","type":{"type":"record","name":"Device","fields":[{"name":"os","type":"string"},{"name":"mobile","type":"boolean"}]}}]}`
}

func (w *flowWork) cloudEvents() {
	w.respell = func(event []byte) []byte {
		return fmt.Appendf(nil, `{"specversion":"1.0","id":"1","source":"/shop","type":"visit","datacontenttype":"application/json","data":%s}`, event)
	}
	w.steps, w.mapping = mapStep("first", "cloudEvent", "json", "write"), strings.ReplaceAll(w.mapping, "this.", "this.data.")
}

func (w *flowWork) filter() {
	w.steps = `    - { name: first, type: filter, filter: [{ condition: "IN.type != 'test'", destination: map }], default: { destination: decline } }` + "\n" +
		mapStep("map", "json", "json", "write")
}

// gather has groups by country fire on a trigger, and pass on each of their events.
func (w *flowWork) gather(trigger string) {
	w.steps = "    - { name: first, type: aggregation, dsl: each.tr, key: IN.country, trigger: " + trigger + ", destination: map }\n" + mapStep("map", "json", "json", "write")
}

func (w *flowWork) count() { w.gather("{ type: count, count: 10 }") }

// trigger has groups that grow with the number of events.
func (w *flowWork) trigger() { w.gather("{ type: dsl, path: full.tr }") }

func (w *flowWork) reset(_ context.Context, d *dataset) error {
	err := os.RemoveAll(filepath.Join(d.dir, "state"))
	for name, text := range map[string]string{
		"wide.sql": "-- job=wide\n-- step=events\n-- source=flow\n--  filePath=events/wide.yaml\n",
		"events/wide.yaml": "flow:\n  steps:\n    - { name: read, type: source, config: { type: file, path: ../wide.lines }, destination: first }\n" +
			w.steps + "    - { name: write, type: destination, config: { type: file, path: ../out } }\n",
		"events/wide.tr": w.rules, "events/wide.blobl": w.mapping, "events/wide.avsc": w.avroSchema(),
		"events/same.tr": "OUT = IN",
		"events/each.tr": "for ($e : IN) OUTPUT[].body = $e",
		"events/full.tr": fmt.Sprintf("OUT = length(IN) >= %d", w.events/20),
		"events/wide.bento": strings.NewReplacer("[events.jsonl]", "[wide.lines], scanner: { "+w.scanner+" }", "map.blobl", "wide.blobl").
			Replace(jobFile("events/file.bento")),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(d.dir, name), []byte(text), 0o644))
	}
	file, createErr := os.Create(filepath.Join(d.dir, "wide.lines"))
	if createErr != nil {
		return createErr
	}
	out, respell := bufio.NewWriterSize(file, 1<<20), w.respell
	if respell == nil {
		respell = func(event []byte) []byte { return event }
	}
	d.stream.want = generateEvents(w.events, func(event []byte) { fmt.Fprintf(out, "%s\n", respell(append([]byte("{"+w.padding), event[1:]...))) })
	return errors.Join(err, out.Flush(), file.Close())
}
