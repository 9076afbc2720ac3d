package duckdb_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource/conformance"
	"github.com/etl-run/etl/datasource/duckdb"
	embedded "github.com/etl-run/etl/sql/duckdb"
)

func TestFileOfAnotherProcessIsTransient(t *testing.T) {
	const variable = "ETL_TEST_HOLD_DUCKDB"
	if path := os.Getenv(variable); path != "" {
		_, err := embedded.Open(embedded.Config{Path: path, Zone: time.UTC})
		fmt.Println(err)
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	path := filepath.Join(t.TempDir(), "held.duckdb")
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run="+t.Name())
	holder.Env = append(os.Environ(), variable+"="+path)
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatal(line, err)
	}
	h := conformance.Subject{Connector: duckdb.Connector}.Harness(t)
	if _, err := h.Execute(t.Context(), "select 1", "filePath="+path); !duckdb.Connector.Transient(err) {
		t.Errorf("not transient: %v", err)
	}
	_, _ = stdin.Close(), holder.Wait()
	if _, err := h.Execute(t.Context(), "selekt", "filePath="+path); err == nil || duckdb.Connector.Transient(err) {
		t.Errorf("got %v, want a lasting error", err)
	}
}
