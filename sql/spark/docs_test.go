package spark

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestDocsListEveryFunction(t *testing.T) {
	page, err := os.ReadFile("../../docs/spark-sql.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## Functions\n")
	section, _, _ = strings.Cut(section, "\n## ")
	// The analyzer has these itself.
	want := append(slices.Collect(maps.Keys(builtIn())), "current_database", "grouping", "grouping_id", timeWindowName)
	// These are subscripts, and functions that only say what to use instead.
	want = slices.DeleteFunc(want, func(name string) bool {
		return slices.Contains([]string{"[]", "count_min_sketch", "histogram_numeric"}, name)
	})
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| .* \\| `(.*)` \\|$").FindAllStringSubmatch(section, -1) {
		listed = append(listed, strings.Fields(strings.ToLower(row[1]))...)
	}
	for _, name := range want {
		if !slices.Contains(listed, name) {
			t.Errorf("%s is not listed", name)
		}
	}
	for _, name := range listed {
		if !slices.Contains(want, name) {
			t.Errorf("%s is listed, but there is no such function", name)
		}
	}
}
