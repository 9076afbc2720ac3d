package files_test

import (
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/testserver"
)

// bucketProject reaches its bucket through a line that can be cut.
type bucketProject struct {
	*project
	bucket testserver.Bucket
	// left counts the requests until the cut. The last of them is carried out, but its answer is lost.
	left atomic.Int64
}

func newBucketProject(t *testing.T) *bucketProject {
	p := &bucketProject{project: newProject(t, nil), bucket: testserver.S3(t)}
	p.mend()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: p.bucket.URL.Scheme, Host: p.bucket.URL.Host})
	forward.ErrorLog = log.New(io.Discard, "", 0)
	line := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		left := p.left.Add(-1)
		if left > 0 {
			forward.ServeHTTP(w, r)
			return
		} else if left == 0 {
			forward.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusBadRequest)
	}))
	t.Cleanup(line.Close)
	var err error
	p.Env.Settings, err = config.Load(p.Env.Dir, []string{"s3.region=us-east-1", "s3.url=http://" + p.bucket.URL.User.String() + "@" + line.Listener.Addr().String()}, nil)
	p.must(err)
	return p
}

func (p *bucketProject) mend() { p.left.Store(math.MaxInt64) }

func (p *bucketProject) at(path string) string { return "filePath=s3://" + p.bucket.Name + "/" + path }

// sorted returns the rows below the header in order.
func (p *bucketProject) sorted(path string) string {
	p.t.Helper()
	text, err := p.read(p.at(path), "allowNoFiles=true")
	p.must(err)
	lines := strings.Fields(text)
	if len(lines) == 0 {
		return ""
	}
	slices.Sort(lines[1:])
	return strings.Join(lines[1:], " ")
}

func TestBucketWritesOnceWhereverTheLineIsCut(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, file, partitionBy, before, after string }{
		{"file", "/t.bar", "", "1|a", "1|a 2|a 3|b"},
		{"partitions", "", "k", "1|a", "1|a 2|a 3|b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newBucketProject(t)
			for cut := int64(1); ; cut++ {
				path := fmt.Sprint(cut, c.file)
				settings := []string{p.at(path), "partitionBy=" + c.partitionBy}
				p.appendOnce(1, "v|k\n1|a", settings)
				p.left.Store(cut)
				err := p.writeWith(receiptOf(2), "v|k\n2|a\n3|b", settings)
				wasCut := p.left.Load() <= 0
				p.mend()
				if got := p.sorted(path); got != c.after && (got != c.before || err == nil) {
					t.Fatalf("cut at request %d with the error %v: a reader sees %q", cut, err, got)
				}
				p.appendOnce(2, "v|k\n2|a\n3|b", settings)
				if got := p.sorted(path); got != c.after {
					t.Fatalf("cut at request %d: after the retry %q, want %q", cut, got, c.after)
				}
				if !wasCut {
					return
				}
			}
		})
	}
}

func TestBucketOverwritesAllPartitionsOrNone(t *testing.T) {
	t.Parallel()
	p := newBucketProject(t)
	for cut, wasCut := int64(1), true; wasCut; cut++ {
		path := fmt.Sprint(cut)
		settings := []string{p.at(path), "partitionBy=k"}
		p.must(p.write(appending, "v|k\n1|a\n2|c", settings...))
		p.left.Store(cut)
		err := p.write(datasource.Overwrite, "v|k\n3|a\n4|b", settings...)
		wasCut = p.left.Load() <= 0
		p.mend()
		if got := p.sorted(path); got != "2|c 3|a 4|b" && (got != "1|a 2|c" || err == nil) {
			t.Fatalf("cut at request %d with the error %v: a reader sees %q", cut, err, got)
		}
	}
}

func TestBucketWritersLoseNoRows(t *testing.T) {
	t.Parallel()
	p := newBucketProject(t)
	for path, partitionBy := range map[string]string{"t.bar": "", "parts": "k"} {
		settings := []string{p.at(path), "partitionBy=" + partitionBy}
		var writers sync.WaitGroup
		for day := 1; day <= 5; day++ {
			writers.Go(func() {
				if err := p.writeWith(receiptOf(day), fmt.Sprintf("v|k\n%d|a", day), settings); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		p.fails(p.writeWith(receiptOf(3), "v|k\n3|a", settings), datasource.ErrReceiptExists.Error())
		if got := p.sorted(path); got != "1|a 2|a 3|a 4|a 5|a" {
			t.Errorf("%s has %q", path, got)
		}
		for upload := range p.bucket.Client.ListIncompleteUploads(t.Context(), p.bucket.Name, path, true) {
			t.Errorf("the upload %s is left", upload.Key)
		}
	}
}

// TestBucketAppendAfterAConsumer takes the file away after each way in which an append can be interrupted.
func TestBucketAppendAfterAConsumer(t *testing.T) {
	t.Parallel()
	p := newBucketProject(t)
	for cut, wasCut := int64(1), true; wasCut; cut++ {
		path := fmt.Sprint(cut, ".bar")
		settings := []string{p.at(path)}
		p.appendOnce(1, "v\n1", settings)
		p.left.Store(cut)
		_ = p.writeWith(receiptOf(2), "v\n2", settings)
		wasCut = p.left.Load() <= 0
		p.mend()
		taken := p.sorted(path)
		p.must(p.bucket.Client.RemoveObject(t.Context(), p.bucket.Name, path, minio.RemoveObjectOptions{}))

		if _, err := p.keeper(appending, settings).Receipts(t.Context(), receiptOf(2)); err != nil {
			// Nothing tells a file that was published and taken from an upload that expired.
			p.fails(err, "see which of its rows have arrived")
			_, err = p.keeper(datasource.Overwrite, settings).Forget(t.Context(), series, time.Time{}, time.Time{})
			p.must(err)
			p.appendOnce(3, "v\n3", settings)
			continue
		}
		p.appendOnce(2, "v\n2", settings)
		if all := strings.TrimSpace(taken + " " + p.sorted(path)); all != "1 2" {
			t.Fatalf("cut at request %d: the consumer gets %q", cut, all)
		}
	}
}
