package wire

import (
	"testing"

	"github.com/etl-run/etl/internal/rows"
)

func FuzzBatch(f *testing.F) {
	f.Add([]byte("a\x00\xff"))
	f.Fuzz(func(t *testing.T, value []byte) {
		batch := rows.NewBatch(rows.Schema{{Name: "v", Type: rows.Of(rows.Binary)}})
		batch.Columns[0].Bytes(value)
		packed, err := Pack(batch.Finish(1))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := packed.Unpack(); err != nil || string(rows.StringsOf(got.Column(0)).At(0)) != string(value) {
			t.Fatalf("got %v, %v", got, err)
		}
		// A script's process may die in the middle of an answer.
		if _, err := packed[:len(value)%len(packed)].Unpack(); err == nil {
			t.Fatal("a part of a batch was read")
		}
	})
}
