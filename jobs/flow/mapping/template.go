package mapping

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/parser/flowfile"
	"github.com/etl-run/etl/parser/ruby"
)

const (
	// maxFileName leaves room for the suffix of SQLite's journal in a name of 255 bytes.
	maxFileName = 247
	// Targets up to this number and size are remembered.
	maxTargets, maxTargetBytes = 4096, 1024
)

// template is compiled text with #{…}.
type template struct {
	parts []templatePart
	text  string
	// outline has the parts of a path between its slashes, with "#{}" for each value. It is nil for other text.
	outline []string
}

type templatePart struct {
	text     string
	evaluate evaluator
}

// newTemplate returns nil for no code.
func (p *plan) newTemplate(code flowfile.Code, isPath bool) (*template, error) {
	if code.IsZero() {
		return nil, nil
	}
	parsed, err := ruby.ParseTemplate(code.Text, code.Pos)
	if err != nil {
		return nil, err
	}
	t, outline := &template{text: code.Text}, ""
	for _, part := range parsed.Parts {
		compiled := templatePart{text: part.Text}
		if outline += part.Text; part.Expr != nil {
			if compiled.evaluate, err = p.compile(part.Expr); err != nil {
				return nil, err
			}
			outline += "#{}"
		}
		t.parts = append(t.parts, compiled)
	}
	if isPath {
		t.outline = strings.Split(outline, "/")
	}
	return t, nil
}

func (t *template) fill(dst []byte, s *scope) ([]byte, error) {
	for _, part := range t.parts {
		if dst = append(dst, part.text...); part.evaluate == nil {
			continue
		}
		start := len(dst)
		v, err := part.evaluate(s)
		if err == nil {
			dst, err = v.AppendText(dst)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.text, err)
		}
		if text := dst[start:]; t.outline != nil && (bytes.ContainsAny(text, "/\\?\x00") || bytes.Contains(text, []byte(".."))) {
			return nil, fmt.Errorf(`%s: %s cannot be part of a path, because it holds / \ ? .. or NUL`, t.text, rows.Quote(text))
		}
	}
	return dst, nil
}

// check refuses what harmless values make together, such as two dots, or nothing before a slash.
func (t *template) check(target string) error {
	if target == "" {
		return fmt.Errorf("%s: the result is empty", t.text)
	}
	if t.outline == nil {
		return nil
	}
	for i, name := range strings.Split(target, "/") {
		if name != t.outline[i] && (name == "" || name == "." || name == ".." || len(name) > maxFileName) {
			return fmt.Errorf("%s: %s cannot be the name of a file or folder", t.text, rows.Quote(name))
		}
	}
	return nil
}

// targets makes a string once for each of the few targets that a flow usually has.
type targets struct {
	buffer []byte
	known  map[string]string
}

func (c *targets) make(t *template, s *scope) (_ string, err error) {
	if c.buffer, err = t.fill(c.buffer[:0], s); err != nil {
		return "", err
	}
	if target, found := c.known[string(c.buffer)]; found {
		return target, nil
	}
	target := string(c.buffer)
	if err := t.check(target); err != nil {
		return "", err
	}
	if c.known == nil || len(c.known) == maxTargets {
		c.known = map[string]string{}
	}
	if len(target) <= maxTargetBytes {
		c.known[target] = target
	}
	return target, nil
}
