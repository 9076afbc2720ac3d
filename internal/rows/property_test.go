package rows

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"
)

var zones = rapid.SampledFrom([]*time.Location{time.UTC, berlin, must(time.LoadLocation("Australia/Lord_Howe")), must(time.LoadLocation("America/St_Johns"))})

func drawType(t *rapid.T, first, last Kind, depth int) Type {
	if depth == 0 {
		last = min(last, Interval)
	}
	inner := func() Type { return drawType(t, Text, Map, depth-1) }
	switch kind := Kind(rapid.IntRange(int(first), int(last)).Draw(t, "kind")); kind {
	case Decimal:
		precision := rapid.IntRange(1, MaxPrecision).Draw(t, "precision")
		return DecimalOf(precision, rapid.IntRange(0, precision).Draw(t, "scale"))
	case List:
		return ListOf(inner())
	case Struct:
		return StructOf(Schema{{Name: "a", Type: inner()}, {Name: `b "`, Type: inner()}})
	case Map:
		return MapOf(drawType(t, Text, Interval, 0), inner())
	default:
		return Of(kind)
	}
}

// addValue adds any value of the type without the help of a parser.
func addValue(t *rapid.T, b *Builder, typ Type, nullable bool) {
	if nullable && rapid.IntRange(0, 5).Draw(t, "null") == 5 {
		b.Null()
		return
	}
	between := func(least, most int64) int64 { return rapid.Int64Range(least, most).Draw(t, "value") }
	switch typ.Kind {
	case Text:
		b.Text(rapid.String().Draw(t, "text"))
	case Binary:
		b.Bytes(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
	case JSON:
		b.Bytes(must(json.Marshal([]string{rapid.String().Draw(t, "text")})))
	case Numeric:
		b.Text(rapid.StringMatching(`-?[1-9]\d{0,50}(\.\d{1,9})?|0\.\d{1,9}|NaN|-?Infinity`).Draw(t, "numeric"))
	case Bool:
		b.Bool(between(0, 1) == 1)
	case Float32:
		b.Float32(rapid.Float32().Draw(t, "float"))
	case Float64:
		b.Float64(rapid.Float64().Draw(t, "double"))
	case Decimal:
		digits := rapid.StringMatching(fmt.Sprintf(`-?\d{1,%d}`, typ.Precision)).Draw(t, "digits")
		unscaled, _ := new(big.Int).SetString(digits, 10)
		b.Decimal(decimal128.FromBigInt(unscaled))
	case UUID:
		b.Fixed(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "uuid"))
	case Date:
		b.Int32(int32(between(-InfiniteDate, InfiniteDate)))
	case Time:
		b.Int64(between(0, MicrosPerDay))
	case Timestamp, TimestampNS, TimestampTZ:
		b.Int64(between(-InfiniteTimestamp, InfiniteTimestamp))
	case Interval:
		b.Interval(arrow.MonthDayNanoInterval{Months: rapid.Int32().Draw(t, "months"), Days: rapid.Int32().Draw(t, "days"), Nanoseconds: rapid.Int64().Draw(t, "nanos")})
	case List:
		for range between(0, 3) {
			addValue(t, b.Child(0), typ.Element(), true)
		}
		b.EndNested()
	case Map:
		entry := b.Child(0)
		addValue(t, entry.Child(0), typ.Element().Fields[0].Type, false)
		addValue(t, entry.Child(1), typ.Element().Fields[1].Type, true)
		entry.EndNested()
		b.EndNested()
	case Struct:
		for i, field := range typ.Fields {
			addValue(t, b.Child(i), field.Type, true)
		}
		b.EndNested()
	default:
		b.addUnscaled(rapid.Int64().Draw(t, "integer"))
	}
}

func drawColumn(t *rapid.T, typ Type, length int64, nullable bool) arrow.Array {
	b := NewBuilder(typ)
	for range length + 1 {
		addValue(t, b, typ, nullable)
	}
	return array.NewSlice(b.Finish(), 1, length+1)
}

// often repeats a property, whose cases spread over many types.
func often(t *testing.T, property func(*rapid.T)) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			property(t)
		}
	})
}

func TestTextRoundTrips(t *testing.T) {
	often(t, func(t *rapid.T) {
		typ, zone := drawType(t, Text, Map, 2), zones.Draw(t, "zone")
		if spelt, err := ParseType(typ.String()); err != nil || !spelt.Equal(typ) {
			t.Fatalf("%s is read as %s, %v", typ, spelt, err)
		}
		values := drawColumn(t, typ, 3, true)
		fromText, fromJSON := NewBuilder(typ), NewBuilder(typ)
		for row := range values.Len() {
			if text, isNull := Cell(typ, values, row, zone); isNull {
				fromText.Null()
			} else if err := NewParser(typ, zone)(fromText, []byte(text)); err != nil {
				t.Fatal(err)
			}
			document := NewJSONFormatter(typ, values, zone)(nil, row)
			if !json.Valid(document) {
				t.Fatalf("%s is no JSON", document)
			}
			if err := jsonValueParser(typ, zone)(fromJSON, document); err != nil {
				t.Fatal(err)
			}
		}
		taken := Take(Schema{{Name: "v", Type: typ}}, must(streamOf(typ, values).Next()), []int32{0, 1, 2}).Column(0)
		for _, back := range []arrow.Array{fromText.Finish(), fromJSON.Finish(), taken} {
			if !array.Equal(values, back) {
				t.Fatalf("%s: %v came back as %v", typ, values, back)
			}
		}
	})
}

func TestShortcutsAgreeWithText(t *testing.T) {
	often(t, func(t *rapid.T) {
		family := rapid.SampledFrom([][2]Kind{{Int8, Numeric}, {Float64, Decimal}, {Timestamp, TimestampTZ}}).Draw(t, "family")
		from, to := drawType(t, family[0], family[1], 0), drawType(t, family[0], family[1], 0)
		values := drawColumn(t, from, 1, false)
		got, err := lastConverted(from, to, values)
		text, _ := Cell(from, values, 0, berlin)
		// The space keeps the parser off its own shortcuts.
		want, wantErr := lastConverted(Of(Text), to, column(Of(Text), " "+text))
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s %s to %s: %q, %v; through text %q, %v", from, text, to, got, err, want, wantErr)
		}
	})
}

func TestNumbersAgreeWithBig(t *testing.T) {
	literals := rapid.StringMatching(`-?\d{1,22}(\.\d{1,6}0{0,3})?(e-?\d)?`)
	often(t, func(t *rapid.T) {
		text, typ := literals.Draw(t, "text"), drawType(t, Decimal, Decimal, 0)
		exact, _ := new(big.Rat).SetString(text)
		limit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(typ.Precision-typ.Scale))
		places, _ := exact.FloatPrec()
		fits := places <= typ.Scale && new(big.Rat).Abs(exact).Cmp(limit) < 0
		got, err := lastConverted(Of(Text), typ, column(Of(Text), text))
		if fits != (err == nil) || fits && got != exact.FloatString(typ.Scale) {
			t.Fatalf("%s as %s: %q, %v", text, typ, got, err)
		}
		b := NewBuilder(Of(Float64))
		if NewParser(Of(Float64), nil)(b, []byte(text)) == nil {
			if got := Fixed[uint64](b.Finish())[0]; got != math.Float64bits(must(strconv.ParseFloat(text, 64))) {
				t.Fatalf("%s as a double: %v", text, math.Float64frombits(got))
			}
		}
	})
}

func TestCalendarAgreesWithTime(t *testing.T) {
	for days := int64(-800_000); days < 800_000; days += 3 {
		wantYear, wantMonth, wantDay := time.Unix(days*secondsPerDay, 0).UTC().Date()
		year, month, day := DateOf(days)
		if year != wantYear || month != int(wantMonth) || day != wantDay || DaysOf(year, month, day) != days || !ValidDate(year, month, day) {
			t.Fatalf("day %d is %d-%d-%d", days, year, month, day)
		}
		if _, _, next := DateOf(days + 1); ValidDate(year, month, day+1) != (next > 1) {
			t.Fatalf("wrong end of %d-%d", year, month)
		}
	}
}

func TestWallClocksAgreeWithTime(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia"} {
		zone := must(time.LoadLocation(name))
		const start, end, step = 1293840000, 1357000000, 1800 // 2011 and 2012
		instants := map[int64][]int64{}
		for instant := int64(start - secondsPerDay); instant < end+secondsPerDay; instant += step {
			_, offset := time.Unix(instant, 0).In(zone).Zone()
			if got := clockOf(zone).offset(instant); got != int64(offset) {
				t.Fatalf("%s at %d: offset %d", name, instant, got)
			}
			instants[instant+int64(offset)] = append(instants[instant+int64(offset)], instant)
		}
		for wall := int64(start); wall < end; wall += step {
			got, err := clockOf(zone).instant(wall)
			if want := instants[wall]; (err == nil) != (len(want) == 1) || err == nil && got != want[0] {
				t.Fatalf("%s at wall clock %d: %d, %v; want %v", name, wall, got, err, want)
			}
		}
	}
}
