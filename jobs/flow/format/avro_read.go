package format

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/etl-run/etl/jobs/flow/value"
)

var errAvroEnds = errors.New("the body ends too early for its schema")

// maxDecimalBytes hold fewer than value.MaxDigits digits.
const maxDecimalBytes = value.MaxDigits * 2 / 5

type avroReader struct {
	arena *value.Arena
	rest  []byte
	room  int64 // how many more values there may be
}

func (r *avroReader) long() (int64, error) {
	n, size := binary.Varint(r.rest)
	switch {
	case size == 0:
		return 0, errAvroEnds
	case size < 0:
		return 0, errors.New("a number has more than 64 bits")
	}
	r.rest = r.rest[size:]
	return n, nil
}

func (r *avroReader) take(n int64) (taken []byte, err error) {
	if n < 0 || n > int64(len(r.rest)) {
		return nil, errAvroEnds
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken, nil
}

func (r *avroReader) sized() ([]byte, error) {
	n, err := r.long()
	if err != nil {
		return nil, err
	}
	return r.take(n)
}

func (r *avroReader) text() ([]byte, error) {
	text, err := r.sized()
	if !utf8.Valid(text) {
		return nil, errors.New("a string is not UTF-8")
	}
	return text, err
}

func (r *avroReader) choice(t *avroType, count int) (int64, error) {
	i, err := r.long()
	if err == nil && (i < 0 || i >= int64(count)) {
		err = fmt.Errorf("the index is outside the Avro %s", t)
	}
	return i, err
}

// read may return a value beside an error.
func (r *avroReader) read(t *avroType, depth int) (*value.Value, error) {
	if t.kind == avroUnion {
		i, err := r.choice(t, len(t.branches))
		if err != nil {
			return nil, err
		}
		t = t.branches[i]
	}
	if r.room--; r.room < 0 {
		return nil, value.ErrTooLarge
	}
	switch t.kind {
	case avroNull:
		return value.Nil, nil
	case avroBoolean:
		b, err := r.take(1)
		if err == nil && b[0] > 1 {
			err = errors.New("a boolean is neither 0 nor 1")
		}
		return value.Boolean(err == nil && b[0] == 1), err
	case avroInt, avroLong:
		n, err := r.long()
		if t.kind == avroInt && n != int64(int32(n)) {
			err = errors.New("an int has more than 32 bits")
		}
		return r.arena.Int(n), err
	case avroFloat, avroDouble:
		return r.float(t)
	case avroString:
		text, err := r.text()
		return r.arena.String(text), err
	case avroBytes, avroFixed:
		return r.binary(t)
	case avroEnum:
		i, err := r.choice(t, len(t.Symbols))
		if err != nil {
			return nil, err
		}
		return r.arena.String(r.arena.CopyString(t.Symbols[i])), nil
	}
	if depth == value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	if t.kind != avroRecord {
		return r.blocks(t, depth+1)
	}
	record := r.arena.Object()
	for _, field := range t.fields {
		v, err := r.read(field.of, depth+1)
		if err != nil {
			return nil, inField(field.name, err)
		}
		record.Set(field.name, v)
	}
	return record, nil
}

func (r *avroReader) float(t *avroType) (*value.Value, error) {
	if t.kind == avroFloat {
		b, err := r.take(4)
		if err != nil {
			return nil, err
		}
		return r.arena.Float(math.Float32frombits(binary.LittleEndian.Uint32(b))), nil
	}
	b, err := r.take(8)
	if err != nil {
		return nil, err
	}
	return r.arena.Double(math.Float64frombits(binary.LittleEndian.Uint64(b))), nil
}

// blocks reads an array or a map.
func (r *avroReader) blocks(t *avroType, depth int) (*value.Value, error) {
	all := r.arena.Array()
	if t.kind == avroMap {
		all = r.arena.Object()
	}
	for {
		count, err := r.long()
		if count < 0 { // The block's size in bytes follows.
			count = -count
			_, err = r.long()
		}
		switch {
		case err != nil || count == 0:
			return all, err
		case count < 0 || count > r.room:
			return nil, value.ErrTooLarge
		}
		for range count {
			var key []byte
			if t.kind == avroMap {
				if key, err = r.text(); err != nil {
					return nil, err
				}
			}
			switch v, err := r.read(t.element, depth); {
			case err != nil:
				return nil, inItem(all.Len(), err)
			case t.kind == avroMap:
				all.Set(key, v)
			default:
				all.Append(v)
			}
		}
	}
}

func (r *avroReader) binary(t *avroType) (_ *value.Value, err error) {
	var b []byte
	if t.kind == avroFixed {
		b, err = r.take(int64(t.Size))
	} else {
		b, err = r.sized()
	}
	if err != nil {
		return nil, err
	}
	switch t.logical {
	case "decimal":
		return r.decimal(b, int64(t.Scale))
	case "big-decimal":
		inner := avroReader{rest: b}
		unscaled, sizeErr := inner.sized()
		scale, scaleErr := inner.long()
		if sizeErr != nil || scaleErr != nil || len(inner.rest) > 0 {
			return nil, errors.New("a big-decimal is not its digits and then its scale")
		}
		return r.decimal(unscaled, scale)
	case "uuid":
		return r.arena.String(r.arena.CopyString(uuid.UUID(b).String())), nil
	default:
		return r.arena.String(base64.StdEncoding.AppendEncode(r.arena.Buffer(base64.StdEncoding.EncodedLen(len(b))), b)), nil
	}
}

// decimal reads a big-endian two's complement.
func (r *avroReader) decimal(b []byte, scale int64) (*value.Value, error) {
	if len(b) > maxDecimalBytes || scale > value.MaxDigits || scale < -value.MaxDigits {
		return nil, value.ErrTooManyDigits
	}
	negative := len(b) > 0 && b[0] >= 0x80
	if len(b) <= 8 && scale >= 0 {
		var n int64
		if negative {
			n = -1
		}
		for _, c := range b {
			n = n<<8 | int64(c)
		}
		return r.arena.Decimal(n, int(scale)), nil
	}
	n := new(big.Int).SetBytes(b)
	if negative {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if scale < 0 {
		return r.arena.Number(fmt.Appendf(nil, "%de%d", n, -scale)), nil
	}
	text := new(big.Rat).SetFrac(n, powerOfTen(int(scale))).FloatString(int(scale))
	if r.arena.Size() > 4*value.MaxBytes { // A few bytes can stand for thousands of digits.
		return nil, value.ErrTooLarge
	}
	return r.arena.Number(r.arena.CopyString(text)), nil
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
