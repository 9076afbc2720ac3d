package parquet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
)

func TestJoinKeepsRowsInOrder(t *testing.T) {
	h := subject.Harness(t)
	var parts []string
	var want []conformance.Row
	for part, count := range []int{3, 0, 70_000, 1} {
		table := make([]conformance.Row, count)
		for i := range table {
			table[i] = conformance.Row{fmt.Sprint(len(want) + i), fmt.Sprint("same ", i%3), "[1,null]"}
		}
		name := fmt.Sprintf("%d.parquet", part)
		in := conformance.Stream(t, conformance.Schema(t, "id bigint, tag varchar, list int[]"), nil, table...)
		if _, err := h.Write(t.Context(), datasource.Overwrite, in, "filePath="+name); err != nil {
			t.Fatal(err)
		}
		parts, want = append(parts, filepath.Join(h.Env.Dir, name)), append(want, table...)
	}
	out, err := os.Create(filepath.Join(h.Env.Dir, "whole.parquet"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if count, err := join(out, parts); err != nil || count != int64(len(want)) {
		t.Fatalf("joined %d rows, %v", count, err)
	}
	if _, got, err := h.ReadAll(t.Context(), datasource.Read{}, "filePath=whole.parquet"); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("read %d of %d rows, %v", len(got), len(want), err)
	}

	if err := os.Truncate(parts[2], 1000); err != nil {
		t.Fatal(err)
	}
	if _, err := join(out, parts); err == nil || !strings.Contains(err.Error(), "2.parquet: it is not a whole Parquet file") {
		t.Errorf("with a part cut short: %v", err)
	}
}
