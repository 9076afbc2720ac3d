// Package jobtest reads and runs the test files of jobs.
package jobtest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/etl-run/etl/datasource/event"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/rehearse"
	"github.com/etl-run/etl/parser"
)

// File is a parsed NAME.test.yaml.
type File struct {
	Path string
	// Job is the path of the job or flow file.
	Job   string
	Cases []*Case

	text string
}

// Case is one run of the job, and what should come of it.
type Case struct {
	Name string
	Pos  parser.Pos

	window   window
	vars     []jobs.Var
	fixtures []fixture
	answers  []rehearse.Answer
	expected []expectation
	// failure, if set, is a part of the error that the run has to end in.
	failure *entry
}

// Expects reports whether the case asks for more than that the job succeeds.
func (c *Case) Expects() bool { return len(c.expected) > 0 || c.failure != nil }

// window has no end where it is one period long.
type window struct {
	from, to string
	pos      parser.Pos
}

// place is a kind of thing that a case gives or expects. It is the key in the file.
type place string

const (
	inTables    place = "tables"
	inWarehouse place = "warehouse"
	inFiles     place = "files"
	inSteps     place = "steps"
	inKafka     place = "kafka"
	inEvents    place = "events"
)

// fixture has rows, text, a file to copy, events or, for a step that is left out, none of these.
type fixture struct {
	entry
	place                   place
	rows                    *grid
	text, file              string
	events                  []event.Event
	primaryKey, partitionBy []string
}

// expectation has rows, or for a flow's sink a line for each event.
type expectation struct {
	entry
	place   place
	source  passage
	rows    *grid
	ordered bool
}

// Find returns the test files among paths: those named, those below folders, and those beside job files.
func Find(paths []string) (found []string, err error) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		before := len(found)
		if !info.IsDir() && !parser.IsTestFile(path) {
			stem := strings.TrimSuffix(path, filepath.Ext(path))
			if found = append(found, existing(stem+".test.yaml", stem+".test.yml")...); len(found) == before {
				return nil, fmt.Errorf("%s has no test; write one in %s.test.yaml, as etl test --help shows", path, stem)
			}
			continue
		}
		root := path
		if info.IsDir() {
			root += string(filepath.Separator) // A link then counts as its folder.
		}
		err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
			case entry.IsDir() && name != root && strings.HasPrefix(entry.Name(), "."):
				return fs.SkipDir
			case !entry.IsDir() && parser.IsTestFile(name):
				found = append(found, filepath.Clean(name))
			}
			return err
		})
		if err != nil {
			return nil, err
		} else if len(found) == before {
			return nil, fmt.Errorf("there is no test below %s; the test of NAME.sql is NAME.test.yaml", path)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { _, err := os.Stat(path); return err != nil })
}

// Load reports all mistakes in a test file that it can see without the job.
func Load(path string) (*File, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, text: text}
	r := &reader{path: path, lines: strings.Split(text, "\n")}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	if err = decoder.Decode(&document); err == nil {
		if err = decoder.Decode(&second); err == nil {
			r.fail(&second, "a second YAML document starts here; list all cases under one cases")
		}
	}
	switch fault, isSyntax := errors.AsType[*yaml.LoadError](err); {
	case isSyntax && strings.Contains(fault.Message, "UTF-8"):
		return nil, fmt.Errorf("%s is not valid UTF-8; save it in that encoding", path)
	case isSyntax && strings.Contains(fault.Message, "tab character"):
		r.fail(&yaml.Node{Line: fault.Mark.Line, Column: fault.Mark.Column}, "YAML takes no tabs at the start of a line; indent with spaces")
	case isSyntax:
		r.fail(&yaml.Node{Line: fault.Mark.Line, Column: fault.Mark.Column}, "this is not valid YAML: %s; rows go in an indented block after a |, and text with ': ' in quotes", fault.Message)
	case err != nil && !errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%s: %w", path, err)
	case len(document.Content) == 0:
		r.fail(&document, "the file is empty; list its cases under the key cases")
	case writtenOut(&document, 0, 0) > maxText:
		r.fail(document.Content[0], "with its aliases written out, the file is over the limit of %d MiB or %d levels; put shared rows and bodies in files", maxText>>20, maxDepth)
	default:
		r.file(f, document.Content[0])
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b parser.Diagnostic) int { return cmp.Compare(a.Pos.Line, b.Pos.Line) })
		return nil, slices.Compact(r.problems)
	}
	return f, nil
}

func (r *reader) file(f *File, root *yaml.Node) {
	top := r.fields(root, "job", "window", "vars", "given", "cases")
	stem := strings.TrimSuffix(strings.TrimSuffix(f.Path, filepath.Ext(f.Path)), ".test")
	if job := top["job"]; job != nil {
		if f.Job = r.beside(r.text(job.value)); len(existing(f.Job)) == 0 {
			r.fail(job.value, "there is no file %s; the path starts at the test's folder", f.Job)
		}
	} else if beside := existing(stem+".sql", stem+".conf", stem+".yaml", stem+".yml"); len(beside) > 0 {
		f.Job = beside[0]
	} else {
		r.fail(root, "there is no job %s.sql beside the test; name its file with the key job", filepath.Base(stem))
	}
	var shared Case
	r.setting(&shared, top)
	for i, node := range r.list(top["cases"].node()) {
		fields := r.fields(node, "name", "window", "vars", "given", "expect")
		c := shared
		c.Name, c.Pos = cmp.Or(r.text(fields["name"].node()), "case "+strconv.Itoa(i+1)), r.pos(node)
		if slices.ContainsFunc(f.Cases, func(other *Case) bool { return other.Name == c.Name }) {
			r.fail(node, "an earlier case is also named %q; give each its own name", c.Name)
		}
		r.setting(&c, fields)
		r.expect(&c, fields["expect"].node())
		f.Cases = append(f.Cases, &c)
	}
	if len(f.Cases) == 0 && len(r.problems) == 0 {
		r.fail(root, "the file has no case; list them under the key cases")
	}
}

// setting reads what a case and the top of the file have in common. What c has of the same name gives way.
func (r *reader) setting(c *Case, fields map[string]*entry) {
	if w := fields["window"].node(); w != nil && w.Kind == yaml.MappingNode {
		ends := r.fields(w, "from", "to")
		if c.window = (window{r.text(ends["from"].node()), r.text(ends["to"].node()), r.pos(w)}); c.window.from == "" {
			r.fail(w, "the window has no from")
		}
	} else if w != nil {
		c.window = window{from: r.text(w), pos: r.pos(w)}
	}
	c.vars = slices.Clone(c.vars)
	for _, v := range r.entries(fields["vars"].node()) {
		c.vars = append(c.vars, jobs.Var{Name: v.name, Value: r.text(v.value)})
	}
	given := r.fields(fields["given"].node(), "tables", "warehouse", "files", "steps", "http", "kafka", "events")
	for _, place := range []place{inTables, inWarehouse, inFiles, inSteps, inKafka, inEvents} {
		for _, e := range r.entries(given[string(place)].node()) {
			c.fixtures = slices.DeleteFunc(slices.Clone(c.fixtures), func(f fixture) bool { return f.place == place && f.name == e.name })
			c.fixtures = append(c.fixtures, r.fixture(place, *e))
		}
	}
	var own []rehearse.Answer
	for _, node := range r.list(given["http"].node()) {
		own = append(own, r.answer(node))
	}
	c.answers = append(slices.DeleteFunc(slices.Clone(c.answers), func(shared rehearse.Answer) bool {
		return slices.ContainsFunc(own, func(a rehearse.Answer) bool { return a.URL.String() == shared.URL.String() })
	}), own...)
}

var extraKeys = map[place][]string{inTables: {"primaryKey"}, inWarehouse: {"partitionBy"}}

func (r *reader) fixture(place place, e entry) fixture {
	f := fixture{entry: e, place: place}
	if (place == inKafka || place == inEvents) && e.value.Kind == yaml.SequenceNode {
		for _, node := range r.list(e.value) {
			f.events = append(f.events, r.event(node))
		}
		return f
	}
	if place == inFiles && e.value.Kind == yaml.MappingNode {
		if file := r.fields(e.value, "rows", "file")["file"]; file != nil {
			f.file = r.existingFile(file.value)
			return f
		}
	}
	source, fields := r.passage(e, extraKeys[place]...)
	f.primaryKey, f.partitionBy = r.names(fields["primaryKey"].node()), r.names(fields["partitionBy"].node())
	isBinary := slices.Contains([]string{".parquet", ".xlsx", ".gz", ".zst"}, filepath.Ext(e.name))
	switch {
	case place == inKafka || place == inEvents:
		for _, line := range source.lines() {
			f.events = append(f.events, event.Event{Body: []byte(line.text)})
		}
	case place == inFiles && fields == nil && !isBinary:
		f.text = source.text
	case place == inSteps && source.text == "skip":
	default:
		if f.rows = r.grid(source); f.rows != nil && len(f.rows.columns) == 0 {
			r.fail(e.key, "%s needs at least a line with its columns, such as: id bigint, name text", e.name)
		}
	}
	return f
}

func (r *reader) event(node *yaml.Node) (e event.Event) {
	if node.Kind != yaml.MappingNode {
		return event.Event{Body: []byte(r.text(node))}
	}
	fields := r.fields(node, "key", "headers", "body")
	if key := fields["key"].node(); key != nil {
		e.Key = []byte(r.text(key))
	}
	for _, header := range r.entries(fields["headers"].node()) {
		e.Headers = append(e.Headers, event.Header{Name: header.name, Value: []byte(r.text(header.value))})
	}
	e.Body = r.body(fields["body"].node())
	return e
}

func (r *reader) answer(node *yaml.Node) rehearse.Answer {
	fields := r.fields(node, "url", "method", "requestContains", "status", "headers", "body", "file")
	a := rehearse.Answer{
		Method: r.text(fields["method"].node()), Contains: r.text(fields["requestContains"].node()),
		Header: http.Header{"Content-Type": {"application/json"}}, Body: r.body(fields["body"].node()),
	}
	var err error
	if a.URL, err = url.Parse(r.text(fields["url"].node())); err != nil || fields["url"] == nil {
		a.URL = &url.URL{}
		r.fail(node, "an answer needs the url that it is for, such as /orders?page=1")
	}
	if status := fields["status"].node(); status != nil {
		if a.Status, err = strconv.Atoi(r.text(status)); err != nil || a.Status < 200 || a.Status > 599 {
			r.fail(status, "status has to be a number from 200 to 599")
		}
	}
	for _, header := range r.entries(fields["headers"].node()) {
		a.Header.Set(header.name, r.text(header.value))
	}
	if file := fields["file"].node(); file != nil {
		a.Body = fileContent(r, file, readBytes)
	}
	return a
}

func (r *reader) expect(c *Case, node *yaml.Node) {
	fields := r.fields(node, "tables", "warehouse", "files", "steps", "events", "error")
	if c.failure = fields["error"]; c.failure != nil && r.text(c.failure.value) == "" {
		r.fail(c.failure.key, "error needs a part of the message that the run should fail with")
	}
	for _, place := range []place{inSteps, inTables, inWarehouse, inFiles, inEvents} {
		for _, e := range r.entries(fields[string(place)].node()) {
			source, options := r.passage(*e, "ordered")
			x := expectation{entry: *e, place: place, source: source, ordered: r.flag(options["ordered"].node())}
			if place != inEvents {
				x.rows = r.grid(source)
			}
			c.expected = append(c.expected, x)
		}
	}
}
