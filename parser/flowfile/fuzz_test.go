package flowfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

func FuzzLoad(f *testing.F) {
	archives, _ := filepath.Glob("testdata/*.txtar")
	for _, path := range archives {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			f.Fatal(err)
		}
		for _, file := range archive.Files {
			if extension := filepath.Ext(file.Name); extension == ".conf" || extension == ".yaml" {
				f.Add(string(file.Data), extension == ".yaml")
			}
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string, isYAML bool) {
		if strings.Contains(text, "include") || strings.Contains(text, "..") {
			t.Skip("it would read this machine's files")
		}
		path := filepath.Join(dir, map[bool]string{false: "f.conf", true: "f.yaml"}[isYAML])
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if flow, _, err := Load(path, Options{}); err == nil {
			_ = flow.Runnable()
		} else if err.Error() == "" {
			t.Fatal("the error is empty")
		}
	})
}
