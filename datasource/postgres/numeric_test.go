package postgres

import (
	"flag"
	"fmt"
	"math/big"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgtype"
	"pgregory.net/rapid"

	"github.com/etl-run/etl/internal/rows"
)

// digits draws up to most digits, rich in the runs of zeros that numeric leaves out.
func digits(t *rapid.T, most int) string {
	return string(rapid.SliceOfN(rapid.SampledFrom([]byte("000001599")), 0, most).Draw(t, "digits"))
}

func spell(t *rapid.T, whole, fraction string) string {
	return rapid.SampledFrom([]string{"", "-"}).Draw(t, "sign") + strings.TrimSuffix("0"+whole+"."+fraction, ".")
}

// The server is the reference in both directions.
func TestNumericCodecs(t *testing.T) {
	must(t, flag.Set("rapid.seed", "1"))
	must(t, flag.Set("rapid.checks", "1000"))
	d := newDatabase(t)
	convert := func(t *rapid.T, value []byte, from, to int16) []byte {
		result := d.plain.ExecParams(d.ctx, "select $1", [][]byte{value}, []uint32{pgtype.NumericOID}, []int16{from}, []int16{to}).Read()
		if result.Err != nil {
			t.Fatal(result.Err)
		}
		return result.Rows[0][0]
	}
	const text, binary = pgtype.TextFormatCode, pgtype.BinaryFormatCode

	t.Run("numeric", rapid.MakeCheck(func(t *rapid.T) {
		given := []byte(spell(t, digits(t, 60), digits(t, 60)))
		want := string(convert(t, given, text, text))
		if got := string(appendNumericText(nil, convert(t, given, text, binary))); got != want {
			t.Fatalf("decoded %s, want %s", got, want)
		}
		field, err := appendNumeric(nil, given, maxNumericScale)
		if err != nil || int(be.Uint32(field)) != len(field)-4 || string(convert(t, field[4:], binary, text)) != want {
			t.Fatalf("encoded %s as %x, %v", want, field, err)
		}
	}))

	t.Run("decimal", rapid.MakeCheck(func(t *rapid.T) {
		precision := rapid.IntRange(1, rows.MaxPrecision).Draw(t, "precision")
		scale := rapid.IntRange(0, precision).Draw(t, "scale")
		all := rapid.StringOfN(rapid.RuneFrom([]rune("0001599")), precision, precision, -1).Draw(t, "digits")
		given := spell(t, all[:precision-scale], all[precision-scale:])
		exact, _ := new(big.Int).SetString(strings.Replace(given, ".", "", 1), 10)
		unscaled := decimal128.FromBigInt(exact)

		b := rows.NewBuilder(rows.DecimalOf(precision, scale))
		err := addDecimal(b, convert(t, []byte(given), text, binary), precision, scale)
		if got := b.Finish().(*array.Decimal128).Value(0); err != nil || got != unscaled {
			t.Fatalf("decoded %s as %s, %v", given, fmt.Sprint(got.BigInt()), err)
		}
		field := appendDecimal(nil, unscaled, scale)
		if got, want := convert(t, field[4:], binary, text), convert(t, []byte(given), text, text); string(got) != string(want) {
			t.Fatalf("encoded %s as %s", want, got)
		}
	}))
}
