package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// FileName is the file that marks a project folder and holds its settings.
const FileName = "application.properties"

// DefaultEnv is the environment of a command that names none.
const DefaultEnv = "local"

// ProjectDir returns, as an absolute path, the nearest folder at or above
// jobFile that holds application.properties, or else the job's own folder.
func ProjectDir(jobFile string) (string, error) {
	file, err := nearest(jobFile, FileName)
	return filepath.Dir(file), err
}

// Locate returns the settings file of jobFile's project in an environment. That
// is the environment's own if there is one, and it need not exist.
func Locate(jobFile, env string) (string, error) {
	if env == DefaultEnv || env == "" || strings.ContainsRune(env, filepath.Separator) {
		return nearest(jobFile, FileName)
	}
	own := fileOf(env)
	file, err := nearest(jobFile, own, FileName)
	if err != nil || filepath.Base(file) == own {
		return file, err
	}
	// A mistyped environment must not run with another one's connections.
	if others, _ := fs.Glob(os.DirFS(filepath.Dir(file)), fileOf("*")); len(others) > 0 {
		return "", fmt.Errorf("%s has no %s for --env %s; it has %s", filepath.Dir(file), own, env, strings.Join(others, ", "))
	}
	return file, nil
}

func fileOf(env string) string { return "application-" + env + ".properties" }

// nearest returns the first of names in the nearest folder at or above jobFile
// that has any, or else the last of them in the job's own folder.
func nearest(jobFile string, names ...string) (string, error) {
	own, err := filepath.Abs(jobFile)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(own); err != nil || !info.IsDir() {
		own = filepath.Dir(own)
	}
	for dir := own; ; dir = filepath.Dir(dir) {
		for _, name := range names {
			// Lstat, so that a broken link is reported by Load and not passed over.
			if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name), nil
			} else if !errors.Is(err, fs.ErrNotExist) {
				return "", fmt.Errorf("looking for the project folder: %w", err)
			}
		}
		if dir == filepath.Dir(dir) {
			return filepath.Join(own, names[len(names)-1]), nil
		}
	}
}
