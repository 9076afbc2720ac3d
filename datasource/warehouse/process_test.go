package warehouse

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/sql"
)

const (
	rounds, days = 12, 6
	writerEnv    = "WAREHOUSE_TEST_WRITER"
)

// TestWriterProcess is the other process of TestProcesses. Each round appends once, overwrites and merges.
func TestWriterProcess(t *testing.T) {
	name, dir, ok := strings.Cut(os.Getenv(writerEnv), ":")
	if !ok {
		t.Skip("TestProcesses starts it")
	}
	r := newRun(t, sql.DuckDB)
	r.Env.Dir = dir
	for round := range rounds {
		query := fmt.Sprintf("select range as day, '%s%d' as mark from range(%d)", name, round, days)
		sink, err := r.Sink(t.Context(), appendRows, "tableName=appended", "partitionBy=day")
		r.must(err)
		keeper, receipt := sink.(datasource.ReceiptKeeper), datasource.Receipt{Series: name, Slot: strconv.Itoa(round)}
		found, err := keeper.Receipts(t.Context(), receipt)
		if r.must(err); len(found) > 0 {
			continue
		}
		fmt.Println("writing")
		r.must(r.step(overwrite, query, "tableName=replaced", "partitionBy=day"))
		r.must(r.step(mergeWrite, query+fmt.Sprintf(" where mark = '%s%d'", name, round), "tableName=merged", "partitionBy=day"))
		in, err := r.query(query)
		r.must(err)
		keeper.Issue(receipt)
		_, err = sink.Write(t.Context(), in)
		r.must(errors.Join(err, in.Close()))
	}
}

// runWriter runs a writer to its end. A wait of 0 or more kills it that long after it has begun to write.
func runWriter(name, dir string, wait time.Duration) error {
	writer := exec.Command(os.Args[0], "-test.run=^TestWriterProcess$")
	writer.Env = append(os.Environ(), writerEnv+"="+name+":"+dir, "TMPDIR="+dir)
	if wait < 0 {
		if output, err := writer.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	output, err := writer.StdoutPipe()
	if err = errors.Join(err, writer.Start()); err != nil {
		return err
	}
	bufio.NewScanner(output).Scan()
	time.Sleep(wait) // It only chooses the point; the test holds wherever that is.
	_ = writer.Process.Kill()
	_ = writer.Wait()
	return nil
}

func TestProcesses(t *testing.T) {
	r := newRun(t, sql.DuckDB)
	for _, table := range []string{"appended", "replaced", "merged"} {
		r.must(r.step(appendRows, fmt.Sprintf("select range as day, 'first' as mark from range(%d)", days), "tableName="+table, "partitionBy=day"))
	}
	var writers sync.WaitGroup
	for i, name := range []string{"a", "b"} {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			var err error
			for range 8 {
				err = errors.Join(err, runWriter(name, r.Env.Dir, time.Duration(random.IntN(150))*time.Millisecond))
			}
			if err = errors.Join(err, runWriter(name, r.Env.Dir, -1)); err != nil {
				t.Error(err)
			}
		})
	}
	done := make(chan struct{})
	go func() { writers.Wait(); close(done) }()
	defer writers.Wait()
	for running := true; running; {
		select {
		case <-done:
			running = false
		case <-time.After(20 * time.Millisecond):
		}
		r.expect("select count(*), count(distinct mark) from replaced", fmt.Sprintf("%d|1", days))
		r.expect(fmt.Sprintf("select mark from appended group by mark having count(*) <> %d union all select mark from merged group by mark having count(*) <> %[1]d", days), "")
		r.end()
	}
	for _, table := range []string{"appended", "merged"} {
		if got, want := r.plain("count(*), count(distinct mark)", "warehouse/default.db/"+table), fmt.Sprintf("%d|%d", (2*rounds+1)*days, 2*rounds+1); got != want {
			t.Errorf("%s has %s rows and marks, want %s", table, got, want)
		}
	}
}
