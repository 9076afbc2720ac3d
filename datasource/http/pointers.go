package http

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/lazy"
	"github.com/etl-run/etl/internal/rows"
)

// param names what selects a page.
func (k *PagingKeys) param() string { return cmp.Or(k.Param, k.Paging) }

// parameter returns what the request has for param.
func (p *pager) parameter() string {
	if p.In == "body" {
		path, _ := jsonpath.Parse(p.param()) // A name that is no path is not found.
		return plain(page{document: p.request.Body}.at(path))
	}
	_, query, _ := strings.Cut(p.request.URL, "?")
	values, _ := url.ParseQuery(query) // It keeps the pairs that it can read.
	return values.Get(p.param())
}

// setParameter leaves the rest of the request as it is written.
func (p *pager) setParameter(value jsontext.Value) {
	if p.In == "body" {
		p.request.Body = withMember(p.request.Body, strings.Split(p.param(), "."), value)
		return
	}
	address, _, _ := strings.Cut(p.request.URL, "#")
	path, query, _ := strings.Cut(address, "?")
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		values, _ := url.ParseQuery(pair)
		return pair == "" || values.Has(p.param())
	})
	p.request.URL = path + "?" + strings.Join(append(pairs, url.Values{p.param(): {plain(value)}}.Encode()), "&")
}

// withMember returns object with value at the nested name.
func withMember(object jsontext.Value, name []string, value jsontext.Value) []byte {
	if len(name) == 0 {
		return value
	}
	names, values := jsonpath.Children(object)
	i := slices.Index(names, name[0])
	if i < 0 {
		i, names, values = len(names), append(names, name[0]), append(values[:len(names)], nil)
	}
	values[i] = withMember(values[i], name[1:], value)
	out := []byte{'{'}
	for i, name := range names {
		out = append(append(append(rows.AppendJSONString(out, []byte(name)), ':'), values[i]...), ',')
	}
	return append(out[:len(out)-1], '}')
}

var (
	// One link of RFC 8288, and one of its parameters.
	linkForm  = lazy.Regexp(`<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^",<])*)`)
	linkParam = lazy.Regexp(`;\s*([\w*-]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;\s]*)`)
)

// nextLink returns the target of the Link header's rel="next", or "".
func (p page) nextLink() string {
	for _, link := range linkForm().FindAllStringSubmatch(strings.Join(p.Header.Values("Link"), ","), -1) {
		params := map[string]string{}
		for _, param := range slices.Backward(linkParam().FindAllStringSubmatch(link[2], -1)) { // The first of a name counts.
			params[strings.ToLower(param[1])] = strings.Trim(param[2], `"'`)
		}
		// With an anchor, the link may be about something other than this page.
		from, err := p.URL.Parse(params["anchor"])
		if err == nil && from.String() == p.URL.ResolveReference(&url.URL{}).String() &&
			slices.Contains(strings.Fields(strings.ToLower(params["rel"])), "next") {
			return link[1]
		}
	}
	return ""
}

var showsMore = lazy.Regexp(`(?i)^((@odata\.)?next([_-]?(page|cursor|url|link|token|offset|records|marker))*|(next[_-]?)?continuation[_-]?token|has[_-]?(more|next([_-]?page)?))$`)

// refuseMore fails if an answer with a list shows that it has further pages, which would be lost.
func (p page) refuseMore(advice string) error {
	if !p.isList && !isArray(p.document) && !slices.ContainsFunc(p.members.values, isArray) {
		return nil
	}
	sign := signOfMore(p.members, "$", 4)
	switch held, total, stoppedCounting := p.hits(); {
	case p.nextLink() != "":
		sign = "its Link header"
	case p.isRange():
		sign = "its Content-Range or status 206"
	case held > 0 && (held < total || stoppedCounting && held == total):
		sign = "$.hits.total"
	}
	if sign == "" {
		return nil
	}
	return fmt.Errorf("the answer has further pages, as %s shows; %s", sign, advice)
}

func signOfMore(object members, at string, depth int) string {
	for i, name := range object.names {
		value := object.values[i]
		if showsMore().MatchString(name) && !slices.Contains([]string{"null", "false", "", "0", "-1", "{}", "[]"}, plain(value)) {
			return at + "." + name
		}
		if depth == 1 {
			continue
		}
		if sign := signOfMore(membersOf(value), at+"."+name, depth-1); sign != "" {
			return sign
		}
	}
	return ""
}
