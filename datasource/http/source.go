package http

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/datasource/json"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

type source struct {
	RequestKeys
	Path         keys.JSONPath `key:"jsonPath" default:"$" help:"Where the rows are in the answer, as in $.data or $.shops[*].id."`
	AllowNoMatch bool          `key:"allowNoMatch" default:"false" help:"An answer that lacks what jsonPath names has no rows, instead of being an error."`
	AllowPartial bool          `key:"allowPartial" default:"false" help:"Take the rows of an answer that says it is [incomplete](http.md#incomplete-answers), instead of failing."`
	Columns      string        `key:"columns" uniform:"true" help:"Column types, as in: id bigint, paid_at timestamptz. Other columns are inferred; a listed one that the answers lack is NULL."`
	Result       string        `key:"result" uniform:"true" oneof:"rows,text" help:"Typed rows, or one row with one text column. It is text in a workflow= file, in HttpTransformer and with splitBy, and else rows."`
	FieldName    string        `key:"fieldName" uniform:"true" default:"value" help:"The column for the text, or for matches that are not objects."`
	SplitBy      string        `key:"splitBy" help:"For a text: what joins the items of a list."`
	PagingKeys

	alwaysText bool
}

func (s *source) isText() bool {
	return s.Result == "text" || s.Result == "" && (s.alwaysText || s.SplitBy != "")
}

// Validate implements datasource.Validator.
func (s *source) Validate(mode datasource.WriteMode) error {
	switch {
	case s.FieldName == "":
		return errors.New("fieldName is empty")
	case s.isText() && (s.pages() || s.Columns != ""):
		return errors.New("paging and columns are for rows, and the result is one text; add result=rows")
	case !s.isText() && s.SplitBy != "":
		return errors.New("splitBy joins a list into one text, and the result is rows; remove one of the two keys")
	}
	_, pathErr := parsePath("jsonPath", s.Path)
	_, columnsErr := s.listed()
	_, pagerErr := s.newPager(httpclient.Request{URL: string(s.URL), Body: []byte(s.Body)})
	return errors.Join(s.RequestKeys.Validate(mode), pathErr, columnsErr, pagerErr)
}

func parsePath(key string, text keys.JSONPath) (*jsonpath.Path, error) {
	path, err := jsonpath.Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return path, nil
}

func (s *source) listed() (rows.Schema, error) {
	switch {
	case s.isText():
		return rows.Schema{{Name: s.FieldName, Type: rows.Of(rows.Text)}}, nil
	case s.Columns == "":
		return nil, nil
	}
	schema, err := rows.ParseSchema(s.Columns)
	if err != nil {
		return nil, fmt.Errorf("columns: %w", err)
	}
	return schema, nil
}

// Open implements datasource.Source.
func (s *source) Open(ctx context.Context, env *datasource.Env, read datasource.Read) (rows.Stream, error) {
	return datasource.OpenAlone(ctx, env, s, read)
}

// OpenAll implements datasource.Uniter. It makes every request, since the last answer may change a type.
func (s *source) OpenAll(ctx context.Context, env *datasource.Env, loop datasource.Loop, read datasource.Read) (datasource.Passes, error) {
	listed, err := s.listed()
	if err != nil {
		return nil, err
	}
	spool, err := newSpool(env, loop)
	if err != nil {
		return nil, err
	}
	passes := datasource.SourcesOf[*source](loop)
	err = eachPass(ctx, env, loop, func(ctx context.Context, i int, client *httpclient.Client) error {
		return passes[i].fetch(ctx, env, client, func(page iter.Seq[jsontext.Value]) error { return spool.add(i, s.FieldName, page) })
	})
	if err = errors.Join(err, spool.close()); err != nil {
		return nil, err
	}
	schema, err := json.Infer(ctx, []json.Text{spool.text(0, len(passes))}, read, listed)
	if err != nil {
		return nil, err
	} else if len(schema) == 0 {
		return nil, datasource.ErrNoColumns
	}
	columns := make([]int, len(schema))
	for i := range columns {
		columns[i] = i
	}
	return func(first, end int) (rows.Stream, error) {
		text := spool.text(first, end)
		scan := func(columns []int) rows.Stream {
			return rows.Generate(ctx, schema.Select(columns), func(ctx context.Context, emit rows.Emit) error {
				return text.Decode(ctx, schema, columns, env.Zone, emit)
			}, nil)
		}
		return spooled{scan(columns), scan}, nil
	}, nil
}

// spooled is a rows.Rescanner, which spares the engine a copy of its own.
type spooled struct {
	rows.Stream
	scan func(columns []int) rows.Stream
}

func (s spooled) Rescan(columns []int) (rows.Stream, error) { return s.scan(columns), nil }

// SharpETL encodes all of a query, so in its files these signs are no space and no fragment.
var literalSigns = strings.NewReplacer("+", "%2B", "#", "%23")

// fetch gives keep the rows of each page, which last until it returns.
func (s *source) fetch(ctx context.Context, env *datasource.Env, client *httpclient.Client, keep func(iter.Seq[jsontext.Value]) error) error {
	request := s.request(env)
	if path, query, ok := strings.Cut(request.URL, "?"); ok && s.isText() {
		request.URL = path + "?" + literalSigns.Replace(query)
	}
	path, err := parsePath("jsonPath", s.Path)
	if err != nil {
		return err
	}
	pager, err := s.newPager(request)
	if err != nil {
		return err
	}
	take := func(response *httpclient.Response) (err error) {
		var page iter.Seq[jsontext.Value]
		if s.isText() {
			page, err = s.textOf(response, path)
			pager.done = true
		} else {
			page, err = s.rowsOf(response, path, pager)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", response, err)
		}
		return keep(page)
	}
	for !pager.done {
		if err := client.Borrow(ctx, pager.request, take); err != nil {
			return pager.unlessPastEnd(err)
		}
	}
	return nil
}
