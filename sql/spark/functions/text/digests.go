package text

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/functions/rowwise"
)

// digest calls one of DuckDB's digests, which take strings as they are.
func digest(name string) translate {
	return func(call *expr.Call) (_ expr.Value, err error) {
		v := call.Args[0]
		if v.Type.Kind != expr.String {
			v, err = expr.Implicit(call, v, expr.Binary)
		}
		return expr.Of(stringType, "%s(%s)", name, v), err
	}
}

func sha2(call *expr.Call) (expr.Value, error) {
	if bits, known := literalInt(call.Args[1]); known && (bits == 0 || bits == 256) {
		return digest("sha256")(call)
	}
	if err := call.Coerce(expr.Binary, expr.Int); err != nil {
		return expr.Value{}, err
	}
	return callGo(call, stringType, rowwise.Stateless(func(out *rows.Builder, row *rowwise.Row) error {
		var sum []byte
		switch data := row.Bytes(0); row.Int(1) {
		case 224:
			sum = new(sha256.Sum224(data))[:]
		case 0, 256:
			sum = new(sha256.Sum256(data))[:]
		case 384:
			sum = new(sha512.Sum384(data))[:]
		case 512:
			sum = new(sha512.Sum512(data))[:]
		default:
			out.Null()
			return nil
		}
		return emit(out, row, hex.AppendEncode(row.Scratch[:0], sum))
	})), nil
}

func checksum(out *rows.Builder, row *rowwise.Row) error {
	out.Int64(int64(crc32.ChecksumIEEE(row.Bytes(0))))
	return nil
}

func uuid(*expr.Call) (expr.Value, error) {
	return expr.Value{SQL: "cast(uuid() as varchar)", Type: stringType, Volatile: true}, nil
}

var errWrongKey = errors.New("a value was not encrypted with this key and mode")

type aesKey struct {
	block cipher.Block
	// gcm puts a random nonce before the text, which is Spark's layout.
	gcm cipher.AEAD
}

func newAESKey(key string) (k aesKey, err error) {
	if k.block, err = aes.NewCipher([]byte(key)); err != nil {
		return k, errors.New("the key has to have 16, 24 or 32 bytes")
	}
	k.gcm, err = cipher.NewGCMWithRandomNonce(k.block)
	return k, err
}

func aesCrypt(call *expr.Call) (expr.Value, error) {
	withDefaults(call, 2, expr.Text("GCM"), expr.Text("DEFAULT"))
	encrypt := call.Name == "aes_encrypt"
	start := func([]arrow.Array) rowwise.Func {
		keys := rowwise.Memo[aesKey]{Make: newAESKey}
		return func(out *rows.Builder, row *rowwise.Row) error {
			key, err := keys.Of(row.Bytes(1))
			if err != nil {
				return err
			}
			is := func(argument int, word string) bool { return bytes.EqualFold(row.Bytes(argument), []byte(word)) }
			gcm, ecb := is(2, "GCM") && (is(3, "DEFAULT") || is(3, "NONE")), is(2, "ECB") && (is(3, "DEFAULT") || is(3, "PKCS"))
			data, ok := row.Scratch[:0], true
			switch {
			case gcm && encrypt:
				data = key.gcm.Seal(data, nil, row.Bytes(0), nil)
			case gcm:
				data, err = key.gcm.Open(data, nil, row.Bytes(0), nil)
				ok = err == nil
			case ecb && encrypt:
				data = encryptECB(key.block, append(data, row.Bytes(0)...))
			case ecb:
				data, ok = decryptECB(key.block, append(data, row.Bytes(0)...))
			default:
				return errors.New("the mode is GCM with the padding NONE, or ECB with PKCS")
			}
			if !ok {
				return errWrongKey
			}
			return emit(out, row, data)
		}
	}
	mode := call.Args[2].Literal
	random := encrypt && (mode == nil || !strings.EqualFold(*mode, "ECB"))
	return rowwise.Function{Name: call.Name, Result: binaryType, Volatile: random, Start: start}.Call(call, call.Args...), nil
}

func encryptECB(key cipher.Block, data []byte) []byte {
	padding := aes.BlockSize - len(data)%aes.BlockSize
	for range padding {
		data = append(data, byte(padding))
	}
	for block := range slices.Chunk(data, aes.BlockSize) {
		key.Encrypt(block, block)
	}
	return data
}

func decryptECB(key cipher.Block, data []byte) (plain []byte, ok bool) {
	if len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return data, len(data) == 0
	}
	for block := range slices.Chunk(data, aes.BlockSize) {
		key.Decrypt(block, block)
	}
	padding := int(data[len(data)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, false
	}
	end := len(data) - padding
	return data[:end], bytes.Count(data[end:], data[len(data)-1:]) == padding
}
