package notify

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/etl-run/etl/internal/config"
	"github.com/etl-run/etl/internal/secret"
	"github.com/etl-run/etl/internal/testserver"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/parser"
)

func init() { firstPause = time.Millisecond }

func settings(t *testing.T, sets []string, environ ...string) *config.Config {
	c, err := config.Load(t.TempDir(), sets, environ)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func job(blocks ...parser.Notification) *parser.Job {
	return &parser.Job{Name: "daily", Zone: time.FixedZone("", 3600), Scheduling: parser.Scheduling{Notify: blocks}}
}

func hookAt(url, condition string) parser.Notification {
	return parser.Notification{Type: parser.Webhook, URL: secret.New(url), Condition: condition}
}

func sampleRuns() []*runlog.Run {
	day := func(n int) time.Time { return time.Date(2024, 3, n, 23, 0, 0, 0, time.UTC) }
	moved := &runlog.Step{ID: "1", Status: runlog.Success, Source: "postgres", Target: "mysql", Rows: 10}
	return []*runlog.Run{
		{ID: "a", Project: "shop", Start: day(1), End: day(2), Status: runlog.Success, Steps: []*runlog.Step{moved, {ID: "2", Status: runlog.Skipped}}},
		{ID: "b", Start: day(2), End: day(3), Status: runlog.Failure, Error: "bad <!channel>", Steps: []*runlog.Step{moved, {ID: "2", Status: runlog.Failure}}},
		{ID: "c", Status: runlog.Skipped},
	}
}

// hook answers with each of codes in turn, then with 200. A 0 never answers.
func hook(t *testing.T, codes ...int) (url string, received func() []string) {
	var (
		mu     sync.Mutex
		bodies []string
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		code := append(codes, http.StatusOK)[min(len(bodies), len(codes))]
		bodies = append(bodies, string(body))
		mu.Unlock()
		if user, password, ok := r.BasicAuth(); r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || ok && user+password != "annCANARY" {
			code = http.StatusBadRequest
		}
		if code == 0 {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Location", r.URL.Path)
		http.Error(w, r.URL.Path, code)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/CANARY", func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(bodies)
	}
}

func errorOf(_ []string, err error) string { return fmt.Sprint(err) }

func TestMail(t *testing.T) {
	addresses := []string{testserver.NewAddress(), testserver.NewAddress()}
	report := Report{Job: job(parser.Notification{Recipients: addresses, Condition: "ALWAYS"}), Env: "prod", Runs: sampleRuns(), NotRun: 4}
	if _, err := Send(t.Context(), settings(t, testserver.SMTP(t)), report); err != nil {
		t.Fatal(err)
	}
	const want = `[PROD] daily: 1 failed, 1 succeeded, 1 skipped, 4 not run

Run: b
Range: 2024-03-03T00:00:00+01:00 to 2024-03-04T00:00:00+01:00
Status: FAILURE
Data flow: postgres(10) -> mysql(10)
Failed step: 2
Error: bad <!channel>

Project: shop
Run: a
Range: 2024-03-02T00:00:00+01:00 to 2024-03-03T00:00:00+01:00
Status: SUCCESS
Data flow: postgres(10) -> mysql(10)

Run: c
Status: SKIPPED
`
	for _, address := range addresses {
		if mails := testserver.Inbox(t, address); len(mails) != 1 || mails[0].Subject != "[PROD] ETL job summary report" || mails[0].Text != want {
			t.Errorf("got %+v", mails)
		}
	}
}

func TestConditions(t *testing.T) {
	statuses := map[byte]runlog.Status{'s': runlog.Success, 'f': runlog.Failure, 'k': runlog.Skipped}
	for _, test := range []struct {
		condition, runs string // each a status and a slot
		previousFailed  bool
		want            string
	}{
		{"FAILURE", "s1 f2 k3", false, "f2"},
		{"FAILURE", "s1 k2", false, ""},
		{"FAILURE", "f1", true, ""},
		{"FAILURE", "s1 f2", true, "f2"},
		{"FAILURE", "f1 s1", false, ""},
		{"FAILURE", "f1 f1", false, "f1"},
		{"SUCCESS", "f1 s1 f2 k3", true, "s1"},
		{"ALWAYS", "k1", false, "k1"},
		{"ALWAYS", "s1 f2", true, "f2 s1"},
		{"ALWAYS", "", false, ""},
	} {
		url, received := hook(t)
		report := Report{Job: job(hookAt(url, test.condition))}
		if test.previousFailed {
			report.Notified, _ = Send(t.Context(), settings(t, nil), Report{Job: report.Job, Runs: sampleRuns()})
		}
		earlier := len(received())
		for id := range strings.FieldsSeq(test.runs) {
			report.Runs = append(report.Runs, &runlog.Run{ID: id, Status: statuses[id[0]], Slot: id[1:]})
		}
		_, err := Send(t.Context(), settings(t, nil), report)
		var got []string
		for _, body := range received()[earlier:] {
			var sent payload
			if json.Unmarshal([]byte(body), &sent) != nil || len(sent.Runs) == 0 {
				t.Errorf("got %s", body)
			}
			for _, run := range sent.Runs {
				got = append(got, run.ID)
			}
		}
		if err != nil || strings.Join(got, " ") != test.want {
			t.Errorf("%+v: got %v, %v", test, got, err)
		}
	}
}

func TestWebhookPayload(t *testing.T) {
	url, received := hook(t)
	named := parser.Notification{Type: parser.Webhook, ConnectionName: "chat", Condition: "FAILURE"}
	c := settings(t, nil, "ETL_CONN_CHAT="+strings.Replace(url, "//", "//ann:CANARY@", 1), "HOOK="+url)
	if _, err := Send(t.Context(), c, Report{Job: job(named, hookAt("${env:HOOK}", "FAILURE")), Env: "prod", Runs: sampleRuns()}); err != nil {
		t.Fatal(err)
	}
	const want = `{"text":"[PROD] daily: 1 failed, 1 succeeded, 1 skipped\n\nRun: b\nRange: 2024-03-03T00:00:00+01:00 to 2024-03-04T00:00:00+01:00\n` +
		`Status: FAILURE\nData flow: postgres(10) -\u0026gt; mysql(10)\nFailed step: 2\nError: bad \u0026lt;!channel\u0026gt;\n",` +
		`"job":"daily","env":"prod","notRun":0,"runs":[{"id":"b","start":"2024-03-03T00:00:00+01:00","end":"2024-03-04T00:00:00+01:00","status":"FAILURE",` +
		`"error":"bad \u003c!channel\u003e","steps":[{"id":"1","status":"SUCCESS","rows":10},{"id":"2","status":"FAILURE","rows":0}]}],"omitted":0}`
	if got := received(); !slices.Equal(got, []string{want, want}) {
		t.Errorf("got %s", got)
	}
}

func TestLongBackfillKeepsItsFailure(t *testing.T) {
	runs := append(slices.Repeat(sampleRuns()[:1], 5000), &runlog.Run{ID: "z", Status: runlog.Failure, Error: strings.Repeat("é", 1<<20)})
	sent := newPayload(summary{Report{Job: job(), Runs: runs}, runs})
	if len(sent.Text) > 2000 || !strings.Contains(sent.Text, "4996 more") || sent.Runs[0].ID != "z" || len(sent.Runs) != 1000 || sent.Omitted != 4001 {
		t.Errorf("got %d runs, %d omitted and %s", len(sent.Runs), sent.Omitted, sent.Text)
	}
}

func TestWebhookFailures(t *testing.T) {
	defer func(saved time.Duration) { postTimeout = saved }(postTimeout)
	postTimeout = 500 * time.Millisecond
	for _, test := range []struct {
		codes []int
		posts int
		want  string
	}{
		{[]int{429, 503, 0}, 4, "<nil>"},
		{[]int{500, 500, 500, 502}, 4, "502 Bad Gateway (tried 4 times)"},
		{[]int{408}, 2, "<nil>"},
		{[]int{404}, 1, "404 Not Found"},
		{[]int{307}, 1, "redirects are not followed"},
	} {
		url, received := hook(t, test.codes...)
		next, nextReceived := hook(t)
		got := errorOf(Send(t.Context(), settings(t, nil), Report{Job: job(hookAt(url, "ALWAYS"), hookAt(next, "ALWAYS")), Runs: sampleRuns()}))
		if !strings.Contains(got, test.want) || strings.Contains(got, "CANARY") || len(received()) != test.posts || len(nextReceived()) != 1 {
			t.Errorf("%v: got %s after %d posts", test.codes, got, len(received()))
		}
	}
	gone := httptest.NewServer(nil)
	gone.Close()
	got := errorOf(Send(t.Context(), settings(t, nil), Report{Job: job(hookAt(gone.URL+"/CANARY", "ALWAYS")), Runs: sampleRuns()}))
	if !strings.Contains(got, "refused") || strings.Contains(got, "CANARY") || strings.Contains(got, "127.0.0.1") {
		t.Errorf("got %s", got)
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", "Fri, 01 Mar 2024 12:00:00 GMT")
		w.Header().Set("Retry-After", "Fri, 01 Mar 2024 12:00:20 GMT")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer server.Close()
	if pause, _ := (webhook{config.Connection{URL: secret.New(server.URL)}}).post(t.Context(), nil, time.Second); pause != 20*time.Second {
		t.Errorf("the pause is %s", pause)
	}
}

func TestCheck(t *testing.T) {
	for want, block := range map[string]parser.Notification{
		"<nil>":              hookAt("https://hooks.example.com/CANARY", ""),
		"not of the form":    hookAt("hooks.example.com/CANARY", ""),
		"https://host/path":  hookAt("https://hooks.example.com/%zzCANARY", ""),
		"HOOK is not set":    hookAt("${env:HOOK}", ""),
		"set ETL_CONN_CHAT":  {Type: parser.Webhook, ConnectionName: "chat"},
		"not a mail address": {Recipients: []string{"a@example.com;b@example.com"}},
		"needs a sender":     {Recipients: []string{"a@example.com"}},
	} {
		if got := fmt.Sprint(Check(settings(t, nil), job(block))); !strings.Contains(got, want) || strings.Contains(got, "CANARY") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
