package rules

import (
	"flag"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/jobs/flow/value"
)

func drawNumber(t *rapid.T) (text string, r *big.Rat) {
	n := big.NewInt(rapid.Int64().Draw(t, "digits"))
	n.Lsh(n, rapid.SampledFrom([]uint{0, 0, 0, 1, 90}).Draw(t, "shift"))
	scale := rapid.SampledFrom([]int{0, 0, 1, 2, 9, 18, 19}).Draw(t, "scale")
	r = new(big.Rat).SetFrac(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil))
	return r.FloatString(scale), r
}

func TestArithmeticAgreesWithBigNumbers(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "5000")
	m := newMachine(t, Options{})
	rapid.Check(t, func(t *rapid.T) {
		m.Reset()
		xText, x := drawNumber(t)
		yText, y := drawNumber(t)
		a, b := m.arena.Number([]byte(xText)), m.arena.Number([]byte(yText))
		text := func(v *value.Value) string { return string(m.text(&start, v)) }
		if got := m.compare(&start, a, b); got != orderOf(x.Cmp(y)) {
			t.Fatalf("%s and %s are in order %d", xText, yText, got)
		}
		if got, want := text(m.round(&start, a)), x.FloatString(0)+".0"; got != want && want != "-0.0" {
			t.Fatalf("%s is rounded to %s", xText, got)
		}

		results := map[byte]*big.Rat{'+': new(big.Rat).Add(x, y), '-': new(big.Rat).Sub(x, y), '*': new(big.Rat).Mul(x, y)}
		if y.Sign() != 0 {
			common := new(big.Int).Mul(x.Denom(), y.Denom())
			remainder := new(big.Int).Rem(new(big.Int).Mul(x.Num(), y.Denom()), new(big.Int).Mul(y.Num(), x.Denom()))
			results['/'], results['%'] = new(big.Rat).Quo(x, y), new(big.Rat).SetFrac(remainder, common)
		}
		for operator, want := range results {
			got := text(m.calculate(&start, operator, a, b))
			if slow := text(m.calculateBig(&start, operator, a, b)); got != slow {
				t.Fatalf("%s %c %s is %s, but %s with big numbers", xText, operator, yText, got, slow)
			}
			_, fraction, _ := strings.Cut(got, ".")
			digits := len(strings.TrimLeft(strings.Replace(got, ".", "", 1), "-0"))
			least, ends := want.FloatPrec()
			precise := ends && len(fraction) >= least || !ends && digits >= quotientDigits && (fraction == "" || digits <= quotientDigits+1)
			if !precise || got != want.FloatString(len(fraction)) {
				t.Fatalf("%s %c %s is %s, want %s", xText, operator, yText, got, want.FloatString(40))
			}
		}
	})
}
