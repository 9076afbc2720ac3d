// Package program finds the running program, to start it again.
package program

import (
	"os"
	"runtime"
)

// Path names this program. On Linux that holds after its file is replaced or removed.
func Path() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
