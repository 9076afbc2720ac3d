package text

import (
	"flag"
	"math/big"
	"testing"

	"pgregory.net/rapid"
)

func TestDigitsRoundHalfUp(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	numbers := rapid.StringMatching(`[0159]{1,4}(\.[0459]{1,5})?`)
	rapid.Check(t, func(t *rapid.T) {
		text, places := numbers.Draw(t, "number"), rapid.IntRange(0, 6).Draw(t, "places")
		var d digits
		d.read([]byte(text))
		d.round(places, false)
		exact, _ := new(big.Rat).SetString(text)
		if got, want := string(d.appendFraction(d.appendWhole(nil, 1, 0), places)), exact.FloatString(places); got != want {
			t.Fatalf("%s to %d places is %s, want %s", text, places, got, want)
		}
	})
}
