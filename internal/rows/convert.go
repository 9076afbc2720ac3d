package rows

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Convert returns in with its columns, by position, in the types to. A value
// that would change stops the stream with a *ValueError. Zone relates wall
// clocks to instants. If no type differs, the result is in itself.
func Convert(in Stream, to []Type, zone *time.Location) (Stream, error) {
	from := in.Schema()
	if len(to) != len(from) {
		return nil, fmt.Errorf("cannot convert %d columns to %d types", len(from), len(to))
	}
	schema, builders := slices.Clone(from), make([]*Builder, len(from))
	for i, t := range to {
		if !t.Equal(from[i].Type) {
			schema[i], builders[i] = Column{Name: from[i].Name, Type: t}, NewBuilder(t)
		}
	}
	if schema.Equal(from) {
		return in, nil
	}
	layout := schema.Arrow()
	return Transform(in, schema, func(batch arrow.RecordBatch, first int64) (arrow.RecordBatch, error) {
		columns := slices.Clone(batch.Columns())
		for i, b := range builders {
			switch values := columns[i]; {
			case b == nil:
			case alwaysFits(from[i].Type, to[i]):
				data := values.Data()
				columns[i] = array.MakeFromData(array.NewData(b.layout, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()))
			default:
				copyRow := newCopier(from[i].Type, to[i], values, zone)
				for row := range values.Len() {
					if err := copyRow(b, row); err != nil {
						return nil, &ValueError{Row: first + int64(row), Column: from[i].Name, Err: err}
					}
				}
				columns[i] = b.Finish()
			}
		}
		return array.NewRecordBatch(layout, columns, batch.NumRows()), nil
	}), nil
}

// alwaysFits reports whether the bytes of any value of from are the same value of to.
func alwaysFits(from, to Type) bool {
	switch {
	case from.Kind.IsNested():
		return false
	case from.Kind == to.Kind:
		return from.Scale == to.Scale && from.Precision <= to.Precision && (to.Tick == 0 || from.Tick != 0 && from.Tick%to.Tick == 0)
	case to.Kind == Text:
		return from.Kind == Numeric || from.Kind == JSON
	default:
		return to.Kind == Binary && from.Kind == JSON
	}
}

// copier adds a row of the array that it was made for to a builder of another type.
type copier func(b *Builder, row int) error

func newCopier(from, to Type, values arrow.Array, zone *time.Location) copier {
	copyValue := valueCopier(from, to, values, zone)
	if values.NullN() == 0 {
		return copyValue
	}
	valid, offset := values.NullBitmapBytes(), values.Data().Offset()
	return func(b *Builder, row int) error {
		if bit := uint(offset + row); valid[bit/8]&(1<<(bit%8)) == 0 {
			b.Null()
			return nil
		}
		return copyValue(b, row)
	}
}

func valueCopier(from, to Type, values arrow.Array, zone *time.Location) copier {
	both := func(a, b Kind) bool { return from.Kind == a && to.Kind == b || from.Kind == b && to.Kind == a }
	switch {
	case alwaysFits(from, to):
		return verbatim(from, values)
	case from.Kind == Text && to.Kind == Binary:
		return textToBlob(StringsOf(values))
	case from.Kind == Text, from.Kind == Binary && (to.Kind == Text || to.Kind == JSON):
		texts, parse := StringsOf(values), NewParser(to, zone)
		return func(b *Builder, row int) error { return parse(b, texts.At(row)) }
	case from.Kind == JSON:
		documents, parse := StringsOf(values), jsonValueParser(to, zone)
		return func(b *Builder, row int) error { return parse(b, bytes.TrimSpace(documents.At(row))) }
	case to.Kind == Text:
		return written(NewFormatter(from, values, zone))
	case to.Kind == JSON:
		return written(JSONStyle{Zone: zone}.notNull(from, values))
	case both(Binary, UUID):
		return uuidCopier(from, values)
	case from.Kind.IsNumber() && to.Kind.IsNumber():
		return numberCopier(from, to, values)
	case from.Kind == Bool && to.Kind.IsNumber():
		return boolToNumber(values.(*array.Boolean), NewParser(to, zone))
	case from.Kind.IsNumber() && to.Kind == Bool:
		return numberToBool(NewFormatter(from, values, zone))
	case from.Kind.isMoment() && to.Kind.isMoment():
		return momentCopier(from, to, values, zone)
	case both(Struct, Struct):
		return structCopier(from, to, values.(*array.Struct), zone)
	case both(List, List), from.Kind == Map && (to.Kind == Map || to.Kind == List):
		return listCopier(from, to, values, zone)
	case from.Kind == to.Kind, both(Time, Interval), both(Struct, Map):
		return throughText(from, to, values, zone)
	default:
		return func(_ *Builder, row int) error {
			text, _ := Cell(from, values, row, zone)
			return fmt.Errorf("the %s %s does not convert to %s; cast it in SQL", from, Quote(text), to)
		}
	}
}

// throughText is the general route, and the judge of what the shortcuts decline.
func throughText(from, to Type, values arrow.Array, zone *time.Location) copier {
	format, parse := NewFormatter(from, values, zone), NewParser(to, zone)
	var text []byte
	return func(b *Builder, row int) error {
		text = format(text[:0], row)
		return parse(b, text)
	}
}

func written(format Formatter) copier {
	return func(b *Builder, row int) error {
		b.values = format(b.values, row)
		b.Bytes(nil)
		return nil
	}
}

func verbatim(t Type, values arrow.Array) copier {
	if bools, ok := values.(*array.Boolean); ok {
		return infallible(func(b *Builder, row int) { b.Bool(bools.Value(row)) })
	}
	fixed, ok := t.Arrow().(arrow.FixedWidthDataType)
	if !ok {
		texts := StringsOf(values)
		return infallible(func(b *Builder, row int) { b.Bytes(texts.At(row)) })
	}
	width, data := fixed.BitWidth()/8, values.Data()
	return infallible(func(b *Builder, row int) { b.Fixed(data.Buffers()[1].Bytes()[(data.Offset()+row)*width:][:width]) })
}

// infallible makes a copier of add, which cannot fail.
func infallible(add func(b *Builder, row int)) copier {
	return func(b *Builder, row int) error {
		add(b, row)
		return nil
	}
}

// textToBlob refuses the text form of a blob, as a file without types holds it:
// either the bytes that it spells or its own could be meant.
func textToBlob(texts Strings) copier {
	return func(b *Builder, row int) error {
		text := texts.At(row)
		if digits, ok := bytes.CutPrefix(text, []byte(`\x`)); ok && len(digits)%2 == 0 && len(bytes.TrimLeft(digits, "0123456789abcdefABCDEF")) == 0 {
			return fmt.Errorf("%s is text that spells bytes in hex; to store those bytes declare the column a blob with the source's key columns, or convert it in SQL", Quote(text))
		}
		b.Bytes(text)
		return nil
	}
}

func uuidCopier(from Type, values arrow.Array) copier {
	if from.Kind == UUID {
		ids := values.(*array.FixedSizeBinary)
		return infallible(func(b *Builder, row int) { b.Bytes(ids.Value(row)) })
	}
	blobs := StringsOf(values)
	return func(b *Builder, row int) error {
		id := blobs.At(row)
		if len(id) != b.width {
			return fmt.Errorf("%s has %d bytes, and a uuid has %d", Quote(id), len(id), b.width)
		}
		b.Fixed(id)
		return nil
	}
}

func numberCopier(from, to Type, values arrow.Array) copier {
	general := throughText(from, to, values, nil)
	var unscaled func(row int) (int64, bool)
	switch {
	case from.Kind == Decimal:
		decimals := Fixed[decimal128.Num](values)
		unscaled = func(row int) (int64, bool) { return narrow(decimals[row]) }
	case from.Kind.IsInteger():
		at, signed := integers(from.Kind, values), from.Kind != Uint64
		unscaled = func(row int) (int64, bool) {
			v := at(row)
			return v, signed || v >= 0
		}
	default:
		return general
	}
	switch {
	case to.Kind == Float64 && from.Scale <= shortDigits:
		divisor := float64(powersOfTen[from.Scale])
		return func(b *Builder, row int) error {
			if v, ok := unscaled(row); ok && survivesDouble(v) {
				b.Float64(float64(v) / divisor)
				return nil
			}
			return general(b, row)
		}
	case to.Kind == Decimal || to.Kind.IsInteger():
		least, most := bounds(to)
		shift := to.Scale - from.Scale
		return func(b *Builder, row int) error {
			if v, ok := unscaled(row); ok {
				if v, ok = rescale(v, shift); ok && v >= least && v <= most {
					b.addUnscaled(v)
					return nil
				}
			}
			return general(b, row)
		}
	default:
		return general
	}
}

func boolToNumber(bools *array.Boolean, parse Parser) copier {
	digits := []byte("01")
	return func(b *Builder, row int) error {
		if bools.Value(row) {
			return parse(b, digits[1:])
		}
		return parse(b, digits[:1])
	}
}

func numberToBool(format Formatter) copier {
	var text []byte
	return func(b *Builder, row int) error {
		text = format(text[:0], row)
		n, ok := scanNumber(text)
		if v, err := n.unscaled(1, 0); ok && err == nil && v.LowBits() <= 1 {
			b.Bool(v.LowBits() == 1)
			return nil
		}
		return fmt.Errorf("%s is neither 0 nor 1, which boolean needs; compare it in SQL", Quote(text))
	}
}

func momentCopier(from, to Type, values arrow.Array, zone *time.Location) copier {
	at, c := integers(from.Kind, values), clockOf(zone)
	return func(b *Builder, row int) error {
		if cause := momentOf(from.Kind, at(row)).addTo(b, to.Kind, to.Tick, c); cause != nil {
			return misfit(NewFormatter(from, values, zone)(nil, row), to, cause)
		}
		return nil
	}
}

func listCopier(from, to Type, values arrow.Array, zone *time.Location) copier {
	all, span := elements(values)
	copyElement := newCopier(from.Element(), to.Element(), all, zone)
	return func(b *Builder, row int) error {
		for i, end := span(row); i < end; i++ {
			if err := copyElement(b.Child(0), i); err != nil {
				return err
			}
		}
		b.EndNested()
		return nil
	}
}

// structCopier matches fields by name. One that the target lacks must be NULL.
func structCopier(from, to Type, structs *array.Struct, zone *time.Location) copier {
	copiers := make([]copier, len(to.Fields))
	var homeless []int
	for i, field := range from.Fields {
		if place := to.Fields.Index(field.Name); place >= 0 && from.Fields.Index(to.Fields[place].Name) == i {
			copiers[place] = newCopier(field.Type, to.Fields[place].Type, structs.Field(i), zone)
		} else {
			homeless = append(homeless, i)
		}
	}
	return func(b *Builder, row int) error {
		for _, i := range homeless {
			if structs.Field(i).IsValid(row) {
				return fmt.Errorf("the field %q has no place in %s", from.Fields[i].Name, to)
			}
		}
		for i, copyField := range copiers {
			if copyField == nil {
				b.Child(i).Null()
			} else if err := copyField(b.Child(i), row); err != nil {
				return fmt.Errorf("field %q: %w", to.Fields[i].Name, err)
			}
		}
		b.EndNested()
		return nil
	}
}
