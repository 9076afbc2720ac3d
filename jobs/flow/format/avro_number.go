package format

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/jobs/flow/value"
)

// number writes a number, or a string that spells a number or a time, exactly or not at all.
func (w *avroWriter) number(t *avroType, v *value.Value) error {
	n := v
	if v.Kind() == value.String {
		if n = w.arena.Number(v.Bytes()); n == nil {
			n = w.instant(t.logical, string(v.Bytes()))
		}
		if n == nil {
			return misfit(t, v)
		}
	}
	var fits bool
	switch t.kind {
	case avroInt, avroLong:
		whole, ok := n.Int64()
		fits = ok && (t.kind == avroLong || whole == int64(int32(whole)))
		w.long(whole)
	case avroFloat, avroDouble:
		fits = w.float(t, n)
	default:
		fits = w.decimal(t, n)
	}
	if !fits {
		return fmt.Errorf("the Avro %s cannot hold the value exactly; round it, or widen the type", t)
	}
	return nil
}

var unitDigits = map[string]int{"millis": 3, "micros": 6, "nanos": 9}

// instant returns the number that a logical type has for ISO 8601 text, or absent.
func (w *avroWriter) instant(logical, text string) *value.Value {
	cut := strings.LastIndex(logical, "-")
	layout := time.DateOnly
	switch logical[:max(cut, 0)] {
	case "timestamp":
		layout = time.RFC3339
	case "local-timestamp":
		layout = "2006-01-02T15:04:05"
	case "time":
		layout, text = time.DateTime, "1970-01-01 "+text
	default:
		if logical != "date" {
			return nil
		}
	}
	at, err := time.Parse(layout, text)
	if err != nil {
		return nil
	}
	if logical == "date" {
		return w.arena.Int(at.Unix() / (24 * 60 * 60))
	}
	nanoseconds := new(big.Int).Mul(big.NewInt(at.Unix()), big.NewInt(1e9))
	nanoseconds.Add(nanoseconds, big.NewInt(int64(at.Nanosecond())))
	return w.arena.Number(fmt.Appendf(nil, "%de%d", nanoseconds, unitDigits[logical[cut+1:]]-9))
}

// float reports whether the nearest float gives back every digit of v.
func (w *avroWriter) float(t *avroType, v *value.Value) bool {
	f, _ := v.Float64()
	fits, bits := v.Kind() != value.Number, 64
	if t.kind == avroFloat {
		fits, bits = fits && (float64(float32(f)) == f || math.IsNaN(f)), 32
	}
	if !fits {
		text, _ := w.arena.Text(v)
		var err error
		if f, err = strconv.ParseFloat(string(text), bits); err != nil {
			return false
		}
		var wanted, printed, got [40]byte
		digits := rows.SignificantDigits(wanted[:0], text)
		for _, precision := range [...]int{-1, len(digits) - 1} {
			fits = fits || bytes.Equal(digits, rows.SignificantDigits(got[:0], strconv.AppendFloat(printed[:0], f, 'e', precision, bits)))
		}
	}
	if bits == 32 {
		w.out = binary.LittleEndian.AppendUint32(w.out, math.Float32bits(float32(f)))
	} else {
		w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(f))
	}
	return fits
}

func (w *avroWriter) decimal(t *avroType, v *value.Value) bool {
	r, scale, err := v.Rat()
	if t.logical == "decimal" {
		scale = t.Scale
	}
	if err != nil || scale > value.MaxDigits || !r.Mul(r, new(big.Rat).SetInt(powerOfTen(scale))).IsInt() {
		return false
	}
	n := r.Num()
	if t.logical == "decimal" && len(strings.TrimPrefix(n.String(), "-")) > t.Precision {
		return false
	}
	// The two's complement of a negative number is that of its inverse, inverted.
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	size := n.BitLen()/8 + 1
	if t.kind == avroFixed {
		if size > t.Size {
			return false
		}
		size = t.Size
	}
	b := n.FillBytes(w.arena.Buffer(size)[:size])
	for i := 0; negative && i < size; i++ {
		b[i] = ^b[i]
	}
	switch {
	case t.kind == avroFixed:
		w.out = append(w.out, b...)
	case t.logical == "decimal":
		w.sized(b)
	default:
		w.sized(binary.AppendVarint(append(binary.AppendVarint(nil, int64(size)), b...), int64(scale)))
	}
	return true
}
