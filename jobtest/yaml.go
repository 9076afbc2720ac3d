package jobtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/internal/bounded"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
)

// maxText bounds a file of rows, and a test file even with its aliases written out.
const maxText = 64 << 20

const maxDepth = 200

// writtenOut adds the size of node to size. It stops once that is past maxText, as it is for a node that is too deep.
func writtenOut(node *yaml.Node, depth, size int) int {
	if depth > maxDepth {
		return maxText + 1
	}
	node = resolved(node)
	size += len(node.Value) + len(", ")
	for i := 0; i < len(node.Content) && size <= maxText; i++ {
		size = writtenOut(node.Content[i], depth+1, size)
	}
	return size
}

func readBytes(path string) ([]byte, error) { return bounded.ReadFile(path, maxText>>20) }

func readText(path string) (string, error) {
	text, err := readBytes(path)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return string(text), err
}

// reader turns YAML into values. It notes a mistake and goes on, and takes a nil node for a missing key.
type reader struct {
	path     string
	lines    []string
	problems parser.Errors
}

// entry is a key with its value.
type entry struct {
	name       string
	pos        parser.Pos
	key, value *yaml.Node
	// fixed says that the value cannot be rewritten in place: it is in braces, or shared by an anchor.
	fixed bool
}

func (e *entry) node() *yaml.Node {
	if e == nil || e.value.ShortTag() == "!!null" {
		return nil
	}
	return e.value
}

func (r *reader) pos(node *yaml.Node) parser.Pos {
	return parser.Pos{File: r.path, Line: max(node.Line, 1), Column: max(node.Column, 1)}
}

func (r *reader) fail(node *yaml.Node, format string, args ...any) {
	r.failAt(r.pos(node), fmt.Sprintf(format, args...))
}

func (r *reader) failAt(pos parser.Pos, message string) {
	d := parser.Diagnostic{Pos: pos, Message: message}
	if pos.File == r.path && pos.Line <= len(r.lines) {
		d.Line = strings.TrimSuffix(r.lines[pos.Line-1], "\r")
	}
	r.problems = append(r.problems, d)
}

func resolved(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

func (r *reader) entries(node *yaml.Node) (entries []*entry) {
	if node == nil {
		return nil
	} else if node.Kind != yaml.MappingNode {
		r.fail(node, "names with values belong here, each on a line of its own as name: value")
		return nil
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		e := &entry{name: r.text(pair[0]), pos: r.pos(pair[0]), key: pair[0], value: resolved(pair[1])}
		e.fixed = node.Style&yaml.FlowStyle != 0 || node.Anchor != "" || e.value.Anchor != ""
		if seen[e.name] {
			r.fail(e.key, "%s is here twice; remove one", e.name)
		}
		seen[e.name], entries = true, append(entries, e)
	}
	return entries
}

func (r *reader) fields(node *yaml.Node, known ...string) map[string]*entry {
	fields := map[string]*entry{}
	for _, e := range r.entries(node) {
		if fields[e.name] = e; !slices.Contains(known, e.name) {
			r.fail(e.key, "unknown key %q%s", e.name, cmp.Or(suggest.Hint(e.name, known), "; the keys here are "+strings.Join(known, ", ")))
		}
	}
	return fields
}

func (r *reader) list(node *yaml.Node) (items []*yaml.Node) {
	if node == nil {
		return nil
	} else if node.Kind != yaml.SequenceNode {
		r.fail(node, "a list belongs here; start each item with a dash")
		return nil
	}
	for _, item := range node.Content {
		items = append(items, resolved(item))
	}
	return items
}

// text is a scalar as it is written, so that 007 and 1.50 stay so.
func (r *reader) text(node *yaml.Node) string {
	if node == nil {
		return ""
	} else if node.Kind != yaml.ScalarNode {
		r.fail(node, "text belongs here; put it in quotes, or in an indented block after a |")
	}
	return node.Value
}

func (r *reader) flag(node *yaml.Node) bool {
	text := r.text(node)
	if node != nil && text != "true" && text != "false" {
		r.fail(node, "this has to be true or false")
	}
	return text == "true"
}

// names takes a list, or text with commas.
func (r *reader) names(node *yaml.Node) (names []string) {
	if node != nil && node.Kind == yaml.SequenceNode {
		for _, item := range r.list(node) {
			names = append(names, r.text(item))
		}
	} else if node != nil {
		for name := range strings.SplitSeq(r.text(node), ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

func (r *reader) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(r.path), path)
}

// existingFile returns an absolute path.
func (r *reader) existingFile(node *yaml.Node) string {
	path := r.beside(r.text(node))
	absolute, _ := filepath.Abs(path) // Without a working directory, the file is not found either.
	if info, err := os.Stat(absolute); err != nil || !info.Mode().IsRegular() {
		r.fail(node, "there is no file %s; the path starts at the test's folder", path)
		return ""
	}
	return absolute
}

// fileContent returns what read makes of the file that node names.
func fileContent[T any](r *reader, node *yaml.Node, read func(path string) (T, error)) T {
	path := r.existingFile(node)
	content, err := read(path)
	if err != nil && path != "" {
		r.fail(node, "%v", err)
	}
	return content
}

// body is a scalar's text, or any other YAML as JSON. It is nil without a node.
func (r *reader) body(node *yaml.Node) []byte {
	if node == nil {
		return nil
	} else if node.Kind == yaml.ScalarNode {
		return []byte(node.Value)
	}
	return appendJSON(nil, node)
}

// appendJSON keeps the digits of numbers and the order of keys, which decoding would lose.
func appendJSON(out []byte, node *yaml.Node) []byte {
	if node = resolved(node); node.Kind == yaml.ScalarNode {
		if tag := node.ShortTag(); tag == "!!null" {
			return append(out, "null"...)
		} else if tag != "!!str" && json.Valid([]byte(node.Value)) {
			return append(out, node.Value...)
		}
		return rows.AppendJSONString(out, []byte(node.Value))
	}
	brackets, stride := "[]", 1
	if node.Kind == yaml.MappingNode {
		brackets, stride = "{}", 2
	}
	out = append(out, brackets[0])
	for i := 0; i < len(node.Content); i += stride {
		if i > 0 {
			out = append(out, ',')
		}
		if stride == 2 {
			out = append(rows.AppendJSONString(out, []byte(node.Content[i].Value)), ':')
		}
		out = appendJSON(out, node.Content[i+stride-1])
	}
	return append(out, brackets[1])
}

// passage is lines of text: the value of an entry, or a file.
type passage struct {
	text  string
	start parser.Pos
	// indent is that of the lines after the first.
	indent int
	// holder is nil for a file.
	holder *entry
}

// passage reads an entry that is text, or else has the key rows or file, and perhaps others.
func (r *reader) passage(e entry, others ...string) (_ passage, fields map[string]*entry) {
	if e.value.Kind == yaml.MappingNode {
		fields = r.fields(e.value, append([]string{"rows", "file"}, others...)...)
		switch inline, file := fields["rows"], fields["file"]; {
		case (inline == nil) == (file == nil):
			r.fail(e.key, "%s needs either rows or file", e.name)
			return passage{text: "none"}, fields
		case file != nil:
			return passage{text: fileContent(r, file.value, readText), start: parser.Pos{File: r.beside(file.value.Value), Line: 1, Column: 1}}, fields
		default:
			inline.fixed = inline.fixed || e.fixed
			e = *inline
		}
	}
	p := passage{text: r.text(e.node()), start: r.pos(e.value), holder: &e}
	switch {
	case e.value.Style&yaml.FoldedStyle != 0:
		r.fail(e.value, "a > joins the lines that follow; write | instead")
	case e.value.Style == 0 && e.value.Line > e.key.Line && e.value.Line <= len(r.lines) && !strings.Contains(r.lines[e.value.Line-1], p.text):
		r.fail(e.key, "without a | after the colon, YAML joins the lines that follow; write %s: |", e.name)
		p.text = "none"
	case e.value.Style&yaml.LiteralStyle != 0:
		for _, line := range r.lines[min(e.value.Line, len(r.lines)):] {
			if strings.TrimSpace(line) != "" {
				p.indent = indentOf(line)
				break
			}
		}
		p.start.Line, p.start.Column = p.start.Line+1, p.indent+1
	}
	return p, fields
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

type line struct {
	text string
	pos  parser.Pos
}

// lines leaves out the blank ones.
func (p passage) lines() (lines []line) {
	pos := p.start
	for text := range strings.Lines(p.text) {
		if text = strings.TrimRight(text, "\r\n"); strings.TrimSpace(text) != "" {
			lines = append(lines, line{text, pos})
		}
		pos.Line++
	}
	return lines
}
