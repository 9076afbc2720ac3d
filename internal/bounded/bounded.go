// Package bounded reads files that are held in memory whole.
package bounded

import (
	"fmt"
	"io"
	"os"
)

// ReadFile is os.ReadFile for a file that may have at most this many MiB.
func ReadFile(path string, mebibytes int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, mebibytes<<20+1))
	if int64(len(content)) > mebibytes<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, mebibytes)
	}
	return content, err
}
