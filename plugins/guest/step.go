package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/rpc"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins"
	"github.com/etl-run/etl/plugins/wire"
)

// step implements plugins.Step.
type step struct {
	database
	host   *rpc.Client
	page   wire.Page
	task   wire.Task
	input  *cursor
	output *output
	// returned is set once the script's function has.
	returned atomic.Bool

	mu        sync.Mutex
	usedSQL   bool
	variables map[string]string
}

func (s *step) call(method string, request, answer any) {
	check(s.host.Call("Host."+method, request, answer))
}

func (s *step) progress() { atomic.AddInt32(s.page.Progress, 1) }

func (s *step) Arg(name string) string {
	if name == "sql" {
		return s.Args()[name]
	}
	return s.task.Args[name]
}

func (s *step) Args() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.usedSQL = true
	return maps.Clone(s.task.Args)
}

func (s *step) Window() (start, end time.Time) {
	if s.task.End.IsZero() {
		return start, end
	}
	return s.task.Start.Local(), s.task.End.Local()
}

func (s *step) Zone() *time.Location { return time.Local }

func (s *step) Var(name string) string {
	value, defined := s.LookupVar(name)
	if !defined {
		check(fmt.Errorf("the variable %s is not defined; pass it with --var, or use LookupVar", name))
	}
	return value
}

func (s *step) LookupVar(name string) (string, bool) {
	var variable wire.Variable
	s.mu.Lock()
	defer s.mu.Unlock()
	if variable.Value, variable.Defined = s.variables[name]; !variable.Defined {
		s.call("Variable", name, &variable)
	}
	return variable.Value, variable.Defined
}

func (s *step) SetVar(name, value string) {
	if s.task.Role == wire.Function {
		check(errors.New("an SQL function cannot set a variable"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.variables[name] = value
}

func (s *step) Declare(columns string) {
	schema, err := rows.ParseSchema(columns)
	check(err)
	check(s.output.declare(schema))
}

func (s *step) Emit(row ...any) {
	if s.task.Role != wire.Source {
		check(errors.New("only a script that is its step's source can emit rows"))
	}
	if s.returned.Load() {
		die("a goroutine emits a row after the function has returned; wait for it with a sync.WaitGroup")
	}
	s.progress()
	check(s.output.add(row))
}

func (s *step) Input() plugins.Rows {
	if s.task.Role != wire.Target {
		check(errors.New("only a script that is its step's target has input; read a temp table with step.Query"))
	}
	return s.input
}

func (s *step) Database(connection string) plugins.Database {
	if connection == "" {
		check(errors.New("the connection's name is empty"))
	}
	return database{s, connection}
}

func (s *step) HTTP(connection string) *http.Client {
	return &http.Client{Transport: transport{s, connection}}
}

// transport has etl make the request, so that logins never reach the script.
type transport struct {
	step       *step
	connection string
}

func (t transport) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	request := wire.Request{Connection: t.connection, Method: r.Method, URL: r.URL.String(), Header: r.Header}
	if r.Body != nil {
		defer r.Body.Close()
		if request.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}
	answer, err := t.step.request(r.Context().Done(), request)
	if err != nil {
		return nil, errors.Join(r.Context().Err(), err)
	}
	return &http.Response{
		StatusCode: answer.Status, Status: fmt.Sprint(answer.Status, " ", http.StatusText(answer.Status)), Request: r,
		Header: answer.Header, ContentLength: int64(len(answer.Body)), Body: io.NopCloser(bytes.NewReader(answer.Body)),
	}, nil
}

func (s *step) request(cancel <-chan struct{}, request wire.Request) (*wire.Response, error) {
	var answer wire.Response
	select {
	case <-cancel:
		return nil, errors.New("the request was given up")
	case call := <-s.host.Go("Host.HTTP", request, &answer, nil).Done:
		if answer.Failure != "" {
			return nil, &plugins.StatusError{Status: answer.Status, Message: answer.Failure}
		}
		return &answer, call.Error
	}
}

func (s *step) GetJSON(connection, url string, into any) {
	answer, err := s.request(nil, wire.Request{Connection: connection, Method: http.MethodGet, URL: url})
	check(err)
	if err := decodeJSON(answer.Body, into); err != nil {
		check(fmt.Errorf("the answer from %s: %w", httpclient.Redact(url), err))
	}
}

func (s *step) DecodeJSON(text []byte, into any) { check(decodeJSON(text, into)) }

func (s *step) JSONPath(text []byte, path string) (matches []plugins.JSON) {
	parsed, err := jsonpath.Parse(path)
	check(err)
	check(validJSON(text))
	result := parsed.Select(bytes.TrimSpace(text))
	if result.Missing != "" {
		check(fmt.Errorf("%s has no match: %s", path, result.Missing))
	}
	for _, match := range result.Matches {
		matches = append(matches, plugins.JSON(match))
	}
	return matches
}

func (s *step) Logf(format string, args ...any) { fmt.Println(fmt.Sprintf(format, args...)) }

func (s *step) Runs(job string, limit int) (runs []plugins.Run) {
	s.call("Runs", wire.RunFilter{Job: job, Limit: limit}, &runs)
	return runs
}

func (s *step) Mail(message plugins.Message) { s.call("Mail", message, nil) }

// validJSON is stricter than encoding/json, which mends bad UTF-8 and drops one of two equal keys.
func validJSON(text []byte) error {
	if value := jsontext.Value(text); !value.IsValid() {
		_, err := jsontext.AppendFormat(nil, value)
		return fmt.Errorf("not valid JSON: %w", err)
	}
	return nil
}

func decodeJSON(text []byte, into any) error {
	if err := validJSON(text); err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}
