package number

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
)

// exactly rounds the decimal text of x in rational arithmetic.
func exactly(x float64, scale int, toEven bool) float64 {
	value, _ := new(big.Rat).SetString(strconv.FormatFloat(math.Abs(x), 'e', -1, 64))
	unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(-scale))
	value.Quo(value, unit)
	kept, rest := new(big.Int).QuoRem(value.Num(), value.Denom(), new(big.Int))
	if side := rest.Lsh(rest, 1).Cmp(value.Denom()); side > 0 || side == 0 && (!toEven || kept.Bit(0) == 1) {
		kept.Add(kept, big.NewInt(1))
	}
	if x < 0 {
		kept.Neg(kept)
	}
	rounded, _ := value.Mul(value.SetInt(kept), unit).Float64()
	return rounded
}

func TestRoundDoubleFollowsTheDecimalText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		digits := random.Int64N(int64(math.Pow10(1+random.IntN(17)))) * int64(1-2*random.IntN(2))
		x, _ := strconv.ParseFloat(strconv.FormatInt(digits, 10)+"e"+strconv.Itoa(4-random.IntN(24)), 64)
		scale, toEven := random.IntN(28)-4, random.IntN(2) == 0
		if got, want := roundDouble(x, scale, toEven), exactly(x, scale, toEven); math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%v to %d decimals, to even %t: got %v, want %v", x, scale, toEven, got, want)
		}
	}
}

func TestRoundDoubleDoesNotAllocate(t *testing.T) {
	if count := testing.AllocsPerRun(10, func() { roundDouble(1.005, 2, false) }); count > 0 {
		t.Errorf("%v allocations", count)
	}
}
