package datasource_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/internal/rows"
)

var Connector = &datasource.Connector{
	Name:      "counter",
	Summary:   "The whole numbers from 1.",
	NewSource: func() datasource.Source { return &source{} },
}

type source struct {
	UpTo int `key:"upTo" default:"10" help:"The last number."`
}

func (s *source) Open(ctx context.Context, _ *datasource.Env, _ datasource.Read) (rows.Stream, error) {
	schema := rows.Schema{{Name: "n", Type: rows.Of(rows.Int64)}}
	return rows.Generate(ctx, schema, func(_ context.Context, emit rows.Emit) error {
		batch := rows.NewBatch(schema)
		for first := 1; first <= s.UpTo; first += rows.BatchRows {
			count := min(rows.BatchRows, s.UpTo-first+1)
			for n := range count {
				batch.Columns[0].Int64(int64(first + n))
			}
			if err := emit(batch.Finish(count)); err != nil {
				return err
			}
		}
		return nil
	}, nil), nil
}

func TestTheGuidesConnector(t *testing.T) {
	own, _ := os.ReadFile("example_test.go")
	guide, _ := os.ReadFile("../docs/architecture.md")
	_, example, _ := strings.Cut(string(guide), "```go\n")
	if example, _, _ = strings.Cut(example, "```"); example == "" || !strings.Contains(string(own), example) {
		t.Error("the example in docs/architecture.md is not the one in this file")
	}
	in, err := (&source{UpTo: rows.BatchRows + 1}).Open(t.Context(), conformance.Subject{Connector: Connector}.Env(t), datasource.Read{})
	if err != nil {
		t.Fatal(err)
	}
	if count, err := rows.Drain(in); count != rows.BatchRows+1 || err != nil {
		t.Errorf("read %d rows: %v", count, err)
	}
}
