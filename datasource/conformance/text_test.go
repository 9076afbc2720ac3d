package conformance

import (
	"slices"
	"testing"
	"time"
)

// A case that lost its point on the way in would pass for every connector.
func TestValuesSurviveTheHelpers(t *testing.T) {
	for _, c := range valueCases {
		t.Run(c.name, func(t *testing.T) {
			schema := Schema(t, "v "+c.columnType)
			data := []Row{{Null}}
			for _, value := range c.values {
				data = append(data, Row{value})
			}
			printed, err := Collect(Stream(t, schema, time.UTC, data...), time.UTC)
			if err != nil {
				t.Fatal(err)
			}
			for i := range data {
				for j := range i {
					if (data[i][0] == data[j][0]) != (printed[i][0] == printed[j][0]) {
						t.Errorf("%q and %q print as %q and %q", data[i], data[j], printed[i], printed[j])
					}
				}
			}
			again, err := Collect(Stream(t, schema, time.UTC, printed...), time.UTC)
			if err != nil || !slices.EqualFunc(printed, again, slices.Equal) {
				t.Errorf("%.80q reads back as %.80q, %v", printed, again, err)
			}
		})
	}
}
