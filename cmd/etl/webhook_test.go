package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/rogpeppe/go-internal/testscript"
)

// webhook NAME FILE makes NAME a connection to a webhook that saves what it gets as FILE.
func webhook(ts *testscript.TestScript, _ bool, args []string) {
	path := ts.MkAbs(args[1])
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err != nil || os.WriteFile(path, body, 0o666) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	ts.Defer(server.Close)
	ts.Setenv("ETL_CONN_"+args[0], server.URL)
}
