package flowfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/parser"
	"github.com/etl-run/etl/parser/hocon"
)

// Options are what a flow file is read with.
type Options struct {
	// DefaultsFile, if set, is a HOCON or YAML file that is merged beneath an event-process-flow.
	DefaultsFile string
	// Environ has the variables, as NAME=value, that ${NAME} may name.
	Environ []string
	// Resolve expands ${env:..}, ${file:..} and ${vault:..} in a value. Nil leaves them, for offline checks.
	Resolve func(text string) (secret.Value, error)
}

// loader holds what has been found out about one file. Its methods report a
// problem and go on with a zero value, so that one pass finds them all.
type loader struct {
	Options
	// dir is the flow's folder, as an absolute path.
	dir  string
	root *hocon.Value
	// yaml has the files in which ${NAME} stands inside strings.
	yaml  map[string]bool
	texts map[*hocon.Value]expansion
	files map[string]string
	// work counts the values and bytes that shared parts have been read as.
	work int

	errors, warnings, deadEnds []parser.Diagnostic
}

const (
	maxDiagnostics = 100
	maxNodes       = 10_000
	maxWork        = 64 << 20
)

// Load reads and checks the flow at path, and returns it with its warnings.
// The problems of an invalid flow are parser.Errors.
func Load(path string, options Options) (*Flow, []parser.Diagnostic, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, nil, err
	}
	l := &loader{Options: options, dir: dir, yaml: map[string]bool{}, texts: map[*hocon.Value]expansion{}, files: map[string]string{}}
	flow, err := l.load(path)
	if syntax, ok := errors.AsType[parser.Diagnostic](err); ok {
		l.errors = append(l.errors, syntax)
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot read the flow: %w", err)
	}
	warnings := l.present(slices.Concat(l.warnings, l.deadEnds))
	if len(l.errors) > 0 {
		return nil, warnings, parser.Errors(l.present(l.errors))
	}
	flow.deadEnds = l.present(l.deadEnds)
	return flow, warnings, nil
}

func (l *loader) parse(path string) (*hocon.Document, error) {
	document, err := hocon.ParseFile(path)
	if err == nil {
		l.yaml[path] = document.YAML
		l.warnings = append(l.warnings, document.Warnings...)
	}
	return document, err
}

func (l *loader) load(path string) (*Flow, error) {
	document, err := l.parse(path)
	if err != nil {
		return nil, err
	}
	isBroker := !document.Has("flow") && (document.Has("namespace") || document.Has("sink"))
	var defaults *hocon.Document
	if l.DefaultsFile != "" && !isBroker {
		if defaults, err = l.parse(l.DefaultsFile); err != nil {
			return nil, err
		}
	}
	l.root, l.errors = document.Resolve(defaults, l.Environ)
	flow := &Flow{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))}
	switch {
	case l.root.Kind == hocon.Invalid:
	case isBroker:
		l.dataBroker(flow)
	case l.root.Get("flow") != nil:
		l.eventProcessFlow(flow)
	default:
		l.fail(parser.Pos{File: path, Line: 1, Column: 1}, `this is no flow: it needs the key "flow", or the keys "namespace", "source" and "sink"; a YAML file's name must end in .yaml or .yml%s`,
			misspelt("flow", l.root.Keys()))
	}
	l.checkFolders(flow.Nodes)
	return flow, nil
}

// misspelt ends a message about a missing key with the one that was written in its place.
func misspelt(key string, written []string) string {
	if near := suggest.Closest(key, written); near != "" && near != key {
		return fmt.Sprintf("; is %q a misspelling of it?", near)
	}
	return ""
}

// note adds a diagnostic once: a shared part is read for each of its users.
func note(list *[]parser.Diagnostic, at parser.Pos, format string, args ...any) {
	const longestMessage = 1000
	if len(*list) > maxDiagnostics {
		return
	}
	d := parser.Diagnostic{Pos: at, Message: fmt.Sprintf(format, args...)}
	if len(d.Message) > longestMessage { // It quotes a long name.
		d.Message = strings.ToValidUTF8(d.Message[:longestMessage/2]+"…"+d.Message[len(d.Message)-longestMessage/2:], "")
	}
	if !slices.Contains(*list, d) {
		*list = append(*list, d)
	}
}

func (l *loader) fail(at parser.Pos, format string, args ...any) {
	note(&l.errors, at, format, args...)
}

func (l *loader) warn(at parser.Pos, format string, args ...any) {
	note(&l.warnings, at, format, args...)
}

// spend reports whether so many more bytes may be read. None may once no more problems would be shown.
func (l *loader) spend(bytes int, at parser.Pos) bool {
	if l.work <= maxWork && l.work+bytes > maxWork {
		l.fail(at, "with the parts that its steps share written out, the flow is larger than %d MiB; split it", maxWork>>20)
	}
	l.work += bytes
	return l.work <= maxWork && len(l.errors) <= maxDiagnostics
}

// present puts diagnostics in the order of their places, with their lines.
func (l *loader) present(list []parser.Diagnostic) []parser.Diagnostic {
	if len(list) == 0 {
		return nil
	}
	// Any value may be a secret under a misspelt key, so a line is shown only if it is known to hold none.
	harmlessLine := regexp.MustCompile(`^[\s-]*"?(name|type|destination|error|condition|filter|mode|route|precision|tag|source|input|output|level|message|topic|timeout|index|document_id|message_key)"?\s*[:=]` +
		`([^{}#,:=]|\$\{[\w.?-]+\}|#\{|\}|[=!<>]=)*$`)
	secretWord := regexp.MustCompile(`(?i)pas+w|pwd|secret|token|credential`)
	slices.SortStableFunc(list, func(a, b parser.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Pos.File, b.Pos.File), cmp.Compare(a.Pos.Line, b.Pos.Line), cmp.Compare(a.Pos.Column, b.Pos.Column))
	})
	lines := map[string][]string{}
	for i, d := range list {
		if lines[d.Pos.File] == nil {
			text, _ := hocon.ReadText(d.Pos.File) // Without it, the place has to do.
			lines[d.Pos.File] = strings.Split(text, "\n")
		}
		if all := lines[d.Pos.File]; 0 < d.Pos.Line && d.Pos.Line <= len(all) {
			_, isRules := l.files[d.Pos.File]
			line := all[d.Pos.Line-1]
			if (isRules && filepath.Ext(d.Pos.File) == ".tr" && !strings.Contains(line, "://") || harmlessLine.MatchString(line)) && !secretWord.MatchString(line) {
				list[i].Line = line
			}
		}
	}
	if len(list) > maxDiagnostics {
		list[len(list)-1] = parser.Diagnostic{Pos: list[len(list)-1].Pos, Message: "there are more problems than these"}
	}
	return list
}
