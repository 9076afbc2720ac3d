package variables_test

import (
	"encoding/json"
	"encoding/xml"
	"flag"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

func TestWebValuesStayText(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringOfN(rapid.RuneFrom([]rune("a/?#&=+%2F .:@\"'\\{}[]<>$\né😀")), 1, 12, -1).Draw(t, "value")
		set := variables.New()
		set.Define("v", value, variables.Fetched)
		must := func(text string, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			return text
		}
		address, err := url.Parse(must(set.URL("https://u:${v}@a.test/x${v}/y?q=${v}&r=1", parser.Pos{})))
		must("", err)
		password, _ := address.User.Password()
		form, err := url.ParseQuery(must(set.Body("a=1&q=${v}&r=1", parser.Pos{})))
		must("", err)
		var inJSON, inXML struct{ A, B string }
		must("", json.Unmarshal([]byte(must(set.Body(`{"a": "\"${v}", "b": "${v}"}`, parser.Pos{}))), &inJSON))
		must("", xml.Unmarshal([]byte(must(set.Body(`<r><B>${v}</B></r>`, parser.Pos{}))), &inXML))
		for _, got := range []string{password, address.Query().Get("q"), form.Get("q"), inJSON.A[1:], inJSON.B, inXML.B} {
			if got != value {
				t.Fatalf("got %q", got)
			}
		}
		if address.Host != "a.test" || address.Path != "/x"+value+"/y" || strings.Count(address.EscapedPath(), "/") != 2 || len(address.Query()) != 2 || len(form) != 3 {
			t.Fatalf("got %s and %s", address, form)
		}
	})
}

func TestWebPlaces(t *testing.T) {
	type expander func(*variables.Set, string, parser.Pos) (string, error)
	var inURL, inBody, inHeader, inPath expander = (*variables.Set).URL, (*variables.Set).Body, (*variables.Set).Header, (*variables.Set).JSONPath
	const supplied, fetched = variables.Supplied, variables.Fetched
	for _, c := range []struct {
		expand      expander
		text, value string
		origin      variables.Origin
		want        string // "!" and a part of the error
	}{
		{inURL, "${v}", "https://a.test/x?y=1", supplied, "https://a.test/x?y=1"},
		{inURL, "https://${v}/x", "a.test:81", supplied, "https://a.test:81/x"},
		{inURL, "/api${v}", "/a/b", supplied, "/api/a/b"},
		{inURL, "/api/${v}", "a/b", supplied, "/api/a%2Fb"},
		{inURL, "${v}/orders", "a b", fetched, "a%20b/orders"},
		{inURL, "${raw:v}", "https://a.test/x", fetched, "https://a.test/x"},
		{inURL, "${v}", "https://a.test/x", fetched, "!write ${raw:v}"},
		{inURL, "https://a.test${v}", ".b.test", fetched, "!would choose the host"},
		{inURL, "${v}://a.test", "http", fetched, "!would choose the host"},
		{inURL, "/items/${v}/x", "..", fetched, "!another path"},
		{inURL, "/items/${v}?x=1", "", fetched, "!another path"},
		{inBody, `{"n": ${v}}`, "1.50", fetched, `{"n": 1.50}`},
		{inBody, `{"ids": [${v}]}`, `7,"a"`, fetched, `{"ids": [7,"a"]}`},
		{inBody, `{"ids": [1], "n": ${v}}`, "7,9", fetched, "!is not JSON"},
		{inBody, `{"n": ${v}}`, `1, "admin": true`, fetched, "!is not JSON"},
		{inBody, `{"n": "\${v}"}`, "n", fetched, "!follows a backslash"},
		{inBody, "${v}", `{"a": "b"}`, fetched, `{"a": "b"}`},
		{inHeader, "Bearer ${v}", "a\r\nX: b", fetched, "!line break"},
		{inPath, "$[?(@.a == '${v}')]", `it's \`, fetched, `$[?(@.a == 'it\'s \\')]`},
		{inPath, "$[?(@.a == ${v})]", "1 || true", fetched, "!put it in quotes"},
	} {
		set := variables.New()
		set.Define("v", c.value, c.origin)
		got, err := c.expand(set, c.text, parser.Pos{})
		if part, fails := strings.CutPrefix(c.want, "!"); fails != (err != nil) || fails && !strings.Contains(err.Error(), part) || !fails && got != c.want {
			t.Errorf("%s with %q: got %q, %v; want %s", c.text, c.value, got, err, c.want)
		}
	}
}
