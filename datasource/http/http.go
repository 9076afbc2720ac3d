// Package http reads the answers of web services as rows, and downloads files.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/keys"
)

// Connector is the type http.
var Connector = &datasource.Connector{
	Name:      "http",
	Summary:   "The answer of a [web service](http.md), all its pages, as typed rows.",
	NewSource: func() datasource.Source { return &source{} },
	Transient: httpclient.Transient,
	EffectIf:  hasEffect,
}

// File is the type http_file.
var File = &datasource.Connector{
	Name:      "http_file",
	Summary:   "[Downloads](http.md#downloads) a file. Its row has the columns file_path and size.",
	NewSource: func() datasource.Source { return &download{} },
	Transient: httpclient.Transient,
	EffectIf:  hasEffect,
}

// Text is http as SharpETL has it, whose result is one text.
var Text = &datasource.Connector{
	Name:      "HttpTransformer",
	Summary:   "The answer of a [web service](http.md#one-text), or a part of it, as one row with one text column.",
	NewSource: func() datasource.Source { return &source{alwaysText: true} },
	Transient: httpclient.Transient,
	EffectIf:  hasEffect,
}

func hasEffect(key func(name string) string) bool {
	readOnly, _ := strconv.ParseBool(key("readOnly"))
	return !readOnly && !slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions}, strings.ToUpper(key("httpMethod")))
}

// RequestKeys say what to ask for.
type RequestKeys struct {
	URL            keys.URL     `key:"url" help:"A whole URL, or a path and query to add to the connection's."`
	ConnectionName string       `key:"connectionName" help:"The connection that holds the base URL, login, headers, proxy and certificates."`
	Method         string       `key:"httpMethod" alias:"method" default:"GET" oneof:"GET,POST,PUT,PATCH,DELETE,HEAD,OPTIONS" help:"The request's method."`
	Headers        keys.Headers `key:"header.NAME" help:"A header of the request, as in header.Accept=application/json."`
	Body           keys.Body    `key:"requestBody" alias:"body" help:"The request's content: JSON, a form such as a=1&b=2, or XML."`
	ReadOnly       bool         `key:"readOnly" default:"false" help:"The request changes nothing whatever its method, as a search by POST does, so it may be retried."`
	Timeout        duration     `key:"timeout" default:"60s" help:"How long the server may be silent, before or during an answer: seconds, or a time such as 500ms or 5m."`
	Retries        int          `key:"retries" default:"4" help:"How often a request is repeated after a 429, a 5xx or a broken connection."`
	Concurrency    int          `key:"concurrency" uniform:"true" help:"With loopOver: how many requests run at once. By default 32, or 1 if they have an effect."`
}

const defaultConcurrency = 32

type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = time.ParseDuration(string(text)); err != nil {
		d.Duration, err = time.ParseDuration(string(text) + "s")
	}
	if err != nil || d.Duration <= 0 {
		return fmt.Errorf("%q is not a time such as 30s or 5m", text)
	}
	return nil
}

// Validate implements datasource.Validator.
func (k *RequestKeys) Validate(datasource.WriteMode) error {
	switch {
	case k.URL == "" && k.ConnectionName == "":
		return errors.New("there is nothing to ask for; set url or connectionName")
	case k.Concurrency > httpclient.MaxConcurrency:
		return fmt.Errorf("concurrency may be at most %d", httpclient.MaxConcurrency)
	case k.ConnectionName == "":
		_, err := new(httpclient.Client).Resolve(string(k.URL))
		return err
	}
	return nil
}

func (k *RequestKeys) requestKeys() *RequestKeys { return k }

func (k *RequestKeys) request(env *datasource.Env) httpclient.Request {
	request := httpclient.Request{
		Method: k.Method, URL: string(k.URL), Header: http.Header{}, Body: []byte(k.Body), BodyType: k.Body.MediaType(),
		Repeatable: k.ReadOnly, Timeout: k.Timeout.Duration, Retries: k.Retries, Log: env.Log,
	}
	if k.Retries == 0 {
		request.Retries = httpclient.NoRetries
	}
	for _, header := range k.Headers {
		request.Header.Set(header.Name, header.Value)
	}
	return request
}

func (k *RequestKeys) hasEffect() bool {
	return hasEffect(func(name string) string {
		return map[string]string{"httpMethod": k.Method, "readOnly": strconv.FormatBool(k.ReadOnly)}[name]
	})
}

// eachPass does the passes of a loop, several at once, until one fails.
func eachPass(ctx context.Context, env *datasource.Env, loop datasource.Loop, do func(context.Context, int, *httpclient.Client) error) (err error) {
	passes := datasource.SourcesOf[interface{ requestKeys() *RequestKeys }](loop)
	clients, limit := map[string]*httpclient.Client{}, defaultConcurrency
	defer func() {
		for name, client := range clients {
			err = errors.Join(err, env.Idle.Put(idleKey(name), client))
		}
	}()
	for i, pass := range passes {
		k := pass.requestKeys()
		if k.hasEffect() {
			limit = 1 // Their order may matter.
		}
		if clients[k.ConnectionName] != nil {
			continue
		}
		client, kept := env.Idle.Take(idleKey(k.ConnectionName)).(*httpclient.Client)
		if !kept {
			if client, err = httpclient.Open(env.Settings, k.ConnectionName); err != nil {
				return loop.Blame(i, err)
			}
		}
		clients[k.ConnectionName] = client
	}

	group, running := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(passes[0].requestKeys().Concurrency, limit))
	for i := 0; i < len(passes) && running.Err() == nil; i++ {
		group.Go(func() error {
			if err := do(running, i, clients[passes[i].requestKeys().ConnectionName]); err != nil {
				return loop.Blame(i, err)
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}

func idleKey(connection string) string { return "http " + connection }
