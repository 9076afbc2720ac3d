package jsonpath_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/etl-run/etl/datasource/http/jsonpath"
)

const document = `{"z": {"b": 1, "a": 0.10}, "a name": "x", "first-id": 9007199254740993, "none": [], "nothing": null, "items": [
	{"id": 9007199254740992, "code": "007", "tags": ["a", "b]"], "on": true},
	{"id": 9007199254740993, "code": "7", "on": false},
	{"id": -1.5, "code": "It's"}]}`

func selected(text, document string) string {
	path, err := jsonpath.Parse(text)
	if err != nil {
		return "error: " + err.Error()
	}
	found := path.Select([]byte(document))
	return strings.Trim(fmt.Sprint(found.Matches), "[]") + found.Missing
}

func TestSelect(t *testing.T) {
	for path, want := range map[string]string{
		`$.z`:                `{"b": 1, "a": 0.10}`,
		`z.*`:                `1 0.10`,
		`$['a name']`:        `"x"`,
		`$.z["a", 'b']`:      `0.10 1`,
		`$.first-id`:         `9007199254740993`,
		`$.items[-1].id`:     `-1.5`,
		`$.items[2,0].code`:  `"It's" "007"`,
		`$.items[1:].code`:   `"7" "It's"`,
		`$.items[:-1:2].on`:  `true`,
		`$..code`:            `"007" "7" "It's"`,
		`$..tags[0]`:         `"a"`,
		`$.none[*].id`:       ``,
		`$.none[-1]`:         ``,
		`$.nothing[*]`:       ``,
		`$.items[*].cod`:     `there is no cod in $.items[*], which has the keys id, code, tags, on`,
		`$.nothing.items[*]`: `there is no items in $.nothing, which is null`,
		`$.items[3]`:         `there is no [3] in $.items, which is a list of 3`,

		`$.items[?(@.id == 9007199254740993)].code`:            `"7"`,
		`$.items[?(@.id == $.first-id)].code`:                  `"7"`,
		`$.items[?(@.id<-1)].code`:                             `"It's"`,
		`$.items[?(@['code'] == '007')].code`:                  `"007"`,
		`$.items[?(@.code == 'It\'s')].id`:                     `-1.5`,
		`$.items[?(@.tags[-1] == "b]" || @.code == '7')].code`: `"007" "7"`,
		`$.items[?(@.on)].code`:                                `"007"`,
		`$.items[?(!@.tags && (@.id >= 0))].code`:              `"7"`,
		`$.items[?(@.on != true)].code`:                        `"7" "It's"`,
		`$.items[?(@.code =~ /[i]t.*/i)].id`:                   `-1.5`,
		`$.items[?(@.id > 1e30)].code`:                         ``,
	} {
		if got := selected(path, document); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestRefused(t *testing.T) {
	for _, path := range []string{
		`$.`, `$[`, `$[a]`, `$.a b`, `$.a.length()`, `$[::0]`, `$['\q']`, `$[?()]`, `$[?(@.a = 1)]`, `$[?(@.a ==)]`,
		`$[?(@.a @.b)]`, `$[?(@.a (@.b))]`, `$[?(@.a in [1])]`, `$[?(@.a[*] == 1)]`, `$[?(@.a =~ 'x')]`, `$[?(@.a.length() > 1)]`,
	} {
		if got := selected(path, document); !strings.HasPrefix(got, "error: ") {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestAnyNameCanBeSelected(t *testing.T) {
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		name, _ := json.Marshal(rapid.String().Draw(t, "name"))
		path := fmt.Sprintf(`$[?(@[%s] == 1)][%[1]s]`, name)
		if got := selected(path, fmt.Sprintf(`[{%s: 2}, {%[1]s: 1.0}]`, name)); got != "1.0" {
			t.Fatalf("%s: got %s", path, got)
		}
	})
}
