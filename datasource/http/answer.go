package http

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"mime"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/htmlindex"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/jsonscan"
	"github.com/etl-run/etl/internal/rows"
)

// contentOf returns the answer as UTF-8.
func contentOf(response *httpclient.Response) (content []byte, err error) {
	content = response.Body
	_, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if name := params["charset"]; name != "" && !strings.EqualFold(name, "utf-8") {
		charset, err := htmlindex.Get(name)
		if err != nil {
			return nil, fmt.Errorf("the answer is in the unknown charset %q", name)
		}
		if content, err = charset.NewDecoder().Bytes(content); err != nil {
			return nil, err
		}
		// A decoder puts U+FFFD for bytes that it cannot read, and those do not come back.
		if bytes.ContainsRune(content, '\ufffd') {
			if again, _ := charset.NewEncoder().Bytes(content); !bytes.Equal(again, response.Body) {
				return nil, fmt.Errorf("the answer is not valid %s, as its Content-Type says; save it with source=http_file", name)
			}
		}
	}
	if !utf8.Valid(content) {
		return nil, errors.New("the answer is not UTF-8 text; save it with source=http_file")
	}
	return bytes.TrimPrefix(content, []byte("\ufeff")), nil
}

// documentsOf returns the one document of an answer, or those of JSON lines.
func documentsOf(response *httpclient.Response, content []byte) (documents []jsontext.Value, err error) {
	var cursor jsonscan.Cursor
	doubtful := false
	for cursor.Reset(content, false); err == nil && !cursor.Ended(); {
		var document []byte
		document, err = cursor.Value()
		documents, doubtful = append(documents, slices.Clip(document)), doubtful || err != nil || cursor.MayRepeatKey()
	}
	if !doubtful {
		return documents, nil
	}
	switch syntax := jsonscan.Explain(content, false, true); {
	case syntax == nil && err == nil:
		return documents, nil
	case syntax == nil:
		return nil, fmt.Errorf("the answer is %w at byte %d", err, cursor.Offset()+1)
	case errors.Is(syntax, io.ErrUnexpectedEOF):
		return nil, errors.New("the answer ends inside a JSON value; it may be cut short")
	default:
		return nil, fmt.Errorf("the answer is not valid JSON at byte %d (%s); result=text takes any text. It starts: %s",
			syntax.ByteOffset+1, response.Excerpt([]byte(syntax.Err.Error())), response.Excerpt(content))
	}
}

func (s *source) find(response *httpclient.Response, path *jsonpath.Path, document jsontext.Value) (jsonpath.Result, error) {
	found := path.Select(document)
	if found.Missing != "" && !s.AllowNoMatch {
		return found, fmt.Errorf("jsonPath=%s matches nothing: %s; if the service leaves out empty lists, set allowNoMatch=true",
			path, response.Excerpt([]byte(found.Missing)))
	}
	return found, nil
}

func noRows(func(jsontext.Value) bool) {}

// rowsOf returns the rows of an answer, and turns the page.
func (s *source) rowsOf(response *httpclient.Response, path *jsonpath.Path, pager *pager) (iter.Seq[jsontext.Value], error) {
	content, err := contentOf(response)
	if err != nil {
		return nil, err
	}
	documents, err := documentsOf(response, content)
	page := page{Response: response, isList: len(documents) != 1}
	if err == nil && len(documents) > 0 {
		page.members = membersOf(documents[len(documents)-1])
	}
	if err := s.refusePartial(page, len(documents)); err != nil {
		return nil, err
	}
	switch {
	case err != nil && s.hasEffect() && path.IsRoot() && !strings.Contains(response.Header.Get("Content-Type"), "json"):
		// The request has done its work, and the answer is a mere OK.
		documents = []jsontext.Value{rows.AppendJSONString(nil, content)}
	case err != nil:
		return nil, err
	case len(documents) == 0 && response.Status == http.StatusOK && s.Method == http.MethodGet && !s.AllowNoMatch:
		return nil, errors.New("the answer is empty, which is not JSON; if that means no rows, set allowNoMatch=true")
	}
	var matches []jsontext.Value
	for _, page.document = range documents {
		found, err := s.find(response, path, page.document)
		if err != nil {
			return nil, err
		}
		kept, isList := withoutNullLists(found.Matches, path)
		if matches, page.isList = append(matches, kept...), page.isList || isList; s.pages() {
			page.items = append(page.items, found.List...)
		}
	}
	items := itemsOf(matches, path)
	if s.pages() && path.Single() {
		page.items = slices.Collect(items)
		items = slices.Values(page.items)
	}
	if isNew, err := pager.turn(page); !isNew {
		return noRows, err
	}
	return items, nil
}

// withoutNullLists drops each null that stands for an empty list, as many servers write it.
func withoutNullLists(matches []jsontext.Value, path *jsonpath.Path) (kept []jsontext.Value, isList bool) {
	if path.EndsInItems() {
		return matches, true
	}
	hasLists := slices.ContainsFunc(matches, isArray)
	if hasLists || path.Single() {
		matches = slices.DeleteFunc(slices.Clone(matches), func(match jsontext.Value) bool { return match.Kind() == 'n' })
	}
	return matches, hasLists || len(matches) == 0 || !path.Single()
}

// itemsOf opens the matches that are lists, unless they are items of a list themselves.
func itemsOf(matches []jsontext.Value, path *jsonpath.Path) iter.Seq[jsontext.Value] {
	if path.EndsInItems() {
		return slices.Values(matches)
	}
	return func(yield func(jsontext.Value) bool) {
		for _, match := range matches {
			if !isArray(match) {
				if !yield(match) {
					return
				}
				continue
			}
			for _, item := range jsonpath.EachChild(match) {
				if !yield(item) {
					return
				}
			}
		}
	}
}

func isArray(value jsontext.Value) bool { return value.Kind() == '[' }

// textOf returns the one row that SharpETL makes of an answer.
func (s *source) textOf(response *httpclient.Response, path *jsonpath.Path) (iter.Seq[jsontext.Value], error) {
	text, err := contentOf(response)
	if err == nil && (!path.IsRoot() || s.SplitBy != "") {
		text, err = s.selectText(response, path, text)
	}
	if text == nil && !path.IsRoot() {
		return noRows, err
	}
	return slices.Values([]jsontext.Value{rows.AppendJSONString(nil, text)}), err
}

// selectText returns nil if there is no match, and that is allowed.
func (s *source) selectText(response *httpclient.Response, path *jsonpath.Path, content []byte) ([]byte, error) {
	documents, err := documentsOf(response, content)
	if err != nil {
		return nil, err
	} else if len(documents) != 1 {
		return nil, fmt.Errorf("the answer has %d JSON documents, and jsonPath needs one", len(documents))
	}
	found, err := s.find(response, path, documents[0])
	if err != nil || path.Single() && len(found.Matches) == 0 {
		return nil, err
	}
	items, open, separator, end := found.Matches, "[", ",", "]"
	switch {
	case path.Single() && (s.SplitBy == "" || items[0].Kind() != '['):
		return compact(items[0]), nil
	case path.Single():
		_, items = jsonpath.Children(items[0])
	}
	if s.SplitBy != "" {
		open, separator, end = "", s.SplitBy, ""
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if texts[i] = string(compact(item)); s.SplitBy != "" {
			texts[i] = plain(item)
		}
	}
	return []byte(open + strings.Join(texts, separator) + end), nil
}

func compact(valid jsontext.Value) []byte {
	value := valid.Clone()
	_ = value.Compact()
	return value
}

// plain returns a string without its quotes, and any other value as JSON.
func plain(valid jsontext.Value) string {
	if valid.Kind() != '"' {
		return string(compact(valid))
	}
	text, _ := jsontext.AppendUnquote(nil, valid)
	return string(text)
}
