package parser

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/etl-run/etl/datasource"
)

// NameOf returns what the job in a file is called, even if the file is invalid or cannot be read.
func NameOf(path string, connectors []*datasource.Connector) string {
	p := newParser(connectors)
	if text, err := readFile(path); err == nil && p.load(path, text) {
		p.parseName(p.readDirectives(true))
	}
	return cmp.Or(p.job.Name, nameFromPath(path))
}

func nameFromPath(path string) string {
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}
