package expr

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

func TestFloatsPrintAsInJava(t *testing.T) {
	for _, c := range []struct {
		value float64
		size  int
		want  string
	}{
		{100, 64, "100.0"}, {0.001, 64, "0.001"}, {-0.0009, 64, "-9.0E-4"}, {1e7, 64, "1.0E7"}, {1234567.5, 64, "1234567.5"},
		{2e23, 64, "1.9999999999999998E23"}, {1 << 60, 64, "1.15292150460684698E18"}, {5e-324, 64, "4.9E-324"},
		{float64(float32(1.1)), 32, "1.1"}, {33554448, 32, "3.3554448E7"}, {math.Inf(-1), 64, "-Infinity"},
	} {
		if got := string(AppendFloat(nil, c.value, c.size)); got != c.want {
			t.Errorf("%v prints as %s, want %s", c.value, got, c.want)
		}
	}
}

func TestPrintedValuesReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	zone, _ := ParseZone("America/Sao_Paulo")
	for range 20_000 {
		if f := math.Float64frombits(random.Uint64()); !math.IsNaN(f) {
			if got, ok := ParseFloat(AppendFloat(nil, f, 64), 64); !ok || got != f {
				t.Fatalf("%v reads back as %v", f, got)
			}
		}
		days := random.Int32N(3_000_000) - 140_000
		if got, ok := ParseDate(AppendDate(nil, days)); !ok || got != days {
			t.Fatalf("day %d reads back as %d", days, got)
		}
		// A time that the clock shows twice reads back as the earlier one.
		instant := random.Int64N(40_000*day) - 20_000*day
		text := AppendTimestamp(nil, instant, zone)
		if got, ok := ParseTimestamp(text, zone); !ok || got > instant || ToWall(got, zone) != ToWall(instant, zone) {
			t.Fatalf("%s reads back as %d, not %d", text, got, instant)
		}
	}
}

func TestParsersTakeAnyText(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"0", "5", "12", "2023", "99999999999999999999", "-", "+", ".", ":", " ", "T", "e", "Z", "day", "'", "to", "\xff"}
	for range 50_000 {
		var text []byte
		for range random.IntN(9) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		ParseDate(text)
		ParseTimestamp(text, time.UTC)
		ParseFloat(text, 32)
		_, _ = intervalLiteral(string(text))
		if n, ok := parseInteger(text, 64, true); ok {
			if want, _ := new(big.Int).SetString(strings.TrimSpace(string(text)), 10); want == nil || want.Cmp(big.NewInt(n)) != 0 {
				t.Fatalf("%q reads as %d", text, n)
			}
		}
		if n, ok := ParseDecimal(text, DecimalOf(38, 3)); ok && n.Sign() != 0 {
			if want, _ := new(big.Rat).SetString(strings.TrimSpace(string(text))); want == nil || want.FloatString(3) != n.ToString(3) {
				t.Fatalf("%q reads as %s", text, n.ToString(3))
			}
		}
	}
}

func TestRatioRoundsHalfUp(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	number := func() decimal128.Num {
		return decimal128.FromU64(random.Uint64() >> random.IntN(64)).Mul(decimal128.FromU64(1 + random.Uint64()>>(4+random.IntN(90))))
	}
	for range 20_000 {
		a, b, r := number(), number(), ratio{divide: random.IntN(2) == 0, shift: -random.IntN(25)}
		want, power := new(big.Rat).SetInt(a.BigInt()), new(big.Rat).SetInt(bigPowersOfTen()[-r.shift])
		if !r.divide {
			want.Quo(want.Mul(want, new(big.Rat).SetInt(b.BigInt())), power)
		} else if r.shift = -r.shift; b.Sign() != 0 {
			want.Quo(want.Mul(want, power), new(big.Rat).SetInt(b.BigInt()))
		}
		got, ok := r.of(a, b)
		switch digits := want.FloatString(0); {
		case r.divide && b.Sign() == 0 || len(digits) > 39:
			if ok {
				t.Fatalf("%v and %v give %v, want NULL", a, b, got)
			}
		case len(digits) < 30 && (!ok || got.BigInt().String() != digits):
			t.Fatalf("%v and %v give %v, want %s", a, b, got.BigInt(), digits)
		}
	}
}
