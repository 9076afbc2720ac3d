package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/local"
)

// loadHeaders loads a project of jobs, given by path and header.
func loadHeaders(t *testing.T, headers map[string]string) *Set {
	t.Helper()
	t.Chdir(t.TempDir())
	headers["application.properties"] = ""
	for path, header := range headers {
		text := "--  " + header + "\n-- step=1\n-- target=console\nselect 1;\n"
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	files, err := Find([]string{"."})
	if err != nil {
		t.Fatal(err)
	}
	return Load(files, []*datasource.Connector{local.Console, local.Temp})
}

func TestFindFollowsALinkedRootAndListsEachFileOnce(t *testing.T) {
	loadHeaders(t, map[string]string{"v1/a.sql": "", "v1/deep/B.SQL": "", "v1/.git/c.sql": "", "v1/.#a.sql": "", "v1/dir.sql/notes.txt": ""})
	if err := errors.Join(os.Symlink("v1", "current"), os.Symlink("..", "v1/up")); err != nil {
		t.Fatal(err)
	}
	files, err := Find([]string{"current", "v1/a.sql", "v1/deep"})
	if err != nil || len(files) != 2 || files[0].Path != "current/a.sql" || files[1].Path != "current/deep/B.SQL" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestANameMeansTheJobInTheSameProject(t *testing.T) {
	set := loadHeaders(t, map[string]string{
		"x/application.properties": "", "x/a.sql": "dependsOn=b", "x/b.sql": "", "y/application.properties": "", "y/a.sql": "dependsOn=b", "y/b.sql": "",
	})
	var got []string
	for _, job := range set.Jobs {
		got = append(got, fmt.Sprint(job.Path, len(job.Needs)))
	}
	if want := []string{"x/b.sql0", "x/a.sql1", "y/b.sql0", "y/a.sql1"}; set.Conflicts != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, set.Conflicts)
	}
}

func TestRun(t *testing.T) {
	set := loadHeaders(t, map[string]string{
		"a.sql": "dependsOn=z, elsewhere", "fails.sql": "", "g.sql": "logDrivenType=upstream\n--  upstream=fails", "h.sql": "dependsOn=g,a",
		"invalid.sql": "job=named\n--  period=x", "j.sql": "dependsOn=named", "later.sql": "", "m.sql": "dependsOn=later", "z.sql": "",
	})
	for limit, want := range map[int]time.Duration{1: 5 * time.Second, 2: 3 * time.Second, 9: 2 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			started := time.Now()
			results := set.Run(t.Context(), limit, func(_ context.Context, job *Job) Result {
				time.Sleep(time.Second)
				return Result{Outcome: map[string]Outcome{"fails": Failed, "later": TryLater}[job.Name]}
			})
			var got []string
			for i, result := range results {
				got = append(got, set.Jobs[i].Name+"="+result.Outcome.String())
			}
			const outcomes = "z=SUCCESS a=SUCCESS fails=FAILURE g=SKIPPED h=SKIPPED named=INVALID j=SKIPPED later=WAITING m=SUCCESS"
			if took := time.Since(started); strings.Join(got, " ") != outcomes || took != want {
				t.Errorf("%d at once: %v in %s", limit, got, took)
			}
		})
	}
}

type writes []string

func (w *writes) Write(text []byte) (int, error) {
	*w = append(*w, string(text))
	return len(text), nil
}

func TestOutputIsPassedOnInWholeLines(t *testing.T) {
	const lines, summary = "one\n\n" + `{"runs":"a row"}` + "\ntwo\n", `{"runs":[]}` + "\n"
	for size := 1; size <= len(lines+summary); size++ {
		var got writes
		w := lineWriter{to: &got, holdsSummary: true}
		for piece := range slices.Chunk([]byte(lines+summary), size) {
			if _, err := w.Write(piece); err != nil {
				t.Fatal(err)
			}
		}
		broken := slices.ContainsFunc(got, func(text string) bool { return text != "" && !strings.HasSuffix(text, "\n") })
		if broken || strings.Join(got, "") != lines || string(w.rest) != summary {
			t.Errorf("pieces of %d: wrote %q and kept %q", size, got, w.rest)
		}
	}
}
