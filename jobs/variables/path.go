package variables

import (
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/parser"
)

// Path expands a path or a comma list of paths. A value may name files and
// subfolders, but cannot climb out, make the path absolute, or add a pattern or
// another path. Only a Supplied value that is a whole path, or the whole folder
// that a path starts with, is free of these rules.
func (s *Set) Path(text string, at parser.Pos) (string, error) {
	paths := strings.Split(text, ",")
	for i, path := range paths {
		var err error
		if copied, ok := s.copiedFiles(path); ok {
			paths[i] = copied
		} else if paths[i], err = s.onePath(path, at); err != nil {
			return "", err
		}
		at = at.After(path + ",")
	}
	return strings.Join(paths, ","), nil
}

// copiedFiles expands an item that stands for the files that a step has copied.
func (s *Set) copiedFiles(item string) (string, bool) {
	v, defined := s.defined[datasource.FilePathsVariable]
	return v.value, defined && strings.TrimSpace(item) == datasource.FilePathsVariable
}

func (s *Set) onePath(text string, at parser.Pos) (string, error) {
	refs := references(inKey(), text, at)
	// expand puts a harmless name in place of the guarded values past the offset upTo.
	expand := func(upTo int) (string, error) {
		return substitute(text, 0, len(text), refs, func(ref reference) (string, error) {
			v, err := s.resolve(ref)
			before, after := strings.TrimSpace(text[:ref.start]), strings.TrimSpace(text[ref.end:])
			endsSegment := after == "" || isSeparator(rune(after[0]))
			switch {
			case err != nil || ref.raw:
				return v.value, err
			case strings.TrimSpace(v.value) == "" && endsSegment && (before == "" || strings.HasSuffix(before, "/")):
				return "", ref.fault("is empty, and so names no file or folder")
			case v.origin == Supplied && before == "" && endsSegment:
				return v.value, nil
			case strings.ContainsAny(v.value, "*?[\\,\x00"):
				return "", ref.fault(`holds one of * ? [ \ and the comma, which would select other files` + rawHint(ref))
			case ref.start > upTo:
				return "x", nil
			}
			return v.value, nil
		})
	}
	intended, err := expand(-1)
	if err != nil {
		return "", err
	}
	path := intended
	for _, ref := range refs {
		if path, err = expand(ref.start); err != nil {
			return "", err
		}
		if climbs(path) > climbs(intended) || isRooted(path) && !isRooted(intended) {
			return "", ref.fault("would lead out of the folder that the path names" + rawHint(ref))
		}
	}
	return path, nil
}

func rawHint(ref reference) string { return "; if the value is trusted, write ${raw:" + ref.name + "}" }

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

func climbs(path string) (count int) {
	for segment := range strings.FieldsFuncSeq(path, isSeparator) {
		if strings.TrimSpace(segment) == ".." {
			count++
		}
	}
	return count
}

func isRooted(path string) bool {
	path = strings.TrimSpace(path)
	first, _, _ := strings.Cut(path, "/")
	return first == "" || first == "~" || strings.HasSuffix(first, ":") || filepath.VolumeName(path) != ""
}
