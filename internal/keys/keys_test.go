package keys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/etl-run/etl/internal/secret"
)

type shared struct {
	File Path `key:"file" required:"true"`
}

type config struct {
	shared
	Header   bool         `key:"header" default:"true"`
	Size     int          `key:"size" alias:"length, count" default:"10"`
	Mode     string       `key:"mode" oneof:"fail,skipAll"`
	Paths    []Path       `key:"paths"`
	Password secret.Value `key:"password"`
	Options  Options      `key:"options"`
	NoKey    string
}

func TestOf(t *testing.T) {
	var got []string
	for _, key := range Of(&config{}) {
		got = append(got, fmt.Sprintf("%s: %s %t %t", key.Name, key.Type, key.Path, key.Secret))
	}
	const want = "file: path true false; header: true or false false false; size: number false false; mode: text false false; " +
		"paths: paths true false; password: secret false true; options: block false false"
	if strings.Join(got, "; ") != want {
		t.Errorf("got %q", got)
	}
}

func TestSet(t *testing.T) {
	var c config
	set := func(setting string) error {
		name, value, _ := strings.Cut(setting, "=")
		key, found := Find(Of(&c), name)
		if !found {
			t.Fatalf("no key %s", name)
		}
		return key.Set(&c, value)
	}
	if SetDefaults(&c); !c.Header || c.Size != 10 {
		t.Errorf("defaults: %+v", c)
	}
	for _, setting := range []string{"file=a.csv", "HEADER=Off", "Count=3", "mode=SKIPALL", "paths=a, ,b", "password=sesame", "options=k=v=w", "options=x"} {
		if err := set(setting); err != nil {
			t.Errorf("%s: %v", setting, err)
		}
	}
	if got := fmt.Sprintln(c.File, c.Header, c.Size, c.Mode, c.Paths, c.Password.Reveal(), c.Options); got != "a.csv false 3 skipAll [a b] sesame [{k v=w} {x }]\n" {
		t.Errorf("got %s", got)
	}
	for setting, want := range map[string]string{"file=": "empty", "header=maybe": "neither", "size=-1": "whole number", "mode=x": "fail, skipAll"} {
		if err := set(setting); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
