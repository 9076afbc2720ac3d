package jsonpath_test

import (
	"encoding/json"
	"testing"

	"github.com/etl-run/etl/datasource/http/jsonpath"
)

func FuzzSelect(f *testing.F) {
	for _, path := range []string{"$.a[*].b", "$..['a','b'][-1:]", `$.a[?(@.b >= 1 && !(@.c == 'x') || @.d)]`, "a[0,1].length()"} {
		f.Add(path, []byte(`{"a":[{"b":1,"c":"x"},{"b":[null,2.5],"d":{}}]}`))
	}
	f.Fuzz(func(_ *testing.T, text string, document []byte) {
		if path, err := jsonpath.Parse(text); err == nil && json.Valid(document) {
			path.Select(document)
		}
	})
}
