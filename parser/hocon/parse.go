package hocon

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/parser"
)

// A term is one piece of a value as it is written: an *objectTerm, a
// *substitution, a previous, a gap, or a *shape for all else.
type term interface{ position() parser.Pos }

type objectTerm struct {
	pos    parser.Pos
	fields []assignment
}

type assignment struct {
	key   string
	pos   parser.Pos
	terms []term
}

type substitution struct {
	pos parser.Pos
	// prefix is where its file is included. The path is tried there first.
	prefix, path []string
	optional     bool
}

// previous is the earlier value of the key, which += appends to.
type previous struct{ pos parser.Pos }

// gap is white space between terms, which counts only in a string.
type gap string

func (t *objectTerm) position() parser.Pos   { return t.pos }
func (t *substitution) position() parser.Pos { return t.pos }
func (t previous) position() parser.Pos      { return t.pos }
func (gap) position() parser.Pos             { return parser.Pos{} }
func (s *shape) position() parser.Pos        { return s.Pos }

var (
	// exponent is the only unquoted text that may hold a +.
	exponent = lazy.Regexp(`^-?\d+(\.\d+)?[eE]\+\d`)
	// secretReference is no HOCON, which has no : in a substitution. It stays text for the caller to expand.
	secretReference = lazy.Regexp(`^\$\{(env|file|vault):[^{}\n]+\}`)
	includeStart    = lazy.Regexp(`^include\s+("|(required|file|classpath|url)\()`)
)

type fileParser struct {
	scanner
	*inclusion
	// prefix is the path of the file's root, and path that of the value being read.
	prefix, path []string
	depth        int
}

func (in *inclusion) parse(path, text string, prefix []string, depth int) (*objectTerm, error) {
	in.open = append(in.open, filepath.Clean(path))
	defer func() { in.open = in.open[:len(in.open)-1] }()
	p := &fileParser{scanner{text, parser.Pos{File: path, Line: 1, Column: 1}}, in, slices.Clone(prefix), slices.Clone(prefix), depth}
	p.blank()
	if p.at("[") {
		return nil, problem(p.pos, "the file must hold keys with values, not a list")
	}
	if !p.at("{") {
		return p.object("")
	}
	root, err := p.object("}")
	if p.blank(); err == nil && p.rest != "" {
		return nil, problem(p.pos, "text follows the } that closes the file's first {; check the braces")
	}
	return root, err
}

// sequence reads the elements of an object or list. With no closer they run to the end of the file.
func (p *fileParser) sequence(closer string, element func() error) error {
	start := p.pos
	opener := p.take(len(closer))
	if p.depth++; p.depth > maxDepth {
		return tooDeep(start)
	}
	defer func() { p.depth-- }()
	for separated := true; ; {
		p.blank()
		switch {
		case closer == "" && p.rest == "", closer != "" && p.accept(closer):
			return nil
		case p.rest == "":
			return problem(start, "this %s is never closed; add a %s", opener, closer)
		case (p.at("}") || p.at("]")) && closer == "":
			return problem(p.pos, "this %s closes nothing; remove it", p.rest[:1])
		case p.at("}") || p.at("]"):
			return problem(p.pos, "the %s of line %d needs a %s before this", opener, start.Line, closer)
		case p.at(","):
			return problem(p.pos, "this comma follows no value; remove it")
		case !separated:
			return problem(p.pos, "this character cannot stand in an unquoted value; put the value in double quotes, or a comma before the next key")
		}
		if err := element(); err != nil {
			return err
		}
		separated = p.blank()
		separated = p.accept(",") || separated
	}
}

func (p *fileParser) object(closer string) (*objectTerm, error) {
	object := &objectTerm{pos: p.pos}
	return object, p.sequence(closer, func() error {
		if includeStart().MatchString(p.rest) {
			fields, err := p.includeStatement()
			object.fields = append(object.fields, fields...)
			return err
		}
		field, err := p.field()
		object.fields = append(object.fields, field)
		return err
	})
}

func (p *fileParser) field() (assignment, error) {
	start := p.pos
	path, err := p.scanner.path()
	if err != nil {
		return assignment{}, err
	}
	p.blank()
	appends := p.accept("+=")
	if !appends && !p.accept(":") && !p.accept("=") && !p.at("{") {
		return assignment{}, problem(start, "this key needs a : or = and a value; if it is part of the value before it, put that in double quotes")
	}
	p.blank()
	p.path = append(p.path, path...)
	terms, err := p.value()
	p.path = p.path[:len(p.path)-len(path)]
	if appends {
		terms = []term{previous{start}, &shape{Value: Value{Kind: List, Pos: start}, items: []*slot{{pos: start, terms: terms}}}}
	}
	for _, key := range slices.Backward(path[1:]) {
		terms = []term{&objectTerm{start, []assignment{{key, start, terms}}}}
	}
	return assignment{path[0], start, terms}, err
}

// value reads the terms that stand side by side on one line.
func (p *fileParser) value() ([]term, error) {
	var terms []term
	for {
		space := p.space()
		next, err := p.term()
		switch {
		case err != nil:
			return nil, err
		case next == nil && terms == nil:
			return nil, problem(p.pos, "a value is missing here, or starts with a character that needs double quotes around the value")
		case next == nil:
			return terms, nil
		case space != "":
			terms = append(terms, gap(space))
		}
		terms = append(terms, next)
	}
}

// term returns nil where the value ends.
func (p *fileParser) term() (term, error) {
	start := p.pos
	scalar := Value{Kind: Scalar, Pos: start, TextPos: start}
	switch {
	case p.at("{"):
		return p.object("}")
	case p.at("["):
		list := &shape{Value: Value{Kind: List, Pos: start}}
		return list, p.sequence("]", func() error {
			item := &slot{pos: p.pos}
			list.items = append(list.items, item)
			var err error
			item.terms, err = p.value()
			return err
		})
	case p.at(`"`):
		var err error
		scalar.Text, scalar.TextPos, err = p.quoted()
		return &shape{Value: scalar}, err
	case p.at("${"):
		if scalar.Text = p.take(len(secretReference().FindString(p.rest))); scalar.Text == "" {
			return p.substitution()
		}
	default:
		if scalar.Text, scalar.Bare = p.word(false), true; scalar.Text == "" {
			return nil, nil
		}
		if scalar.Text == "null" {
			scalar.Kind = Null
		}
	}
	return &shape{Value: scalar}, nil
}

func (p *fileParser) substitution() (term, error) {
	s := &substitution{pos: p.pos, prefix: p.prefix}
	p.accept("${")
	s.optional = p.accept("?")
	var err error
	if s.path, err = p.scanner.path(); err != nil || !p.accept("}") {
		return nil, problem(s.pos, "a substitution is ${path}, ${?path}, ${env:NAME}, ${file:PATH} or ${vault:PATH#KEY}")
	}
	return s, nil
}

func (p *fileParser) includeStatement() ([]assignment, error) {
	start := p.pos
	p.accept("include")
	var wrappers []string
	for _, wrapper := range []string{"required(", "file(", "classpath(", "url("} {
		if p.blank(); p.accept(wrapper) {
			wrappers = append(wrappers, wrapper)
		}
	}
	malformed := problem(start, `write an include as include "name" or include required(file("name"))`)
	if p.blank(); !p.at(`"`) {
		return nil, malformed
	}
	name, _, err := p.quoted()
	if err != nil {
		return nil, err
	}
	for range wrappers {
		if p.blank(); !p.accept(")") {
			return nil, malformed
		}
	}
	if slices.Contains(wrappers, "url(") || strings.Contains(name, "://") {
		return nil, problem(start, "a URL cannot be included; save the file beside this one and include it by name")
	}
	if slices.Contains(wrappers, "classpath(") {
		name = strings.TrimLeft(name, "/")
	}
	return p.include(start, name, slices.Contains(wrappers, "required("), p.path, p.depth)
}
