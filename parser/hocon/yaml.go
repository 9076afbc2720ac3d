package hocon

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/etl-run/etl/parser"
)

// yamlFile turns the library's nodes into shapes, so that both syntaxes share their limits and merging.
type yamlFile struct {
	path    string
	lines   []string
	anchors map[*yaml.Node]*shape
	merged  int
}

func parseYAML(path, text string) (*Document, error) {
	f := &yamlFile{path: path, lines: strings.Split(text, "\n"), anchors: map[*yaml.Node]*shape{}}
	root := &shape{Value: Value{Kind: Object, Pos: f.pos(1, 1)}, slots: map[string]*slot{}}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return &Document{YAML: true, root: root}, nil
		} else if err != nil {
			return nil, f.syntaxError(err)
		}
		for _, node := range document.Content {
			next, err := f.convert(node, 0)
			switch {
			case err != nil:
				return nil, err
			case next.Kind == Null:
			case next.Kind != Object:
				return nil, problem(next.Pos, "the file must hold keys with values, such as name: value")
			case len(root.keys) > 0:
				return nil, problem(next.Pos, "a second YAML document starts here; give it a file of its own")
			default:
				root = next
			}
		}
	}
}

func (f *yamlFile) pos(line, column int) parser.Pos {
	return parser.Pos{File: f.path, Line: max(line, 1), Column: max(column, 1)}
}

func (f *yamlFile) syntaxError(err error) error {
	var fault *yaml.LoadError
	if !errors.As(err, &fault) {
		return problem(f.pos(1, 1), "the file is not valid YAML")
	}
	at, message := f.pos(fault.Mark.Line, fault.Mark.Column), fault.Message
	if strings.Contains(message, "unknown anchor") { // It quotes the name, which may be a password that starts with *.
		return problem(at, "this * refers to no anchor; define one with & before it, or put the value in quotes")
	}
	if at.Line <= len(f.lines) {
		line := f.lines[at.Line-1]
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			return problem(at, "invalid YAML: this line is indented with a tab; use spaces")
		}
		if slices.ContainsFunc(f.lines[max(at.Line-2, 0):at.Line], func(line string) bool { return strings.Contains(line, "\u00a0") }) {
			message += ", and this line or the one before has a no-break space"
		}
	}
	if fault.ContextMsg != "" && fault.ContextMark.Line != 0 && fault.ContextMark.Line != at.Line {
		return problem(at, "invalid YAML: %s (%s that starts on line %d); check the indentation and the quotes", message, fault.ContextMsg, fault.ContextMark.Line)
	}
	return problem(at, "invalid YAML: %s; check the indentation, and that any quotes enclose the whole value", message)
}

func (f *yamlFile) convert(node *yaml.Node, depth int) (*shape, error) {
	at := f.pos(node.Line, node.Column)
	if depth > maxDepth {
		return nil, tooDeep(at)
	}
	if strings.HasPrefix(node.LineComment, "#{") {
		return nil, problem(at, "YAML takes the #{…} on this line for a comment; put the whole value in quotes")
	}
	if node.Kind == yaml.AliasNode {
		if target := f.anchors[node.Alias]; target != nil {
			return target, nil
		}
		return nil, problem(at, "this refers to the value that contains it; break the cycle")
	}
	s, anchorsBefore := &shape{Value: Value{Pos: at}}, len(f.anchors)
	switch node.Tag {
	case "!regex", "!ref":
		s.Tag = node.Tag
	case "", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq", "!!merge":
	default:
		return nil, problem(at, "the only tags are !regex and !ref; put a value that starts with ! in quotes")
	}
	switch node.Kind {
	case yaml.MappingNode:
		if err := f.fillObject(s, node, depth); err != nil {
			return nil, err
		}
	case yaml.SequenceNode:
		s.Kind = List
		for _, child := range node.Content {
			item, err := f.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			s.items = append(s.items, &slot{pos: item.Pos, terms: []term{item}})
		}
	default:
		if node.Tag != "!!null" {
			s.Kind, s.Text, s.TextPos, s.Bare = Scalar, node.Value, f.textPos(node), node.Style == 0
		}
	}
	if node.Anchor != "" {
		f.anchors[node] = s
	}
	s.Anchored = len(f.anchors) > anchorsBefore
	return s, nil
}

func (f *yamlFile) textPos(node *yaml.Node) parser.Pos {
	switch {
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		return f.pos(node.Line, node.Column+1)
	case node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && node.Line < len(f.lines):
		next := f.lines[node.Line]
		return f.pos(node.Line+1, len(next)-len(strings.TrimLeft(next, " "))+1)
	}
	return f.pos(node.Line, node.Column)
}

func (f *yamlFile) fillObject(object *shape, node *yaml.Node, depth int) error {
	object.Kind, object.slots = Object, map[string]*slot{}
	var bases []*shape
	for i := 0; i+1 < len(node.Content); i += 2 {
		key, err := f.convert(node.Content[i], depth+1)
		if err != nil {
			return err
		}
		value, err := f.convert(node.Content[i+1], depth+1)
		switch {
		case err != nil:
			return err
		case key.Kind > Scalar:
			return problem(key.Pos, "a key must be text; put a value that starts with { or [ in quotes")
		case node.Content[i].Tag == "!!merge" && value.Kind == List:
			for _, item := range value.items {
				bases = append(bases, item.terms[0].(*shape))
			}
		case node.Content[i].Tag == "!!merge":
			bases = append(bases, value)
		case object.slots[key.Text] != nil:
			return problem(key.Pos, "this key is already set on line %d; remove one, or start a new list item with -", object.slots[key.Text].pos.Line)
		default:
			object.set(key.Text, &slot{pos: key.Pos, terms: []term{value}})
		}
	}
	// Unlike HOCON's, YAML's merge is shallow, and the first value of a key wins.
	for _, base := range bases {
		if base.Kind != Object {
			return problem(object.Pos, "<< merges only keys with values, such as <<: *name")
		}
		if f.merged += (len(base.keys) + 1) * 4 * slotSize; f.merged > maxExpansion {
			return tooLarge(object.Pos)
		}
		for _, key := range base.keys {
			if object.slots[key] == nil {
				object.keys, object.slots[key] = append(object.keys, key), base.slots[key]
			}
		}
	}
	return nil
}
