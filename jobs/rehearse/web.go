package rehearse

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/etl-run/etl/internal/config"
)

// Answer is what a web service says to a request.
type Answer struct {
	// Method is empty for any.
	Method string
	// URL has the path and the parameters, in any order. If it and the request have a host, that counts too.
	URL *url.URL
	// Contains is a part of the request's body.
	Contains string
	Status   int
	Header   http.Header
	Body     []byte
}

func (a Answer) fits(request *http.Request, body []byte) bool {
	at := request.URL
	return (a.Method == "" || strings.EqualFold(a.Method, request.Method)) && bytes.Contains(body, []byte(a.Contains)) &&
		(a.URL.Host == "" || at.Host == config.OfflineHost || strings.EqualFold(a.URL.Host, at.Host)) &&
		strings.TrimPrefix(a.URL.Path, "/") == strings.TrimPrefix(at.Path, "/") && reflect.DeepEqual(a.URL.Query(), at.Query())
}

// web serves the answers that fit a request in turn, and then repeats the last.
type web struct {
	answers []Answer
	mu      sync.Mutex
	served  []bool
}

func (w *web) RoundTrip(request *http.Request) (_ *http.Response, err error) {
	var body []byte
	if request.Body != nil {
		defer request.Body.Close()
		if body, err = io.ReadAll(request.Body); err != nil {
			return nil, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	chosen := -1
	for i, answer := range w.answers {
		if answer.fits(request, body) && (chosen < 0 || w.served[chosen]) {
			chosen = i
		}
	}
	if chosen < 0 {
		return nil, fmt.Errorf("the test has no answer to %s %s; add one under given.http", request.Method, request.URL.RequestURI())
	}
	w.served[chosen] = true
	answer := w.answers[chosen]
	status := cmp.Or(answer.Status, http.StatusOK)
	return &http.Response{
		StatusCode: status, Status: strconv.Itoa(status) + " " + http.StatusText(status), Header: answer.Header.Clone(), Request: request,
		Body: io.NopCloser(bytes.NewReader(answer.Body)), ContentLength: int64(len(answer.Body)),
	}, nil
}
