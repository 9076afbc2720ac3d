package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"time"
)

const (
	loopedRequests = 1000 // as in jobs/http-loop.sql
	requestDelay   = 20 * time.Millisecond
)

func httpCases() []benchCase {
	return []benchCase{{name: "http-loop", output: &slowService{}, limit: 3 * time.Second}}
}

// slowService answers the job's requests, and checks what it has made of them.
type slowService struct{ server *httptest.Server }

func (s *slowService) reset(context.Context, *dataset) error {
	s.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(requestDelay)
		fmt.Fprintf(w, `{"id": %s}`, path.Base(r.URL.Path))
	}))
	return os.Setenv("ETL_CONN_SERVICE", s.server.URL)
}

func (s *slowService) check(_ context.Context, d *dataset) error {
	s.server.Close()
	want := []byte("asked,id\n")
	for id := range loopedRequests {
		want = fmt.Appendf(want, "%d,%[1]d\n", id)
	}
	result := filepath.Join(d.dir, "items.csv")
	got, err := os.ReadFile(result)
	if err == nil && string(got) != string(want) {
		err = errors.New("items.csv does not hold each answer once, in the loop's order")
	}
	return errors.Join(err, os.Remove(result))
}
