package aggregate

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
	"github.com/etl-run/etl/sql/spark/functions/text"
)

const (
	defaultDeviation = 0.05
	// A sketch has two to the power of its precision registers.
	minPrecision, maxPrecision = 4, 18
	// rankBits hold a rank in a mark, below the number of its register.
	rankBits = 6
	// neighbours is how many measured biases are averaged.
	neighbours = 6
)

// calibration is what Heule, Nunkesser and Hall measured for one precision ("HyperLogLog
// in Practice", 2013), with the values that Apache Spark 3.3.2 has for it.
type calibration struct {
	// Threshold is the count up to which linear counting is better.
	Threshold float64
	// Biases are the errors of the raw Estimates at the same positions.
	Estimates, Biases []float64
}

//go:embed hyperloglog.json
var calibrationJSON []byte

var calibrations = sync.OnceValues(func() (all []calibration, err error) {
	err = json.Unmarshal(calibrationJSON, &all)
	return all, err
})

// approximateCount is HyperLogLog++. DuckDB collects the distinct marks that the values
// leave in the registers, which are a few dozen for each at most, and Go estimates from those.
func approximateCount(call *expr.Call) (expr.Value, error) {
	precision, err := sketchPrecision(call)
	if err != nil {
		return expr.Value{}, err
	}
	all, err := calibrations()
	if err != nil {
		return expr.Value{}, err
	}
	hash, err := text.Library["xxhash64"].Translate(&expr.Call{Session: call.Session, Name: "xxhash64", Args: call.Args[:1]})
	if err != nil {
		return expr.Value{}, err
	}
	s := sketch{precision, all[precision-minPrecision]}
	variant := strconv.Itoa(precision)
	mark := rowwise.Function{Name: "sketch_mark", Variant: variant, Result: intType, Start: s.marks}.Call(call, hash)
	marks := expr.Of(expr.ArrayOf(intType), "%s", call.Over("list(distinct "+mark.SQL+")", present(call.Args[0])))
	estimate := rowwise.Function{Name: call.Name, Variant: variant, Result: longType, Start: s.estimates}.Call(call, marks)
	return expr.Of(longType, "coalesce(%s, 0)", estimate), nil
}

func sketchPrecision(call *expr.Call) (int, error) {
	deviation := defaultDeviation
	if len(call.Args) == 2 {
		v := call.Args[1]
		if v.Literal == nil || v.Type.Kind != expr.Decimal && v.Type.Kind != expr.Double {
			return 0, errors.New("the relative error has to be written as a fraction, such as 0.05")
		}
		deviation, _ = strconv.ParseFloat(*v.Literal, 64) // A number's literal is its digits.
	}
	precision := math.Ceil(2 * math.Log(1.106/deviation) / math.Ln2)
	if minPrecision <= precision && precision <= maxPrecision {
		return int(precision), nil
	}
	return 0, fmt.Errorf("the relative error has to be between 0.0022 and 0.39, not %g", deviation)
}

type sketch struct {
	precision int
	calibration
}

// marks turns a hash into its register, from its first bits, and the rank of the first 1 among the others.
func (s sketch) marks(columns []arrow.Array) rowwise.Func {
	hashes := rows.Fixed[int64](columns[0])
	return func(out *rows.Builder, row *rowwise.Row) error {
		hash := uint64(hashes[row.Index])
		rank := min(bits.LeadingZeros64(hash<<s.precision), 64-s.precision) + 1
		out.Int32(int32(hash>>(64-s.precision))<<rankBits | int32(rank))
		return nil
	}
}

func (s sketch) estimates(columns []arrow.Array) rowwise.Func {
	lists := columns[0].(*array.List)
	all, registers := rows.Fixed[int32](lists.ListValues()), make([]uint8, 1<<s.precision)
	return func(out *rows.Builder, row *rowwise.Row) error {
		start, end := lists.ValueOffsets(row.Index)
		for _, mark := range all[start:end] {
			registers[mark>>rankBits] = max(registers[mark>>rankBits], uint8(mark%(1<<rankBits)))
		}
		// Only the marked registers are visited, so that a small group is cheap.
		empty, inverses := len(registers), 0.0
		for _, mark := range all[start:end] {
			if rank := &registers[mark>>rankBits]; *rank > 0 {
				// Spark shifts an int, which wraps.
				empty, inverses, *rank = empty-1, inverses+1/float64(int32(1)<<(*rank%32)), 0
			}
		}
		out.Int64(int64(math.Round(s.estimate(float64(empty), inverses+float64(empty)))))
		return nil
	}
}

// estimate takes the number of empty registers, and the sum over all of two to the minus rank.
func (s sketch) estimate(empty, inverses float64) float64 {
	m := float64(int(1) << s.precision)
	alpha := 0.7213 / (1 + 1.079/m)
	if small := [...]float64{0.673, 0.697, 0.709}; s.precision-minPrecision < len(small) {
		alpha = small[s.precision-minPrecision]
	}
	raw := alpha * m * m / inverses
	switch linear := m * math.Log(m/empty); {
	case empty > 0 && (linear <= s.Threshold || raw <= 2.5*m):
		return linear
	case raw < 5*m:
		return raw - s.bias(raw)
	default:
		return raw
	}
}

func (c calibration) bias(raw float64) float64 {
	above, _ := slices.BinarySearch(c.Estimates, raw)
	low := max(above-neighbours+1, 0)
	high := min(low+neighbours, len(c.Estimates))
	for high < len(c.Estimates) && math.Abs(raw-c.Estimates[high]) < math.Abs(raw-c.Estimates[low]) {
		low, high = low+1, high+1
	}
	total := 0.0
	for _, bias := range c.Biases[low:high] {
		total += bias
	}
	return total / float64(high-low)
}
