package files_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/files"
	"github.com/etl-run/etl/internal/rows"
)

const (
	overwrite = datasource.Overwrite
	appending = datasource.Append
)

func TestAppend(t *testing.T) {
	for _, c := range []struct{ name, encoding, old, want, problem string }{
		{name: "by name", old: "b|a\n1|2\n", want: "b|a\n1|2\né|x\n"},
		{name: "no final newline", old: "a|b\n1|2", want: "a|b\n1|2\nx|é\n"},
		{name: "empty file", want: "a|b\nx|é\n"},
		{name: "one mark", encoding: "UTF-8-BOM", old: "\ufeffa|b\n", want: "\ufeffa|b\nx|é\n"},
		{name: "byte order", encoding: "UTF-16", old: "\xff\xfea\x00|\x00b\x00", want: "\xff\xfea\x00|\x00b\x00\n\x00x\x00|\x00\xe9\x00\n\x00"},
		{name: "latin", encoding: "latin1", old: "a|b\n\xe9|1\n", want: "a|b\n\xe9|1\nx|\xe9\n"},
		{name: "other encoding", old: "a|b\n\xe9|1\n", problem: "not UTF-8"},
		{name: "lacking character", encoding: "US-ASCII", old: "a|b\n", problem: "'é' (U+00E9), which US-ASCII lacks"},
		{name: "other columns", old: "a|c\n", problem: `the file has the columns ["a" "c"]`},
		{name: "fewer columns", old: "a\n", problem: "the rows to append have"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t, tree{"t.bar": c.old})
			err := p.write(appending, "a|b\nx|é", "filePath=t.bar", "encoding="+c.encoding)
			if c.problem == "" {
				p.must(err)
				p.expect(tree{"t.bar": c.want})
			} else {
				p.fails(err, c.problem)
				p.expect(tree{"t.bar": c.old})
			}
		})
	}
}

func TestConcurrentAppendsLoseNothing(t *testing.T) {
	p := newProject(t, nil)
	var writers errgroup.Group
	for range 12 {
		writers.Go(func() error { return p.write(appending, "n\nx", "filePath=new/t.bar") })
	}
	p.must(writers.Wait())
	p.expect(tree{"new/t.bar": "n\n" + strings.Repeat("x\n", 12)})
}

func TestLinksPermissionsAndFolders(t *testing.T) {
	p := newProject(t, tree{"real/t.bar": "old"})
	p.must(os.Chmod(p.path("real/t.bar"), 0o640))
	p.must(os.Symlink("real/t.bar", p.path("link.bar")))
	p.must(os.Symlink("later/u.bar", p.path("dangling.bar")))
	p.must(p.write(overwrite, "n\n1", "filePath=link.bar"))
	p.must(p.write(overwrite, "n\n2", "filePath=dangling.bar"))
	p.fails(p.write(overwrite, "n\n3", "filePath=real"), "is a folder")
	p.fails(p.write(overwrite, "n\n3", "filePath=missing/"), "is a folder")
	p.fails(p.write(overwrite, "n|k\n3|4", "filePath=link.bar", "partitionBy=k"), "is a file")
	p.expect(tree{"link.bar": "n\n1\n", "real/t.bar": "n\n1\n", "dangling.bar": "n\n2\n", "later/u.bar": "n\n2\n"})
	if info, err := os.Stat(p.path("real/t.bar")); err != nil || info.Mode().Perm() != 0o640 {
		t.Errorf("the mode is %v, %v", info.Mode(), err)
	}
}

func TestFailureLeavesNothing(t *testing.T) {
	before := tree{"t.bar": "n|k\n1|a\n", "p/k=a/data.bar": "n\n1\n"}
	for _, settings := range []string{"filePath=t.bar", "filePath=deep/er/t.bar", "filePath=p partitionBy=k", "filePath=deep/p partitionBy=k"} {
		for _, cancelled := range []bool{false, true} {
			p := newProject(t, before)
			ctx, cancel := context.WithCancelCause(t.Context())
			good := p.stream("n|k\n2|a")
			batch, err := good.Next()
			p.must(errors.Join(err, good.Close()))
			_, err = p.Write(ctx, overwrite, rows.Generate(t.Context(), good.Schema(), func(_ context.Context, emit rows.Emit) error {
				if cancelled {
					defer cancel(errors.New("gone"))
					return emit(batch)
				}
				return errors.Join(emit(batch), errors.New("gone"))
			}, nil), strings.Fields(settings)...)
			cancel(nil)
			p.fails(err, "gone")
			p.expect(before)
		}
	}
}

func TestPartitions(t *testing.T) {
	p := newProject(t, tree{"p/k=kept/data.bar": "n\n0\n", "p/k=a/part-1.bar": "n\nold\n"})
	settings := []string{"filePath=p", "partitionBy=k"}
	p.must(p.write(overwrite, "k|n\na|9\n../..|2\n∅|3\n|4\na|1\n__HIVE_DEFAULT_PARTITION__|5\nNULL|6\n100%|7", settings...))
	p.expect(tree{
		"p/k=kept/data.bar": "n\n0\n", "p/k=a/data.bar": "n\n9\n1\n", "p/k=..%2F../data.bar": "n\n2\n",
		"p/k=__HIVE_DEFAULT_PARTITION__/data.bar": "n\n3\n", "p/k=/data.bar": "n\n4\n",
		"p/k=%5F_HIVE_DEFAULT_PARTITION__/data.bar": "n\n5\n", "p/k=%4EULL/data.bar": "n\n6\n", "p/k=100%25/data.bar": "n\n7\n",
	})
	p.must(p.write(appending, "k|n\na|8", settings...))
	p.must(p.write(appending, "k|n\na|0", settings...))
	p.expectRead("n|k\n4|\n6|NULL\n5|__HIVE_DEFAULT_PARTITION__\n2|../..\n7|100%\n3|∅\n9|a\n1|a\n8|a\n0|a\n0|kept\n", "filePath=p")

	before := p.content()
	p.fails(p.write(overwrite, "j|n\na|1", "filePath=p", "partitionBy=j"), "does not fit partitionBy=j")
	p.fails(p.write(overwrite, "k|j|n\na|b|1", "filePath=p", "partitionBy=k,j"), "does not fit partitionBy=k,j")
	p.fails(p.write(overwrite, "k\na", settings...), "names every column")
	p.fails(p.write(overwrite, "n\na", settings...), `partitionBy names "k"`)
	p.fails(p.write(overwrite, "k|n\na|1\n"+strings.Repeat("z", 300)+"|2", settings...), "too long")
	p.expect(before)
}

func TestPartitionsKeepRowOrderAcrossBatches(t *testing.T) {
	p := newProject(t, nil)
	text, want := []string{"k|n"}, [3]strings.Builder{}
	for i := 3 * rows.BatchRows; i > 0; i-- {
		text = append(text, fmt.Sprintf("%d|%d", i%3, i))
		fmt.Fprintf(&want[i%3], "%d|%d\n", i, i%3)
	}
	p.must(p.write(overwrite, strings.Join(text, "\n"), "filePath=p.gz", "partitionBy=k"))
	all := "n|k\n" + want[0].String() + want[1].String() + want[2].String()
	p.expectRead(all, "filePath=p.gz/*/data.bar.gz")

	files.SpillEachBatch(t)
	p.must(p.write(overwrite, strings.Join(text, "\n"), "filePath=spilled", "partitionBy=k"))
	p.expectRead(all, "filePath=spilled")
}

func TestObstacleIsFoundBeforePublishing(t *testing.T) {
	p := newProject(t, tree{"p/k=a/data.bar": "n\nold\n", "p/k=a/more.bar": "n\nold\n"})
	p.must(os.Symlink("nowhere/at/all", p.path("p/k=c")))
	before := p.content()
	p.fails(p.write(overwrite, "k|n\na|1\nb|2\nc|3", "filePath=p", "partitionBy=k"), "k=c")
	p.expect(before)
}

func TestWindowsMustNotShareAPartition(t *testing.T) {
	p := newProject(t, nil)
	write := func(mode datasource.WriteMode, from, to int, text string) error {
		day := func(n int) time.Time { return time.Date(2024, 3, n, 0, 0, 0, 0, time.UTC) }
		p.Env.Window = datasource.Window{Start: day(from), End: day(to), Periodic: true}
		return p.write(mode, "month|n\n3|"+text, "filePath=p", "partitionBy=month")
	}
	p.must(write(overwrite, 1, 2, "first"))
	p.must(write(overwrite, 1, 2, "again"))
	p.fails(write(overwrite, 2, 3, "second"), "windows would share it")
	p.must(write(appending, 2, 3, "second"))
	p.expectRead("n|month\nagain|3\nsecond|3\n", "filePath=p")
	p.must(write(overwrite, 1, 8, "week"))
	p.expect(tree{"p/month=3/window-20240301T000000Z-20240308T000000Z.bar": "n\nweek\n"})
}
