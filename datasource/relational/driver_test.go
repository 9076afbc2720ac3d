package relational_test

import (
	"testing"

	"github.com/etl-run/etl/datasource/relational"
)

func TestAsDouble(t *testing.T) {
	for text, want := range map[string]bool{
		"0": true, "-0.00": true, "0.10": true, "001200.50": true, "1.5E+300": true, "0.30000000000000004": true,
		"9007199254740993": false, "12345678901234567.891": false, "0.10000000000000000001": false, "1e400": false, "1e-400": false,
	} {
		if _, got := relational.AsDouble([]byte(text)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
