// Package ui serves a read-only page about a project's jobs and their runs. It
// is plain HTML and SVG, without scripts.
package ui

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/jobs"
	"github.com/etl-run/etl/jobs/runlog"
)

//go:embed assets
var assets embed.FS

// Server shows one project in one environment.
type Server struct {
	Project *jobs.Project
	// Paths are the files and folders of its jobs.
	Paths      []string
	Connectors []*datasource.Connector
	Env        string
	// Hosts are the names that it answers to, besides localhost and its own address.
	Hosts []string
	Now   func() time.Time

	templates *template.Template
	mu        sync.Mutex
	catalog   *catalog
}

// request is what every page is made from.
type request struct {
	*catalog
	log   *runlog.Log
	env   string
	now   time.Time
	query url.Values
}

// frame is what surrounds a page.
type frame struct {
	Title, Section, Project, Env string
	// Live has the browser load the page again every few seconds.
	Live bool
}

func (f *frame) surround() *frame { return f }

type page interface{ surround() *frame }

var errNotFound = errors.New("there is no such job or run in this project")

// Handler returns the pages.
func (s *Server) Handler() http.Handler {
	s.templates = template.Must(template.New("").Funcs(formats(s.Now)).ParseFS(assets, "assets/*.html"))
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.serve("overview.html", newOverview))
	mux.Handle("GET /job", s.serve("job.html", newJobPage))
	mux.Handle("GET /run", s.serve("run.html", newRunPage))
	mux.Handle("GET /lineage", s.serve("lineage.html", newLineagePage))
	mux.Handle("GET /assets/style.css", http.FileServerFS(assets))
	mux.Handle("GET /assets/icon.svg", http.FileServerFS(assets))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		if s.answersTo(r) {
			mux.ServeHTTP(w, r)
		} else {
			http.Error(w, "This page is not served under that host name. Start etl with --host NAME to allow it.", http.StatusForbidden)
		}
	})
}

// answersTo keeps out a web site that has pointed its own name at this address.
func (s *Server) answersTo(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if address, err := netip.ParseAddr(host); err == nil {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		if address.IsLoopback() || local != nil && local.AddrPort().Addr().Unmap() == address {
			return true
		}
	}
	return strings.EqualFold(host, "localhost") || slices.ContainsFunc(s.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
}

type errorPage struct {
	frame
	Err error
}

func (s *Server) serve(name string, build func(context.Context, *request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name, status := name, http.StatusOK
		content, err := s.build(r, build)
		if err != nil {
			name, status, content = "error.html", http.StatusInternalServerError, &errorPage{frame{Title: "Error"}, err}
		}
		if errors.Is(err, errNotFound) {
			status = http.StatusNotFound
		}
		content.surround().Project, content.surround().Env = s.Project.Dir, s.Env
		var text bytes.Buffer
		if err := s.templates.ExecuteTemplate(&text, name, content); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = text.WriteTo(w) // The browser may have gone.
	}
}

// build opens the log anew, since the first run may have created it meanwhile.
func (s *Server) build(r *http.Request, build func(context.Context, *request) (page, error)) (page, error) {
	known, err := s.jobs()
	if err != nil {
		return nil, err
	}
	log, err := runlog.OpenToRead(r.Context(), s.Project.RunLog)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return build(r.Context(), &request{known, log, s.Env, s.Now(), r.URL.Query()})
}
