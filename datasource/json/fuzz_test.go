package json

import (
	"testing"

	"github.com/etl-run/etl/datasource"
)

func FuzzRead(f *testing.F) {
	f.Add(`{"a":1,"b":{"c":[1.50,null]},"d":"2024-03-01"}` + "\n" + `{"a":1e400,"b":{"C":[]},"d":"\ud83d\ude00"}`)
	f.Add("\ufeff[{\"a\": [[1], {}]},\n {\"a\": true, \"\": -0}]")
	f.Fuzz(func(t *testing.T, text string) {
		_, _, _ = project(t, text).ReadAll(t.Context(), datasource.Read{}, "filePath=0.json")
	})
}
