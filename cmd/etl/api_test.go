package main

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestHTTP runs the scripts that talk to the command api.
func TestHTTP(t *testing.T) { runScripts(t, "http", nil) }

// api starts one web service at $API and $OTHER, and at $TLS, where it wants a
// client certificate. cert.pem and key.pem are good for both sides. As a proxy,
// at $PORT, it answers in place of the host that is asked for.
func api(ts *testscript.TestScript, _ bool, _ []string) {
	service := &webService{dir: ts.MkAbs("www"), hits: map[string]int{}}
	plain, other, secure := httptest.NewServer(service), httptest.NewServer(service), httptest.NewUnstartedServer(service)
	secure.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	for name, server := range map[string]*httptest.Server{"API": plain, "OTHER": other, "TLS": secure} {
		ts.Setenv(name, server.URL)
		ts.Defer(server.Close)
	}
	ts.Setenv("PORT", plain.URL[strings.LastIndex(plain.URL, ":")+1:])
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs("key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("cert.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
}

type webService struct {
	dir          string
	mu           sync.Mutex
	hits         map[string]int // by path
	active, peak atomic.Int64
}

func (s *webService) count(path string, add int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits[path] += add
	return s.hits[path]
}

func (s *webService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	hit, query := s.count(r.URL.Path, 1), r.URL.Query()
	body, _ := io.ReadAll(r.Body)
	reply := func(value any) { _ = json.NewEncoder(w).Encode(value) }
	if query.Get("throttle") == strconv.Itoa(hit) {
		w.Header().Set("Retry-After", "0")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	switch route, rest, _ := strings.Cut(r.URL.Path[1:], "/"); route {
	case "items":
		s.items(w, r, body)
	case "echo":
		reply(map[string]any{
			"method": r.Method, "uri": r.RequestURI, "body": string(body), "type": r.Header.Get("Content-Type"),
			"login": r.Header.Get("Authorization"), "key": r.Header.Get("X-Key"), "referer": r.Referer(),
		})
	case "redirect":
		status, _ := strconv.Atoi(rest)
		http.Redirect(w, r, query.Get("to"), status)
	case "link":
		w.Header().Set("Link", "<"+query.Get("to")+`>; rel="next"`)
		reply(map[string]any{"login": r.Header.Get("Authorization"), "key": r.Header.Get("X-Key")})
	case "refuse":
		user, password, _ := r.BasicAuth()
		w.WriteHeader(http.StatusBadRequest)
		reply(fmt.Sprintln("no such thing:", r.RequestURI, query, r.Header, user, password, string(body)))
	case "token":
		if r.Header.Get("Authorization") != "" || !strings.Contains(string(body), "client_secret=sesame") {
			http.Error(w, "invalid_client "+string(body), http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		reply(map[string]any{"access_token": fmt.Sprint("t", s.count("tokens", 1)), "expires_in": 3600})
	case "private": // The first token has been revoked.
		if r.Header.Get("Authorization") != "Bearer t2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		reply(map[string]any{"tokens": s.count("tokens", 0)})
	case "slow":
		if active := s.active.Add(1); active > s.peak.Load() {
			s.peak.Store(active)
		}
		n, _ := strconv.Atoi(rest)
		time.Sleep(time.Duration(40-n) * time.Millisecond)
		s.active.Add(-1)
		reply(map[string]any{"n": n})
	case "peak":
		reply(s.peak.Swap(0))
	case "cut":
		w.Header().Set("Content-Length", "2000")
		fmt.Fprint(w, strings.Repeat("x", 1000))
	default:
		content, err := os.ReadFile(filepath.Join(s.dir, filepath.Base(r.URL.Path)))
		if err != nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", http.DetectContentType(content))
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		_, _ = packed.Write(content)
		_ = packed.Close()
	}
}

// items serves 25 items, 10 at a time whatever is asked for, in every style of paging.
func (s *webService) items(w http.ResponseWriter, r *http.Request, body []byte) {
	var posted struct{ Variables struct{ After string } }
	_ = json.Unmarshal(body, &posted)
	query := r.URL.Query()
	start, _ := strconv.Atoi(strings.TrimPrefix(cmp.Or(query.Get("offset"), query.Get("cursor"), posted.Variables.After), "at +/"))
	if page, err := strconv.Atoi(query.Get("page")); err == nil {
		start = (page - 1) * 10
	}
	switch past := start >= 25; {
	case past && query.Get("end") == "clamp":
		start = 20
	case past && query.Get("end") == "404":
		http.NotFound(w, r)
		return
	}
	data := []map[string]any{}
	for id := start + 1; id <= min(start+10, 25); id++ {
		data = append(data, map[string]any{"id": id})
	}
	meta := map[string]any{"total": 25, "claimed": 26, "has_more": start+10 < 25, "circle": fmt.Sprint("at +/", (start+10)%20)}
	if start+10 < 25 {
		next := fmt.Sprint("items?offset=", start+10)
		meta["cursor"], meta["next"] = fmt.Sprint("at +/", start+10), next
		w.Header().Add("Link", `</items>; title="a, rel=next"; rel=first, <`+next+`>; rel="next last"`)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data, "meta": meta})
}
