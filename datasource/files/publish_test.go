package files

import (
	"strings"
	"testing"
)

func TestPortablePartitionsNeedNoTrial(t *testing.T) {
	for folders, want := range map[string]bool{
		"day=2024-01-01/h=1|day=2024-01-01/h=2|city=New York|at=10%3A00|x=1.5": true,
		"k=a|k=A":                       false,
		"k=é":                           false,
		"k=a.":                          false,
		"k=a /j=b":                      false,
		"k=a<b":                         false,
		"k=" + strings.Repeat("a", 139): false,
	} {
		if got := arePortable(strings.Split(folders, "|")); got != want {
			t.Errorf("%s: got %t", folders, got)
		}
	}
}
