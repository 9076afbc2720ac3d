package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/conformance"
)

func TestLinks(t *testing.T) {
	for link, want := range map[string]string{
		`</2>; REL = "last NEXT"`:                            "[[1] [2]]",
		`</3>; title="a, <b>; rel=next", </2>; rel=next`:     "[[1] [2]]",
		`</3>; rel=prev; rel=next, </2>; rel=next`:           "[[1] [2]]",
		`</3>; rel=next; anchor="#notes", </2>; rel=next`:    "[[1] [2]]",
		`</3>; rel=next; anchor="/other"`:                    "[[1]]",
		`</2>; rel=next; anchor="/1?size=1", </3>; rel=next`: "[[1] [2]]",
	} {
		got := read(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/":
				http.Redirect(w, r, "/1?size=1", http.StatusFound)
				return
			case "/1":
				w.Header().Set("Link", link)
			}
			fmt.Fprintf(w, `[{"id":%s}]`, r.URL.Path[1:])
		}, "paging=link")
		if got != want {
			t.Errorf("%s: got %s, want %s", link, got, want)
		}
	}
}

func TestCharsets(t *testing.T) {
	for _, c := range []struct{ charset, text, want string }{
		{"ISO-8859-1", "\xe9", "[[1 é]]"},
		{"utf8", "\ufffd", "[[1 \ufffd]]"},
		{"utf8", "\xe9", "not valid utf8"},
		{"Shift_JIS", "\x81 ", "not valid Shift_JIS"},
	} {
		got := read(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json; charset="+c.charset)
			fmt.Fprintf(w, `{"id":1,"name":"%s"}`, c.text)
		}, "")
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s", c, got)
		}
	}
}

func TestDownloadThatStaysCompressed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", r.URL.RawQuery)
		fmt.Fprint(w, "content")
	}))
	defer server.Close()
	for settings, want := range map[string]string{
		"a.csv?br":                                 "compressed with br",
		"a.csv?x-gzip":                             "compressed with gzip",
		"a.csv?gzip header.Range=bytes=0-":         "compressed with gzip",
		"a.csv?br header.Accept-Encoding=identity": "<nil>",
		"a.csv.zst?zstd":                           "<nil>",
		"a.csv?UTF-8":                              "<nil>",
	} {
		h := conformance.Subject{Connector: File}.Harness(t)
		_, _, err := h.ReadAll(t.Context(), datasource.Read{}, strings.Fields("fileDir=out url="+server.URL+"/"+settings)...)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", settings, err, want)
		}
	}
}
