// Package lazy keeps work that few runs need out of every run's start.
package lazy

import (
	"regexp"
	"sync"
	"testing"
)

// Regexp compiles pattern on first use. Tests compile it at once, so that a faulty one cannot wait for a user.
func Regexp(pattern string) func() *regexp.Regexp {
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if testing.Testing() {
		compiled()
	}
	return compiled
}
