package hocon

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etl-run/etl/parser"
)

const (
	// maxText bounds a file, and a document with all that it includes.
	maxText = 4 << 20
	// maxExpansion bounds, in bytes, both the work of resolving and the result written out.
	maxExpansion = 64 << 20
	// maxDepth is high because in HOCON each step of a flow holds the next one.
	maxDepth = 1000
	// maxChain bounds substitutions that wait for one another.
	maxChain    = 5000
	maxIncludes = 1000
	maxProblems = 100
)

// Document is a file that has parsed, with its substitutions still to be made.
type Document struct {
	// YAML says that the file is YAML, not HOCON.
	YAML bool
	// Warnings name included files that are missing.
	Warnings []parser.Diagnostic

	root term
}

// ParseFile reads YAML from a file named .yaml or .yml, and HOCON from any
// other. An error in its content is a parser.Diagnostic, which quotes no value.
func ParseFile(path string) (*Document, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse is ParseFile for text that has been read.
func Parse(path, text string) (*Document, error) {
	if ext := strings.ToLower(filepath.Ext(path)); ext == ".yaml" || ext == ".yml" {
		return parseYAML(path, text)
	}
	shared := &inclusion{size: len(text)}
	root, err := shared.parse(path, text, nil, 0)
	if err != nil {
		return nil, err
	}
	return &Document{root: root, Warnings: shared.warnings}, nil
}

// Has reports whether the document sets a top-level key.
func (d *Document) Has(key string) bool {
	switch root := d.root.(type) {
	case *objectTerm:
		return slices.ContainsFunc(root.fields, func(a assignment) bool { return a.key == key })
	case *shape:
		return root.slots[key] != nil
	}
	return false
}

// ReadText returns a file as UTF-8 with \n for its line ends.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxText+1))
	if err != nil {
		return "", err
	}
	start := parser.Pos{File: path, Line: 1, Column: 1}
	if len(data) > maxText {
		return "", problem(start, "the file is larger than %d MiB, the most that a flow's files may be", maxText>>20)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	for i, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			return "", problem(start.After(text[:i]), "the file is not UTF-8 text; save it as UTF-8")
		}
	}
	return text, nil
}

func problem(at parser.Pos, format string, args ...any) parser.Diagnostic {
	return parser.Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}
}

// inclusion is what a file shares with those that it includes.
type inclusion struct {
	open        []string
	size, count int
	warnings    []parser.Diagnostic
}

// include returns the fields of the file that name means beside the one at.
func (in *inclusion) include(at parser.Pos, name string, required bool, prefix []string, depth int) ([]assignment, error) {
	if !filepath.IsAbs(name) {
		name = filepath.Join(filepath.Dir(at.File), name)
	}
	paths := []string{name}
	if filepath.Ext(name) == "" {
		paths = []string{name + ".json", name + ".conf"}
	}
	var fields []assignment
	found := false
	for _, path := range paths {
		if slices.Contains(in.open, path) {
			return nil, problem(at, "%s includes itself; remove this include", path)
		}
		text, err := ReadText(path)
		in.size += len(text)
		in.count++
		switch {
		case in.size > maxText || in.count > maxIncludes:
			return nil, problem(at, "a file may include at most %d files and %d MiB in all", maxIncludes, maxText>>20)
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, problem(at, "cannot include the file: %v", err)
		}
		object, err := in.parse(path, text, prefix, depth)
		if err != nil {
			return nil, err
		}
		fields, found = append(fields, object.fields...), true
	}
	switch {
	case !found && required:
		return nil, problem(at, "the required file %s does not exist", name)
	case !found:
		in.warnings = append(in.warnings, problem(at, "%s does not exist, so nothing is included", name))
	}
	return fields, nil
}
