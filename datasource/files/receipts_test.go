package files_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
)

var (
	oneFile     = []string{"filePath=out/t.bar"}
	partitioned = []string{"filePath=out", "partitionBy=k"}
	series      = strings.Repeat("a", 32)
)

const oneManifest = "out/.etl-t.bar.receipts"

func receiptOf(day int) datasource.Receipt {
	start := time.Date(2024, 3, day, 0, 0, 0, 0, time.UTC)
	return datasource.Receipt{Job: "j", Series: series, Slot: fmt.Sprint("day\t", day), Step: "1", Start: start, End: start.AddDate(0, 0, 1),
		Fingerprint: series, Pins: `{"files":["a\n"]}`, RunID: "run"}
}

type keepingSink interface {
	datasource.Sink
	datasource.ReceiptKeeper
}

func (p *project) keeper(mode datasource.WriteMode, settings []string) keepingSink {
	sink, err := p.Sink(p.t.Context(), mode, settings...)
	p.must(err)
	return sink.(keepingSink)
}

func (p *project) receipts(like datasource.Receipt, settings []string) []datasource.Receipt {
	p.t.Helper()
	found, err := p.keeper(appending, settings).Receipts(p.t.Context(), like)
	p.must(err)
	return found
}

func (p *project) writeWith(receipt datasource.Receipt, text string, settings []string) error {
	sink, in := p.keeper(appending, settings), p.stream(text)
	sink.Issue(receipt)
	_, err := sink.Write(p.t.Context(), in)
	return errors.Join(err, in.Close())
}

// appendOnce does what the runner does for a window.
func (p *project) appendOnce(day int, text string, settings []string) {
	p.t.Helper()
	if len(p.receipts(receiptOf(day), settings)) == 0 {
		p.must(p.writeWith(receiptOf(day), text, settings))
	}
}

func TestReceipts(t *testing.T) {
	for _, settings := range [][]string{oneFile, partitioned} {
		p := newProject(t, nil)
		forget := func(from, to time.Time, want int64) {
			t.Helper()
			if got, err := p.keeper(appending, settings).Forget(t.Context(), series, from, to); got != want || err != nil {
				t.Fatalf("forgot %d, %v; want %d", got, err, want)
			}
		}
		forget(time.Time{}, time.Time{}, 0)
		p.receipts(receiptOf(1), settings)
		p.expect(tree{})

		run := datasource.Receipt{Series: series, Slot: "run", Step: "1"}
		p.must(p.writeWith(run, "n|k", settings))
		p.appendOnce(1, "n|k\n1|a\n2|b", settings)
		p.appendOnce(2, "n|k\n3|a", settings)
		before := p.content()
		if err := p.writeWith(receiptOf(1), "n|k\n9|c", settings); !errors.Is(err, datasource.ErrReceiptExists) {
			t.Fatal(err)
		}
		p.expect(before)

		p.takeData()
		first, noon := receiptOf(1), receiptOf(1)
		first.Rows, noon.Slot, noon.Start = 2, "other", noon.Start.Add(12*time.Hour)
		for like, want := range map[datasource.Receipt]datasource.Receipt{first: first, noon: first, run: run} {
			if got := p.receipts(like, settings); !slices.Equal(got, []datasource.Receipt{want}) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
		forget(first.Start, first.End, 1)
		forget(time.Time{}, time.Time{}, 2)
		p.expectHidden()
	}
}

func TestDamagedManifest(t *testing.T) {
	p := newProject(t, nil)
	p.appendOnce(1, "n\n1", oneFile)
	whole := p.content()[oneManifest]
	p.put(oneManifest, whole+string(files.EncodeReceipt(receiptOf(2))[:150]))
	for _, day := range []int{1, 2, 2} {
		p.appendOnce(day, fmt.Sprint("n\n", day), oneFile)
	}
	p.expectRead("n\n1\n2\n", oneFile...)
	for text, want := range map[string]string{whole + "x\n": "line 3: the line is damaged", strings.Replace(whole, "version 1", "version 2", 1): "newer version"} {
		p.put(oneManifest, text)
		p.fails(p.writeWith(receiptOf(3), "n\n3", oneFile), want)
		p.expect(tree{oneManifest: text, "out/t.bar": "n\n1\n2\n"})
	}
}

func TestWindowsInParallel(t *testing.T) {
	for _, settings := range [][]string{{"filePath=a/b/c/t.bar"}, {"filePath=a/b/c", "partitionBy=k"}} {
		p := newProject(t, nil)
		var writers errgroup.Group
		for i := range 24 {
			writers.Go(func() error {
				if i%3 == 0 { // It makes the folders and removes them again.
					_ = p.write(appending, "n\n1", "filePath=a/b/c", "partitionBy=missing")
				}
				if err := p.writeWith(receiptOf(i/2), "n|k\n1|a\n2|b", settings); !errors.Is(err, datasource.ErrReceiptExists) {
					return err
				}
				return nil
			})
		}
		p.must(writers.Wait())
		if got := p.sortedRows("a"); got != strings.Repeat("1|a ", 12)+strings.Repeat("2|b ", 12) {
			t.Fatal(got)
		}
	}
}

func TestFolderRemovedByAFailingWriter(t *testing.T) {
	p := newProject(t, nil)
	var remover sync.WaitGroup
	remover.Go(func() {
		for range 40 {
			time.Sleep(50 * time.Microsecond)
			_, _ = os.Remove(p.path("a/b")), os.Remove(p.path("a"))
		}
	})
	err := p.write(overwrite, "n\n1", "filePath=a/b/t.bar")
	remover.Wait()
	p.must(err)
	p.expect(tree{"a/b/t.bar": "n\n1\n"})
}

func TestAppendDoesNotUndoAnotherProgram(t *testing.T) {
	p := newProject(t, tree{"out/t.bar": "n\n1\n"})
	files.AtCrashPoints(t, func() {
		if _, err := os.Stat(p.path("out/.etl-t.bar.lock")); err == nil && len(p.content()) > 3 {
			p.put("out/t.bar", "n\n1\n2\n")
		}
	})
	p.fails(p.write(appending, "n\n3", oneFile...), "another program changed")
	p.expect(tree{"out/t.bar": "n\n1\n2\n"})
}

func BenchmarkAppendAfter100000Receipts(b *testing.B) {
	p := newProject(b, nil)
	p.appendOnce(0, "n\n1", oneFile)
	manifest := []byte(p.content()[oneManifest])
	for day := 1; day < 100_000; day++ {
		manifest = append(manifest, files.EncodeReceipt(receiptOf(day))...)
	}
	p.put(oneManifest, string(manifest))
	p.appendOnce(-1, "n\n1", oneFile)
	for day := 100_000; b.Loop(); day++ {
		p.appendOnce(day, "n\n1", oneFile)
	}
}
