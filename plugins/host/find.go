package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/suggest"
	"github.com/etl-run/etl/plugins/interpreter"
)

// File is a script's. Name is its path from the project folder.
type File struct{ Path, Name string }

// Check reports the script's compile error or refused construct. It runs none of it.
func (f File) Check() error {
	text, err := os.ReadFile(f.Path)
	if err == nil {
		_, err = interpreter.Compile(f.Name, text, nil)
	}
	return err
}

// loose is the same for LoopHttpTransformer, LoopHttp and loop_http.
func loose(name string) string {
	return strings.TrimSuffix(strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name)), "transformer")
}

// Find returns the one script in the project, or below etl.workflow.path, that
// is named after the last segment of className.
func Find(env *datasource.Env, className string) (File, error) {
	className = strings.TrimSuffix(className, ".go")
	name := className[strings.LastIndex(className, ".")+1:]
	roots := []string{env.Dir}
	if more, ok, err := env.Settings.Get("etl.workflow.path"); err != nil {
		return File{}, err
	} else if ok {
		roots = append(roots, env.Resolve(keys.Path(more.Reveal())))
	}
	var matches, others []string
	var found, scala File
	for _, path := range sourceFiles(roots) {
		file, extension := File{Path: path}, filepath.Ext(path)
		file.Name, _ = filepath.Rel(env.Dir, path) // Both are absolute.
		switch base := strings.TrimSuffix(filepath.Base(path), extension); {
		case loose(base) == loose(name) && extension == ".go":
			found, matches = file, append(matches, file.Name)
		case loose(base) == loose(name):
			scala = file
		case extension == ".go":
			others = append(others, base)
		}
	}
	switch {
	case len(matches) == 1:
		return found, nil
	case len(matches) > 1:
		return File{}, fmt.Errorf("the script %s could be any of %s; rename all but one", name, strings.Join(matches, ", "))
	case scala.Path != "":
		return File{}, fmt.Errorf("%s is Scala, and scripts are Go; port it to %s.go, as docs/scripts.md describes", scala.Name, name)
	case strings.Contains(className, ".") && suggest.Hint(name, others) == "":
		return File{}, fmt.Errorf("there is no script %[1]s.go below %[2]s; a JVM class cannot run here, so port it to %[1]s.go, as docs/scripts.md describes",
			name, strings.Join(roots, " or "))
	}
	return File{}, fmt.Errorf("there is no script %s.go below %s%s", name, strings.Join(roots, " or "),
		cmp.Or(suggest.Hint(name, others), "; className names a Go file of the project, so create it or correct the name"))
}

// sourceFiles lists each Go and Scala file once. It leaves out hidden folders and those that it cannot read.
func sourceFiles(roots []string) (paths []string) {
	seen := map[string]bool{}
	for _, root := range roots {
		// The separator makes a root that is a link count as its folder.
		_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, _ error) error {
			switch {
			case entry == nil:
			case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && filepath.Clean(path) != root:
				return fs.SkipDir
			case !entry.IsDir() && slices.Contains([]string{".go", ".scala"}, filepath.Ext(path)):
				if target, err := filepath.EvalSymlinks(path); err == nil && !seen[target] {
					seen[target], paths = true, append(paths, path)
				}
			}
			return nil
		})
	}
	return paths
}
