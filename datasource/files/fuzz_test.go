package files

import (
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
)

func FuzzManifestEntry(f *testing.F) {
	f.Add(encodeReceipt(datasource.Receipt{Job: "a", Series: "s", Slot: "x\ty", Start: time.Unix(0, 0), End: time.Unix(60, 0), Rows: 3}))
	f.Fuzz(func(t *testing.T, line []byte) {
		e, ok := parseEntry(line)
		receipt, err := e.receipt()
		if !ok || err != nil {
			return
		}
		e, _ = parseEntry(encodeReceipt(receipt))
		if again, err := e.receipt(); err != nil || again.Slot != receipt.Slot || again.Rows != receipt.Rows {
			t.Fatalf("%+v reads back as %+v, %v", receipt, again, err)
		}
	})
}
