package host

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/mail"
	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/plugins"
	"github.com/etl-run/etl/plugins/wire"
)

// service answers a script's calls. Its exported methods have the form that net/rpc asks for.
type service struct {
	// ctx ends with the process or with parent, the step's.
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	env         *datasource.Env
	connect     func(name string) (Database, error)
	task        wire.Task
	// serving counts the calls that are under way, and served those that have been.
	serving, served atomic.Int64

	offers         chan wire.Signature
	calls, answers chan wire.Batch

	mu         sync.Mutex
	cursors    map[int]*cursor
	lastCursor int
	clients    map[string]*httpclient.Client
	// inputErr fails a target even if its script has recovered.
	inputErr error
	outcome  *wire.Outcome
}

func newService(parent context.Context, env *datasource.Env, connect func(string) (Database, error), task wire.Task, input rows.Stream) *service {
	s := &service{
		parent: parent, env: env, connect: connect, task: task, cursors: map[int]*cursor{}, clients: map[string]*httpclient.Client{},
		offers: make(chan wire.Signature, 1), calls: make(chan wire.Batch), answers: make(chan wire.Batch, 1),
	}
	s.ctx, s.cancel = context.WithCancelCause(parent)
	if input != nil {
		s.cursors[wire.InputCursor] = &cursor{rows: input}
	}
	return s
}

// busy marks a call, during which the script has not stalled. The caller defers its result.
func (s *service) busy() (done func()) {
	s.serving.Add(1)
	return func() {
		s.served.Add(1)
		s.serving.Add(-1)
	}
}

// release frees what the script has left open, once no call is under way.
func (s *service) release() {
	for id := range s.cursors {
		_ = s.Close(id, nil) // Nobody wants the rest.
	}
	for _, client := range s.clients {
		_ = client.Close() // Only idle connections are left.
	}
}

func (s *service) Task(_ bool, task *wire.Task) error {
	*task = s.task
	return nil
}

func (s *service) Done(outcome wire.Outcome, _ *bool) error {
	s.outcome = &outcome
	return nil
}

// Offer and Answer each wait for the arguments of the SQL function's next call.
func (s *service) Offer(signature wire.Signature, arguments *wire.Batch) error {
	s.offers <- signature
	return s.nextCall(arguments)
}

func (s *service) Answer(results wire.Batch, arguments *wire.Batch) error {
	s.served.Add(1)
	s.answers <- results
	return s.nextCall(arguments)
}

func (s *service) nextCall(arguments *wire.Batch) error {
	select {
	case *arguments = <-s.calls:
	case <-s.ctx.Done():
	}
	return s.ctx.Err()
}

func (s *service) Variable(name string, variable *wire.Variable) error {
	variable.Value, variable.Defined = s.env.Variable(name)
	return nil
}

func (s *service) client(connection string) (_ *httpclient.Client, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	client := s.clients[connection]
	if client == nil {
		if client, err = httpclient.Open(s.env.Settings, connection); err == nil {
			s.clients[connection] = client
		}
	}
	return client, err
}

func (s *service) HTTP(request wire.Request, answer *wire.Response) error {
	defer s.busy()()
	if s.env.IsPreview() && !slices.Contains([]string{"", http.MethodGet, http.MethodHead}, request.Method) {
		return datasource.ErrPreview
	}
	client, err := s.client(request.Connection)
	if err != nil {
		return err
	}
	response, err := client.Do(s.ctx, httpclient.Request{Method: request.Method, URL: request.URL, Header: request.Header, Body: request.Body, Log: s.env.Log})
	switch {
	case httpclient.StatusOf(err) != 0:
		*answer = wire.Response{Status: httpclient.StatusOf(err), Failure: err.Error()}
	case err != nil:
		return err
	default:
		*answer = wire.Response{Status: response.Status, Header: response.Header, Body: response.Body}
	}
	return nil
}

func (s *service) Runs(filter wire.RunFilter, runs *[]plugins.Run) error {
	defer s.busy()()
	if filter.Limit < 1 {
		return errors.New("the limit of Runs has to be 1 or more")
	}
	past, err := s.env.Past.Runs(s.ctx, datasource.RunFilter{Job: filter.Job, Limit: filter.Limit})
	for _, r := range past {
		run := plugins.Run{ID: r.ID, Job: r.Job, Start: r.Window.Start, End: r.Window.End, Outcome: plugins.Outcome(r.Outcome)}
		for _, step := range r.Steps {
			run.Steps = append(run.Steps, plugins.StepRun{ID: step.ID, Source: step.Source, Target: step.Target, Rows: step.Rows, Outcome: plugins.Outcome(step.Outcome)})
		}
		*runs = append(*runs, run)
	}
	return err
}

func (s *service) Mail(message plugins.Message, _ *bool) error {
	defer s.busy()()
	if len(message.To) == 0 {
		return errors.New("the mail has nobody in To")
	}
	letter := mail.Message{To: message.To, Subject: message.Subject, Text: message.Body}
	for _, name := range slices.Sorted(maps.Keys(message.Attachments)) {
		letter.Attachments = append(letter.Attachments, mail.Attachment{Name: name, Content: bytes.NewReader(message.Attachments[name])})
	}
	return s.env.Mail(s.ctx, letter)
}
