package transformers

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/rows"
)

func TestCellsHoldNoFormula(t *testing.T) {
	for text, want := range map[string]string{
		"temp -> csv": "temp -> csv", "=1+1": "'=1+1", "\t\r+1": "'+1", "-2": "'-2", "@SUM(A1)": "'@SUM(A1)",
		"a;=1": "a;'=1", `a;"=1`: `a;'"=1`, "a\n=1": "a =1", strings.Repeat("€", 2000): strings.Repeat("€", 1333) + "...",
	} {
		if got := inertCell(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestBatchesKeptAsideStayValid(t *testing.T) {
	schema := rows.Schema{{Name: "n"}}
	var batches []arrow.RecordBatch
	for i := range 3 {
		batch := rows.NewBatch(schema)
		batch.Columns[0].Text("skipped")
		batch.Columns[0].Text(strconv.Itoa(i))
		batches = append(batches, batch.Finish(2).NewSlice(1, 2))
	}
	env := &datasource.Env{Scratch: func() (string, error) { return t.TempDir(), nil }}
	kept, err := keepAside(t.Context(), env, rows.FromBatches(schema, batches...))
	if err != nil {
		t.Fatal(err)
	}
	defer kept.Close()
	batches = nil
	for batch, err := range rows.Batches(kept) {
		if err != nil {
			t.Fatal(err)
		}
		batches = append(batches, batch)
	}
	var got string
	for row := range rows.TextRows(rows.FromBatches(schema, batches...), time.UTC) {
		got += row[0].Text
	}
	if got != "012" {
		t.Errorf("got %q, want 012", got)
	}
}
